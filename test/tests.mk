# Test targets. ONLY=word narrows a target to the files whose names hold that word.

VENV ?= .venv
CLUSTER = PG_CONFIG=$(PG_CONFIG) test/tools/with_cluster.sh
CORE_SOURCES := $(filter-out src/pg/%,$(SOURCES)) $(wildcard test/support/*.c)
UNIT_TESTS := $(basename $(notdir $(wildcard test/unit/*$(ONLY)*.c)))
SANITIZERS = -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

# Builds the server-free code and its unit tests into .build/$(1), with the extra flags $(2).
define core_build
.build/$(1)/%.o: %.c
	@mkdir -p $$(@D)
	$$(CC) -g $$(C_OPTIONS) $(2) -Isrc -Itest -c $$< -o $$@
.build/$(1)/libcore.a: $$(CORE_SOURCES:%.c=.build/$(1)/%.o)
	$$(RM) $$@ && $$(AR) rcs $$@ $$^
.build/$(1)/test_%: .build/$(1)/test/unit/test_%.o .build/$(1)/libcore.a
	$$(CC) $(2) $$^ -lcmocka $$(LIBRARIES) -o $$@
test-$(1): $$(UNIT_TESTS:%=.build/$(1)/%)
	set -e; for program in $$^; do $$$$program; done
.PHONY: test-$(1)
endef
$(eval $(call core_build,unit,))
$(eval $(call core_build,sanitized,$(SANITIZERS)))
-include $(shell find .build -name '*.d' 2>/dev/null)

test-regress: all
	$(CLUSTER) $(MAKE) installcheck

test-pgtap: all
	$(CLUSTER) pg_prove --failures $(wildcard test/pgtap/*$(ONLY)*.sql)

test-integration: all
	$(CLUSTER) $(VENV)/bin/pytest -q $(wildcard test/integration/test_*$(ONLY)*.py)

faults: all
	FAULTS=120 $(CLUSTER) $(VENV)/bin/pytest -qs test/integration/test_faults.py
.PHONY: faults

test: test-unit test-sanitized test-regress test-pgtap test-integration

.PHONY: test test-regress test-pgtap test-integration
include test/bench/bench.mk
include test/fuzz/fuzz.mk

include test/audit/audit.mk
