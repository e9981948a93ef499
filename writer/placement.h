/* Where a thread stands in the emulator's eyes: its CPU, and the state that a
 * libovni program has put it in.
 *
 * The emulator refuses two running threads on one physical CPU. So a stream names
 * a CPU only while it holds that CPU's claim, a file in the loom's directory. A
 * claim is given up after the event that leaves the CPU has its clock, and one
 * that a dead process holds stays until its streams are sealed. */
#pragma once

#include "writer/ring.h"

enum { CPU_LIMIT = 8192, CPU_ENTRY_SIZE = 48 };

/* Returns `text`, filled with an element of ovni.loom_cpus. */
const char *placement_cpu_entry(char text[static CPU_ENTRY_SIZE], int index, int physical_id);

enum program_state { PROGRAM_RUNNING, PROGRAM_COOLING, PROGRAM_PAUSED, PROGRAM_WARMING };

/* A `cpu` here is its number plus one, so that 0 is the virtual CPU. */
static inline uint8_t *placement_put_move(uint8_t *to, uint64_t clock_ns, int cpu)
{
	return event_put(to, EVENT_AFFINITY, clock_ns, &(int32_t){cpu - 1}, sizeof(int32_t));
}

enum { MOVE_SIZE = EVENT_HEADER_SIZE + 4, RETURN_SIZE_LIMIT = MOVE_SIZE + 2 * EVENT_HEADER_SIZE };

/* Takes a thread from `state` to running on the virtual CPU: another may have its own. */
uint8_t *placement_put_return(uint8_t *to, uint64_t clock_ns, enum program_state state);

/* Says that the state becomes `state` once the ring's head reaches `head`. The
 * owner calls it just before that append, so a kill between the two does no harm. */
void placement_announce(struct ring *ring, uint64_t head, enum program_state state);
enum program_state placement_state_at(const struct ring *ring, uint64_t head);

/* What must come between the events up to `head`, the last of them at `last_ns`,
 * and those that end the stream at `end_ns`. */
uint8_t *placement_put_ending(uint8_t *to, const struct ring *ring, uint64_t head, uint64_t last_ns,
			      uint64_t end_ns);

/* `directory` is the process's. Returns whether the caller now holds the claim. */
bool placement_claim(int directory, int cpu);

/* Clears `*cpu`, and then gives up its claim. */
void placement_release(int directory, int16_t *cpu);

/* For a ring that is sealed for good. */
void placement_release_all(int directory, struct ring *ring);

/* Makes every move among the whole events in `bytes` lead to the virtual CPU. */
void placement_erase(uint8_t *bytes, size_t size);
