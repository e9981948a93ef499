#include "preload/base/pid_namespace.h"

#include "base/system.h"
#include "base/task_status.h"
#include "writer/clock.h"

/* A fork keeps it. */
static int64_t own_namespace;

int64_t pid_namespace_own(void)
{
	return own_namespace;
}

/* /proc shows the parent only until the child mounts one of its own. */
static void describe_outer_parent(struct field_list *fields, bool forked, int64_t forking_namespace,
				  int *parent_pid)
{
	struct task_status status;
	struct task_pids own, parent;
	bool is_shown = task_status_read(TASK_SELF, TASK_SELF, &status) && status.parent_pid > 0 &&
			task_pids_read(TASK_SELF, &own) &&
			task_pids_read(status.parent_pid, &parent) && parent.count < own.count;
	if (is_shown) {
		*parent_pid = parent.pids[parent.count - 1];
		field_list_add(fields, FIELD_OUTER_PID, own.pids[parent.count - 1]);
	}
	if (forked || is_shown)
		field_list_add(fields, FIELD_PARENT_NAMESPACE,
			       forked ? forking_namespace : task_pid_namespace(status.parent_pid));
}

void pid_namespace_describe(struct field_list *fields, enum birth birth, int *parent_pid)
{
	bool forked = birth == BIRTH_FORK;
	int64_t forking_namespace = own_namespace;
	/* A parent in another namespace has no pid in ours. */
	bool has_crossed = forked ? SYSTEM(getppid) == 0 : birth == BIRTH_START && !*parent_pid;
	if (!forked || has_crossed)
		own_namespace = task_pid_namespace(TASK_SELF);
	/* Any number serves that no other has. */
	if (forked && has_crossed && own_namespace == NAMESPACE_UNKNOWN)
		own_namespace = (int64_t)(clock_now() % INT32_MAX) + 1;
	if (birth == BIRTH_EXEC || own_namespace == NAMESPACE_OF_MACHINE)
		return;
	field_list_add(fields, FIELD_PID_NAMESPACE, own_namespace);
	if (has_crossed)
		describe_outer_parent(fields, forked, forking_namespace, parent_pid);
}
