#!/usr/bin/env bash
# Installs the Debian package $1, the PGXN archive $2 and a clone of the last commit, each outside
# the checkout and into a private tree, and runs the demo on each.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install_source() {
    make --silent -j"$(nproc)" -C "$work/$1" WERROR=1 install DESTDIR="$work/from-$2"
}

dpkg-deb --extract "$1" "$work/from-deb"
apt-get --simulate --quiet install "$(realpath "$1")" >/dev/null

unzip -q "$2" -d "$work"
python3 -m json.tool "$work/$(basename "$2" .zip)/META.json" >/dev/null
install_source "$(basename "$2" .zip)" archive

git clone --quiet "file://$PWD" "$work/clone"
install_source clone clone

for origin in deb archive clone; do
    echo "From the $origin:"
    INSTALLED=$work/from-$origin REPORT=$work/report.html \
        test/tools/with_cluster.sh test/tools/demo/demo.sh | grep -E '^Trained|\| rows '
done
