#!/usr/bin/env bash
# Trains on the invented shop and customers, or on the table in the folder DEMO_DATA, and shows the result.
# `make demo` runs this against a throw-away cluster.
set -euo pipefail

here=$(dirname "$0")
folder=${DEMO_DATA:-}
epsilon=${EPSILON:-1}
report=${REPORT:-.build/demo-report.html}

fail() {
    echo "make demo: $1" >&2
    exit 1
}

sql() {
    PGCLIENTENCODING=UTF8 psql -qX -v ON_ERROR_STOP=1 "$@"
}

load_folder() {
    [ -d "$folder" ] || fail "DATA=$folder is not a folder"
    for file in schema.sql data.csv.gz; do
        [ -r "$folder/$file" ] || fail "$folder has no $file; it needs schema.sql and data.csv.gz"
    done
    gzip --test "$folder/data.csv.gz" || fail "$folder/data.csv.gz is not a whole gzip file"
    sql -f "$folder/schema.sql" >/dev/null || fail "could not run $folder/schema.sql"

    mapfile -t tables < <(sql -At -c "
        SELECT oid::regclass FROM pg_class
        WHERE relkind IN ('r', 'p') AND NOT relispartition
          AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$|dpsynth$)'")
    [ ${#tables[@]} = 1 ] || fail "$folder/schema.sql must create one table, not ${#tables[@]}"
    source=${tables[0]}
    zcat "$folder/data.csv.gz" | sql -c "COPY $source FROM STDIN (FORMAT csv, HEADER MATCH)" ||
        fail "could not load $folder/data.csv.gz, for the reason above"
    [ "$(sql -At -c "SELECT EXISTS (TABLE $source)")" = t ] ||
        fail "$folder/data.csv.gz has no rows"
}

if [ -n "$folder" ]; then
    load_folder
else
    sql -f "$here/shop.sql"
    sql -v source=shop -v model=shop_synth -v target=staging -v epsilon="${EPSILON:-3}" \
        <"$here/shop_demo.sql"
    sql -f "$here/customers.sql"
    source=customers
fi

mkdir -p "$(dirname "$report")"
sql -v source="$source" -v epsilon="$epsilon" -v report="$report" <"$here/demo.sql"
echo "The full report: $(realpath "$report")"
