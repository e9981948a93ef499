PAGE_FILES := $(wildcard cli/html/page/*)

# The page is embedded by the assembler, which lists no dependencies.
$(BUILD)/command/cli/html/assets.o: $(PAGE_FILES)

# The scripts share one scope, so they are checked together. FILES is still
# empty here unless the command line narrows the linting.
lint: $(if $(filter cli/html/page/%,$(or $(FILES),$(PAGE_FILES))),$(BUILD)/lint/cli/html/page.types)

$(BUILD)/lint/cli/html/page.types: $(PAGE_FILES)
	@mkdir -p $(@D)
	tsc --checkJs --strict --project cli/html/page
	@touch $@
