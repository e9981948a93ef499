/* --durable GLOB: the last write to a file, then a sync of that very file, and
 * only then its rename. Files are followed as the kernel's inodes are, whatever
 * names and descriptors lead to them. */
#include "cli/commands/expect/assertion.h"
#include "cli/commands/expect/tree.h"

#include <fcntl.h>
#include <stdio.h>

enum { FILES_SHOWN = 6 };

struct inode {
	/* Its thread is NULL until something in scope changes the file. */
	struct occurrence last_change;
	/* A sync covers the changes that ended before it began, once it has returned. */
	int64_t changed_ns, sync_start_ns, sync_end_ns;
	/* When it last took or left a name that the glob matches; 0 if never. */
	int64_t renamed_ns;
	bool is_reported;
	struct inode *next;
};

struct writer {
	struct inode *inode;
	int64_t opened_ns;
};

struct durable {
	struct path_glob glob;
	struct tree names;
	struct table writers_by_serial;
	struct inode *inodes;
	/* sync(), which covers every file. */
	struct inode all;
	/* For a hint: the latest successful sync of any one file. */
	struct occurrence last_sync;
	size_t matched_count;
	struct strings unmatched;
};

static void prepare(struct assertion *assertion)
{
	struct durable *durable = assertion->state;
	durable->glob = path_glob_make(assertion->values.items[0]);
	question_need_effects(&assertion->question, EFFECTS(WRITE) | EFFECTS(COPY) |
							    EFFECTS(RESIZE) | EFFECTS(SYNC) |
							    EFFECTS(RENAME) | EFFECTS(LINK) |
							    EFFECTS(REMOVE) | DESCRIPTOR_EFFECTS);
	/* Nothing sent on a socket reaches a file. */
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		if (call_table[id].group == GROUP_NET)
			assertion->question.needs[id] = LEVEL_OFF;
	assertion->expected =
		copy_string("the last write, then a sync of that file, then any rename");
}

static struct inode *new_inode(struct durable *durable)
{
	struct inode *inode = allocate(sizeof *inode);
	inode->next = durable->inodes;
	return durable->inodes = inode;
}

static struct inode *inode_named(struct durable *durable, const struct file *file)
{
	if (!file || file->kind != FILE_PATH)
		return NULL;
	struct tree *node = tree_at(&durable->names, file->name);
	if (!node->value)
		node->value = new_inode(durable);
	return node->value;
}

/* Without a traced opening for writing, the name is all there is to go by. */
static struct writer writer_of(struct durable *durable, const struct opening *opening,
			       const struct file *file)
{
	struct writer *writer =
		opening ? table_get(&durable->writers_by_serial, opening->serial) : NULL;
	return writer ? *writer : (struct writer){inode_named(durable, file), INT64_MAX};
}

static bool covers(const struct inode *sync, const struct inode *inode, int64_t by_ns)
{
	return sync->sync_end_ns && sync->sync_start_ns >= inode->changed_ns &&
	       sync->sync_end_ns <= by_ns;
}

static bool is_unsynced(const struct durable *durable, const struct inode *inode, int64_t at_ns)
{
	return inode->changed_ns && !covers(inode, inode, at_ns) &&
	       !covers(&durable->all, inode, at_ns);
}

static void report(struct assertion *assertion, struct inode *inode, struct occurrence occurrence,
		   const char *remark, bool rests_on_absence)
{
	const struct durable *durable = assertion->state;
	/* A write after the rename says more than any earlier finding, and is certain. */
	if (inode->is_reported && rests_on_absence)
		return;
	inode->is_reported = true;
	occurrence.remark = remark;
	occurrence.rests_on_absence = rests_on_absence;
	assertion_note(assertion, occurrence, 0);
	const struct occurrence *sync = &durable->last_sync;
	if (rests_on_absence && sync->path && sync->clock_ns >= inode->changed_ns &&
	    !assertion->notes.count)
		strings_add(&assertion->notes, "the %s after that write was of %s", sync->call,
			    sync->path);
}

static void note_change(struct assertion *assertion, const struct call *call,
			const struct opening *opening, const struct file *file)
{
	struct writer writer = writer_of(assertion->state, opening, file);
	struct inode *inode = writer.inode;
	if (!inode || !filter_caller(&assertion->question.filter, call))
		return;
	inode->last_change = occurrence_of_call(call);
	if (inode->renamed_ns > writer.opened_ns)
		report(assertion, inode, inode->last_change,
		       "written after its rename; is an fflush missing?", false);
	if (!opening || !(opening->open_flags & O_DSYNC))
		inode->changed_ns = call->end_ns;
}

static void note_open(struct assertion *assertion, const struct call *call)
{
	struct durable *durable = assertion->state;
	int64_t flags = fields_number(call->fields, FIELD_OPEN_FLAGS, O_RDONLY);
	if (!(flags & O_ACCMODE) || !call->opening)
		return;
	bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
	struct writer *writer =
		table_object(&durable->writers_by_serial, call->opening->serial, sizeof *writer);
	*writer = (struct writer){
		is_nameless ? new_inode(durable) : inode_named(durable, call->file), call->end_ns};
	/* These change the file, and may be all that is seen of one written through a mapping. */
	if (is_nameless || flags & (O_TRUNC | O_EXCL))
		note_change(assertion, call, call->opening, call->file);
}

static void note_sync(struct durable *durable, const struct call *call)
{
	struct inode *inode = call_is(call->id, TRAIT_SYNCS_EVERYTHING)
				      ? &durable->all
				      : writer_of(durable, call->opening, call->file).inode;
	durable->last_sync = occurrence_of_call(call);
	/* Of several that cover the last write, the first counts. */
	if (inode && (inode == &durable->all || !covers(inode, inode, INT64_MAX))) {
		inode->sync_start_ns = call->start_ns;
		inode->sync_end_ns = call->end_ns;
	}
}

struct move {
	struct assertion *assertion;
	const struct call *call;
	const char *from, *to;
};

static bool matches(struct durable *durable, const char *base, const char *suffix)
{
	char *path = format_string("%s%s", base, suffix);
	bool result = path_glob_matches(&durable->glob, path);
	free(path);
	return result;
}

static void check_move(void *context, void *value, const char *suffix)
{
	const struct move *move = context;
	struct durable *durable = move->assertion->state;
	struct inode *inode = value;
	if (!inode->last_change.thread ||
	    !(matches(durable, move->to, suffix) || matches(durable, move->from, suffix)))
		return;
	durable->matched_count++;
	inode->renamed_ns = move->call->start_ns;
	if (inode->is_reported || !is_unsynced(durable, inode, move->call->start_ns))
		return;
	report(move->assertion, inode, occurrence_of_call(move->call), "before the file was synced",
	       true);
	struct occurrence change = inode->last_change;
	change.remark = "its last change";
	change.rests_on_absence = true;
	assertion_note(move->assertion, change, 0);
}

static void note_rename(struct assertion *assertion, const struct call *call)
{
	struct durable *durable = assertion->state;
	const char *from_path = call->file->name, *to_path = call->to_file->name;
	if (path_is_under(from_path, to_path) || path_is_under(to_path, from_path))
		return;
	struct tree *from = tree_at(&durable->names, from_path);
	struct tree *to = tree_at(&durable->names, to_path);
	tree_walk(from, check_move, &(struct move){assertion, call, from_path, to_path});
	if (fields_number(call->fields, FIELD_FLAGS, 0) & RENAME_EXCHANGE)
		tree_walk(to, check_move, &(struct move){assertion, call, to_path, from_path});
	else
		tree_clear(to);
	struct tree moved = *from;
	*from = *to;
	*to = moved;
}

/* A file made with O_TMPFILE gets its name through its descriptor. */
static const struct opening *linked_opening(const struct call *call)
{
	struct text text = fields_text(call->fields, FIELD_PATH);
	char *path = copy_bytes(text.bytes, text.size);
	int64_t fd = *path ? -1 : fields_number(call->fields, FIELD_DIRECTORY, -1);
	const char *number = strstr(path, "/fd/");
	if (number && (path_is_under(path, "/proc") || path_is_under(path, "/dev/fd")))
		fd = strtol(number + strlen("/fd/"), NULL, 10);
	free(path);
	return fd < 0 ? NULL : process_opening(call->thread->process, (int)fd);
}

static void note_link(struct assertion *assertion, const struct call *call)
{
	struct durable *durable = assertion->state;
	const struct opening *opening = linked_opening(call);
	const struct file *file = opening ? opening->file : call->file;
	struct inode *inode = writer_of(durable, opening, file).inode;
	if (!inode)
		return;
	tree_at(&durable->names, call->to_file->name)->value = inode;
	check_move(&(struct move){assertion, call, call->to_file->name, call->to_file->name}, inode,
		   "");
}

static void note_removal(struct durable *durable, const struct file *file)
{
	struct tree *node = tree_find(&durable->names, file->name);
	if (node)
		tree_clear(node);
}

static void on_call(struct assertion *assertion, const struct call *call)
{
	if (!call_succeeded(call))
		return;
	if (call->effect == EFFECT_OPEN)
		note_open(assertion, call);
	else if ((call->effect == EFFECT_WRITE && call->bytes) || call->effect == EFFECT_RESIZE)
		note_change(assertion, call, call->opening, call->file);
	else if (call->effect == EFFECT_COPY && call->bytes)
		note_change(assertion, call, call->to_opening, call->to_file);
	else if (call->effect == EFFECT_SYNC || call_is(call->id, TRAIT_SYNCS_FILE_SYSTEM))
		note_sync(assertion->state, call);
	else if (call->effect == EFFECT_RENAME && call->file && call->to_file)
		note_rename(assertion, call);
	else if (call->effect == EFFECT_LINK && call->to_file &&
		 fields_has(call->fields, FIELD_PATH))
		note_link(assertion, call);
	else if (call->effect == EFFECT_REMOVE && call->file)
		note_removal(assertion->state, call->file);
}

static void check_at_end(void *context, void *value, const char *path)
{
	struct assertion *assertion = context;
	struct durable *durable = assertion->state;
	struct inode *inode = value;
	if (!inode->last_change.thread || path_is_under(path, "/dev") ||
	    path_is_under(path, "/proc"))
		return;
	if (!path_glob_matches(&durable->glob, path)) {
		if (durable->unmatched.count <= FILES_SHOWN)
			strings_add(&durable->unmatched, "%s", path);
		return;
	}
	durable->matched_count++;
	if (is_unsynced(durable, inode, INT64_MAX))
		report(assertion, inode, inode->last_change, "no sync of the file follows", true);
}

static void judge(struct assertion *assertion, const struct replay *replay)
{
	(void)replay;
	struct durable *durable = assertion->state;
	tree_walk(&durable->names, check_at_end, assertion);
	if (!durable->matched_count) {
		char *list = strings_join(&durable->unmatched, FILES_SHOWN);
		strings_add(&assertion->doubts,
			    "no file that was written and kept matches '%s'; there are: %s",
			    assertion->values.items[0], list);
		free(list);
	}
	assertion_judge_offences(assertion);
	size_t unsafe_count = 0;
	for (const struct inode *inode = durable->inodes; inode; inode = inode->next)
		unsafe_count += inode->is_reported;
	assertion->found = copy_string(count_with_noun(unsafe_count, "file that a crash can damage",
						       "files that a crash can damage")
					       .text);
}

const struct assertion_kind durable_kind = {
	.name = "durable",
	.form = VALUE_WORD,
	.filters = BY_PROCESS | BY_TIME,
	.state_size = sizeof(struct durable),
	.prepare = prepare,
	.call = on_call,
	.judge = judge,
};
