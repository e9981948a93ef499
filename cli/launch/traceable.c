/* Programs into which a preload does not get, or in which it sees nothing. */
#include "cli/audit/auditor.h"
#include "cli/base/message.h"
#include "cli/launch/launch.h"
#include "cli/replay/obstacles.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The mode alone does not tell: the bits do nothing for their own user, or on a nosuid mount. */
static const char *why_privileged(const char *path)
{
	struct stat file;
	struct statvfs system;
	if (stat(path, &file) < 0 || (statvfs(path, &system) == 0 && system.f_flag & ST_NOSUID))
		return NULL;
	if ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
	    (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid()))
		return obstacle_explain(OBSTACLE_SET_ID, -1, NULL);
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities, so the loader ignores LD_PRELOAD";
	return NULL;
}

static bool has_go_section(Elf *elf)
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

static bool has_leak_checker(Elf *elf)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		Elf_Data *symbols = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
					    ? elf_getdata(section, NULL)
					    : NULL;
		for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			if (name && symbol.st_shndx != SHN_UNDEF &&
			    !strcmp(name, "__lsan_do_leak_check"))
				return true;
		}
	}
	return false;
}

static bool program_has(const char *path, bool (*test)(Elf *elf))
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool found = test(elf);
	elf_end(elf);
	close(fd);
	return found;
}

void run_warn_if_untraceable(const struct executable *command)
{
	const char *reason = command->may_run ? why_privileged(command->path) : NULL;
	if (!reason && command->may_run && program_has(command->path, has_go_section))
		reason = "it is a Go program, which makes its system calls without libc";
	if (!reason && command->obstacle && command->obstacle != OBSTACLE_SET_ID)
		reason = obstacle_explain(command->obstacle, -1, NULL);
	if (reason)
		warning(command->path, "cannot trace this program: %s", reason);
}

void run_warn_if_leak_checked(const struct executable *command)
{
	if (command->may_run && program_has(command->path, has_leak_checker))
		warning(command->path, LEAK_CHECK_WARNING);
}
