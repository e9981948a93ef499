/* The rules that one stream must keep whatever the others do: thread states,
 * marks, flushes, and the regions of each model. */
#pragma once

#include "cli/trace/models/models.h"
#include "cli/trace/trace.h"
#include "cli/validity/fault.h"
#include "writer/format/event.h"

enum {
	EVENT_REMOTE_AFFINITY = MCV('O', 'A', 'r'),
	NESTING_LIMIT = 512,
	LABEL_LIMIT = 511,
	/* One for each mark type, then one for each channel of the models. */
	STACK_COUNT = MARK_TYPE_LIMIT + MODEL_CHANNEL_COUNT,
};

/* No machine has more, so a higher index is damage and not worth learning. */
enum { LEARNT_CPU_LIMIT = 1 << 16 };

enum mark_kind { MARK_UNDECLARED, MARK_SINGLE, MARK_STACK };

/* What the metadata of a trace allows its events to use. */
struct declarations {
	/* By a model's letter. */
	bool models[UINT8_MAX + 1];
	enum mark_kind marks[MARK_TYPE_LIMIT];
	/* Of nOS-V's hardware counters. */
	size_t counter_count;
	/* Of the stream's loom. */
	int cpu_count;
	/* Declare whatever is missing instead of refusing it. */
	bool learns;
};

/* An open mark, model region or task body. */
struct region {
	uint64_t offset;
	/* The mark's value, or the task's and body's ids. */
	int64_t value;
	uint32_t closer;
	bool is_suspended;
};

struct region_stack {
	struct region *regions;
	int depth;
};

/* Starts zeroed but for `declarations`. A refused event changes nothing in it. */
struct thread_rules {
	struct declarations *declarations;
	enum run_state state;
	bool is_out_of_cpu, is_flushing;
	/* It used a physical CPU or a task, which other streams may use too. */
	bool depends_on_others;
	/* The last SET of each channel of progress; NULL at first. */
	const struct event_info *progress[MODEL_CHANNEL_COUNT];
	struct region_stack stacks[STACK_COUNT];
	struct fault fault;
};

/* Takes the event at `offset`, of which the first 1 KiB is enough. If it
 * returns false, `fault` says why. So do the others. */
bool thread_rules_take(struct thread_rules *thread, const uint8_t *event, uint64_t offset);
/* Whether the stream may end here. */
bool thread_rules_end(struct thread_rules *thread);
void thread_rules_free(struct thread_rules *thread);

/* For the rules of the other models, in regions.c. */
bool thread_refuse_state(struct thread_rules *thread);
bool thread_push(struct thread_rules *thread, struct region_stack *stack, struct region region);
bool regions_take(struct thread_rules *thread, const uint8_t *event, uint64_t offset);
/* Whether no region is open that must close before the end. */
bool regions_end(struct thread_rules *thread);
