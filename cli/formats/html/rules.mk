PAGE_FILES := $(wildcard cli/formats/html/page/*)

# The page is embedded by the assembler, which lists no dependencies.
$(BUILD)/command/cli/formats/html/assets.o: $(PAGE_FILES)

# The scripts share one scope, so they are checked together. FILES is still
# empty here unless the command line narrows the linting.
lint: $(if $(filter cli/formats/html/page/%,$(or $(FILES),$(PAGE_FILES))),$(BUILD)/lint/cli/formats/html/page.types)

$(BUILD)/lint/cli/formats/html/page.types: $(PAGE_FILES)
	@mkdir -p $(@D)
	tsc --checkJs --strict --project cli/formats/html/page
	@touch $@
