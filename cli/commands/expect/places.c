/* --writes-only-under: the command would have worked with all else read-only.
 * --reads-only-under: it would have got nothing else's contents. */
#include "cli/commands/expect/assertion.h"
#include "cli/evidence/markers.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define CHANGE_EFFECTS \
	(EFFECTS(WRITE) | EFFECTS(COPY) | EFFECTS(RESIZE) | EFFECTS(RENAME) | EFFECTS(LINK) | \
	 EFFECTS(REMOVE) | EFFECTS(MAKE_DIRECTORY) | EFFECTS(MAKE_NODE) | EFFECTS(ATTRIBUTES) | \
	 EFFECTS(OPEN) | EFFECTS(BIND))

#define SYSTEM_WORD "@system"
/* resolv.conf is often a link to elsewhere. */
#define SYSTEM_PLACES "/{usr,lib,lib32,lib64,bin,sbin,etc,etc/resolv.conf,proc,sys,run/utmp}"

/* What a call uses: a file's contents, through any link; a directory's entry; or all below that. */
enum target { TARGET_CONTENTS, TARGET_ENTRY, TARGET_TREE, TARGET_COUNT };

struct places {
	struct glob allowed;
	struct decisions outside[TARGET_COUNT];
	/* By index: the files that the command found open at its start; for writing, not as its
	 * input. */
	struct table given;
	/* By index: the first processes, while they list those. */
	struct table listers;
	/* By an image and one of its libraries: the time by which that was loaded. */
	struct table load_times;
};

/* These store nothing. */
static bool is_harmless(const char *path)
{
	static const char *const names[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
					    "/dev/urandom", "/dev/tty",	 "/dev/ptmx", "/dev/pts"};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (path_is_under(path, names[i]))
			return true;
	return false;
}

static bool names_descriptor(const char *path)
{
	return path_is_under(path, "/dev/fd") || !strcmp(path, "/dev/stdin") ||
	       !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
	       (path_is_under(path, "/proc") && strstr(path, "/fd/"));
}

static bool is_about_itself(const struct process *process, const char *path)
{
	char own[sizeof "tsan.rodata.-2147483648"];
	/* ThreadSanitizer makes and removes it at the start, which only an audit sees. */
	snprintf(own, sizeof own, "tsan.rodata.%d", process->pid);
	if (!strcmp(basename(path), own))
		return true;
	snprintf(own, sizeof own, "/proc/%d", process->pid);
	return path_is_under(path, own) || path_is_under(path, "/proc/self") ||
	       path_is_under(path, "/proc/thread-self");
}

static bool minds(void *context, const struct blind_spot *spot)
{
	const struct glob *allowed = context;
	char *resolved = path_resolve(spot->path);
	bool is_outside =
		!is_harmless(resolved) &&
		(!glob_has(allowed, resolved) ||
		 (spot->covers_tree && glob_leads_into(allowed, resolved, MATCHES_EXCLUSION)));
	free(resolved);
	return is_outside;
}

static void add_places(struct glob *allowed, const char *text)
{
	const char *word = strstr(text, SYSTEM_WORD),
		   *rest = word ? word + strlen(SYSTEM_WORD) : "";
	bool is_whole =
		word && (word == text || strchr(", !", word[-1])) && (!*rest || *rest == ',');
	char *places =
		is_whole ? format_string("%.*s" SYSTEM_PLACES "%s", (int)(word - text), text, rest)
			 : copy_string(text);
	glob_add(allowed, places);
	free(places);
}

static void prepare(struct assertion *assertion)
{
	struct places *places = assertion->state;
	struct question *question = &assertion->question;
	bool reads = assertion->kind == &reads_under_kind;
	struct strings shown = {0};
	places->allowed.kind = GLOB_PLACE;
	for (size_t i = 0; i < assertion->values.count; i++) {
		const char *text = assertion->values.items[i];
		add_places(&places->allowed, text);
		char *resolved = strpbrk(text, "!@,{") ? copy_string(text) : path_resolve(text);
		strings_add(&shown, "%s", resolved);
		free(resolved);
	}
	if (!places->allowed.count)
		die(assertion->origin, "--%s names no place", assertion->kind->name);
	question_need_effects(question, reads ? EFFECTS(OPEN) | EFFECTS(READ) | EFFECTS(COPY)
					      : CHANGE_EFFECTS);
	question_need_descriptors(question);
	question_ignore_data_on_sockets(question);
	question->subject = reads ? SUBJECT_READS : SUBJECT_CHANGES;
	question->minds = minds;
	question->context = &places->allowed;
	char *list = strings_join(&shown, SIZE_MAX);
	assertion->expected =
		format_string("files are %s only under %s", reads ? "read" : "changed", list);
	free(list);
	strings_free(&shown);
}

/* For a trace whose names are as the program typed them. */
static char *resolve_now(const char *path, enum target target)
{
	/* Removing or replacing a link leaves alone what it leads to. */
	const char *last = target != TARGET_CONTENTS ? strrchr(path, '/') : NULL;
	char *head = copy_bytes(path, last ? (size_t)(last - path) + 1 : strlen(path));
	char *resolved_head = path_resolve(head);
	char *resolved = path_join(resolved_head, last ? last + 1 : "");
	free(resolved_head);
	free(head);
	return resolved;
}

static bool lies_outside(struct assertion *assertion, const struct image *image,
			 const struct file *file, enum target target)
{
	struct places *places = assertion->state;
	struct decisions *outside = &places->outside[target];
	struct decision *decision = ARRAY_AT(outside->items, outside->count, file->index);
	if (!decision->name) {
		bool is_real = image_has_real_names(image) || names_descriptor(file->name);
		char *path = is_real ? copy_string(file->name) : resolve_now(file->name, target);
		bool is_allowed = glob_has(&places->allowed, path);
		/* A directory that moves takes along what is excluded below it. */
		if (target == TARGET_TREE)
			is_allowed &= !glob_leads_into(&places->allowed, path, MATCHES_EXCLUSION);
		else if (target == TARGET_CONTENTS)
			is_allowed |= is_harmless(path) || names_descriptor(path);
		*decision = (struct decision){file->name, .is_selected = !is_allowed};
		free(path);
	}
	return decision->is_selected && !is_about_itself(image->process, file->name) &&
	       filter_file(&assertion->question.filter, file);
}

/* Returns whether it was an offence. `other_name` is NULL unless that is the one outside. */
static bool judge_name(struct assertion *assertion, const struct call *call,
		       const struct file *file, enum target target, const struct file *other_name)
{
	if (!file || file->kind == FILE_UNKNOWN)
		assertion_doubt_nameless(assertion, call);
	if (!file || file->kind != FILE_PATH ||
	    !lies_outside(assertion, call->image, other_name ? other_name : file, target))
		return false;
	struct occurrence occurrence = occurrence_of_call(call);
	if (other_name) {
		occurrence.path = other_name->name;
		occurrence.remark = "through a hard link";
	}
	if (call_succeeded(call))
		assertion_note(assertion, occurrence, 0);
	else
		assertion_doubt(assertion, "%s ended inside %s, which may have written elsewhere",
				call->image->program, call->name);
	return true;
}

static void judge_contents(struct assertion *assertion, const struct call *call,
			   const struct opening *opening, const struct file *file)
{
	const struct places *places = assertion->state;
	/* Where standard output leads is the choice of whoever started the command. */
	bool opens = call->effect == EFFECT_OPEN || call->effect == EFFECT_NEW_FD;
	const struct file *typed = opens || !opening ? call_given_file(call) : NULL;
	if (file && table_get(&places->given, file->index) &&
	    (!typed || names_descriptor(typed->name)))
		return;
	if (opening && !opens && !image_follows_descriptors(call->image) &&
	    !call->image->is_audited)
		return;
	if (judge_name(assertion, call, file, TARGET_CONTENTS, NULL) || !file ||
	    assertion->kind == &reads_under_kind)
		return;
	const struct inode *inode = inode_of(file, opening);
	for (size_t i = 0; inode && i < MIN(inode->name_count, LINKS_FOLLOWED); i++)
		if (inode_name(inode, i) &&
		    judge_name(assertion, call, file, TARGET_CONTENTS, inode_name(inode, i)))
			return;
}

static void see_change(struct assertion *assertion, const struct call *call)
{
	int64_t flags = fields_number(call->fields, FIELD_OPEN_FLAGS, O_RDONLY);
	if (call->error || !filter_caller(&assertion->question.filter, call))
		return;
	switch (call->effect) {
	case EFFECT_OPEN:
	case EFFECT_NEW_FD:
		/* Opening is enough: what is written through a mapping cannot be seen. */
		if (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC) && !(flags & O_PATH))
			judge_contents(assertion, call, call->opening, call->file);
		break;
	case EFFECT_WRITE:
	case EFFECT_RESIZE:
	case EFFECT_ATTRIBUTES:
		if (call_table[call->id].group != GROUP_NET)
			judge_contents(assertion, call, call->opening, call->file);
		break;
	case EFFECT_COPY:
		judge_contents(assertion, call, call->to_opening, call->to_file);
		break;
	case EFFECT_RENAME:
		if (!judge_name(assertion, call, call->file, TARGET_TREE, NULL))
			judge_name(assertion, call, call->to_file, TARGET_TREE, NULL);
		break;
	case EFFECT_BIND:
	case EFFECT_LINK:
		if (call->to_file || call->effect == EFFECT_LINK)
			judge_name(assertion, call, call->to_file, TARGET_ENTRY, NULL);
		break;
	case EFFECT_REMOVE:
	case EFFECT_MAKE_DIRECTORY:
	case EFFECT_MAKE_NODE:
		judge_name(assertion, call, call->file, TARGET_ENTRY, NULL);
		break;
	default:
		break;
	}
}

static void see_read(struct assertion *assertion, const struct call *call)
{
	int64_t flags = fields_number(call->fields, FIELD_OPEN_FLAGS, O_WRONLY);
	if (call->error || !filter_caller(&assertion->question.filter, call))
		return;
	bool opens = call->effect == EFFECT_OPEN || call->effect == EFFECT_NEW_FD;
	if (call->opening && !opens)
		flags = call->opening->open_flags;
	/* A new file holds nothing but what the command itself puts there. */
	bool is_new = flags & O_TRUNC || (flags & O_CREAT && flags & O_EXCL) ||
		      (flags & O_TMPFILE) == O_TMPFILE;
	bool reads = opens ? (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH)
			   : (call->effect == EFFECT_READ || call->effect == EFFECT_COPY) &&
				     call_table[call->id].group != GROUP_NET;
	/* A link or rename would bring the contents inside. */
	bool fetches = (call->effect == EFFECT_LINK || call->effect == EFFECT_RENAME) &&
		       call_succeeded(call) && call->file && call->to_file &&
		       !lies_outside(assertion, call->image, call->to_file, TARGET_ENTRY);
	if (reads && !is_new && (opens || call_succeeded(call)))
		judge_contents(assertion, call, call->opening, call->file);
	else if (fetches)
		judge_name(assertion, call, call->file, TARGET_TREE, NULL);
}

static void on_record(struct assertion *assertion, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	struct places *places = assertion->state;
	struct process *process = thread->process;
	const struct image *image = process->image;
	if (kind == RECORD_LIBRARY && image->files_read_count &&
	    assertion->kind == &reads_under_kind) {
		const void *key[] = {image, image->files_read[image->files_read_count - 1]};
		*(int64_t *)table_object_bytes(&places->load_times, key, sizeof key,
					       sizeof clock_ns) = clock_ns;
	}
	const struct opening *opening = given_opening(&places->listers, thread, kind, fields);
	if (opening && (fields_number(fields, FIELD_FD, -1) != STDIN_FILENO ||
			assertion->kind == &reads_under_kind))
		*table_slot(&places->given, opening->file->index) = opening->file;
}

static void judge_changes(struct assertion *assertion, const struct replay *replay)
{
	(void)replay;
	assertion_set_found(assertion, assertion_judge_offences(assertion),
			    "call that writes elsewhere", "calls that write elsewhere");
}

/* The program and its libraries, which no call need show. `span` is the time in question. */
static void see_files_read(struct assertion *assertion, const struct image *image,
			   struct time_span span)
{
	const struct places *places = assertion->state;
	struct filter *filter = &assertion->question.filter;
	if (markers_have_image(image) || !filter_image(filter, image) ||
	    image->start_ns > span.end_ns)
		return;
	for (size_t i = 0; i < image->files_read_count; i++) {
		const struct file *file = image->files_read[i];
		const void *key[] = {image, file};
		const int64_t *loaded_by_ns = table_get_bytes(&places->load_times, key, sizeof key);
		if (!lies_outside(assertion, image, file, TARGET_CONTENTS) ||
		    (loaded_by_ns ? *loaded_by_ns : image->start_ns) < span.start_ns)
			continue;
		struct occurrence occurrence = {(struct thread *)image->process->first_thread,
						{.image = image},
						.path = file->name,
						.remark = "run or loaded"};
		if (!(filter->kinds & (BY_THREAD | BY_TIME)) ||
		    (!loaded_by_ns && !(filter->kinds & BY_THREAD)))
			assertion_note(assertion, occurrence, 0);
		else if (loaded_by_ns && !image->is_audited)
			assertion_doubt(assertion,
					"the trace does not say when, or in which thread, %s "
					"loaded %s; list it, or trace with 'ovnitrace run --audit'",
					image->program, file->name);
	}
}

static void judge_reads(struct assertion *assertion, const struct replay *replay)
{
	struct filter *filter = &assertion->question.filter;
	struct time_span span = filter_window(filter), phase;
	if (filter->kinds & BY(PHASE) && history_phase_span(filter, &phase))
		span = (struct time_span){MAX(span.start_ns, phase.start_ns),
					  MIN(span.end_ns, phase.end_ns)};
	for (size_t i = 0; i < replay->process_count; i++)
		for (const struct image *image = replay->processes[i]->image; image;
		     image = image->previous)
			see_files_read(assertion, image, span);
	assertion_set_found(assertion, assertion_judge_offences(assertion), "read elsewhere",
			    "reads elsewhere");
}

#define PLACES_KIND(option, call_hook, judge_hook) \
	{ \
		.name = (option), .form = VALUE_WORD, \
		.filters = BY_PROCESS | BY_THREAD | BY_TIME | BY(PATH), .accumulates = true, \
		.state_size = sizeof(struct places), .prepare = prepare, .call = (call_hook), \
		.record = on_record, .judge = (judge_hook), \
	}

const struct assertion_kind writes_under_kind =
	PLACES_KIND("writes-only-under", see_change, judge_changes);
const struct assertion_kind reads_under_kind =
	PLACES_KIND("reads-only-under", see_read, judge_reads);
