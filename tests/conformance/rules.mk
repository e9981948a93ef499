# `make conformance` runs suites that others wrote, untraced and traced, and compares them
# test by test. ONLY='test_os|pipe' picks modules and stressors by a regular expression.
# Most of their time is sleep, so all suites run at once.
.PHONY: conformance
conformance: all
	@BUILD=$(abspath $(BUILD)) STRICT=$${STRICT-1} JOBS=$${JOBS-0} \
		tests/run-suites tests/conformance -- --filter "$${ONLY:-.}" $(BATS_FLAGS)
