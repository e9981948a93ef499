// The C++ library's own threads and waits.
#include <chrono>
#include <future>
#include <iostream>
#include <thread>

int main()
{
	std::promise<int> first, second;
	std::future<int> sum = second.get_future();
	// Nobody has the answer yet, so this has to wait.
	sum.wait_for(std::chrono::milliseconds(20));
	std::thread adder([&] { second.set_value(first.get_future().get() + 1); });
	std::thread giver([&] { first.set_value(41); });
	std::cout << sum.get() << '\n';
	adder.join();
	giver.join();
}
