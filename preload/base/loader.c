#include "preload/base/loader.h"

#include "base/files.h"
#include "preload/base/objects.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

enum { VERSION_HIDDEN = 0x8000 };

struct symbols {
	const Elf64_Sym *table;
	const char *names;
	const uint32_t *gnu_hash, *old_hash;
	const Elf64_Half *version_of;
	const Elf64_Verdef *versions;
};

struct query {
	const char *name, *version;
	const Elf64_Sym *found;
	/* It is kept only for programs that ask for its version. */
	bool is_old;
};

/* The loader relocates some of these entries, and not others. */
static const void *address_in(const struct link_map *object, const Elf64_Dyn *entry)
{
	uintptr_t value = entry->d_un.d_ptr;
	return (void *)(value < object->l_addr ? value + object->l_addr : value);
}

static const Elf64_Dyn *entry_of(const struct link_map *object, Elf64_Sxword tag)
{
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry;
	return NULL;
}

static struct symbols symbols_of(const struct link_map *object)
{
	struct symbols symbols = {0};
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		const void *at = address_in(object, entry);
		if (entry->d_tag == DT_SYMTAB)
			symbols.table = at;
		else if (entry->d_tag == DT_STRTAB)
			symbols.names = at;
		else if (entry->d_tag == DT_GNU_HASH)
			symbols.gnu_hash = at;
		else if (entry->d_tag == DT_HASH)
			symbols.old_hash = at;
		else if (entry->d_tag == DT_VERSYM)
			symbols.version_of = at;
		else if (entry->d_tag == DT_VERDEF)
			symbols.versions = at;
	}
	return symbols;
}

static const char *version_name(const struct symbols *symbols, unsigned index)
{
	for (const Elf64_Verdef *version = symbols->versions; version;) {
		const char *at = (const char *)version;
		if (version->vd_ndx == index)
			return symbols->names +
			       ((const Elf64_Verdaux *)(at + version->vd_aux))->vda_name;
		version = version->vd_next ? (const Elf64_Verdef *)(at + version->vd_next) : NULL;
	}
	return "";
}

static void consider(struct query *query, const struct symbols *symbols, uint32_t index)
{
	const Elf64_Sym *symbol = &symbols->table[index];
	if (symbol->st_shndx == SHN_UNDEF ||
	    strcmp(symbols->names + symbol->st_name, query->name) != 0)
		return;
	unsigned version = symbols->version_of ? symbols->version_of[index] : VER_NDX_GLOBAL;
	if (version > VER_NDX_GLOBAL && query->version) {
		if (!strcmp(version_name(symbols, version & ~VERSION_HIDDEN), query->version))
			query->found = symbol;
	} else if (!(version & VERSION_HIDDEN) || !query->found) {
		/* Old names such as __xstat have no default version. */
		query->found = symbol;
		query->is_old = version & VERSION_HIDDEN;
	}
}

static void search_by_hash(struct query *query, const struct symbols *symbols)
{
	uint32_t hash = 5381;
	for (const char *letter = query->name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	uint32_t bucket_count = symbols->gnu_hash[0], first_hashed = symbols->gnu_hash[1];
	const uint32_t *buckets = symbols->gnu_hash + 4 + 2 * (size_t)symbols->gnu_hash[2];
	const uint32_t *chain = buckets + bucket_count;
	uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
	for (; index && index >= first_hashed; index++) {
		uint32_t link = chain[index - first_hashed];
		if ((link | 1) == (hash | 1))
			consider(query, symbols, index);
		if (link & 1)
			break;
	}
}

static void *answer_in(const struct link_map *object, struct query *query, size_t *size)
{
	struct symbols symbols = symbols_of(object);
	if (!symbols.table || !symbols.names)
		return NULL;
	if (symbols.gnu_hash)
		search_by_hash(query, &symbols);
	else
		for (uint32_t i = 1; symbols.old_hash && i < symbols.old_hash[1]; i++)
			consider(query, &symbols, i);
	if (!query->found)
		return NULL;
	if (size)
		*size = query->found->st_size;
	void *address = (void *)(object->l_addr + query->found->st_value);
	if (ELF64_ST_TYPE(query->found->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
	return address;
}

static void *find_in(const struct link_map *object, const char *name, size_t *size)
{
	return answer_in(object, &(struct query){.name = name}, size);
}

static const struct link_map *last_lasting(void)
{
	return objects_last_lasting(loader_own_object()->dlfo_link_map);
}

struct search {
	loader_probe *probe;
	void *context, *found;
};

static int search_opened(struct dl_phdr_info *unused, size_t size, void *argument)
{
	(void)unused, (void)size;
	struct search *search = argument;
	for (const struct link_map *object = last_lasting();
	     !search->found && (object = object->l_next);)
		search->found = search->probe(object, search->context);
	return 1;
}

void *loader_search(const struct link_map *object, loader_probe *probe, void *context)
{
	struct search search = {probe, context, NULL};
	const struct link_map *last = last_lasting();
	while (object && !(search.found = probe(object, context)) && object != last)
		object = object->l_next;
	if (search.found || !last->l_next)
		return search.found;
	/* Its lock keeps another thread from unloading any. */
	if (file_policy.beside_threads)
		LIBC(dl_iterate_phdr)(search_opened, &search);
	else
		search_opened(NULL, 0, &search);
	return search.found;
}

struct wanted {
	const char *name, *version;
	/* A definition that is kept only for old programs. */
	void *old;
	const struct link_map *user;
};

static void *probe_for_next(const struct link_map *object, void *context)
{
	struct wanted *wanted = context;
	struct query query = {.name = wanted->name, .version = wanted->version};
	void *address = answer_in(object, &query, NULL);
	/* libattr's old setxattr must not hide libc's. */
	if (address && !query.is_old)
		return address;
	wanted->old = wanted->old ?: address;
	return object == last_lasting() ? wanted->old : NULL;
}

void *loader_find_next(const char *name, const char *version)
{
	struct wanted wanted = {.name = name, .version = version};
	return loader_search(loader_after_own(), probe_for_next, &wanted) ?: wanted.old;
}

const struct link_map *loader_after_own(void)
{
	return loader_own_object()->dlfo_link_map->l_next;
}

const struct link_map *loader_first_object(void)
{
	const struct link_map *object = loader_own_object()->dlfo_link_map;
	while (object->l_prev)
		object = object->l_prev;
	return object;
}

static const struct link_map *first_with(const char *name)
{
	const struct link_map *object = loader_first_object();
	while (object && !find_in(object, name, NULL))
		object = object->l_next;
	return object;
}

void *loader_find_first(const char *name)
{
	const struct link_map *object = first_with(name);
	return object ? find_in(object, name, NULL) : NULL;
}

/* Before glibc 2.34, the second is libpthread. */
static const struct link_map *libc_part(size_t index)
{
	static const char marks[][24] = {"gnu_get_libc_release", "__pthread_get_minstack"};
	static const struct link_map *_Atomic parts[2];
	if (!parts[index])
		parts[index] = first_with(marks[index]);
	return parts[index];
}

void *loader_find_in_libc(const char *name, size_t *size)
{
	void *address = NULL;
	for (size_t i = 0; i < 2 && !address; i++)
		address = libc_part(i) ? find_in(libc_part(i), name, size) : NULL;
	return address;
}

void *loader_find_in(const struct link_map *object, const char *name)
{
	return find_in(object, name, NULL);
}

void *loader_find_sized(const struct link_map *object, const char *name, size_t *size)
{
	return find_in(object, name, size);
}

static bool needs(const struct link_map *object, const struct link_map *other)
{
	const Elf64_Dyn *soname = entry_of(other, DT_SONAME);
	const char *name = soname ? symbols_of(other).names + soname->d_un.d_val : other->l_name;
	const char *names = symbols_of(object).names;
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED && !strcmp(names + entry->d_un.d_val, name))
			return true;
	return false;
}

static void *probe_if_needed(const struct link_map *object, void *context)
{
	const struct wanted *wanted = context;
	return needs(wanted->user, object) ? loader_find_in(object, wanted->name) : NULL;
}

void *loader_find_in_needed(const struct link_map *object, const char *name)
{
	struct wanted wanted = {.name = name, .user = object};
	return loader_find_in(object, name)
		       ?: loader_search(loader_after_own(), probe_if_needed, &wanted);
}

static void visit_functions(const struct link_map *object, bool only_call_slots,
			    relocation_visitor *visit, void *context)
{
	static const Elf64_Sxword tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
	struct symbols symbols = symbols_of(object);
	for (size_t i = 0; i < 2; i++) {
		const Elf64_Dyn *start = entry_of(object, tables[i][0]);
		const Elf64_Dyn *size = entry_of(object, tables[i][1]);
		if (!start || !size || !symbols.table || !symbols.names)
			continue;
		const Elf64_Rela *relocation = address_in(object, start);
		for (size_t left = size->d_un.d_val / sizeof *relocation; left--; relocation++) {
			const Elf64_Sym *symbol = &symbols.table[ELF64_R_SYM(relocation->r_info)];
			int type = ELF64_ST_TYPE(symbol->st_info);
			uint64_t kind = ELF64_R_TYPE(relocation->r_info);
			bool is_call_slot =
				symbol->st_shndx == SHN_UNDEF &&
				(kind == R_X86_64_JUMP_SLOT || kind == R_X86_64_GLOB_DAT);
			if (symbol->st_name && (type == STT_FUNC || type == STT_NOTYPE) &&
			    (is_call_slot || !only_call_slots))
				visit(symbols.names + symbol->st_name,
				      (uintptr_t *)(object->l_addr + relocation->r_offset),
				      context);
		}
	}
}

void loader_visit_imports(const struct link_map *object, relocation_visitor *visit, void *context)
{
	visit_functions(object, false, visit, context);
}

void loader_visit_call_slots(const struct link_map *object, relocation_visitor *visit,
			     void *context)
{
	visit_functions(object, true, visit, context);
}

void loader_visit_weak_imports(const struct link_map *object,
			       void (*visit)(const char *name, uintptr_t *word))
{
	const Elf64_Dyn *start = entry_of(object, DT_RELA), *size = entry_of(object, DT_RELASZ);
	const Elf64_Dyn *nameless = entry_of(object, DT_RELACOUNT);
	struct symbols symbols = symbols_of(object);
	if (!start || !size || !symbols.table || !symbols.names)
		return;
	const Elf64_Rela *relocations = address_in(object, start);
	for (size_t i = nameless ? nameless->d_un.d_val : 0;
	     i < size->d_un.d_val / sizeof *relocations; i++) {
		const Elf64_Sym *symbol = &symbols.table[ELF64_R_SYM(relocations[i].r_info)];
		if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF)
			visit(symbols.names + symbol->st_name,
			      (uintptr_t *)(object->l_addr + relocations[i].r_offset));
	}
}

const struct dl_find_object *loader_own_object(void)
{
	/* First asked for before the process has a second thread. */
	static struct dl_find_object own;
	if (!own.dlfo_link_map)
		loader_object_at((uintptr_t)&own, &own);
	return &own;
}

size_t loader_segments(const struct dl_find_object *object, const Elf64_Phdr **segments)
{
	/* The kernel may have mapped the program in pieces, without its header. */
	if (!object->dlfo_link_map->l_prev) {
		*segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
		return getauxval(AT_PHNUM);
	}
	const Elf64_Ehdr *header = object->dlfo_map_start;
	bool usable = !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
		      header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= 4096;
	*segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
	return usable ? header->e_phnum : 0;
}

static const void *find_in_notes(const char *notes, const Elf64_Phdr *segment,
				 const char owner[static 4], unsigned type, size_t *size)
{
	size_t align = segment->p_align == 8 ? 7 : 3;
	for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
		size_t content = (at + sizeof *note + note->n_namesz + align) & ~align;
		at = (content + note->n_descsz + align) & ~align;
		if (note->n_type == type && note->n_namesz == 4 &&
		    content + note->n_descsz <= segment->p_memsz && !memcmp(note + 1, owner, 4)) {
			*size = note->n_descsz;
			return notes + content;
		}
	}
	return NULL;
}

const void *loader_find_note(const struct dl_find_object *object, const char owner[static 4],
			     unsigned type, size_t *size)
{
	const Elf64_Phdr *segments;
	const void *content = NULL;
	for (size_t i = 0, count = loader_segments(object, &segments); i < count && !content; i++)
		if (segments[i].p_type == PT_NOTE)
			content = find_in_notes(
				(const char *)(object->dlfo_link_map->l_addr + segments[i].p_vaddr),
				&segments[i], owner, type, size);
	return content;
}
