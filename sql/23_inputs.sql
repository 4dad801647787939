-- What reading a relation reads. Only the extension's own code calls these functions.

SET LOCAL search_path = pg_catalog, pg_temp;

-- One step from an object to what running it uses. A body kept as text records no dependencies, so
-- it counts as using every relation and function whose name is among its words.
CREATE OR REPLACE FUNCTION dpsynth.objects_used(catalog oid, object oid, runner oid)
RETURNS TABLE (classid oid, objid oid, runs_as oid) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH routine AS (
        SELECT CASE WHEN prosecdef THEN proowner END AS definer,
               regexp_split_to_array(lower(prosrc), '\W+') AS words
        FROM pg_proc WHERE tableoid = catalog AND oid = object AND probin IS NULL
    ), parts(classid, objid) AS (
        SELECT catalog, object WHERE catalog IN ('pg_proc'::regclass, 'pg_operator'::regclass)
        UNION ALL
        SELECT tableoid, oid FROM pg_rewrite
        WHERE catalog = 'pg_class'::regclass AND ev_class = object AND ev_type = '1'
        UNION ALL
        SELECT p.tableoid, p.oid
        FROM pg_policy p JOIN pg_class c ON c.oid = p.polrelid JOIN pg_roles r ON r.oid = runner
        WHERE c.tableoid = catalog AND c.oid = object AND c.relrowsecurity
          AND p.polcmd IN ('r', '*') AND NOT r.rolsuper AND NOT r.rolbypassrls
          AND (c.relforcerowsecurity OR NOT pg_has_role(runner, c.relowner, 'USAGE'))
    )
    SELECT used.*, coalesce((SELECT definer FROM routine), runner)
    FROM (SELECT refclassid, refobjid FROM parts JOIN pg_depend USING (classid, objid)
          UNION ALL
          SELECT named.tableoid, named.oid
          FROM routine, (SELECT tableoid, oid, relname FROM pg_class
                         WHERE relkind IN ('r', 'p', 'f', 'v', 'm')
                         UNION ALL
                         SELECT tableoid, oid, proname FROM pg_proc) AS named
          -- Lower OIDs are PostgreSQL's own.
          WHERE named.oid >= 16384
            AND routine.words @> regexp_split_to_array(lower(named.relname::text), '\W+')) AS used;
END;
COMMENT ON FUNCTION dpsynth.objects_used IS
    'What a function, operator or relation uses directly, and the role that runs it';

-- PostgreSQL itself refuses a policy that names its own table, so such policies go through others.
CREATE OR REPLACE FUNCTION dpsynth.policies_reading(target oid, reader oid, roots oid[])
RETURNS TABLE (policy name, root oid) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH RECURSIVE uses(policy, classid, objid, runs_as) AS (
        SELECT p.polname, d.refclassid, d.refobjid, reader
        FROM pg_policy p JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid
        WHERE p.polrelid = target AND p.polcmd IN ('r', '*') AND d.refobjid <> target
          AND EXISTS (SELECT FROM unnest(p.polroles) AS grantee
                      WHERE grantee = 0 OR pg_has_role(reader, grantee, 'USAGE'))
        UNION
        SELECT uses.policy, next.*
        FROM uses, dpsynth.objects_used(uses.classid, uses.objid, uses.runs_as) AS next
    )
    SELECT DISTINCT uses.policy, dpsynth.root_of(objid) FROM uses
    WHERE classid = 'pg_class'::regclass AND dpsynth.root_of(objid) = ANY (roots);
END;
COMMENT ON FUNCTION dpsynth.policies_reading IS
    'The row security policies on a table, for a role, that look at other rows of some tables';

CREATE OR REPLACE FUNCTION dpsynth.tables_under(view oid) RETURNS SETOF oid
LANGUAGE sql STABLE ROWS 3
BEGIN ATOMIC
    WITH RECURSIVE uses(classid, objid) AS (
        SELECT 'pg_class'::regclass::oid, view
        UNION
        SELECT next.classid, next.objid
        FROM uses, dpsynth.objects_used(uses.classid, uses.objid, NULL) AS next
    )
    SELECT c.oid FROM uses JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
    WHERE c.relkind IN ('r', 'p', 'f')
      AND (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace)
          NOT IN ('pg_catalog', 'information_schema', 'dpsynth')
      AND NOT pg_is_other_temp_schema(c.relnamespace)
    ORDER BY c.oid;
END;
COMMENT ON FUNCTION dpsynth.tables_under IS
    'The users'' tables that a view reads, through other views, materialized views and functions';

REVOKE EXECUTE ON FUNCTION dpsynth.objects_used, dpsynth.policies_reading,
    dpsynth.tables_under FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

