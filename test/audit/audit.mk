# Checks of the privacy guarantee; docs/internals/audits.md describes them.

# The linker sends the replay test's calls of these functions through test/support/tape.c.
TAPED := $(shell sed -n 's/^WRAP(\(.*\));/\1/p' test/support/tape.c)
.build/%/test_replay: private LIBRARIES += $(TAPED:%=-Wl,--wrap=%)

# The extension once more, with the tape, to be loaded beside the real one.
.build/taped.so: $(OBJS) test/audit/server/taped.c test/support/tape.c
	@mkdir -p $(@D)
	$(CC) -shared $(filter-out -MMD -MP,$(CFLAGS)) $(CPPFLAGS) -Itest $^ $(LIBRARIES) -o $@ \
		$(TAPED:%=-Wl,--wrap=%) -Wl,--wrap=strong_random,--version-script=test/audit/server/exports.map
test-integration: .build/taped.so

.build/unit/audit: $(patsubst %.c,.build/unit/%.o,$(wildcard test/audit/*.c)) .build/unit/libcore.a
	$(CC) $^ $(LIBRARIES) -o $@

# Built with the tests, so that it never falls behind the code.
test-unit: | .build/unit/audit

audit: .build/unit/audit audit-schemas
	$< gradients
	$< trainings

audit-schemas: .build/unit/audit all
	$(CLUSTER) psql -qAtX -f test/audit/schemas.sql | $< schemas

audit-faults:
	MAKEFLAGS= VENV=$(abspath $(VENV)) PG_CONFIG=$(PG_CONFIG) python3 test/audit/plant_faults.py $(ONLY)

.PHONY: audit audit-schemas audit-faults
