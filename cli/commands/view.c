#include "cli/commands/view.h"

void view_option(struct view *view, int option, const char *argument)
{
	if (option == VIEW_JSON)
		view->json = true;
	else if (option == VIEW_RAW)
		view->raw = true;
	else if (option == 'f')
		view->follow = true;
	else
		filter_option(&view->filter, option, argument);
}

bool view_open(struct view *view, int argc, char **argv)
{
	const struct filter *filter = &view->filter;
	if (view->raw && (filter_wants_calls_only(filter) || filter->has_names))
		usage_error("--raw shows events, not calls, so its only filters are --from, --to, "
			    "and --pid and --tid with numbers");
	view->trace =
		trace_open(option_directory(argc, argv),
			   &(struct trace_options){.follow = view->follow, .as_stored = view->raw});
	return view->trace && filter_start(&view->filter, view->trace, false) == 0;
}

void view_close(struct view *view)
{
	filter_free(&view->filter);
	trace_close(view->trace);
}

void view_note_loss(struct view *view, struct event event)
{
	struct fields fields;
	if (event.mcv == EVENT_RECORD && event.stream->format &&
	    fields_decode(&fields, event.payload, event.payload_size, true) == RECORD_LOSS)
		loss_add(&view->loss, &fields);
}
