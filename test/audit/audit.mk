# Checks of the privacy guarantee; docs/privacy.md describes them.

# The linker sends the replay test's calls of these functions through test/support/tape.c.
TAPED := $(shell sed -n 's/^WRAP(\(.*\));/\1/p' test/support/tape.c)
.build/%/test_replay: private LIBRARIES += $(TAPED:%=-Wl,--wrap=%)

.build/unit/audit: $(patsubst %.c,.build/unit/%.o,$(wildcard test/audit/*.c)) .build/unit/libcore.a
	$(CC) $^ $(LIBRARIES) -o $@

audit: .build/unit/audit
	$< gradients
	$< trainings

audit-faults:
	python3 test/audit/plant_faults.py $(ONLY)

.PHONY: audit audit-faults
