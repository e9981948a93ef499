// Sleeps in each kind of C++ scope. With other.c.
#include <functional>
#include <thread>
#include <unistd.h>

extern "C" int in_other_file(unsigned us);
static volatile unsigned pause_us = 1500;

namespace
{
struct Oven {
	int wait()
	{
		return usleep(pause_us) + 1;
	}
};
struct Kettle {
	int wait()
	{
		return usleep(pause_us + 1) + 2;
	}
};
} // namespace

namespace kitchen
{
template <typename Tool> struct Cook {
	Cook() : made(Tool().wait())
	{
	}
	int made;
};

struct Timer {
	__attribute__((noinline)) int ring(unsigned us);
};

int Timer::ring(unsigned us)
{
	return usleep(us);
}

static int serve()
{
	auto first = [] { return usleep(pause_us + 2) + 3; };
	std::function<int()> second = [] { return usleep(pause_us + 3) + 4; };
	int sum = first();
	return sum + second();
}
} // namespace kitchen

int main()
{
	int sum = kitchen::Cook<Oven>().made;
	sum += kitchen::Cook<Kettle>().made;
	sum += kitchen::Timer().ring(pause_us);
	sum += kitchen::serve();
	sum += in_other_file(pause_us);
	std::thread([&sum] { sum += usleep(pause_us); }).join();
	return sum < 0;
}
