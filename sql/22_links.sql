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

-- REASSIGN OWNED fires no trigger. A stored owner is out of date if a live table that was linked
-- to the same budget under that owner now has another.
CREATE OR REPLACE FUNCTION dpsynth.link_owner(link dpsynth.link_store) RETURNS oid
LANGUAGE sql STABLE
RETURN coalesce(
    (SELECT relowner FROM pg_class WHERE oid = link.relation),
    (SELECT c.relowner FROM dpsynth.link_store l JOIN pg_class c ON c.oid = l.relation
     WHERE l.budget = link.budget AND l.is_home AND l.owner = link.owner AND c.relowner <> l.owner
       AND link.schema_name <> 'pg_temp' LIMIT 1),
    link.owner::oid);
COMMENT ON FUNCTION dpsynth.link_owner IS 'Who controls a link, also once its relation is gone';

-- A family is all that is joined by partitioning or inheritance, and rows move between its
-- members. Its roots are linked to every budget of any member. The others are linked to their own
-- and to the root's home budgets, and get the rest if they leave.
CREATE OR REPLACE FUNCTION dpsynth.family_links(root oid, new_budget bigint)
RETURNS dpsynth.link_store[] LANGUAGE sql STABLE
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
        SELECT family.relation, m.*,
               NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = family.relation) AS is_root
        FROM family, dpsynth.locate(family.relation) AS m
    ), matches(relation, budget, is_home) AS (
        SELECT m.relation, l.budget, l.is_home AND m.relation = root
        FROM members m JOIN dpsynth.link_store l ON l.relation = m.relation
        UNION
        -- Taking over a name takes over its spend, but control passes only to the same owner.
        SELECT m.relation, l.budget,
               l.is_home AND m.relation = root AND m.owner = dpsynth.link_owner(l)
        FROM members m JOIN dpsynth.link_store l USING (relation_name, schema_name)
        WHERE schema_name <> 'pg_temp' OR l.owner = m.owner
    ), found(budget, is_home) AS (
        SELECT budget, bool_or(is_home) FROM matches GROUP BY budget
        UNION ALL
        SELECT new_budget, true
        WHERE new_budget IS NOT NULL AND NOT EXISTS (SELECT FROM matches WHERE is_home)
    ), wanted(relation, budget) AS (
        SELECT relation, budget FROM matches
        UNION SELECT relation, budget FROM members, found WHERE is_root
        UNION SELECT relation, budget FROM members, found WHERE is_home
    )
    SELECT array_agg((budget, relation, m.schema_name, m.relation_name, m.owner,
                      f.is_home AND relation = root, clock_timestamp())::dpsynth.link_store)
    FROM wanted JOIN found f USING (budget) JOIN members m USING (relation);
END;
COMMENT ON FUNCTION dpsynth.family_links IS
    'The links that a root table''s family should have; new_budget is its home if it has none';

CREATE OR REPLACE FUNCTION dpsynth.links_to(relations oid[], budgets bigint[])
RETURNS dpsynth.link_store[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT (budget, relation, r.schema_name, r.relation_name, r.owner, false,
            clock_timestamp())::dpsynth.link_store
    FROM unnest(relations) AS relation, dpsynth.locate(relation) AS r, unnest(budgets) AS budget);
COMMENT ON FUNCTION dpsynth.links_to IS 'Links by which relations bear a spend that they do not control';

CREATE OR REPLACE FUNCTION dpsynth.add_links(links dpsynth.link_store[]) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO dpsynth.link_store
    SELECT DISTINCT ON (relation, budget, is_home) * FROM unnest(links) AS wanted
    WHERE NOT EXISTS (
        SELECT FROM dpsynth.link_store l
        WHERE (l.relation, l.budget, l.schema_name, l.relation_name) =
              (wanted.relation, wanted.budget, wanted.schema_name, wanted.relation_name)
          AND l.is_home >= wanted.is_home);
END;
COMMENT ON FUNCTION dpsynth.add_links IS 'Stores those of the links that are missing';

-- The worker sees the catalog as it will be if its caller rolls back a RENAME or a DETACH.
CREATE OR REPLACE FUNCTION dpsynth.commit_links(roots oid[], links dpsynth.link_store[])
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT dpsynth.add_links(links);
    SELECT dpsynth.add_links(dpsynth.family_links(dpsynth.root_of(root), NULL))
    FROM unnest(roots) AS root;
END;
COMMENT ON FUNCTION dpsynth.commit_links IS 'In the worker: stores its caller''s links, and its own';

REVOKE EXECUTE ON FUNCTION dpsynth.locate, dpsynth.root_of, dpsynth.link_owner,
    dpsynth.family_links, dpsynth.links_to, dpsynth.add_links, dpsynth.commit_links FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

