/* Descriptions as a trace stores them: one JSON file for each module. */
#pragma once

#include "cli/base/table.h"
#include "cli/replay/replay.h"
#include "cli/replay/symbols/description.h"

#define ROLE_STORED "json"

/* For each enum address_kind: struct description, by address. */
struct descriptions {
	struct table of[ADDRESS_KIND_COUNT];
};

/* Adds what the file holds, if it exists. Warns if it cannot be read. */
void stored_read(struct descriptions *descriptions, const char *path);

/* NULL if there is nothing to store. */
cJSON *stored_to_json(const struct descriptions *descriptions, const struct module *module);
