/* Test programs check themselves: a broken promise ends them with status 99. */
#pragma once

#include <err.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(99, "line %d: %s", __LINE__, #condition))
