#!/usr/bin/env bash
# Packs what `make deb` installed under FOLDER/root into a Debian package beside FOLDER.
set -euo pipefail
umask 022

if [[ $("$PG_CONFIG" --bindir) != /usr/lib/postgresql/* ]]; then
    echo "make deb needs a PostgreSQL from a Debian package, and $PG_CONFIG is not one" >&2
    exit 1
fi
server=postgresql-$(basename "$(dirname "$("$PG_CONFIG" --bindir)")")
package=$server-dpsynth
architecture=$(dpkg --print-architecture)
library=root$("$PG_CONFIG" --pkglibdir)/dpsynth.so

mkdir -p "$1/root/usr/share/doc/$package" "$1/root/DEBIAN" "$1/debian"
cp -r ./*.md docs "$1/root/usr/share/doc/$package"
cd "$1"
strip --strip-unneeded "$library"

# dpkg-shlibdeps insists on this file. It cannot see OpenBLAS, which is loaded at run time.
touch debian/control
linked=$(dpkg-shlibdeps --warnings=0 -O "$library")

cat >root/DEBIAN/control <<CONTROL
Package: $package
Version: $RELEASE
Architecture: $architecture
Maintainer: $MAINTAINER
Installed-Size: $(du -sk root | cut -f1)
Depends: $server, libopenblas0, ${linked#shlibs:Depends=}
Suggests: $server-cron
Section: database
Priority: optional
Description: $SUMMARY
 A PostgreSQL extension that trains a differentially private model on a table
 and serves synthetic rows from it.
CONTROL
chmod -R u=rwX,go=rX root
dpkg-deb --root-owner-group --build root "$(dirname "$PWD")/${package}_${RELEASE}_$architecture.deb"
