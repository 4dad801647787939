-- What a source's table has beside its columns. A model keeps this as JSON, so that it survives an
-- export. It is all in the system catalogs, which every role may read.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.column_names(relation oid, numbers int2[]) RETURNS name[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(attname ORDER BY place)
    FROM unnest(numbers) WITH ORDINALITY AS listed(attnum, place)
    JOIN pg_attribute USING (attnum) WHERE attrelid = relation
$$;
COMMENT ON FUNCTION dpsynth.column_names IS 'The names of some columns, by their numbers';

CREATE OR REPLACE FUNCTION dpsynth.column_definitions(source oid) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_object_agg(attname, jsonb_build_object(
        'not_null', attnotnull AND NOT EXISTS (
            SELECT FROM pg_constraint
            WHERE conrelid = source AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated),
        'identity', CASE WHEN attidentity = 'a' THEN 'always'
                         WHEN attidentity = 'd' OR expression ~ '^nextval\(' THEN 'by default' END,
        CASE attgenerated WHEN '' THEN 'default' ELSE 'generated' END,
            CASE WHEN expression !~ '^nextval\(' THEN expression END,
        'comment', col_description(source, attnum)))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
         pg_get_expr(adbin, adrelid) AS expression
    WHERE attrelid = source AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION dpsynth.column_definitions IS 'The NOT NULLs, defaults and comments of a table';

CREATE OR REPLACE FUNCTION dpsynth.index_keys(index pg_index) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_agg(jsonb_build_object(
        'column', attname,
        'expression', CASE index.indkey[i] WHEN 0
                      THEN pg_get_indexdef(index.indexrelid, i + 1, false) END,
        'collation', (SELECT ARRAY[nspname, collname]
                      FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace
                      WHERE c.oid = index.indcollation[i] AND c.oid IS DISTINCT FROM attcollation),
        'class', (SELECT ARRAY[nspname, opcname]
                  FROM pg_opclass c JOIN pg_namespace n ON n.oid = opcnamespace
                  WHERE c.oid = index.indclass[i] AND NOT opcdefault),
        'descending', nullif(index.indoption[i] & 1 <> 0, false),
        'nulls_first', CASE WHEN index.indoption[i] <> 0 THEN index.indoption[i] & 2 <> 0 END,
        'excludes', (SELECT ARRAY[nspname, oprname]
                     FROM pg_constraint JOIN pg_operator o ON o.oid = conexclop[i + 1]
                     JOIN pg_namespace n ON n.oid = oprnamespace
                     WHERE conindid = index.indexrelid AND contype = 'x')) ORDER BY i)
    FROM generate_series(0, index.indnkeyatts - 1) AS i
    LEFT JOIN pg_attribute ON attrelid = index.indrelid AND attnum = index.indkey[i]
$$;
COMMENT ON FUNCTION dpsynth.index_keys IS 'The key columns and expressions of an index';

CREATE OR REPLACE FUNCTION dpsynth.index_definitions(source oid) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_agg(jsonb_build_object(
        'name', relname, 'method', amname, 'unique', indisunique, 'constraint', contype,
        'nulls_not_distinct', indnullsnotdistinct, 'keys', dpsynth.index_keys(i),
        'include', dpsynth.column_names(source, (indkey::int2[])[indnkeyatts:]),
        'where', pg_get_expr(indpred, source),
        'deferrable', condeferrable, 'deferred', condeferred,
        'comment', coalesce(obj_description(k.oid, 'pg_constraint'),
                            obj_description(indexrelid, 'pg_class')))
        ORDER BY indisprimary DESC, relname)
    FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
    LEFT JOIN pg_constraint k ON conindid = indexrelid AND contype IN ('p', 'u', 'x')
    WHERE indrelid = source AND indisvalid
$$;
COMMENT ON FUNCTION dpsynth.index_definitions IS 'The indexes of a table, with the keys that they serve';

-- A key to a partitioned table is listed again for each partition, under the one to the table.
CREATE OR REPLACE FUNCTION dpsynth.foreign_key_definitions(source oid, others oid[]) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_agg(jsonb_build_object(
        'name', conname, 'columns', dpsynth.column_names(source, conkey),
        'parent', array_position(others, confrelid) - 1,
        'parent_columns', dpsynth.column_names(confrelid, confkey),
        'match_full', confmatchtype = 'f', 'on_update', confupdtype, 'on_delete', confdeltype,
        'columns_set', dpsynth.column_names(source, confdelsetcols),
        'deferrable', condeferrable, 'deferred', condeferred,
        'comment', obj_description(oid, 'pg_constraint')) ORDER BY conname)
    FROM pg_constraint WHERE conrelid = source AND contype = 'f' AND confrelid = ANY (others)
$$;
COMMENT ON FUNCTION dpsynth.foreign_key_definitions IS
    'The foreign keys from a table to some others, which it names by their place among those';

CREATE OR REPLACE FUNCTION dpsynth.table_definition(source oid, others oid[]) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET datestyle = ISO
SET intervalstyle = postgres SET standard_conforming_strings = on SET extra_float_digits = 3 AS $$
    SELECT jsonb_strip_nulls(jsonb_build_object(
        'comment', obj_description(source, 'pg_class'),
        'columns', dpsynth.column_definitions(source),
        'checks', (SELECT jsonb_agg(jsonb_build_object(
                       'name', conname, 'expression', pg_get_expr(conbin, source),
                       'comment', obj_description(oid, 'pg_constraint')) ORDER BY conname)
                   FROM pg_constraint AS c
                   WHERE conrelid = source AND contype = 'c'
                     AND NOT to_jsonb(c) @> '{"conenforced": false}'),
        'indexes', dpsynth.index_definitions(source),
        'foreign_keys', dpsynth.foreign_key_definitions(source, others)))
$$;
COMMENT ON FUNCTION dpsynth.table_definition IS
    'All that a model keeps of a table''s definition, beside the columns';
REVOKE ALL ON FUNCTION dpsynth.column_definitions, dpsynth.index_keys, dpsynth.index_definitions,
    dpsynth.foreign_key_definitions, dpsynth.table_definition FROM PUBLIC;

-- The planner trusts a foreign table's NOT NULL, so a replacement must lift those that no longer
-- hold. It adds none, which would lock readers out for nothing.
CREATE OR REPLACE FUNCTION dpsynth.describe_relation(relation regclass, definition jsonb, is_new boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        WITH columns AS (
            SELECT attnum, attname, attnotnull, defined ->> 'comment' AS comment,
                   coalesce(defined -> 'not_null' = 'true', false) AS not_null
            FROM pg_attribute, jsonb_extract_path(
                definition, 'columns',
                coalesce(substr(attfdwoptions[1], length('column_name=') + 1), attname)) AS defined
            WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped)
        SELECT format('ALTER FOREIGN TABLE %s %s', relation, string_agg(format(
                   'ALTER %I %s NOT NULL', attname, CASE WHEN not_null THEN 'SET' ELSE 'DROP' END), ', '))
        FROM columns WHERE attnotnull <> not_null AND (is_new OR attnotnull) HAVING count(*) > 0
        UNION ALL
        SELECT format('COMMENT ON COLUMN %s.%I IS %L', relation, attname, comment)
        FROM columns WHERE comment IS NOT NULL AND col_description(relation, attnum) IS NULL
        UNION ALL
        SELECT format('COMMENT ON FOREIGN TABLE %s IS %L', relation, definition ->> 'comment')
        WHERE definition ? 'comment' AND obj_description(relation, 'pg_class') IS NULL
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
COMMENT ON FUNCTION dpsynth.describe_relation IS
    'Gives a model''s relation the NOT NULLs and comments of its source';

SET LOCAL search_path = @extschema@, pg_temp;
