# libotf2 is optional: `make OTF2=no` builds without it. The command opens it by
# its soname when asked for that format, so it is not linked.
OTF2 ?= $(shell pkg-config --atleast-version=3 otf2 2>/dev/null && echo yes)
OTF2_NAME = $(patsubst -l%,lib%.so,$(firstword $(shell pkg-config --libs-only-l otf2)))
OTF2_PATHS = $(patsubst -L%,%/$(OTF2_NAME),$(shell pkg-config --libs-only-L otf2)) \
	$(shell $(CC) -print-file-name=$(OTF2_NAME))
OTF2_SONAME = $(if $(wildcard $(OTF2_PATHS)),$(shell \
	objdump -p $(firstword $(wildcard $(OTF2_PATHS))) | sed -n 's/^ *SONAME *//p'))
OTF2_FLAGS = $(if $(and $(filter yes,$(OTF2)),$(OTF2_SONAME)), \
	$(shell pkg-config --cflags otf2) -DOTF2_SONAME='"$(OTF2_SONAME)"')

$(BUILD)/command/cli/formats/otf2/%.o: COMMAND_FLAGS += $(OTF2_FLAGS)

# The views are embedded by the assembler, which lists no dependencies.
$(BUILD)/command/cli/formats/paraver/views.o: $(wildcard share/paraver/*.cfg)
