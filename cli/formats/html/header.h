/* What the page has as JSON: its heading, findings, notices, phases and texts. */
#pragma once

#include "cli/analysis/analysis.h"
#include "cli/formats/html/pack.h"

/* About the most that all but the texts take in the page. */
size_t header_size_limit(const struct chart *chart);

/* It refers to the pack's texts, so it must go before they do. */
cJSON *header_json(const struct analysis *analysis, const struct chart *chart,
		   const struct pack *pack);
