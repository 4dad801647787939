EXTENSION = dpsynth
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" dpsynth.control)

SOURCES := $(sort $(shell find src -name '*.c'))
# An install runs sql/0*, and an update the migrations from its version. Both then run the parts.
SQL_FOUNDATION := $(sort $(wildcard sql/0*.sql))
SQL_PARTS := $(sort $(wildcard sql/[1-9]*.sql))
OLD_VERSIONS := $(notdir $(patsubst %/,%,$(wildcard sql/upgrade/*/)))
LIBRARIES = $(libpq) -lcjson -lsodium -ldl -lpthread -lm

# No contraction: a seed must give the same rows on CPUs with and without fused multiply-add.
C_OPTIONS = -std=gnu11 -O3 -fopenmp-simd -ffp-contract=off -fno-math-errno -fno-trapping-math \
	-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers \
	-Wno-declaration-after-statement -MMD -MP $(if $(WERROR),-Werror)

MODULE_big = dpsynth
OBJS = $(SOURCES:.c=.o)
DATA_built = .build/dpsynth--$(EXTENSION_VERSION).sql \
	$(OLD_VERSIONS:%=.build/dpsynth--%--$(EXTENSION_VERSION).sql)
PG_CPPFLAGS = -Isrc -idirafter $(includedir)
PG_CFLAGS = $(C_OPTIONS)
SHLIB_LINK = $(LIBRARIES) -Wl,--version-script=src/exports.map
REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=dpsynth
EXTRA_CLEAN = .build $(OBJS:.o=.d)

# PGXS would install whatever `make demo DATA=folder` names.
DEMO_DATA := $(DATA)
override DATA =
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifneq ($(PGXS),)
include $(PGXS)
else
# The targets that install PostgreSQL must be readable without it.
all install installcheck:
	$(error $(PG_CONFIG) finds no PGXS. Set PG_CONFIG, or on Debian run: make setup-build)
endif
include test/tests.mk
include test/tools/packaging/packaging.mk
-include $(OBJS:.o=.d)

.build/dpsynth--$(EXTENSION_VERSION).sql: $(SQL_FOUNDATION) $(SQL_PARTS)
	@mkdir -p $(@D)
	cat $^ > $@

.build/dpsynth--%--$(EXTENSION_VERSION).sql: $(wildcard sql/upgrade/*.sql sql/upgrade/*/*.sql) $(SQL_PARTS)
	@mkdir -p $(@D)
	cat sql/upgrade/start.sql $(sort $(wildcard sql/upgrade/$*/*.sql)) $(SQL_PARTS) > $@
