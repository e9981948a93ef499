/* Makes one call, from a line that a test can look up. */
#include <unistd.h>

int main(void)
{
	return write(STDOUT_FILENO, "\n", 1) != 1;
}
