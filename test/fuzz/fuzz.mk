# `make fuzz` runs each libFuzzer target for FUZZ_SECONDS. Its corpus grows in .build/fuzz.

FUZZ_SECONDS ?= 60
FUZZ = .build/fuzz

$(eval $(call core_build,fuzz,$(SANITIZERS) -fsanitize=fuzzer-no-link))
$(FUZZ)/%: CC = clang

$(FUZZ)/fuzz_%: $(FUZZ)/test/fuzz/fuzz_%.o $(FUZZ)/libcore.a
	$(CC) $(SANITIZERS) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

$(FUZZ)/write_seed: $(FUZZ)/test/fuzz/write_seed.o $(FUZZ)/libcore.a
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -o $@

fuzz: $(FUZZ)/fuzz_model $(FUZZ)/fuzz_options $(FUZZ)/write_seed
	mkdir -p $(FUZZ)/model $(FUZZ)/options
	$(FUZZ)/write_seed > $(FUZZ)/model/tree
	$(FUZZ)/write_seed mixture > $(FUZZ)/model/mixture
	cp test/fuzz/options.json $(FUZZ)/options
	set -e; for target in model options; do \
		$(FUZZ)/fuzz_$$target $(FUZZ)/$$target -max_total_time=$(FUZZ_SECONDS) -timeout=5 \
			-artifact_prefix=$(FUZZ)/ -verbosity=0 -print_final_stats=1; \
	done

.PHONY: fuzz
