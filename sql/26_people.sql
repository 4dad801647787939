-- A person's total across all the releases that read their rows, in whichever tables.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.is_unique(target oid, columns smallint[]) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_index
               WHERE indrelid = target AND indisunique AND indisvalid AND indpred IS NULL
                 AND (indkey::smallint[])[0:indnkeyatts - 1] <@ columns);
COMMENT ON FUNCTION dpsynth.is_unique IS 'Whether some columns tell the rows of a table apart';

CREATE OR REPLACE FUNCTION dpsynth.unit_table(target oid, unit name) RETURNS oid
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce((SELECT dpsynth.root_of(confrelid) FROM pg_constraint
                     WHERE conrelid = target AND contype = 'f' AND conkey = ARRAY[attnum]
                     ORDER BY conname LIMIT 1),
                    CASE WHEN dpsynth.is_unique(target, ARRAY[attnum]) THEN target END)
    FROM pg_attribute WHERE attrelid = target AND attname = unit;
END;
COMMENT ON FUNCTION dpsynth.unit_table IS 'The table that has one row for each value of a unit column';

-- One-to-one keys are followed both ways, and the others from parent to child.
CREATE OR REPLACE FUNCTION dpsynth.tables_of_person(start oid, is_person boolean)
RETURNS TABLE (relation oid, has_one_row boolean) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH RECURSIVE reached(relation, has_one_row) AS (
        SELECT start, is_person
        UNION
        SELECT dpsynth.root_of(CASE relation WHEN confrelid THEN conrelid ELSE confrelid END),
               has_one_row AND is_one_to_one
        FROM reached JOIN pg_constraint ON contype = 'f' AND relation IN (conrelid, confrelid),
             dpsynth.is_unique(conrelid, conkey) AS is_one_to_one
        WHERE relation = confrelid OR is_one_to_one
    )
    SELECT relation, bool_or(has_one_row) FROM reached GROUP BY relation;
END;
COMMENT ON FUNCTION dpsynth.tables_of_person IS
    'The tables that foreign keys tie to a person, and whether the person has one row in each';

CREATE OR REPLACE FUNCTION dpsynth.releases(viewer oid)
RETURNS TABLE (charge dpsynth.ledger_store, person text, source oid, unit name, is_visible boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT e,
           coalesce(r.full_name, e.unit_table_name,
                    concat_ws('.', b.bearer_name, quote_ident(e.unit))),
           coalesce(own.relation, CASE WHEN e.unit_table_name IS NULL THEN b.bearer END),
           CASE WHEN coalesce(r.full_name, e.unit_table_name) IS NULL THEN e.unit END, b.is_visible
    FROM dpsynth.ledger_store e JOIN dpsynth.bearers(viewer) AS b USING (id),
    -- The name comes first, so that a table that is reloaded or swapped in holds the same people.
    LATERAL (SELECT coalesce(to_regclass(e.unit_table_name)::oid,
                             (SELECT oid FROM pg_class WHERE oid = e.unit_table),
                             dpsynth.unit_table(b.bearer, e.unit)) OFFSET 0) AS own(relation)
    LEFT JOIN LATERAL dpsynth.locate(own.relation) AS r ON true
    WHERE e.epsilon < 'Infinity';
END;
COMMENT ON FUNCTION dpsynth.releases IS
    'Each private charge, with the table whose row was its unit or else with its unit column';

CREATE OR REPLACE FUNCTION dpsynth.people_for(viewer oid)
RETURNS TABLE (person text, source regclass, unit name, epsilon float8, delta float8,
               releases bigint[], unprotected_releases bigint[], guarantee text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH accounts AS MATERIALIZED (SELECT * FROM dpsynth.accounts()),
    releases AS MATERIALIZED (SELECT * FROM dpsynth.releases(viewer)),
    people AS MATERIALIZED (
        SELECT person, min(source) AS source, min(unit::text)::name AS unit,
               bool_or((charge).is_schema OR (charge).unit IS NOT NULL) AS was_named,
               bool_or(is_visible) AS is_visible, array_agg(DISTINCT budget) AS paid
        FROM releases, unnest(coalesce((charge).unit_budgets, (charge).budgets)) AS budget
        GROUP BY person
    ), covered AS MATERIALIZED (
        SELECT p.*, tied.*
        FROM people p, LATERAL (
            SELECT p.paid || array_agg(budget) FILTER (WHERE budget IS NOT NULL),
                   array_agg(t.relation) FILTER (WHERE t.has_one_row)
            FROM dpsynth.tables_of_person(p.source, p.unit IS NULL) AS t
            LEFT JOIN accounts a ON a.source = t.relation
            LEFT JOIN unnest(a.linked) AS budget ON true) AS tied(budgets, own_tables)
    )
    SELECT p.person, p.source, p.unit,
           CASE WHEN unprotected IS NULL THEN total.epsilon ELSE 'Infinity' END, total.delta,
           ids, coalesce(unprotected, '{}'),
           CASE WHEN unprotected IS NULL
                THEN format('epsilon %s and delta %s over all releases', total.epsilon::float8,
                            total.delta::float8)
                ELSE format('none for a whole person: %s of %s releases protected only rows, or '
                            'another unit; the rest total epsilon %s', cardinality(unprotected),
                            cardinality(ids), total.epsilon::float8) END
    FROM covered p, LATERAL (
        SELECT array_agg((charge).id ORDER BY (charge).id),
               array_agg((charge).id ORDER BY (charge).id) FILTER (WHERE NOT is_protected),
               array_agg(charge) FILTER (WHERE is_protected)
        FROM releases r,
             coalesce(r.person = p.person OR (r.unit IS NULL AND r.source = ANY (p.own_tables)),
                      false) AS is_protected
        WHERE (charge).budgets && p.budgets) AS found(ids, unprotected, protected),
    dpsynth.total(protected) AS total
    WHERE (p.is_visible OR pg_has_role(viewer, (SELECT owner FROM dpsynth.locate(p.source)), 'USAGE'))
      -- A row is taken for a person only where nobody has said who the person is.
      AND (p.was_named OR NOT EXISTS (SELECT FROM covered q WHERE q.was_named AND q.budgets @> p.paid))
    ORDER BY p.person;
END;
COMMENT ON FUNCTION dpsynth.people_for IS 'The rows of dpsynth.people that a role may see';

REVOKE EXECUTE ON FUNCTION dpsynth.is_unique, dpsynth.unit_table, dpsynth.tables_of_person,
    dpsynth.releases, dpsynth.people_for FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

