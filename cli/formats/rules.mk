# libotf2 is optional: `make OTF2=no` builds without it.
OTF2 ?= $(shell pkg-config --atleast-version=3 otf2 2>/dev/null && echo yes)
ifeq ($(OTF2),yes)
OTF2_FLAGS := $(shell pkg-config --cflags otf2)
COMMAND_LIBRARIES += $(shell pkg-config --libs otf2)
LEFT_OUT := cli/formats/otf2/absent.c
else
LEFT_OUT := $(filter-out %/absent.c,$(wildcard cli/formats/otf2/*.c))
endif

$(BUILD)/command/cli/formats/otf2/%.o: COMMAND_FLAGS += $(OTF2_FLAGS)

# The views are embedded by the assembler, which lists no dependencies.
$(BUILD)/command/cli/formats/paraver/views.o: $(wildcard share/paraver/*.cfg)
