# Test targets. ONLY=word narrows a target to the files whose names hold that word.

VENV ?= .venv
PYTHON3 ?= /usr/bin/python3
PYTEST = $(VENV)/bin/pytest -q -p no:cacheprovider
SERVER_TESTS = test-integration test-pgtap test-regress
TESTS = $(SERVER_TESTS) test-unit test-sanitized
CLUSTER = MAKEFLAGS= PG_CONFIG=$(PG_CONFIG) test/tools/with_cluster.sh
ALL_CORES = --no-print-directory --output-sync=target $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
CORE_SOURCES := $(filter-out src/pg/%,$(SOURCES)) $(wildcard test/support/*.c)
UNIT_TESTS := $(basename $(notdir $(wildcard test/unit/*$(ONLY)*.c)))
SANITIZERS = -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

# These two start make again, since PGXS may be among what they install.
demo: setup-build
	@$(MAKE) --silent $(ALL_CORES) all
	@$(CLUSTER) test/tools/demo/demo.sh

test: setup-build setup-test
	$(MAKE) $(ALL_CORES) $(TESTS)

demo: export DEMO_DATA := $(DEMO_DATA)

# Installs a group of test/packages.txt. The lock is for make -j: apt cannot run twice at once.
setup-%:
	@PG_CONFIG=$(PG_CONFIG) flock test/packages.txt test/tools/install_packages.sh $*

.venv/bin/pytest: test/requirements.txt
	$(PYTHON3) -m venv --clear .venv
	.venv/bin/pip install --quiet --no-compile --requirement $< || { $(RM) $@; exit 1; }

# Builds the server-free code and its unit tests into .build/$(1), with the extra flags $(2).
define core_build
.build/$(1)/%.o: %.c
	@mkdir -p $$(@D)
	$$(CC) -g $$(C_OPTIONS) $(2) -Isrc -Itest -c $$< -o $$@
.build/$(1)/libcore.a: $$(CORE_SOURCES:%.c=.build/$(1)/%.o)
	$$(RM) $$@ && $$(AR) rcs $$@ $$^
.build/$(1)/test_%: .build/$(1)/test/unit/test_%.o .build/$(1)/libcore.a
	$$(CC) $(2) $$^ -lcmocka $$(LIBRARIES) -o $$@
test-$(1): $$(UNIT_TESTS:%=run-$(1)-%)
$$(UNIT_TESTS:%=run-$(1)-%): run-$(1)-%: .build/$(1)/%
	$$<
.PHONY: test-$(1) $$(UNIT_TESTS:%=run-$(1)-%)
-include $$(shell find .build/$(1) -name '*.d' 2>/dev/null)
endef
$(eval $(call core_build,unit,))
$(eval $(call core_build,sanitized,$(SANITIZERS)))

test-regress: all
	$(CLUSTER) make --silent installcheck

test-pgtap: all
	$(CLUSTER) pg_prove --failures $(wildcard test/pgtap/*$(ONLY)*.sql)

test-integration: all $(VENV)/bin/pytest
	$(CLUSTER) $(PYTEST) $(wildcard test/integration/test_*$(ONLY)*.py)

faults: all $(VENV)/bin/pytest
	FAULTS=120 $(CLUSTER) $(PYTEST) -s test/integration/test_faults.py

test-server: $(SERVER_TESTS)

.PHONY: demo test test-server $(SERVER_TESTS) faults

include test/tools/lint.mk
include test/tools/portability/portability.mk
include test/audit/audit.mk
include test/tools/bench/bench.mk
include test/fuzz/fuzz.mk
