// Unwinds C++ frames by an exception, and by cancellation inside a traced call.
#include <pthread.h>
#include <unistd.h>

namespace
{
struct Counted {
	int *destroyed;
	~Counted()
	{
		fsync(-1);
		++*destroyed;
	}
};
} // namespace

extern "C" void *unwind_thread(void *destroyed)
{
	try {
		Counted thrown{static_cast<int *>(destroyed)};
		throw *thrown.destroyed;
	} catch (int) {
		pthread_cancel(pthread_self());
	}
	Counted cancelled{static_cast<int *>(destroyed)};
	sleep(60);
	return nullptr;
}
