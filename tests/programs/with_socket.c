/* with_socket tcp|unix FD COMMAND...: runs the command with a connected socket as descriptor FD,
 * and holds the other end until it has ended. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int connect_on_loopback(int ends[2])
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) ||
	    connect(ends[0], (void *)&address, size))
		return -1;
	ends[1] = accept(listener, NULL, NULL);
	return ends[1];
}

int main(int argc, char **argv)
{
	int ends[2], status = 0;
	if (argc < 4 ||
	    (strcmp(argv[1], "tcp") == 0 ? connect_on_loopback(ends)
					 : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) < 0)
		return 99;
	if (fork() == 0) {
		int fd = (int)strtol(argv[2], NULL, 10);
		close(ends[1]);
		if (fd != ends[0] && (dup2(ends[0], fd) < 0 || close(ends[0]) < 0))
			_exit(99);
		execvp(argv[3], argv + 3);
		_exit(99);
	}
	wait(&status);
	return WEXITSTATUS(status);
}
