# Linters and type checks. `make format` mends what the formatters can.

C_FILES := $(sort $(shell find src test -name '*.[ch]'))
SHELL_FILES := $(wildcard .ci/run) $(sort $(shell find test -name '*.sh'))
PYTHON_TOOLS = $(wildcard test/audit/*.py test/tools/*.py test/tools/bench/*.py)
TIDIED = $(patsubst %.c,.build/tidy/%.passed,$(filter %.c,$(C_FILES)))
TIDY_OPTIONS = -std=gnu11 -D_GNU_SOURCE -Isrc -Itest -isystem $(includedir_server) -isystem $(includedir)

lint: lint-includes lint-text lint-types $(TIDIED)

lint-text: setup-lint $(VENV)/bin/pytest
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	$(VENV)/bin/ruff check --quiet --no-cache test
	$(VENV)/bin/ruff format --quiet --no-cache --diff test

lint-includes:
	$(PYTHON3) test/tools/check_includes.py

lint-types: $(VENV)/bin/pytest
	$(VENV)/bin/mypy $(PYTHON_TOOLS)

.build/tidy/%.passed: %.c .clang-tidy $(filter %.h,$(C_FILES)) | setup-lint
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_OPTIONS) -fno-caret-diagnostics
	@touch $@

format: setup-lint $(VENV)/bin/pytest
	clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format --no-cache test

.PHONY: lint lint-includes lint-text lint-types format
