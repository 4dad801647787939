-- Closing every private table and opening every view, whatever the database's defaults. An update
-- leaves the privileges of older objects as the administrator has set them.

CREATE OR REPLACE FUNCTION dpsynth.refuse_outside_writes() RETURNS trigger
AS 'MODULE_PATHNAME', 'dpsynth_refuse_outside_writes' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.refuse_outside_writes IS
    'Stops all but the extension''s owner, even members of pg_write_all_data, from editing a store';

CREATE OR REPLACE FUNCTION dpsynth.guard_catalog() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    store regclass;
    statement text;
    new_objects oid[] := ARRAY(
        SELECT d.objid FROM pg_extension e JOIN pg_depend d ON d.refobjid = e.oid
        WHERE e.extname = 'dpsynth' AND d.deptype = 'e' AND d.xmin = e.xmin);
BEGIN
    FOR store IN
        SELECT oid FROM pg_class WHERE relnamespace = 'dpsynth'::regnamespace AND relkind = 'r'
    LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER refuse_outside_writes '
                       'BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s '
                       'EXECUTE FUNCTION dpsynth.refuse_outside_writes()', store);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER refuse_outside_writes', store);
        -- Under a publication FOR ALL TABLES, every DROP TABLE would otherwise fail.
        IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = store AND indisprimary) THEN
            EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', store);
        END IF;
    END LOOP;

    -- Undoes what ALTER DEFAULT PRIVILEGES has granted.
    FOR statement IN
        SELECT format('REVOKE %s ON %s FROM %s', privilege_type, object,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (SELECT oid, format('TABLE %s', oid::regclass), relacl, relowner,
                     CASE relkind WHEN 'v' THEN 'SELECT' END
              FROM pg_class WHERE relnamespace = 'dpsynth'::regnamespace
              UNION ALL
              SELECT oid, format('FUNCTION %s', oid::regprocedure), proacl, proowner, 'EXECUTE'
              FROM pg_proc WHERE pronamespace = 'dpsynth'::regnamespace
              UNION ALL
              SELECT oid, 'SCHEMA dpsynth', nspacl, nspowner, 'USAGE'
              FROM pg_namespace WHERE nspname = 'dpsynth'
             ) AS objects(oid, object, acl, owner, public_privilege), aclexplode(acl)
        WHERE grantee <> owner AND (grantee, privilege_type) IS DISTINCT FROM (0, public_privilege)
          AND oid = ANY (new_objects)
        UNION ALL
        SELECT format('GRANT SELECT ON %s TO PUBLIC', oid::regclass) FROM pg_class
        WHERE oid = ANY (new_objects) AND relkind = 'v'
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION dpsynth.guard_catalog IS 'Closes the private tables to all but their owner';

REVOKE EXECUTE ON FUNCTION dpsynth.refuse_outside_writes, dpsynth.guard_catalog FROM PUBLIC;
SELECT dpsynth.guard_catalog();

