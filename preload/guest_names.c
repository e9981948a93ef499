/* What a libovni program calls its process, and what it declares. */
#include "preload/cpus.h"
#include "preload/environment.h"
#include "preload/guard.h"
#include "preload/guest.h"
#include "preload/home.h"
#include "preload/registry.h"
#include "preload/renaming.h"
#include "preload/switches.h"
#include "preload/warning.h"
#include "writer/notes.h"

struct thread *guest_thread(void)
{
	return process->has_guest ? thread_current() : NULL;
}

static void note_or_warn(int directory, int tid, enum json_edit edit, const char *path,
			 const char *value)
{
	int error = directory < 0 ? directory : notes_add(directory, tid, edit, path, value);
	if (error)
		warning_failure("write to", home_path(), -error,
				"the program goes on, and its libovni metadata is lost");
}

static void note_number(int directory, const char *path, int number)
{
	char text[16];
	struct builder value = BUILDER_ON(text);
	builder_add(&value, "%d", number);
	note_or_warn(directory, NOTE_FOR_ALL, JSON_SET, path, text);
}

struct admission {
	int app_id, pid;
	const char *loom;
};

/* Other traced processes are in those looms, with no rank or with other CPUs. */
static bool is_our_loom(const char *loom)
{
	size_t length = strlen(loom);
	return !strncmp(identity.loom, loom, length) &&
	       (!identity.loom[length] || !strcmp(identity.loom + length, ".mpi"));
}

static void take_names(const struct stream_home *home, void *argument)
{
	const struct admission *admission = argument;
	int directory = home->directory;
	guest_withdraw_moves(home);

	struct json_text loom = {0};
	json_text_add_string(&loom, "\"");
	json_text_add_escaped(&loom, admission->loom);
	json_text_add_string(&loom, is_our_loom(admission->loom) ? ".libovni\"" : "\"");
	if (!loom.failed)
		note_or_warn(directory, NOTE_FOR_ALL, JSON_SET, "ovni.loom", loom.bytes);
	json_text_free(&loom);
	note_or_warn(directory, NOTE_FOR_ALL, JSON_REMOVE, "ovni.loom_cpus", "");
	note_number(directory, "ovni.app_id", admission->app_id);
	if (admission->pid != identity.pid)
		note_number(directory, "ovni.pid", admission->pid);
}

static void admit(struct thread *self, void *admission)
{
	(void)self;
	if (settings.flight)
		warning_print("flight mode would break the events of this libovni program; "
			      "it is traced in stream mode");
	settings.flight = false;
	renaming_run(take_names, admission);
	process->has_guest = true;
}

bool guest_admit(int app_id, const char *loom, int pid)
{
	struct thread *self = thread_current();
	if (self)
		guard_run(self, admit, &(struct admission){app_id, pid, loom});
	return process->has_guest;
}

struct edit {
	int tid;
	enum json_edit edit;
	const char *path, *value;
};

static void write_note(const struct stream_home *home, void *argument)
{
	const struct edit *edit = argument;
	note_or_warn(home->directory, edit->tid, edit->edit, edit->path, edit->value);
}

static void note(struct thread *self, void *argument)
{
	if (((struct edit *)argument)->tid == NOTE_FOR_ALL) {
		renaming_run(write_note, argument);
		return;
	}
	struct stream_home home;
	home_open(&home);
	lock_take(&self->lock, LOCK_FOREVER);
	self->appender.ring->metadata_version = 0;
	write_note(&home, argument);
	lock_release(&self->lock);
	home_close(&home);
}

void guest_note(bool for_all, enum json_edit edit, const char *path, const char *value)
{
	struct thread *self = guest_thread();
	if (self && !notes_path_is_reserved(path))
		guard_run(self, note,
			  &(struct edit){for_all ? NOTE_FOR_ALL : self->tid, edit, path, value});
}

static void stop_switches(struct thread *self, void *unused)
{
	(void)unused;
	cpus_review(self);
	switches_end(self);
}

void guest_yield_model(const char *model)
{
	struct thread *self = guest_thread();
	if (self && !strcmp(model, "mpi"))
		process->program_writes_mpi = true;
	if (self && !strcmp(model, "kernel"))
		guard_run(self, stop_switches, NULL);
}
