#!/usr/bin/env bash
# Installs the missing packages of the named groups in test/packages.txt, as root or with sudo:
#     test/tools/install_packages.sh build test
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}
mapfile -t wanted < <(
    awk -v groups=" $* " 'index(groups, " " $1 " ") { print $2 }' "$(dirname "$0")/../packages.txt"
)

if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Going on as if you have the like of: ${wanted[*]}" >&2
    exit 0
fi

apt_get() {
    local sudo=()
    if [ "$(id -u)" != 0 ]; then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing, and there is no sudo. As root, run: $0 ${groups[*]}" >&2
            exit 1
        fi
        sudo=(sudo)
    fi
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        -o Dpkg::Use-Pty=false "$@" >&2
}

groups=("$@")
is_updated=false
update_lists() {
    # One unreachable repository need not stop the installation, which fails by itself if it must.
    "$is_updated" || apt_get update || true
    is_updated=true
}

case $("$pg_config" --bindir 2>/dev/null || true) in
/usr/lib/postgresql/*)
    version=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
    ;;
'')
    update_lists
    version=$(LC_ALL=C apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-//p')
    ;;
*) # The server is not Debian's, so Debian's packages for a server are of no use to it.
    version=
    ;;
esac

missing=()
for package in "${wanted[@]}"; do
    if [[ $package == *PGVERSION* && -z $version ]]; then continue; fi
    package=${package/PGVERSION/$version}
    state=$(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null || true)
    if [[ " $state" != *" installed "* ]]; then missing+=("$package"); fi
done

if [ ${#missing[@]} -gt 0 ]; then
    echo "Installing ${missing[*]}" >&2
    update_lists
    apt_get install --yes --no-install-recommends "${missing[@]}"
fi
