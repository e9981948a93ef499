// Threads of the C++ library fight over a std::mutex. Tests build this in several
// ways, and find the guilty lines by their "at:" comments.
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace bank
{
std::mutex vault;
std::atomic<int> arrived;

template <typename Amount> struct Teller {
	void deposit(Amount amount) const
	{
		// On a loaded machine, one might be done before the next has started.
		for (arrived++; arrived < 4;)
			std::this_thread::sleep_for(std::chrono::milliseconds(1));
		std::lock_guard<std::mutex> guard(vault); // at: guard
		std::this_thread::sleep_for(std::chrono::milliseconds(amount));
	}
};
} // namespace bank

int main()
{
	std::thread tellers[4];
	for (std::thread &teller : tellers)
		teller = std::thread([] { bank::Teller<int>().deposit(50); }); // at: spawn
	for (std::thread &teller : tellers)
		teller.join();
}
