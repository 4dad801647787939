-- Building a plain table from a model's definition. An imported definition is a stranger's text, so
-- each name in it is quoted, and each expression is vetted and printed afresh.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.allowed_expression(model regclass, expression text,
                                                      cast_to regtype DEFAULT 0)
RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_allowed_expression';
COMMENT ON FUNCTION dpsynth.allowed_expression IS
    'A model''s expression in terms of its relation''s columns; an error if it runs users'' code';

CREATE OR REPLACE FUNCTION dpsynth.allowed_index_key(model regclass, expression text, method text,
                                                     class text)
RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_allowed_index_key';
COMMENT ON FUNCTION dpsynth.allowed_index_key IS
    'The same for the key of an index, whose operator class is the default one if it is empty';

CREATE OR REPLACE FUNCTION dpsynth.present_names(model oid, names jsonb) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(quote_ident(coalesce(attname, name)), ', ' ORDER BY place)
    FROM jsonb_array_elements_text(names) WITH ORDINALITY AS listed(name, place)
    LEFT JOIN pg_attribute
        ON attrelid = model AND NOT attisdropped AND attfdwoptions[1] = 'column_name=' || name
$$;
COMMENT ON FUNCTION dpsynth.present_names IS
    'Some of a model''s columns as a list in SQL, under the names that its relation now has for them';

CREATE OR REPLACE FUNCTION dpsynth.warn_left_out(part text, target text, reason text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE WARNING 'table % is made without %', target, part USING DETAIL = reason;
END $$;
COMMENT ON FUNCTION dpsynth.warn_left_out IS 'Says what of its source a materialized table lacks';

CREATE OR REPLACE FUNCTION dpsynth.value_clause(model oid, target text, name name, type oid,
                                                defined jsonb)
RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE
        WHEN defined ? 'generated' THEN format('GENERATED ALWAYS AS (%s) STORED',
                                               dpsynth.allowed_expression(model, defined ->> 'generated', type))
        WHEN defined ->> 'default' IN ('gen_random_uuid()', 'clock_timestamp()', 'CURRENT_USER')
            THEN 'DEFAULT ' || (defined ->> 'default')
        WHEN defined ? 'default'
            THEN format('DEFAULT (%s)', dpsynth.allowed_expression(model, defined ->> 'default'))
        END;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name
            OR feature_not_supported THEN
    PERFORM dpsynth.warn_left_out(format('the expression of column %I', name), target, SQLERRM);
    RETURN NULL;
END $$;
COMMENT ON FUNCTION dpsynth.value_clause IS 'The default or generating expression of a column';

CREATE OR REPLACE FUNCTION dpsynth.create_table(target text, model regclass, definition jsonb)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET datestyle = ISO SET standard_conforming_strings = on SET extra_float_digits = 3 AS $$
DECLARE
    statement text;
BEGIN
    SELECT format('CREATE TABLE %s (%s)', target, string_agg(concat_ws(' ',
               quote_ident(attname), format_type(atttypid, atttypmod),
               'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
               CASE WHEN attnotnull THEN 'NOT NULL' END,
               CASE WHEN defined ? 'identity' AND attnotnull
                         AND atttypid = ANY ('{int2,int4,int8}'::regtype[])
                    THEN format('GENERATED %s AS IDENTITY', CASE defined ->> 'identity'
                                WHEN 'always' THEN 'ALWAYS' ELSE 'BY DEFAULT' END)
                    ELSE dpsynth.value_clause(model, target, attname, atttypid, defined) END),
               ', ' ORDER BY attnum))
    INTO statement
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid,
         jsonb_extract_path(definition, 'columns',
                            substr(attfdwoptions[1], length('column_name=') + 1)) AS defined
    WHERE attrelid = model AND attnum > 0 AND NOT attisdropped;
    EXECUTE statement;

    FOR statement IN
        SELECT format('COMMENT ON %s IS %L', coalesce('COLUMN ' || target || '.' || quote_ident(attname),
                                                      'TABLE ' || target), description)
        FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE objoid = model AND classoid = 'pg_class'::regclass
    LOOP
        EXECUTE statement;
    END LOOP;
    RETURN target::regclass;
END $$;
COMMENT ON FUNCTION dpsynth.create_table IS
    'Creates an empty table with the columns, NOT NULLs, defaults and comments of a model';

CREATE OR REPLACE FUNCTION dpsynth.index_key_list(model oid, method text, keys jsonb) RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(concat_ws(' ',
        CASE WHEN key ? 'expression' THEN '(' || vetted || ')' ELSE vetted END,
        'COLLATE ' || quote_ident(key #>> '{collation,0}') || '.' || quote_ident(key #>> '{collation,1}'),
        class,
        CASE WHEN key ? 'descending' THEN 'DESC' END,
        CASE key -> 'nulls_first' WHEN 'true' THEN 'NULLS FIRST' WHEN 'false' THEN 'NULLS LAST' END,
        (SELECT DISTINCT format('WITH OPERATOR(%I.%s)', nspname, oprname)
         FROM pg_operator JOIN pg_namespace n ON n.oid = oprnamespace
         WHERE nspname = key #>> '{excludes,0}' AND oprname = key #>> '{excludes,1}')),
        ', ' ORDER BY place)
    FROM jsonb_array_elements(keys) WITH ORDINALITY AS listed(key, place),
         LATERAL (SELECT quote_ident(key #>> '{class,0}') || '.' || quote_ident(key #>> '{class,1}'))
             AS named(class),
         dpsynth.allowed_index_key(model, coalesce(key ->> 'expression', quote_ident(key ->> 'column')),
                                   method, coalesce(class, '')) AS vetted
$$;
COMMENT ON FUNCTION dpsynth.index_key_list IS 'The keys of an index, in SQL';

CREATE OR REPLACE FUNCTION dpsynth.deferral_clause(part jsonb) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE 'true'::jsonb WHEN part -> 'deferred' THEN 'DEFERRABLE INITIALLY DEFERRED'
                              WHEN part -> 'deferrable' THEN 'DEFERRABLE' END
$$;
COMMENT ON FUNCTION dpsynth.deferral_clause IS 'When a constraint is checked, in SQL';

CREATE OR REPLACE FUNCTION dpsynth.name_beside(relation oid, name text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', relnamespace::regnamespace, name) FROM pg_class WHERE oid = relation
$$;
COMMENT ON FUNCTION dpsynth.name_beside IS 'A name in the schema of a relation, in SQL';

-- Beside the source, the source's own index has the name, and PostgreSQL chooses another.
CREATE OR REPLACE FUNCTION dpsynth.index_statement(target regclass, model oid, part jsonb) RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN part ? 'constraint' THEN
        concat_ws(' ', 'ALTER TABLE', target, 'ADD', 'CONSTRAINT ' || name,
                  CASE part ->> 'constraint' WHEN 'p' THEN 'PRIMARY KEY'
                       WHEN 'u' THEN concat_ws(' ', 'UNIQUE', nulls) ELSE 'EXCLUDE ' || method END,
                  keys, predicate, dpsynth.deferral_clause(part))
    ELSE
        concat_ws(' ', 'CREATE', CASE part -> 'unique' WHEN 'true' THEN 'UNIQUE' END, 'INDEX', name,
                  'ON', target, method, keys, nulls, predicate)
    END
    FROM (SELECT CASE WHEN to_regclass(dpsynth.name_beside(target, part ->> 'name')) IS NULL
                      THEN quote_ident(part ->> 'name') END,
                 'USING ' || quote_ident(part ->> 'method'),
                 concat('(', dpsynth.index_key_list(model, part ->> 'method', part -> 'keys'), ')',
                        ' INCLUDE (' || dpsynth.present_names(model, part -> 'include') || ')'),
                 CASE part -> 'nulls_not_distinct' WHEN 'true' THEN 'NULLS NOT DISTINCT' END,
                 'WHERE (' || dpsynth.allowed_expression(model, part ->> 'where', 'bool') || ')'
         ) AS clauses(name, method, keys, nulls, predicate)
$$;
COMMENT ON FUNCTION dpsynth.index_statement IS 'The statement that adds an index, or the key it serves';

CREATE OR REPLACE FUNCTION dpsynth.foreign_key_action(code text) RETURNS text LANGUAGE sql IMMUTABLE
SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE code WHEN 'r' THEN 'RESTRICT' WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL'
                     WHEN 'd' THEN 'SET DEFAULT' ELSE 'NO ACTION' END
$$;
COMMENT ON FUNCTION dpsynth.foreign_key_action IS 'What a letter of pg_constraint means, in SQL';

CREATE OR REPLACE FUNCTION dpsynth.foreign_key_statement(
    target regclass, model oid, part jsonb, parent regclass, parent_model oid
) RETURNS text LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I FOREIGN KEY (%s) REFERENCES %s (%s) %s '
                  'ON UPDATE %s ON DELETE %s %s %s',
                  target, part ->> 'name', dpsynth.present_names(model, part -> 'columns'),
                  parent, dpsynth.present_names(parent_model, part -> 'parent_columns'),
                  CASE part -> 'match_full' WHEN 'true' THEN 'MATCH FULL' END,
                  dpsynth.foreign_key_action(part ->> 'on_update'),
                  dpsynth.foreign_key_action(part ->> 'on_delete'),
                  '(' || dpsynth.present_names(model, part -> 'columns_set') || ')',
                  dpsynth.deferral_clause(part))
$$;
COMMENT ON FUNCTION dpsynth.foreign_key_statement IS
    'The statement that adds a foreign key; NULL if its parent is not being made';

CREATE OR REPLACE FUNCTION dpsynth.part_statement(
    target regclass, model oid, kind text, part jsonb, parents oid[], parent_models oid[]
) RETURNS text LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE kind
        WHEN 'indexes' THEN dpsynth.index_statement(target, model, part)
        WHEN 'checks' THEN format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (%s)', target,
                                  part ->> 'name',
                                  dpsynth.allowed_expression(model, part ->> 'expression', 'bool'))
        ELSE dpsynth.foreign_key_statement(target, model, part,
                                           nullif(parents[(part ->> 'parent')::int + 1], 0),
                                           parent_models[(part ->> 'parent')::int + 1]) END
$$;
COMMENT ON FUNCTION dpsynth.part_statement IS 'The statement that adds a check, index or foreign key';

-- What decides whether rows meet a part of a definition.
CREATE OR REPLACE FUNCTION dpsynth.rule_of(part jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$ SELECT part - '{name,comment,parent,on_update,on_delete,deferrable,deferred}'::text[] $$;
COMMENT ON FUNCTION dpsynth.rule_of IS 'A part of a definition, without what cannot refuse a row';

-- The rows cannot meet a rule that the model left out, and the table is of use without it.
CREATE OR REPLACE FUNCTION dpsynth.add_parts(
    target regclass, model oid, definition jsonb, kind text, parents oid[], parent_models oid[],
    OUT rules jsonb
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET datestyle = ISO SET standard_conforming_strings = on SET extra_float_digits = 3 AS $$
DECLARE
    part jsonb;
    statement text;
    old_indexes oid[];
    made name;
    is_index boolean;
BEGIN
    rules := '[]';
    FOR part IN SELECT jsonb_array_elements(definition -> kind) LOOP
        BEGIN
            statement := dpsynth.part_statement(target, model, kind, part, parents, parent_models);
            CONTINUE WHEN statement IS NULL;
            old_indexes := ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = target);
            EXECUTE statement;
            made := coalesce((SELECT relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                              WHERE indrelid = target AND indexrelid <> ALL (old_indexes)),
                             part ->> 'name');
            is_index := kind = 'indexes' AND NOT part ? 'constraint';
            IF part ? 'comment' THEN
                EXECUTE format('COMMENT ON %s IS %L',
                               CASE WHEN is_index THEN 'INDEX ' || dpsynth.name_beside(target, made)
                                    ELSE format('CONSTRAINT %I ON %s', made, target) END,
                               part ->> 'comment');
            END IF;
            IF NOT is_index OR part -> 'unique' = 'true' THEN
                rules := rules || jsonb_build_object('kind', kind, 'name', made, 'is_index', is_index,
                                                     'rule', dpsynth.rule_of(part));
            END IF;
        EXCEPTION WHEN integrity_constraint_violation OR syntax_error_or_access_rule_violation
                    OR data_exception OR invalid_schema_name OR feature_not_supported THEN
            PERFORM dpsynth.warn_left_out(format('"%s"', part ->> 'name'), target::text, SQLERRM);
        END;
    END LOOP;
END $$;
COMMENT ON FUNCTION dpsynth.add_parts IS
    'Gives a filled table the checks, indexes or foreign keys of a definition; returns their rules';

CREATE OR REPLACE FUNCTION dpsynth.not_null_rules(model oid) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object('kind', 'not_null', 'name', attname)), '[]')
    FROM pg_attribute WHERE attrelid = model AND attnum > 0 AND attnotnull
$$;
COMMENT ON FUNCTION dpsynth.not_null_rules IS 'The NOT NULLs that a table takes from its model';
REVOKE ALL ON FUNCTION dpsynth.not_null_rules FROM PUBLIC;

-- The rows of a retrained model need not meet a rule that its source has lost.
CREATE OR REPLACE FUNCTION dpsynth.drop_lapsed_rules(
    target regclass, model oid, definition jsonb, of_kind text, INOUT rules jsonb
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    lapsed jsonb;
    name name;
BEGIN
    FOR lapsed IN
        SELECT taken FROM jsonb_array_elements(rules) AS taken
        WHERE taken ->> 'kind' = of_kind AND CASE of_kind
            WHEN 'not_null' THEN EXISTS (
                SELECT FROM pg_attribute AS sampled JOIN pg_attribute AS filled USING (attname)
                WHERE (sampled.attrelid, filled.attrelid) = (model, target)
                  AND attname = taken ->> 'name' AND NOT sampled.attnotnull)
            ELSE NOT EXISTS (SELECT FROM jsonb_array_elements(definition -> of_kind) AS part
                             WHERE dpsynth.rule_of(part) = taken -> 'rule') END
    LOOP
        name := lapsed ->> 'name';
        EXECUTE CASE
            WHEN of_kind = 'not_null' THEN format(
                'ALTER TABLE %1$s ALTER %2$I DROP IDENTITY IF EXISTS;'
                'ALTER TABLE %1$s ALTER %2$I DROP NOT NULL', target, name)
            WHEN lapsed -> 'is_index' = 'true'
                THEN 'DROP INDEX IF EXISTS ' || dpsynth.name_beside(target, name)
            ELSE format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', target, name) END;
        RAISE WARNING 'table % loses %"%", which its model no longer has', target,
            CASE of_kind WHEN 'not_null' THEN 'NOT NULL on ' ELSE '' END, name;
        SELECT coalesce(jsonb_agg(taken), '[]') INTO rules
        FROM jsonb_array_elements(rules) AS taken WHERE taken <> lapsed;
    END LOOP;
END $$;
COMMENT ON FUNCTION dpsynth.drop_lapsed_rules IS
    'Drops the rules of one kind that a table took from an earlier model; returns those that remain';

SET LOCAL search_path = @extschema@, pg_temp;
