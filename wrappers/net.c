#include "wrappers/arguments.h"

#include <sys/socket.h>

static size_t address_size(size_t size)
{
	return size < sizeof(struct sockaddr_storage) ? size : sizeof(struct sockaddr_storage);
}

static size_t messages_size(const struct mmsghdr *messages, int count)
{
	size_t size = 0;
	for (int i = 0; i < count; i++)
		size += messages[i].msg_len;
	return size;
}

#define GIVEN_ADDRESS(address, length) \
	BYTES_IF(SOCKET_ADDRESS, length, (address).__sockaddr__, address_size(length))

/* The kernel reports an address's whole length even where it has cut it. */
#define RETURNED_ADDRESS(address, length) \
	if (pass == BEFORE && (address).__sockaddr__ && guard_can_read(length, sizeof *(length))) \
		noted = *(length); \
	BYTES_IF(SOCKET_ADDRESS, !error && noted && *(length), (address).__sockaddr__, \
		 address_size(*(length) < noted ? *(length) : noted))

/* What is only looked at stays in the socket, and counts when it is taken. */
#define PEEK_FIELDS(flags) IN_IF(FLAGS, (flags)&MSG_PEEK, flags) OUT_IF(BYTES, (flags)&MSG_PEEK, 0)

#define MESSAGE_FIELDS(message) OUT(SIZE, vector_size((message)->msg_iov, (message)->msg_iovlen))

#define MESSAGE_DESTINATION(message) \
	BYTES_IF(SOCKET_ADDRESS, result > 0 && (message)->msg_namelen, (message)->msg_name, \
		 address_size((message)->msg_namelen))

#include "calls/net.def"
