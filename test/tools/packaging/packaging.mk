# Packages, written to .build. MAINTAINER names whoever publishes them.

MAINTAINER ?= unspecified
SUMMARY := $(shell sed -n "s/^comment = '\(.*\)'/\1/p" dpsynth.control)
ARCHIVE = .build/dpsynth-$(EXTENSION_VERSION).zip

deb dist: export RELEASE = $(EXTENSION_VERSION)
deb dist: export MAINTAINER := $(MAINTAINER)
deb dist: export SUMMARY := $(SUMMARY)

# This starts make again, since PGXS may be among what it installs.
deb: setup-build setup-packaging
	@$(RM) -r .build/deb
	@$(MAKE) --silent $(ALL_CORES) install DESTDIR='$(CURDIR)/.build/deb/root'
	@PG_CONFIG=$(PG_CONFIG) test/tools/packaging/make_deb.sh .build/deb

# The archive holds the last commit, not the working tree.
dist: setup-packaging
	@mkdir -p .build/dist
	@envsubst < test/tools/packaging/META.json.in > .build/dist/META.json
	@git archive --prefix=$(basename $(notdir $(ARCHIVE)))/ --add-file=.build/dist/META.json \
		--output=$(ARCHIVE) HEAD
	@echo $(ARCHIVE)

test-packages: export DEMO_DATA := $(DEMO_DATA)
test-packages: deb dist
	MAKEFLAGS= PG_CONFIG=$(PG_CONFIG) test/tools/packaging/try_packages.sh \
		.build/postgresql-$(MAJORVERSION)-dpsynth_$(EXTENSION_VERSION)_*.deb $(ARCHIVE)

.PHONY: deb dist test-packages
