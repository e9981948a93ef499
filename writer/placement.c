#include "writer/placement.h"

#include "base/builder.h"
#include "base/system.h"

#include <sys/stat.h>

enum { CLAIM_NAME_SIZE = 24 };

const char *placement_cpu_entry(char text[static CPU_ENTRY_SIZE], int index, int physical_id)
{
	struct builder entry = builder_on(text, CPU_ENTRY_SIZE);
	builder_add(&entry, "{\"index\":%d,\"phyid\":%d}", index, physical_id);
	return text;
}

uint8_t *placement_put_return(uint8_t *to, uint64_t clock_ns, enum program_state state)
{
	if (state == PROGRAM_PAUSED)
		to = event_put(to, EVENT_WARM, clock_ns, NULL, 0);
	to = placement_put_move(to, clock_ns, 0);
	if (state == PROGRAM_COOLING)
		to = event_put(to, EVENT_PAUSE, clock_ns, NULL, 0);
	return state == PROGRAM_RUNNING ? to : event_put(to, EVENT_RESUME, clock_ns, NULL, 0);
}

void placement_announce(struct ring *ring, uint64_t head, enum program_state state)
{
	enum program_state before = placement_state_at(ring, state_head(ring->state));
	ring->program_state = head << 16 | before << 8 | state;
}

enum program_state placement_state_at(const struct ring *ring, uint64_t head)
{
	uint64_t word = ring->program_state;
	return (head >= word >> 16 ? word : word >> 8) % 4;
}

uint8_t *placement_put_ending(uint8_t *to, const struct ring *ring, uint64_t head, uint64_t last_ns,
			      uint64_t end_ns)
{
	uint64_t move_ns = ring->move_ns;
	if (move_ns && move_ns <= end_ns)
		to = placement_put_move(to, move_ns > last_ns ? move_ns : last_ns, ring->next_cpu);
	enum program_state state = placement_state_at(ring, head);
	return state == PROGRAM_RUNNING ? to : placement_put_return(to, end_ns, state);
}

static const char *claim_name(char name[static CLAIM_NAME_SIZE], int cpu)
{
	struct builder builder = builder_on(name, CLAIM_NAME_SIZE);
	builder_add(&builder, "../cpu.%d", cpu - 1);
	return name;
}

bool placement_claim(int directory, int cpu)
{
	char name[CLAIM_NAME_SIZE];
	return SYSTEM(mknodat, directory, claim_name(name, cpu), S_IFREG | S_IRUSR | S_IWUSR) == 0;
}

void placement_release(int directory, int16_t *cpu)
{
	char name[CLAIM_NAME_SIZE];
	/* In this order: a second release could take another thread's claim away. */
	int held = *cpu;
	*cpu = 0;
	if (held > 0)
		SYSTEM(unlinkat, directory, claim_name(name, held), 0);
}

void placement_release_all(int directory, struct ring *ring)
{
	ring->move_ns = 0;
	placement_release(directory, &ring->cpu);
	placement_release(directory, &ring->next_cpu);
}

void placement_erase(uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + MOVE_SIZE <= size; at += event_size(bytes + at))
		if (load_u32(bytes + at) == EVENT_HEAD(EVENT_AFFINITY, 4))
			placement_put_move(bytes + at, event_clock(bytes + at), 0);
}
