# make bench DATA=folder-of-tables. docs/benchmarks.md explains the variables.

CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/dpsynth-bench
PAGE = docs/benchmarks.md
EPSILONS = 0.3 1 8.5
REPEATS = 3
SIZE = 1
BENCH_PYTHON = python3
BENCH_VENV = $(if $(filter peers,$(PARTS)),$(CACHE)/venv,$(VENV))

# The peers' environment sees BENCH_PYTHON's own packages, so that a CPU build of torch there is kept.
$(CACHE)/venv/installed: test/tools/bench/requirements.txt
	test -d $(@D) || $(BENCH_PYTHON) -m venv --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

bench: all $(if $(filter peers,$(PARTS)),$(CACHE)/venv/installed,$(VENV)/bin/pytest)
	$(if $(DEMO_DATA),,$(error Name a folder of tables: make bench DATA=folder))
	OMP_NUM_THREADS=1 $(CLUSTER) $(BENCH_VENV)/bin/python test/tools/bench/bench.py \
		--data '$(DEMO_DATA)' --nist $(if $(NIST),$(sort $(wildcard $(NIST)/*.csv.gz))) \
		--databases $(if $(DATABASES),$(dir $(sort $(wildcard $(DATABASES)/*/about.json)))) \
		--cache '$(CACHE)' --page '$(PAGE)' --parts $(PARTS) \
		--tables $(TABLES) --methods $(METHODS) --epsilons $(EPSILONS) \
		--repeats $(REPEATS) --size $(SIZE)

.PHONY: bench
