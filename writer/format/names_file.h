/* The files at the top of a trace that keep the names of a module. Each is called
 * "names.ID.ROLE", where ID stands for one build at one path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#define NAMES_PREFIX "names."
/* For fnmatch(). An id has 16 hex digits. */
#define NAMES_PATTERN_OF(role) NAMES_PREFIX "????????????????." role
/* A symbolic link to a module of a running program, until `run` has kept it. */
#define NAMES_ROLE_WANTED "wanted"

static inline uint64_t names_hash(uint64_t hash, const void *bytes, size_t size)
{
	/* FNV-1a. */
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
	return hash;
}

/* Recorded in place of the build id of a module that has none, to tell a rebuilt file. */
struct file_stamp {
	int64_t modified_ns, size;
	char mark[8];
};

#define FILE_STAMP_MARK "\0stamp\0"

static inline struct file_stamp file_stamp_of(const struct stat *status)
{
	uint64_t modified_ns =
		(uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec;
	return (struct file_stamp){(int64_t)modified_ns, status->st_size, FILE_STAMP_MARK};
}

static inline bool is_file_stamp(const char *build_id, size_t size)
{
	return size == sizeof(struct file_stamp) &&
	       memcmp(build_id + offsetof(struct file_stamp, mark), FILE_STAMP_MARK,
		      sizeof FILE_STAMP_MARK) == 0;
}

static inline uint64_t names_id(const char *path, const void *build_id, size_t build_id_size)
{
	uint64_t hash = names_hash(0xcbf29ce484222325, path, strlen(path) + 1);
	/* The top bit keeps the first digit from being 0. */
	return names_hash(hash, build_id, build_id_size) | 1ULL << 63;
}
