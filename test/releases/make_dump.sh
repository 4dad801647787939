#!/usr/bin/env bash
# Writes this release's install script, dump and exported models, which later releases must open.
# Run it once for each release, and never change an older release's files:
#     test/tools/with_cluster.sh test/releases/make_dump.sh
set -euo pipefail

psql -qX -v ON_ERROR_STOP=1 >/dev/null <<'SQL'
CREATE TABLE people (person int, region text NOT NULL, income numeric(8, 2), active boolean);
INSERT INTO people
SELECT i / 2, (ARRAY['north', 'south'])[1 + i % 2], 100 * (i % 7), i % 3 = 0
FROM generate_series(1, 2000) AS i;
SELECT dpsynth_set_budget('people', 6), dpsynth_grant_budget('people', 'pg_monitor');
SELECT dpsynth_train_async('people_synth', 'people', 5, options => '{"unit": "person",
    "max_rows_per_unit": 2, "epochs": 1, "latent_points": 16, "generator_layers": [4]}');
SELECT dpsynth_wait(1);
SELECT dpsynth_materialize('people_synth', 'people_plain', 5);
CREATE TABLE seeded AS SELECT * FROM dpsynth_sample(NULL::people_synth, 20, 7);
SQL

version=$(psql -AtX -c "SELECT extversion FROM pg_extension WHERE extname = 'dpsynth'")
cp "$(dirname "$0")/../../.build/dpsynth--$version.sql" "$(dirname "$0")"
pg_dump --no-owner --exclude-table-data people |
    grep -vE '^(--|\\(un)?restrict |$)' >"$(dirname "$0")/dump-$version.sql"

psql -qX -v ON_ERROR_STOP=1 -f "$(dirname "$0")/../tools/demo/customers.sql"
psql -qAtX -v ON_ERROR_STOP=1 >"$(dirname "$0")/model-$version.json" <<'SQL'
DELETE FROM customers WHERE id > 1500;
ALTER TABLE customers ALTER income TYPE numeric(6, -3);
SELECT FROM dpsynth_train('exported', 'customers', 1,
    options => '{"epochs": 1, "latent_points": 16, "generator_layers": [4]}') \gset
SELECT jsonb_pretty(jsonb_build_object(
    'blob', encode(dpsynth_export('exported'), 'base64'),
    'seed', 7,
    'rows', (SELECT array_agg(t::text) FROM dpsynth_sample(NULL::exported, 20, 7) AS t)));
SQL

psql -qX -v ON_ERROR_STOP=1 -c 'SET shop.customers = 3000' -f "$(dirname "$0")/../tools/demo/shop.sql"
psql -qAtX -v ON_ERROR_STOP=1 >"$(dirname "$0")/schema-$version.json" <<'SQL'
SELECT FROM dpsynth_train_schema('exported_shop', 'shop', 5, method => 'mst',
    options => '{"unit": "customers", "public": ["products"]}') \gset
SELECT jsonb_pretty(jsonb_build_object(
    'blob', encode(dpsynth_export('exported_shop.customers'), 'base64'),
    'rows', jsonb_build_object(
        'customers', ARRAY(SELECT t::text FROM exported_shop.customers AS t LIMIT 20),
        'invoices', ARRAY(SELECT t::text FROM exported_shop.invoices AS t LIMIT 20),
        'invoice_lines', ARRAY(SELECT t::text FROM exported_shop.invoice_lines AS t LIMIT 20))));
SQL
