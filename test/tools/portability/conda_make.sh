#!/usr/bin/env bash
# Runs make in .build/pgVERSION against conda-forge's PostgreSQL, fetching that on first use:
#     test/tools/portability/conda_make.sh VERSION MAKE-ARGUMENT...
set -euo pipefail

version=$1
shift

# Under root the server runs as nobody, who cannot enter root's home.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
prefix=${SERVERS:-$cache/dpsynth}/postgresql-$version
umask 022

if [ ! -e "$prefix/complete" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "PostgreSQL $version comes from conda-forge, by micromamba, which is not on PATH." >&2
        echo "Install micromamba and run this again. 'make test' does not need it." >&2
        exit 1
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "postgresql=$version"
    # Some of these builds include a header that the C library no longer has.
    echo '#include <locale.h>' >"$prefix/include/server/xlocale.h"
    # pgTAP is plain SQL, so Debian's copy serves every version.
    cp "$(pg_config --sharedir)"/extension/pgtap* "$("$prefix/bin/pg_config" --sharedir)/extension"
    touch "$prefix/complete"
fi

# The build's own flags are for conda's compiler; these are the ones that matter to the system's.
warnings='-Wmissing-prototypes -Wpointer-arith -Wvla -Wshadow=compatible-local -Wformat-security'
exec make --no-print-directory -C ".build/pg$version" PG_CONFIG="$prefix/bin/pg_config" WERROR=1 \
    CC=gcc CFLAGS="\$(C_OPTIONS) $warnings -fPIC -fno-strict-aliasing -fwrapv" "$@"
