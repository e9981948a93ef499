VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
WERROR ?=

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wundef -Wvla -Wwrite-strings $(WERROR)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -DOVNITRACE_VERSION='"$(VERSION)"'
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

.PHONY: all clean
.DELETE_ON_ERROR:
all:

# Each part adds what it builds to `all`.
include $(sort $(wildcard */rules.mk tests/*/rules.mk))

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
