DROP FUNCTION dpsynth.budgets_for, dpsynth.ledger_for, dpsynth.balance, dpsynth.open_account,
    dpsynth.commit_links, dpsynth.record_owner, dpsynth.self_reading_policies;

-- Users' views may depend on ours, which must stay while the functions under them gain columns.
CREATE OR REPLACE VIEW dpsynth.budgets AS
SELECT NULL::regclass AS source, NULL::text AS source_name, NULL::float8 AS epsilon_cap,
       NULL::float8 AS epsilon_spent, NULL::float8 AS epsilon_left, NULL::float8 AS delta_cap,
       NULL::float8 AS delta_spent, NULL::float8 AS delta_left, NULL::bigint AS trainings,
       NULL::name AS unit, NULL::name[] AS spenders;
CREATE OR REPLACE VIEW dpsynth.ledger AS
SELECT NULL::bigint AS id, NULL::regclass AS source, NULL::text AS source_name,
       NULL::text AS trained_on, NULL::text AS model, NULL::text AS method,
       NULL::boolean AS private, NULL::float8 AS epsilon, NULL::float8 AS delta, NULL::name AS unit,
       NULL::integer AS max_rows_per_unit, NULL::name AS charged_by, NULL::timestamptz AS charged_at;
DROP FUNCTION dpsynth.visible_budgets, dpsynth.visible_ledger;

ALTER TABLE dpsynth.ledger_store
    ADD mu float8,
    ADD is_schema boolean NOT NULL DEFAULT false,
    ADD other_sources text[] NOT NULL DEFAULT '{}',
    ADD unit_budgets bigint[],
    ADD unit_table dpsynth.relation_id,
    ADD unit_table_name text;

