/* Programs into which a preload does not get, or in which it sees nothing. */
#include "cli/base/memory.h"
#include "cli/base/message.h"
#include "cli/launch/launch.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64 };
#else
enum { OWN_MACHINE = EM_AARCH64 };
#endif

/* The kernel's own limits. */
enum { SCRIPT_LINE_LIMIT = 256, INTERPRETER_DEPTH_LIMIT = 4 };

static char *find_in_path(const char *command)
{
	if (strchr(command, '/'))
		return copy_string(command);
	const char *search = getenv("PATH");
	for (search = search ? search : "/bin:/usr/bin";; search++) {
		int length = (int)strcspn(search, ":");
		char *path = format_string("%.*s%s%s", length, search, length ? "/" : "", command);
		struct stat file;
		if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
			return path;
		free(path);
		search += length;
		if (!*search)
			return NULL;
	}
}

static const char *why_privileged(const char *path)
{
	struct stat file;
	struct statvfs system;
	if (stat(path, &file) < 0 || (statvfs(path, &system) == 0 && system.f_flag & ST_NOSUID))
		return NULL;
	if (file.st_mode & S_ISUID && file.st_uid != getuid())
		return "it is set-uid, so the loader ignores LD_PRELOAD";
	if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
		return "it is set-gid, so the loader ignores LD_PRELOAD";
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities, so the loader ignores LD_PRELOAD";
	return NULL;
}

static bool is_go(Elf *elf)
{
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(elf, &names) < 0)
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		if (name && (!strcmp(name, ".note.go.buildid") || !strcmp(name, ".go.buildinfo")))
			return true;
	}
	return false;
}

static bool has_interpreter(Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

static const char *why_out_of_reach(int fd, const char *path)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Ehdr header;
	const char *reason = NULL;
	if (!gelf_getehdr(elf, &header))
		reason = NULL;
	else if (header.e_machine != OWN_MACHINE || gelf_getclass(elf) != ELFCLASS64)
		reason = "it is built for another architecture than the library";
	else if (is_go(elf))
		reason = "it is a Go program, which makes its system calls without libc";
	/* The loader, run as a program, has no interpreter either. */
	else if (!has_interpreter(elf) && !strstr(path, "/ld-linux") && !strstr(path, "/ld.so"))
		reason = "it is statically linked, so it loads no library";
	elf_end(elf);
	return reason;
}

static void examine(const char *path, int depth)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char line[SCRIPT_LINE_LIMIT] = "";
	if (pread(fd, line, sizeof line - 1, 0) > 2 && !strncmp(line, "#!", 2)) {
		char *interpreter = line + 2 + strspn(line + 2, " \t");
		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		if (depth < INTERPRETER_DEPTH_LIMIT)
			examine(interpreter, depth + 1);
	} else {
		const char *reason = why_privileged(path);
		reason = reason || fd < 0 ? reason : why_out_of_reach(fd, path);
		if (reason)
			warning(path, "cannot trace this program: %s", reason);
	}
	if (fd >= 0)
		close(fd);
}

void run_warn_if_untraceable(const char *command)
{
	char *path = find_in_path(command);
	if (path)
		examine(path, 0);
	free(path);
}
