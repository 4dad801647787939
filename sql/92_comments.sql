-- These stores' columns mean what the columns of the same name in their views do.

SET LOCAL search_path = pg_catalog, pg_temp;
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('COMMENT ON COLUMN dpsynth.%s_store.%I IS %L', noun, attname,
                      col_description(shown.attrelid, shown.attnum))
        FROM (VALUES ('model'), ('job'), ('materialization')) AS stores(noun),
             pg_attribute AS stored JOIN pg_attribute AS shown USING (attname)
        WHERE stored.attrelid = to_regclass('dpsynth.' || noun || '_store')
          AND shown.attrelid = to_regclass('dpsynth.' || noun || 's')
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
SET LOCAL search_path = @extschema@, pg_temp;
