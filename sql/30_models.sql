-- The catalog of models.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE IF NOT EXISTS dpsynth.model_store (
    model dpsynth.relation_id NOT NULL,
    source dpsynth.relation_id,
    method text NOT NULL,
    private boolean NOT NULL,
    imported boolean NOT NULL,
    epsilon float8 NOT NULL,
    delta float8 NOT NULL,
    ledger_id bigint,
    mechanisms jsonb,
    row_count bigint NOT NULL,
    columns name[] NOT NULL,
    created_at timestamptz NOT NULL,
    weights bytea NOT NULL,
    unit text,
    schema_id uuid,
    position int,
    table_name name,
    parents dpsynth.relation_id[],
    parent_columns text[],
    priors text,
    PRIMARY KEY (model, created_at)
);
-- Every model whose relation a restore leaves out comes back as 0.
CREATE UNIQUE INDEX IF NOT EXISTS model_store_model_idx
    ON dpsynth.model_store (model) WHERE model <> 0::oid;
-- Uncompressed, so that every query can read the checksum at the end without reading the rest.
ALTER TABLE dpsynth.model_store ALTER weights SET STORAGE EXTERNAL;
COMMENT ON TABLE dpsynth.model_store IS 'The rows behind dpsynth.models';
-- The weights of a temporary model stay out of dumps.
SELECT pg_catalog.pg_extension_config_dump('dpsynth.model_store',
    $$WHERE model IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);

CREATE INDEX IF NOT EXISTS model_store_schema_id_idx ON dpsynth.model_store (schema_id);
COMMENT ON COLUMN dpsynth.model_store.position IS 'The place of its table in the weights';
COMMENT ON COLUMN dpsynth.model_store.table_name IS 'The name of that table, in a schema''s model';
COMMENT ON COLUMN dpsynth.model_store.parents IS 'The relations whose keys it holds a copy of';
COMMENT ON COLUMN dpsynth.model_store.parent_columns IS 'Their key columns, as lists in SQL';
COMMENT ON COLUMN dpsynth.model_store.weights IS
    'The model; for a table of a schema, only the checksum with which the schema''s weights end';

CREATE TABLE IF NOT EXISTS dpsynth.schema_store (
    id uuid PRIMARY KEY,
    source_name name,
    made_namespace boolean NOT NULL,
    weights bytea NOT NULL
);
ALTER TABLE dpsynth.schema_store ALTER weights SET STORAGE EXTERNAL;
COMMENT ON TABLE dpsynth.schema_store IS 'The weights that the relations of one schema''s model share';
COMMENT ON COLUMN dpsynth.schema_store.id IS 'The schema_id of its relations';
COMMENT ON COLUMN dpsynth.schema_store.source_name IS 'The schema that it was trained on';
COMMENT ON COLUMN dpsynth.schema_store.made_namespace IS 'Whether its schema was created for it';
COMMENT ON COLUMN dpsynth.schema_store.weights IS 'The model of all its tables';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.schema_store', '');

CREATE OR REPLACE FUNCTION dpsynth.forget_schema() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM dpsynth.schema_store WHERE id = OLD.schema_id
        AND NOT EXISTS (SELECT FROM dpsynth.model_store WHERE schema_id = id);
    RETURN NULL;
END $$;
COMMENT ON FUNCTION dpsynth.forget_schema IS 'Removes a schema''s weights with its last relation';
CREATE OR REPLACE TRIGGER forget_schema AFTER DELETE ON dpsynth.model_store
FOR EACH ROW WHEN (OLD.schema_id IS NOT NULL) EXECUTE FUNCTION dpsynth.forget_schema();
ALTER TABLE dpsynth.model_store ENABLE ALWAYS TRIGGER forget_schema;

CREATE OR REPLACE FUNCTION dpsynth.forget_orphans() RETURNS void LANGUAGE sql AS $$
    DELETE FROM dpsynth.model_store WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM dpsynth.model_store
        WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = model) FOR UPDATE SKIP LOCKED));
    DELETE FROM dpsynth.schema_store WHERE id IN (
        SELECT id FROM dpsynth.schema_store
        WHERE NOT EXISTS (SELECT FROM dpsynth.model_store WHERE schema_id = id)
        FOR UPDATE SKIP LOCKED);
$$;
COMMENT ON FUNCTION dpsynth.forget_orphans IS 'Removes the weights that no relation serves';
REVOKE ALL ON FUNCTION dpsynth.forget_schema, dpsynth.forget_orphans FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth.reads_foreign_table(source regclass) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE inputs(relation) AS (
        SELECT source::oid
        UNION
        SELECT next.relation FROM inputs, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = inputs.relation
            UNION ALL
            SELECT d.refobjid
            FROM pg_class c
            JOIN pg_rewrite r ON r.ev_class = c.oid AND r.ev_type = '1'
            JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid
            WHERE c.oid = inputs.relation AND c.relkind = 'v' AND d.refclassid = c.tableoid
        ) AS next(relation)
    )
    SELECT EXISTS (SELECT FROM inputs JOIN pg_foreign_table ON ftrelid = relation)
$$;
COMMENT ON FUNCTION dpsynth.reads_foreign_table IS
    'Whether a relation is a foreign table, or reads one through views or partitions';

-- SELECT on a foreign table does not say which rows, if any, its server gives to a role.
CREATE OR REPLACE FUNCTION dpsynth.may_see_real_values(model regclass, source regclass, columns name[])
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN EXISTS (SELECT FROM pg_class WHERE oid = source)
                THEN dpsynth.may_read_source(source, columns)
                     AND (is_owner OR NOT dpsynth.reads_foreign_table(source))
                ELSE is_owner END
    FROM coalesce((SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = model), false)
        AS is_owner
$$;
COMMENT ON FUNCTION dpsynth.may_see_real_values IS
    'Whether the current user may read a model''s source, or owns a model that has none';

CREATE OR REPLACE VIEW dpsynth.models WITH (security_barrier) AS
SELECT model::regclass, relation.relowner::regrole AS owner,
       (SELECT oid::regclass FROM pg_class WHERE oid = source) AS source,
       method, private, imported, epsilon, delta,
       ledger_id, CASE WHEN is_open THEN mechanisms END AS mechanisms,
       CASE WHEN is_open THEN row_count END AS row_count, columns, created_at,
       CASE WHEN is_open THEN octet_length(coalesce(shared.weights, own.weights)) END AS bytes,
       CASE WHEN is_open AND schema_id IS NULL AND has_table_privilege(relation.oid, 'SELECT')
            THEN own.weights END AS weights,
       -- A model that 0.1.0 stored has its unit only in its charge.
       coalesce(unit, (SELECT charge.unit FROM dpsynth.ledger_store AS charge
                       WHERE charge.id = ledger_id)) AS unit,
       schema_id, priors
FROM dpsynth.model_store AS own
JOIN pg_catalog.pg_class AS relation ON relation.oid = model
LEFT JOIN dpsynth.schema_store AS shared ON shared.id = schema_id,
LATERAL (SELECT private OR dpsynth.may_see_real_values(model, source, columns)) AS access(is_open)
WHERE pg_has_role(relation.relowner, 'USAGE') OR has_any_column_privilege(relation.oid, 'SELECT');
COMMENT ON VIEW dpsynth.models IS 'The models that the current user owns or may sample';
COMMENT ON COLUMN dpsynth.models.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.models.owner IS 'The owner of that relation';
COMMENT ON COLUMN dpsynth.models.source IS 'What it was trained on; NULL if imported or dropped';
COMMENT ON COLUMN dpsynth.models.method IS 'The method that trained it';
COMMENT ON COLUMN dpsynth.models.private IS 'False if its rows are as secret as the source';
COMMENT ON COLUMN dpsynth.models.imported IS
    'True if it came from dpsynth_import, so that nothing here vouches for its epsilon';
COMMENT ON COLUMN dpsynth.models.epsilon IS 'The epsilon of its training and its priors together';
COMMENT ON COLUMN dpsynth.models.delta IS 'The delta of its training and its priors together';
COMMENT ON COLUMN dpsynth.models.ledger_id IS 'Its charge in dpsynth.ledger; NULL if imported';
COMMENT ON COLUMN dpsynth.models.mechanisms IS 'The noise that each stage of its training added';
COMMENT ON COLUMN dpsynth.models.row_count IS 'The noisy count of the source''s rows';
COMMENT ON COLUMN dpsynth.models.columns IS 'Its columns, under the names they had in the source';
COMMENT ON COLUMN dpsynth.models.created_at IS 'When it was stored, or last replaced';
COMMENT ON COLUMN dpsynth.models.bytes IS 'The size of its weights';
COMMENT ON COLUMN dpsynth.models.weights IS
    'The whole model; NULL for a schema''s, and unless the current user may read all of its relation';
COMMENT ON COLUMN dpsynth.models.unit IS 'What its epsilon protects; NULL for each row';
COMMENT ON COLUMN dpsynth.models.schema_id IS
    'The same for the tables of one schema''s model; NULL for a model of one table';
COMMENT ON COLUMN dpsynth.models.priors IS 'What it learnt from besides its source; NULL for nothing';

SET LOCAL search_path = @extschema@, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth_drop(model regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_drop IS 'Drops a model''s relation and weights; the ledger keeps its spend';

CREATE OR REPLACE FUNCTION dpsynth_export(model regclass) RETURNS bytea
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_export IS 'A model as bytes, for dpsynth_import';

CREATE OR REPLACE FUNCTION dpsynth_import(model text, blob bytea, replace boolean DEFAULT false)
RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_import IS 'Creates a model from the bytes that dpsynth_export gave';
