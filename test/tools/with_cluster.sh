#!/usr/bin/env bash
# Runs a command against a throw-away cluster that has the built extension, then removes the
# cluster. Nothing is written outside a temporary folder, and there is no TCP port.
#
# The command sees PGHOST, PGUSER and PGDATABASE (a database with dpsynth created), and
# DPSYNTH_BINDIR, the programs of a private PostgreSQL tree, for starting further clusters.
# INSTALLED names an unpacked package to use in place of the build.
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}
project=$(cd "$(dirname "$0")/../.." && pwd)
root=$(mktemp -d "${TMPDIR:-/tmp}/dpsynth.XXXXXX")
chmod 755 "$root"
bindir=$root/tree$("$pg_config" --bindir)

# PostgreSQL refuses to run as root.
as_server() {
    if [ "$(id -u)" = 0 ]; then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

remove_cluster() {
    as_server "$bindir/pg_ctl" -D "$root/cluster/data" -m immediate stop >/dev/null 2>&1 || true
    rm -rf "$root"
}
trap remove_cluster EXIT

# The server finds lib/ and share/ relative to its own program, so that one must be a real copy.
for folder in --bindir --pkglibdir --sharedir; do
    path=$("$pg_config" "$folder")
    mkdir -p "$root/tree$path"
    cp -rsn "$path/." "$root/tree$path"
done
for program in postgres initdb pg_ctl; do
    cp --remove-destination "$("$pg_config" --bindir)/$program" "$bindir"
done
find "$root/tree" -type l -name 'dpsynth*' -delete
if [ -n "${INSTALLED:-}" ]; then
    cp -r "$INSTALLED/." "$root/tree"
else
    make -s -C "$project" install DESTDIR="$root/tree" PG_CONFIG="$pg_config" >/dev/null
fi
chmod -R a+rX "$root/tree"

mkdir "$root/cluster"
if [ "$(id -u)" = 0 ]; then chown nobody "$root/cluster"; fi
unset "${!PG@}"
export PGHOST=$root/cluster PGUSER=postgres PGDATABASE=postgres DPSYNTH_BINDIR=$bindir
as_server "$bindir/initdb" -D "$PGHOST/data" -U postgres -A trust -E UTF8 --locale=C -N >/dev/null
as_server "$bindir/pg_ctl" -D "$PGHOST/data" -l "$PGHOST/log" -w start \
    -o "-k $PGHOST -c listen_addresses= -c fsync=off" >/dev/null

# Some builds, such as conda's, look in their own prefix wherever they are copied to.
for folder in pkglibdir sharedir; do
    staged=$root/tree$("$pg_config" "--$folder")
    served=$("$bindir/psql" -AtX -c "SELECT setting FROM pg_config WHERE name = upper('$folder')")
    find "$staged" -type f -name 'dpsynth*' -printf '%P\n' | while read -r file; do
        cmp -s "$staged/$file" "$served/$file" && continue
        echo "This PostgreSQL reads $served/$file, which is not from this build." >&2
        echo "Run first: make install PG_CONFIG=$pg_config" >&2
        exit 1
    done
done
"$bindir/psql" -qX -c 'CREATE EXTENSION dpsynth'

PATH=$bindir:$PATH PG_CONFIG=$pg_config "$@" || {
    status=$?
    grep -E 'terminated by signal|PANIC|TRAP' "$PGHOST/log" >&2 || true
    exit "$status"
}
