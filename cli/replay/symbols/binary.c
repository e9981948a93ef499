#include "cli/replay/symbols/binary.h"

#include "cli/base/memory.h"
#include "cli/base/table.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* Keeps no descriptor. A trace may name any path, so a FIFO must not block us. */
static Elf *open_elf(const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return NULL;
	errno = ENOEXEC;
	int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	errno = ENOEXEC;
	return elf;
}

static bool is_build(Elf *elf, struct text build_id)
{
	const void *found = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &found);
	if (size <= 0)
		return build_id.size == 0;
	return (size_t)size == build_id.size && memcmp(found, build_id.bytes, build_id.size) == 0;
}

static Elf_Scn *find_section(Elf *elf, const char *name)
{
	size_t names;
	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		const char *found = elf_strptr(elf, names, header.sh_name);
		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

/* Frees `path`. Without a build id, only the link's checksum ties the two files. */
static Elf *open_debug_file(char *path, struct text build_id, GElf_Word checksum)
{
	Elf *elf = open_elf(path);
	free(path);
	if (!elf)
		return NULL;
	size_t size = 0;
	const unsigned char *bytes = build_id.size ? NULL : (void *)elf_rawfile(elf, &size);
	bool matches = bytes ? crc32_z(0, bytes, size) == checksum : is_build(elf, build_id);
	if (matches && (find_section(elf, ".debug_info") || find_section(elf, ".symtab")))
		return elf;
	elf_end(elf);
	return NULL;
}

static Elf *find_by_build_id(const char *directory, struct text build_id)
{
	if (build_id.size < 2)
		return NULL;
	char *digits = bytes_to_hex(build_id);
	char *path = format_string("%s/.build-id/%.2s/%s.debug", directory, digits, digits + 2);
	free(digits);
	return open_debug_file(path, build_id, 0);
}

static Elf *find_by_link(const char *directory, const struct module *module, Elf *file)
{
	GElf_Word checksum;
	const char *link = file ? dwelf_elf_gnu_debuglink(file, &checksum) : NULL;
	const char *slash = strrchr(module->path, '/');
	if (!link || !slash)
		return NULL;
	const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {directory, ""}};
	Elf *found = NULL;
	for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
		char *path = format_string("%s%.*s%s/%s", places[i][0], (int)(slash - module->path),
					   module->path, places[i][1], link);
		found = open_debug_file(path, module->build_id, checksum);
	}
	return found;
}

static Elf *find_debug_file(const struct module *module, Elf *file)
{
	const char *const directories[] = {getenv("OVNITRACE_DEBUG_DIR"), SYSTEM_DEBUG_DIRECTORY};
	Elf *found = NULL;
	for (size_t i = 0; i < COUNT_OF(directories) && !found; i++) {
		if (!directories[i])
			continue;
		found = find_by_build_id(directories[i], module->build_id);
		if (!found)
			found = find_by_link(directories[i], module, file);
	}
	return found;
}

static bool read_symbols(struct binary *binary, Elf *elf, const char *table)
{
	Elf_Scn *section = find_section(elf, table);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	if (!data || !gelf_getshdr(section, &header))
		return false;
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (!name || !*name || symbol.st_shndx == SHN_UNDEF)
			continue;
		/* Of aliases, the shortest is the public one: write, not __libc_write. */
		struct span span = {symbol.st_value, symbol.st_value + symbol.st_size, name,
				    -(int)strlen(name)};
		int type = GELF_ST_TYPE(symbol.st_info);
		if (type == STT_FUNC || type == STT_GNU_IFUNC)
			spans_add(&binary->functions, span);
		else if (type == STT_OBJECT)
			spans_add(&binary->objects, span);
	}
	spans_sort(&binary->functions);
	spans_sort(&binary->objects);
	return true;
}

static void load(struct binary *binary, const struct module *module)
{
	binary->file = open_elf(module->path);
	const char *trouble = binary->file ? NULL : strerror(errno);
	if (binary->file && !is_build(binary->file, module->build_id)) {
		trouble = "changed since the run (its build id differs)";
		elf_end(binary->file);
		binary->file = NULL;
	}
	if (!find_section(binary->file, ".debug_info"))
		binary->debug_file = find_debug_file(module, binary->file);
	/* The vDSO has a name but no file. */
	if (trouble && !binary->debug_file && strchr(module->path, '/'))
		warning(module->path, "%s; its addresses are shown without names", trouble);
	if (!read_symbols(binary, binary->file, ".symtab") &&
	    !read_symbols(binary, binary->debug_file, ".symtab"))
		read_symbols(binary, binary->file, ".dynsym");
}

struct binary *binary_of(const struct module *module)
{
	static struct table binaries;
	size_t path_size = strlen(module->path) + 1, size = path_size + module->build_id.size;
	char *key = allocate(size);
	memcpy(key, module->path, path_size);
	if (module->build_id.size)
		memcpy(key + path_size, module->build_id.bytes, module->build_id.size);
	struct binary *binary = table_get_bytes(&binaries, key, size);
	if (!binary) {
		binary = table_object_bytes(&binaries, key, size, sizeof *binary);
		load(binary, module);
	}
	free(key);
	return binary;
}
