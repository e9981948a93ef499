#include "cli/analysis/cover.h"
#include "cli/base/memory.h"

void cover_add(struct cover *cover, int64_t start_ns, int64_t end_ns)
{
	struct cover_span *spans = cover->spans;
	while (cover->count && spans[cover->count - 1].end_ns > start_ns) {
		struct cover_span *last = &spans[cover->count - 1];
		int64_t shared_ns = last->end_ns - start_ns;
		shared_ns = MIN(shared_ns, last->ns);
		cover->ns -= shared_ns;
		last->ns -= shared_ns;
		last->end_ns = start_ns;
		cover->count -= last->start_ns >= start_ns;
	}
	if (cover->count == COVER_SIZE) {
		spans[1].start_ns = spans[0].start_ns;
		spans[1].ns += spans[0].ns;
		memmove(spans, spans + 1, --cover->count * sizeof *spans);
	}
	spans[cover->count++] = (struct cover_span){start_ns, end_ns, end_ns - start_ns};
	cover->ns += end_ns - start_ns;
}
