-- Which budgets a relation draws on. Only the extension's own code calls these functions.

-- Bodies are bound as they are created, and must not bind to what users left in the extension's
-- schema.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.locate(target oid)
RETURNS TABLE (schema_name name, relation_name name, owner oid, full_name text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT s.name, c.relname, c.relowner, format('%I.%I', s.name, c.relname)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace,
    LATERAL (SELECT CASE c.relpersistence WHEN 't' THEN 'pg_temp' ELSE n.nspname END) AS s(name)
    WHERE c.oid = target AND c.relkind IN ('r', 'p', 'f', 'v', 'm');
END;
COMMENT ON FUNCTION dpsynth.locate IS 'The name and owner of a possible source; no row if it is gone';

CREATE OR REPLACE FUNCTION dpsynth.root_of(target oid) RETURNS oid
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH RECURSIVE chain(relation, height) AS (
        SELECT c.oid, 0 FROM pg_class c WHERE c.oid = target
        UNION ALL
        SELECT parent.inhparent, chain.height + 1
        FROM chain, LATERAL (SELECT i.inhparent FROM pg_inherits i WHERE i.inhrelid = chain.relation
                             ORDER BY i.inhseqno LIMIT 1) AS parent
    )
    SELECT relation FROM chain ORDER BY height DESC LIMIT 1;
END;
COMMENT ON FUNCTION dpsynth.root_of IS 'The topmost parent of a table, or itself; NULL if it is gone';

-- A family is all that is joined by partitioning or inheritance. Rows move between its members, so
-- each is linked to every budget of any of them, and keeps those links if it is detached.
CREATE OR REPLACE FUNCTION dpsynth.family_links(root oid, new_budget bigint) RETURNS dpsynth.link_store[]
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH RECURSIVE family(relation) AS (
        SELECT root
        UNION
        SELECT next.relation
        FROM family, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = family.relation
            UNION ALL
            SELECT inhparent FROM pg_inherits WHERE inhrelid = family.relation) AS next(relation)
    ), members AS MATERIALIZED (
        SELECT family.relation, m.* FROM family, dpsynth.locate(family.relation) AS m
    ), matches(budget, is_home) AS (
        SELECT l.budget, l.is_home AND m.relation = root
        FROM members m JOIN dpsynth.link_store l ON l.relation = m.relation
        UNION
        -- Taking over a name takes over its spend, but control passes only to the same owner.
        SELECT l.budget, l.is_home AND m.relation = root
               AND m.owner = coalesce((SELECT owner FROM dpsynth.locate(l.relation)), l.owner::oid)
        FROM members m JOIN dpsynth.link_store l USING (relation_name, schema_name)
        WHERE schema_name <> 'pg_temp' OR l.owner = m.owner
    ), found(budget, is_home) AS (
        SELECT budget, bool_or(is_home) FROM matches GROUP BY budget
        UNION ALL
        SELECT new_budget, true
        WHERE new_budget IS NOT NULL AND NOT EXISTS (SELECT FROM matches WHERE is_home)
    )
    SELECT array_agg((f.budget, m.relation, m.schema_name, m.relation_name, m.owner,
                      f.is_home AND m.relation = root, clock_timestamp())::dpsynth.link_store)
    FROM found f, members m;
END;
COMMENT ON FUNCTION dpsynth.family_links IS
    'The links that a root table''s family should have; new_budget is its home if it has none';

CREATE OR REPLACE FUNCTION dpsynth.add_links(links dpsynth.link_store[]) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO dpsynth.link_store
    SELECT * FROM unnest(links) AS wanted
    WHERE NOT EXISTS (
        SELECT FROM dpsynth.link_store l
        WHERE (l.relation, l.budget, l.schema_name, l.relation_name) =
              (wanted.relation, wanted.budget, wanted.schema_name, wanted.relation_name)
          AND l.is_home >= wanted.is_home);
END;
COMMENT ON FUNCTION dpsynth.add_links IS 'Stores those of the links that are missing';

-- The worker sees the catalog as it will be if its caller rolls back a RENAME or a DETACH.
CREATE OR REPLACE FUNCTION dpsynth.commit_links(root oid, links dpsynth.link_store[]) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT dpsynth.add_links(links);
    SELECT dpsynth.add_links(dpsynth.family_links(dpsynth.root_of(root), NULL));
END;
COMMENT ON FUNCTION dpsynth.commit_links IS 'In the worker: stores its caller''s links, and its own';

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
CREATE OR REPLACE FUNCTION dpsynth.self_reading_policies(target oid, reader oid) RETURNS SETOF name
LANGUAGE sql STABLE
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
    SELECT DISTINCT policy FROM uses
    WHERE classid = 'pg_class'::regclass AND dpsynth.root_of(objid) = dpsynth.root_of(target);
END;
COMMENT ON FUNCTION dpsynth.self_reading_policies IS
    'The row security policies on a table, for a role, that look at other rows of it';

REVOKE EXECUTE ON FUNCTION dpsynth.locate, dpsynth.root_of, dpsynth.family_links,
    dpsynth.add_links, dpsynth.commit_links, dpsynth.objects_used, dpsynth.self_reading_policies
    FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

