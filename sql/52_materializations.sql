-- Plain tables of synthetic rows. Those of one schema form a set, and are refreshed together.

CREATE SEQUENCE IF NOT EXISTS dpsynth.materialization_ids;
CREATE TABLE IF NOT EXISTS dpsynth.materialization_store (
    id bigint PRIMARY KEY DEFAULT pg_catalog.nextval('dpsynth.materialization_ids'),
    target dpsynth.relation_id NOT NULL,
    model dpsynth.relation_id,
    private boolean NOT NULL,
    row_count bigint,
    schedule text,
    retrain_epsilon float8,
    refreshed_at timestamptz NOT NULL DEFAULT pg_catalog.now(),
    first_of_set bigint,
    scale float8,
    rules jsonb NOT NULL DEFAULT '[]',
    is_of_former_source boolean NOT NULL DEFAULT false
);
CREATE INDEX IF NOT EXISTS materialization_store_target_idx
    ON dpsynth.materialization_store (target);
CREATE INDEX IF NOT EXISTS materialization_store_model_idx ON dpsynth.materialization_store (model);
COMMENT ON TABLE dpsynth.materialization_store IS 'The rows behind dpsynth.materializations';
COMMENT ON COLUMN dpsynth.materialization_store.first_of_set IS
    'The id of the first table made with it; NULL for that table, and for one that was made alone';
COMMENT ON COLUMN dpsynth.materialization_store.rules IS
    'The constraints and unique indexes that it took from its model, each with its name here';
COMMENT ON COLUMN dpsynth.materialization_store.is_of_former_source IS
    'Whether its rows are not private, and its model has since been trained on other data';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.materialization_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.materialization_ids', '');

-- Whoever may create in the extension's schema could offer a closer match than dpsynth_sample.
CREATE OR REPLACE FUNCTION dpsynth.sample_rows(model anyelement, n bigint, seed bigint DEFAULT NULL,
                                    given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF anyelement LANGUAGE c SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME', 'dpsynth_sample';
COMMENT ON FUNCTION dpsynth.sample_rows IS 'dpsynth_sample, in a schema where nobody can overload it';

CREATE OR REPLACE FUNCTION dpsynth.scaled_rows(model anyelement, scale float8, seed bigint,
                                    given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF anyelement LANGUAGE c SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME', 'dpsynth_sample';
COMMENT ON FUNCTION dpsynth.scaled_rows IS 'The same, with a scale in place of a number of rows';

CREATE OR REPLACE FUNCTION dpsynth.sample_call(model regclass, n bigint, scale float8, seed bigint)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN scale IS NOT NULL
           THEN format('dpsynth.scaled_rows(NULL::%s, %L, %L)', model, scale, seed)
           ELSE format('dpsynth.sample_rows(NULL::%s, %s, %L)', model,
                       coalesce(n::text, format('(SELECT pg_catalog.count(*) FROM %s)', model)), seed)
           END
$$;
COMMENT ON FUNCTION dpsynth.sample_call IS 'The call that gives a materialized table its rows';

-- Columns are matched by name, so the table's owner may add and drop some.
CREATE OR REPLACE FUNCTION dpsynth.filled_columns(target oid, model oid) RETURNS name[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(attname ORDER BY filled.attnum)
    FROM pg_attribute AS filled JOIN pg_attribute AS sampled USING (attname, attisdropped)
    WHERE filled.attrelid = target AND sampled.attrelid = model
      AND filled.attnum > 0 AND filled.attgenerated = '' AND NOT attisdropped
$$;
COMMENT ON FUNCTION dpsynth.filled_columns IS 'The columns of a table that its model fills';

CREATE OR REPLACE FUNCTION dpsynth.quote_names(names name[]) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$ SELECT string_agg(quote_ident(name), ', ') FROM unnest(names) AS name $$;
COMMENT ON FUNCTION dpsynth.quote_names IS 'Some names as a list in SQL';

CREATE OR REPLACE FUNCTION dpsynth.insert_statement(target regclass, model oid, sample text)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN columns IS NULL THEN format('INSERT INTO %s SELECT FROM %s', target, sample)
           ELSE format('INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM %3$s',
                       target, columns, sample) END
    FROM dpsynth.quote_names(dpsynth.filled_columns(target, model)) AS columns
$$;
COMMENT ON FUNCTION dpsynth.insert_statement IS 'The statement that fills a materialized table';
REVOKE ALL ON FUNCTION dpsynth.sample_call, dpsynth.filled_columns, dpsynth.quote_names,
    dpsynth.insert_statement FROM PUBLIC;

-- Never backward: a rollback brings the old rows back, but not a sequence's old value.
CREATE OR REPLACE FUNCTION dpsynth.advance_sequences(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('SELECT setval(%1$L, max(%2$I)) FROM %3$s '
                      'HAVING max(%2$I) >= (SELECT last_value FROM %1$s)', sequence, attname, target)
        FROM pg_attribute, pg_get_serial_sequence(target::text, attname) AS sequence
        WHERE attrelid = target AND attidentity <> '' AND NOT attisdropped
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
COMMENT ON FUNCTION dpsynth.advance_sequences IS 'Moves a table''s identity columns past its rows';

CREATE OR REPLACE FUNCTION dpsynth.keys_match(
    left_relation oid, left_columns int2[], operators oid[], right_relation oid, right_columns int2[]
) RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(format('old.%I OPERATOR(%s.%s) other.%I', left_name,
                             oprnamespace::regnamespace, oprname, right_name), ' AND ')
    FROM unnest(dpsynth.column_names(left_relation, left_columns), operators,
                dpsynth.column_names(right_relation, right_columns)) AS pair(left_name, oid, right_name)
    JOIN pg_operator USING (oid)
$$;
COMMENT ON FUNCTION dpsynth.keys_match IS 'SQL that compares the keys of the rows "old" and "other"';

-- $1 holds the rows that stay in the child, if that is being refreshed too. Where the child's rows
-- cannot all be seen as they now are, any row may have one.
CREATE OR REPLACE FUNCTION dpsynth.needed_rows_query(
    key pg_constraint, model oid, sample text, child_is_refreshed boolean
) RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT ctid FROM ONLY %s AS old WHERE true', key.confrelid::regclass)
        || CASE WHEN child_is_refreshed OR child_is_seen THEN
               format(' AND EXISTS (SELECT FROM %s AS other WHERE %s %s)', key.conrelid::regclass,
                      dpsynth.keys_match(key.confrelid, key.confkey, key.conpfeqop,
                                         key.conrelid, key.conkey),
                      CASE WHEN child_is_refreshed THEN 'AND other.ctid = ANY ($1)' END)
           ELSE '' END
        || CASE WHEN dpsynth.column_names(key.confrelid, key.confkey)
                     <@ ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = model) THEN
               format(' AND NOT EXISTS (SELECT FROM %s AS other WHERE %s)', sample,
                      dpsynth.keys_match(key.confrelid, key.confkey, key.conppeqop,
                                         key.confrelid, key.confkey))
           ELSE '' END
    FROM (SELECT has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
                 AND NOT row_security_active(oid)
                 AND current_setting('transaction_isolation') = 'read committed'
          FROM pg_class WHERE oid = key.conrelid) AS child(child_is_seen)
$$;
COMMENT ON FUNCTION dpsynth.needed_rows_query IS
    'SQL for the rows that a foreign key refers to, and whose keys a new sample lacks';

CREATE OR REPLACE FUNCTION dpsynth.rows_to_keep(targets oid[], models oid[], samples text[])
RETURNS TABLE (target oid, kept tid)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
SET enable_nestloop = off SET jit = off AS $$
DECLARE
    tables oid[] := '{}';
    rows tid[] := '{}';
    found_before int := -1;
    key pg_constraint;
    of_child tid[];
    needed tid[];
    place int;
BEGIN
    -- A row that stays needs its own parents.
    WHILE cardinality(rows) > found_before LOOP
        found_before := cardinality(rows);
        FOR key IN SELECT * FROM pg_constraint
                   WHERE contype = 'f' AND conparentid = 0 AND confrelid = ANY (targets)
        LOOP
            of_child := ARRAY(SELECT r FROM unnest(tables, rows) AS k(t, r) WHERE t = key.conrelid);
            CONTINUE WHEN CASE WHEN key.conrelid = ANY (targets) THEN of_child = '{}'
                               ELSE found_before > 0 END;
            place := array_position(targets, key.confrelid);
            EXECUTE format('SELECT ARRAY(%s EXCEPT SELECT r FROM unnest($2, $3) AS k(t, r) WHERE t = $4)',
                           dpsynth.needed_rows_query(key, models[place], samples[place],
                                                     key.conrelid = ANY (targets)))
                INTO needed USING of_child, tables, rows, key.confrelid;
            rows := rows || needed;
            tables := tables || array_fill(key.confrelid, ARRAY[cardinality(needed)]);
        END LOOP;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(tables, rows);
END $$;
COMMENT ON FUNCTION dpsynth.rows_to_keep IS
    'The old rows that a refresh must leave, because other tables refer to them';

CREATE OR REPLACE FUNCTION dpsynth_materialize(
    model regclass, target text, n bigint DEFAULT NULL, schedule text DEFAULT NULL,
    retrain_epsilon float8 DEFAULT NULL
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_materialize IS
    'Creates a plain table of synthetic rows, refreshed through pg_cron if a schedule is given';

CREATE OR REPLACE FUNCTION dpsynth_materialize_schema(
    source regnamespace, target text, scale float8 DEFAULT 1, schedule text DEFAULT NULL,
    retrain_epsilon float8 DEFAULT NULL
) RETURNS regnamespace LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_materialize_schema IS
    'Creates plain tables of a schema''s model, with the keys, checks and indexes of its source';

CREATE OR REPLACE FUNCTION dpsynth_refresh(target regclass, retrain_epsilon float8 DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_refresh IS
    'Gives a materialized table, or its whole schema, new rows; free unless retrain_epsilon is given';
