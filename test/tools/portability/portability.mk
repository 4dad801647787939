# Other PostgreSQL versions and other CPUs. Each is built in a copy of the source under .build.

CONDA_VERSIONS = 16 17 18
CONDA_MAKE = test/tools/portability/conda_make.sh

# PGXS builds in place, so one tree cannot hold two builds. $(1) is the folder to copy into.
copy_source = mkdir -p $(1) && rsync -a --delete --exclude=.git --exclude-from=.gitignore ./ $(1)

test-versions: setup-build setup-test
	$(MAKE) $(ALL_CORES) WERROR=1 test-server $(CONDA_VERSIONS:%=test-pg%) test-pg-upgrade \
		test-arm64 test-any-cpu test-blas

$(CONDA_VERSIONS:%=build-pg%): build-pg%: setup-versions
	$(call copy_source,.build/pg$*)
	+$(CONDA_MAKE) $* --silent install

$(CONDA_VERSIONS:%=test-pg%): test-pg%: build-pg% $(VENV)/bin/pytest
	+$(CONDA_MAKE) $* VENV=$(abspath $(VENV)) test-server

test-pg-upgrade: build-pg16 build-pg18 $(VENV)/bin/pytest
	+$(CONDA_MAKE) 18 VENV=$(abspath $(VENV)) test-upgrade-from-16

test-upgrade-from-%: all
	OLD_BINDIR=$(bindir)/../../postgresql-$*/bin $(CLUSTER) $(PYTEST) test/integration/pg_upgrade.py

# Compiles only: linking would need arm64 builds of the libraries. Their headers are the host's.
test-arm64: setup-versions setup-arm64
	$(call copy_source,.build/arm64)
	$(MAKE) --silent -C .build/arm64 WERROR=1 CC=aarch64-linux-gnu-gcc $(OBJS) \
		CFLAGS='$(C_OPTIONS) -fPIC -fwrapv -idirafter /usr/include/$(shell $(CC) -print-multiarch)'

test-any-cpu: all
	test/tools/portability/check_instructions.sh $(shlib)

# Debian's other builds of OpenBLAS, unpacked here so that the system's own stays in use.
test-blas: .build/unit/test_base
	rm -rf .build/blas && mkdir -p .build/blas
	cd .build/blas && apt-get download -qq libopenblas0-serial libopenblas0-openmp && \
		for package in *.deb; do dpkg -x $$package .; done
	set -e; for build in .build/blas/usr/lib/*/openblas-*; do LD_LIBRARY_PATH=$$build $<; done

.PHONY: test-versions test-pg-upgrade test-arm64 test-any-cpu test-blas \
	$(CONDA_VERSIONS:%=build-pg%) $(CONDA_VERSIONS:%=test-pg%)
