#include "cli/formats/otf2/samples.h"

#include "cli/base/escape.h"
#include "cli/base/memory.h"

enum { NANOSECOND_EXPONENT = -9 };

uint32_t otf2_unwind_distance(const struct call_path *path, const struct call_path *previous)
{
	/* Two lines of one function, under one caller, are progress in the same frame. */
	uint32_t distance = 1;
	for (; path; path = path->caller, distance++) {
		while (previous && previous->depth > path->depth)
			previous = previous->caller;
		if (previous && previous->caller == path->caller &&
		    previous->function == path->function)
			break;
	}
	return distance;
}

static OTF2_StringRef valid_string(struct otf2_definitions *definitions, const char *text)
{
	return text ? otf2_made_string(definitions, escape_to_utf8(text, strlen(text)))
		    : OTF2_UNDEFINED_STRING;
}

static OTF2_RegionRef define_function(struct otf2_definitions *definitions, struct table *regions,
				      OTF2_RegionRef first, const struct function *function)
{
	bool is_new;
	OTF2_RegionRef region = first + (uint32_t)table_id(regions, function->index, &is_new) - 1;
	if (is_new) {
		OTF2_StringRef name = valid_string(definitions, function->name);
		OTF2_StringRef module = valid_string(definitions, function->module ?: "");
		OTF2_GlobalDefWriter_WriteRegion(definitions->writer, region, name, name, module,
						 OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING,
						 OTF2_REGION_FLAG_NONE,
						 valid_string(definitions, function->source), 0, 0);
	}
	return region;
}

static OTF2_SourceCodeLocationRef define_line(struct otf2_definitions *definitions,
					      struct table *lines, const struct place *place)
{
	if (!place->source)
		return OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
	OTF2_StringRef file = valid_string(definitions, place->source);
	uint32_t line = (uint32_t)place->line;
	bool is_new;
	uint32_t reference = (uint32_t)table_id(lines, (uint64_t)file << 32 | line, &is_new) - 1;
	if (is_new)
		OTF2_GlobalDefWriter_WriteSourceCodeLocation(definitions->writer, reference, file,
							     line);
	return reference;
}

void otf2_define_samples(struct otf2_definitions *definitions, const struct call_paths *paths,
			 OTF2_RegionRef first_region, int64_t period_ns)
{
	OTF2_GlobalDefWriter_WriteInterruptGenerator(
		definitions->writer, 0, otf2_string(definitions, "user time"),
		OTF2_INTERRUPT_GENERATOR_MODE_TIME, OTF2_BASE_DECIMAL, NANOSECOND_EXPONENT,
		(uint64_t)period_ns);
	struct table regions = {0}, lines = {0};
	TABLE_FOR_EACH (entry, &paths->all) {
		const struct call_path *path = entry->value;
		OTF2_RegionRef region =
			define_function(definitions, &regions, first_region, path->function);
		OTF2_GlobalDefWriter_WriteCallingContext(
			definitions->writer, (uint32_t)path->id - 1, region,
			define_line(definitions, &lines, path->place),
			path->caller ? (uint32_t)path->caller->id - 1
				     : OTF2_UNDEFINED_CALLING_CONTEXT);
	}
	table_clear(&regions, NULL);
	table_clear(&lines, NULL);
}
