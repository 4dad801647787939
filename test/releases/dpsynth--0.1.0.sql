\echo Use "CREATE EXTENSION dpsynth" to load this file. \quit

-- The catalog: private tables named *_store, under views that show each role what it may see.
CREATE SCHEMA dpsynth;
GRANT USAGE ON SCHEMA dpsynth TO PUBLIC;
COMMENT ON SCHEMA dpsynth IS 'Models, privacy spend, jobs and metrics of the dpsynth extension';

CREATE FUNCTION dpsynth_epsilon(sampling_rate float8, noise_multiplier float8, steps bigint,
                                delta float8)
RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100000;
COMMENT ON FUNCTION dpsynth_epsilon IS
    'An upper bound on the epsilon, at this delta, of DP-SGD with Poisson batches';

-- References to relations and roles that survive a dump. A regclass whose table was dropped is
-- dumped as a number, which names some other table once restored; one whose table was left out of
-- the dump fails the restore. These types dump as names, and restore as 0 when the name is gone.

CREATE TYPE dpsynth.relation_id;
CREATE FUNCTION dpsynth.relation_id_in(cstring) RETURNS dpsynth.relation_id
    AS 'MODULE_PATHNAME', 'dpsynth_relation_id_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION dpsynth.relation_id_out(dpsynth.relation_id) RETURNS cstring
    AS 'MODULE_PATHNAME', 'dpsynth_relation_id_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE dpsynth.relation_id (
    INPUT = dpsynth.relation_id_in, OUTPUT = dpsynth.relation_id_out, LIKE = oid, CATEGORY = 'N');
CREATE CAST (dpsynth.relation_id AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (dpsynth.relation_id AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS dpsynth.relation_id) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regclass AS dpsynth.relation_id) WITHOUT FUNCTION AS IMPLICIT;

CREATE TYPE dpsynth.role_id;
CREATE FUNCTION dpsynth.role_id_in(cstring) RETURNS dpsynth.role_id
    AS 'MODULE_PATHNAME', 'dpsynth_role_id_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION dpsynth.role_id_out(dpsynth.role_id) RETURNS cstring
    AS 'MODULE_PATHNAME', 'dpsynth_role_id_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE dpsynth.role_id (
    INPUT = dpsynth.role_id_in, OUTPUT = dpsynth.role_id_out, LIKE = oid, CATEGORY = 'N');
CREATE CAST (dpsynth.role_id AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (dpsynth.role_id AS regrole) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS dpsynth.role_id) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regrole AS dpsynth.role_id) WITHOUT FUNCTION AS IMPLICIT;

COMMENT ON TYPE dpsynth.relation_id IS 'A relation, dumped by name; 0 once restored without it';
COMMENT ON TYPE dpsynth.role_id IS 'A role, dumped by name; 0 once restored without it';
COMMENT ON FUNCTION dpsynth.relation_id_in IS 'Input function of dpsynth.relation_id';
COMMENT ON FUNCTION dpsynth.relation_id_out IS 'Output function of dpsynth.relation_id';
COMMENT ON FUNCTION dpsynth.role_id_in IS 'Input function of dpsynth.role_id';
COMMENT ON FUNCTION dpsynth.role_id_out IS 'Output function of dpsynth.role_id';

-- A budget is a number that charges, caps and spenders hang on. A relation is linked to every
-- budget whose spend may have touched its rows. Those its owner controls are its home budgets;
-- the others (a former parent's, or one left by another owner's table of the same name) count
-- against its cap, but cannot be spent or changed through it.
--
-- The worker that commits charges only ever inserts, and no key it inserts can be taken already,
-- so it never waits for another transaction. Budgets and caps are numbered under the ledger's lock:
-- no trigger can guard a sequence, and a number used twice would hand a budget to a stranger.

CREATE TABLE dpsynth.link_store (
    budget bigint NOT NULL,
    relation dpsynth.relation_id,
    schema_name name NOT NULL,
    relation_name name NOT NULL,
    owner dpsynth.role_id NOT NULL,
    is_home boolean NOT NULL,
    linked_at timestamptz NOT NULL
);
CREATE INDEX ON dpsynth.link_store (relation);
CREATE INDEX ON dpsynth.link_store (relation_name, schema_name);
CREATE INDEX ON dpsynth.link_store (budget);

COMMENT ON TABLE dpsynth.link_store IS 'Each relation that a budget covers, under each name it has had';
COMMENT ON COLUMN dpsynth.link_store.budget IS 'The budget';
COMMENT ON COLUMN dpsynth.link_store.relation IS 'The relation; NULL once dropped';
COMMENT ON COLUMN dpsynth.link_store.schema_name IS 'Its schema at the time; pg_temp if temporary';
COMMENT ON COLUMN dpsynth.link_store.relation_name IS 'Its name at the time';
COMMENT ON COLUMN dpsynth.link_store.owner IS 'Its last known owner';
COMMENT ON COLUMN dpsynth.link_store.is_home IS 'Whether its owner controls the budget';
COMMENT ON COLUMN dpsynth.link_store.linked_at IS 'When the link was made';

CREATE TABLE dpsynth.cap_store (
    id bigint NOT NULL,
    budget bigint NOT NULL,
    epsilon numeric NOT NULL,
    delta numeric NOT NULL,
    overrides bigint[] NOT NULL,
    is_for_view boolean NOT NULL,
    set_by name NOT NULL,
    set_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON dpsynth.cap_store (budget, id);

COMMENT ON TABLE dpsynth.cap_store IS 'Every cap that was set; the last of a budget is in force';
COMMENT ON COLUMN dpsynth.cap_store.id IS 'Rises with each cap';
COMMENT ON COLUMN dpsynth.cap_store.budget IS 'The budget';
COMMENT ON COLUMN dpsynth.cap_store.epsilon IS 'The lifetime cap on epsilon';
COMMENT ON COLUMN dpsynth.cap_store.delta IS 'The lifetime cap on delta';
COMMENT ON COLUMN dpsynth.cap_store.overrides IS 'The linked budgets whose caps this one replaced';
COMMENT ON COLUMN dpsynth.cap_store.is_for_view IS 'Whether it declared the rows of a view the unit';
COMMENT ON COLUMN dpsynth.cap_store.set_by IS 'Who set it';
COMMENT ON COLUMN dpsynth.cap_store.set_at IS 'When';

CREATE TABLE dpsynth.spender_store (
    budget bigint NOT NULL,
    spender dpsynth.role_id NOT NULL
);
CREATE INDEX ON dpsynth.spender_store (budget);

COMMENT ON TABLE dpsynth.spender_store IS 'The roles that owners have allowed to spend';
COMMENT ON COLUMN dpsynth.spender_store.budget IS 'The budget';
COMMENT ON COLUMN dpsynth.spender_store.spender IS 'The role';

CREATE TABLE dpsynth.ledger_store (
    id bigserial PRIMARY KEY,
    budgets bigint[] NOT NULL,
    source dpsynth.relation_id,
    source_name text NOT NULL,
    trained_on text NOT NULL,
    model text NOT NULL,
    method text NOT NULL,
    epsilon numeric NOT NULL,
    delta numeric NOT NULL,
    unit name,
    max_rows_per_unit integer,
    trainer dpsynth.role_id NOT NULL,
    charged_by name NOT NULL,
    charged_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON dpsynth.ledger_store USING gin (budgets) WITH (fastupdate = off);

COMMENT ON TABLE dpsynth.ledger_store IS 'Every charge, committed before its training read a row';
COMMENT ON COLUMN dpsynth.ledger_store.id IS 'Rises with each charge';
COMMENT ON COLUMN dpsynth.ledger_store.budgets IS 'The home budgets of the source at the time';
COMMENT ON COLUMN dpsynth.ledger_store.source IS 'The relation that paid; NULL once dropped';
COMMENT ON COLUMN dpsynth.ledger_store.source_name IS 'Its name at the time';
COMMENT ON COLUMN dpsynth.ledger_store.trained_on IS 'The table, partition or view that was read';
COMMENT ON COLUMN dpsynth.ledger_store.model IS 'The name asked for the model';
COMMENT ON COLUMN dpsynth.ledger_store.method IS 'The training method';
COMMENT ON COLUMN dpsynth.ledger_store.epsilon IS 'Epsilon; Infinity for a non-private method';
COMMENT ON COLUMN dpsynth.ledger_store.delta IS 'Delta';
COMMENT ON COLUMN dpsynth.ledger_store.unit IS 'The unit column of the source; NULL for the row';
COMMENT ON COLUMN dpsynth.ledger_store.max_rows_per_unit IS 'The most rows read of one unit';
COMMENT ON COLUMN dpsynth.ledger_store.trainer IS 'The role that trained';
COMMENT ON COLUMN dpsynth.ledger_store.charged_by IS 'Its name at the time';
COMMENT ON COLUMN dpsynth.ledger_store.charged_at IS 'When the charge was made';

SELECT pg_catalog.pg_extension_config_dump('dpsynth.link_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.cap_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.spender_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.ledger_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.ledger_store_id_seq', '');

-- Which budgets a relation draws on. Only the extension's own code calls these functions.

-- Bodies are bound as they are created, and must not bind to what users left in the extension's
-- schema.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION dpsynth.locate(target oid)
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

CREATE FUNCTION dpsynth.root_of(target oid) RETURNS oid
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
CREATE FUNCTION dpsynth.family_links(root oid, new_budget bigint) RETURNS dpsynth.link_store[]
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

CREATE FUNCTION dpsynth.add_links(links dpsynth.link_store[]) RETURNS void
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
CREATE FUNCTION dpsynth.commit_links(root oid, links dpsynth.link_store[]) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    SELECT dpsynth.add_links(links);
    SELECT dpsynth.add_links(dpsynth.family_links(dpsynth.root_of(root), NULL));
END;
COMMENT ON FUNCTION dpsynth.commit_links IS 'In the worker: stores its caller''s links, and its own';

-- One step from an object to what running it uses. A body kept as text records no dependencies, so
-- it counts as using every relation and function whose name is among its words.
CREATE FUNCTION dpsynth.objects_used(catalog oid, object oid, runner oid)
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
CREATE FUNCTION dpsynth.self_reading_policies(target oid, reader oid) RETURNS SETOF name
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

-- What is spent and what is left. Only the extension's own code calls these functions.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Sums are exact in the decimals that users write, so ten charges of 0.1 make 1.
CREATE FUNCTION dpsynth.as_written(amount float8) RETURNS numeric
LANGUAGE sql IMMUTABLE STRICT SET extra_float_digits = 1
RETURN amount::text::numeric;
COMMENT ON FUNCTION dpsynth.as_written IS 'The shortest decimal that reads back as this number';

-- Rounds down, so that whatever is reported as left can be spent.
CREATE FUNCTION dpsynth.remainder(cap numeric, spent numeric) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT
RETURN CASE WHEN cap - spent < 1e-300 THEN 0
            WHEN dpsynth.as_written((cap - spent)::float8) <= cap - spent THEN (cap - spent)::float8
            ELSE ((cap - spent) * (1 - 3e-16))::float8 END;
COMMENT ON FUNCTION dpsynth.remainder IS 'What is left of a cap';

CREATE FUNCTION dpsynth.balance(linked bigint[], homes bigint[])
RETURNS TABLE (epsilon_cap numeric, delta_cap numeric, epsilon_spent numeric, delta_spent numeric,
               trainings bigint, units name[], is_for_view boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT least(coalesce(own.epsilon, 10), inherited.epsilon),
           least(coalesce(own.delta, 1e-4), inherited.delta),
           coalesce(spent.epsilon, 0), coalesce(spent.delta, 0), spent.trainings, spent.units,
           coalesce(own.is_for_view, false)
    FROM (SELECT sum(e.epsilon) AS epsilon, sum(e.delta) AS delta, count(*) AS trainings,
                 array_agg(DISTINCT e.unit) AS units
          FROM dpsynth.ledger_store e WHERE e.budgets && linked AND e.epsilon < 'Infinity') AS spent
    LEFT JOIN LATERAL (
        SELECT * FROM dpsynth.cap_store c WHERE c.budget = ANY (homes) ORDER BY c.id DESC LIMIT 1
    ) AS own ON true,
    -- A cap that came with an attached or replaced table holds until the owner sets a new one.
    LATERAL (
        SELECT min(last.epsilon) AS epsilon, min(last.delta) AS delta
        FROM (SELECT DISTINCT ON (c.budget) c.* FROM dpsynth.cap_store c
              WHERE c.budget = ANY (linked) AND c.budget <> ALL (coalesce(own.overrides, '{}'))
              ORDER BY c.budget, c.id DESC) AS last
    ) AS inherited;
END;
COMMENT ON FUNCTION dpsynth.balance IS 'The cap and the private spend of a set of budgets';

CREATE FUNCTION dpsynth.may_spend(homes bigint[], owner oid, candidate oid) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(candidate, owner, 'USAGE') OR EXISTS (
    SELECT FROM dpsynth.spender_store s
    WHERE s.budget = ANY (homes) AND pg_has_role(candidate, s.spender::oid, 'USAGE'));
COMMENT ON FUNCTION dpsynth.may_spend IS 'Whether a role is the owner or one that the owner named';

CREATE FUNCTION dpsynth.open_account(root oid, new_budget bigint)
RETURNS TABLE (links dpsynth.link_store[], linked bigint[], homes bigint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT family.links, own.linked, own.homes
    FROM dpsynth.family_links(root, new_budget) AS family(links),
    LATERAL (SELECT array_agg(l.budget), array_agg(l.budget) FILTER (WHERE l.is_home)
             FROM unnest(family.links) AS l WHERE l.relation = root) AS own(linked, homes);
END;
COMMENT ON FUNCTION dpsynth.open_account IS 'The links and budgets of a root table, as of now';

-- A live root table with its budgets, or a budget whose relations are all gone.
CREATE FUNCTION dpsynth.accounts()
RETURNS TABLE (source oid, source_name text, owner oid, linked bigint[], homes bigint[],
               linked_at timestamptz)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH live AS (
        SELECT l.relation::oid, r.full_name, r.owner, array_agg(DISTINCT l.budget) AS linked,
               array_agg(DISTINCT l.budget) FILTER (WHERE l.is_home) AS homes, min(l.linked_at)
        FROM dpsynth.link_store l, dpsynth.locate(l.relation) AS r
        WHERE NOT EXISTS (SELECT FROM pg_inherits i WHERE i.inhrelid = l.relation)
        GROUP BY 1, 2, 3
    )
    SELECT * FROM live
    UNION ALL
    (SELECT DISTINCT ON (l.budget) NULL::oid, format('%I.%I', l.schema_name, l.relation_name),
            l.owner::oid, ARRAY[l.budget], ARRAY[l.budget], l.linked_at
     FROM dpsynth.link_store l
     WHERE l.is_home AND l.budget NOT IN (SELECT unnest(linked) FROM live)
     ORDER BY l.budget, l.linked_at DESC);
END;
COMMENT ON FUNCTION dpsynth.accounts IS 'Every source that has a budget, dropped ones too';

CREATE FUNCTION dpsynth.budgets_for(viewer oid)
RETURNS TABLE (source regclass, source_name text, epsilon_cap float8, epsilon_spent float8,
               epsilon_left float8, delta_cap float8, delta_spent float8, delta_left float8,
               trainings bigint, unit name, spenders name[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT a.source, a.source_name,
           b.epsilon_cap, b.epsilon_spent,
           dpsynth.remainder(b.epsilon_cap, b.epsilon_spent),
           b.delta_cap, b.delta_spent, dpsynth.remainder(b.delta_cap, b.delta_spent),
           b.trainings, b.units[1],
           ARRAY(SELECT DISTINCT r.rolname
                 FROM dpsynth.spender_store s JOIN pg_roles r ON r.oid = s.spender
                 WHERE s.budget = ANY (a.homes) ORDER BY 1)
    FROM dpsynth.accounts() AS a, dpsynth.balance(a.linked, a.homes) AS b
    WHERE dpsynth.may_spend(a.homes, a.owner, viewer)
    ORDER BY a.source_name;
END;
COMMENT ON FUNCTION dpsynth.budgets_for IS 'The rows of dpsynth.budgets that a role may see';

CREATE FUNCTION dpsynth.ledger_for(viewer oid)
RETURNS TABLE (id bigint, source regclass, source_name text, trained_on text, model text,
               method text, private boolean, epsilon float8, delta float8, unit name,
               max_rows_per_unit integer, charged_by name, charged_at timestamptz)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH holders AS MATERIALIZED (
        SELECT unnest(a.linked) AS budget, a.source, a.homes, a.linked_at,
               dpsynth.may_spend(a.homes, a.owner, viewer) AS is_visible
        FROM dpsynth.accounts() AS a
    )
    -- A charge is listed under the table that paid it, else under the one that took its place.
    SELECT e.id,
           (array_agg(h.source ORDER BY h.source = e.source DESC NULLS LAST,
                      h.budget = ANY (h.homes) DESC NULLS LAST, h.linked_at DESC))[1],
           e.source_name, e.trained_on, e.model, e.method, e.epsilon < 'Infinity', e.epsilon,
           e.delta, e.unit, e.max_rows_per_unit, e.charged_by, e.charged_at
    FROM dpsynth.ledger_store e
    CROSS JOIN unnest(e.budgets) AS paid(budget)
    LEFT JOIN holders h ON h.budget = paid.budget
    GROUP BY e.id
    HAVING bool_or(h.is_visible) OR pg_has_role(viewer, e.trainer::oid, 'USAGE')
    ORDER BY e.id;
END;
COMMENT ON FUNCTION dpsynth.ledger_for IS 'The rows of dpsynth.ledger that a role may see';

REVOKE EXECUTE ON FUNCTION dpsynth.as_written, dpsynth.remainder, dpsynth.balance,
    dpsynth.may_spend, dpsynth.open_account, dpsynth.accounts, dpsynth.budgets_for,
    dpsynth.ledger_for FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

-- Budgets and the ledger, as users see them.

CREATE FUNCTION dpsynth_set_budget(source regclass, epsilon float8, delta float8 DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION dpsynth_set_budget(regclass, float8, float8) IS
    'Sets the lifetime cap of a source, at once and beyond ROLLBACK; a NULL delta stays as it is';

CREATE FUNCTION dpsynth_grant_budget(source regclass, spender regrole)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION dpsynth_grant_budget(regclass, regrole) IS
    'Lets a role and its members spend the budget of a source';

CREATE FUNCTION dpsynth_revoke_budget(source regclass, spender regrole)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION dpsynth_revoke_budget(regclass, regrole) IS 'Undoes dpsynth_grant_budget';

CREATE FUNCTION dpsynth.may_read_source(source regclass, columns name[],
                                        reader name DEFAULT current_user)
RETURNS boolean AS 'MODULE_PATHNAME', 'dpsynth_may_read_source' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION dpsynth.may_read_source IS
    'Whether a role may read these columns (NULL: all) of every row of a source';

-- Charges are committed outside the caller's transaction, and so must be read outside its snapshot.
CREATE FUNCTION dpsynth.visible_budgets()
RETURNS TABLE (source regclass, source_name text, epsilon_cap float8, epsilon_spent float8,
               epsilon_left float8, delta_cap float8, delta_spent float8, delta_left float8,
               trainings bigint, unit name, spenders name[])
AS 'MODULE_PATHNAME', 'dpsynth_visible_budgets' LANGUAGE c ROWS 100;
COMMENT ON FUNCTION dpsynth.visible_budgets IS 'The rows of dpsynth.budgets';

CREATE VIEW dpsynth.budgets WITH (security_barrier) AS SELECT * FROM dpsynth.visible_budgets();
COMMENT ON VIEW dpsynth.budgets IS 'What each source has spent and has left, for those who may spend it';
COMMENT ON COLUMN dpsynth.budgets.source IS 'The table, or the root of its partitions; NULL if dropped';
COMMENT ON COLUMN dpsynth.budgets.source_name IS 'Its name, or its last name';
COMMENT ON COLUMN dpsynth.budgets.epsilon_cap IS 'The lifetime cap on epsilon';
COMMENT ON COLUMN dpsynth.budgets.epsilon_spent IS 'The sum of the private trainings'' epsilons';
COMMENT ON COLUMN dpsynth.budgets.epsilon_left IS 'The largest epsilon that a training may ask for';
COMMENT ON COLUMN dpsynth.budgets.delta_cap IS 'The lifetime cap on delta';
COMMENT ON COLUMN dpsynth.budgets.delta_spent IS 'The sum of the private trainings'' deltas';
COMMENT ON COLUMN dpsynth.budgets.delta_left IS 'The largest delta that a training may ask for';
COMMENT ON COLUMN dpsynth.budgets.trainings IS 'How many private trainings were charged';
COMMENT ON COLUMN dpsynth.budgets.unit IS 'The column that names the protected unit; NULL for the row';
COMMENT ON COLUMN dpsynth.budgets.spenders IS 'The roles that may spend it, beside the owner';

CREATE FUNCTION dpsynth.visible_ledger()
RETURNS TABLE (id bigint, source regclass, source_name text, trained_on text, model text,
               method text, private boolean, epsilon float8, delta float8, unit name,
               max_rows_per_unit integer, charged_by name, charged_at timestamptz)
AS 'MODULE_PATHNAME', 'dpsynth_visible_ledger' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.visible_ledger IS 'The rows of dpsynth.ledger';

CREATE VIEW dpsynth.ledger WITH (security_barrier) AS SELECT * FROM dpsynth.visible_ledger();
COMMENT ON VIEW dpsynth.ledger IS 'Every charge, for its trainer and those who may spend its budget';
COMMENT ON COLUMN dpsynth.ledger.id IS 'Rises with each charge';
COMMENT ON COLUMN dpsynth.ledger.source IS 'The table that bears the charge, as in dpsynth.budgets';
COMMENT ON COLUMN dpsynth.ledger.source_name IS 'The name of the table that paid, at the time';
COMMENT ON COLUMN dpsynth.ledger.trained_on IS 'The table, partition or view that was read';
COMMENT ON COLUMN dpsynth.ledger.model IS 'The name asked for the model, which may never have existed';
COMMENT ON COLUMN dpsynth.ledger.method IS 'The training method';
COMMENT ON COLUMN dpsynth.ledger.private IS 'False for a non-private method, which is not counted';
COMMENT ON COLUMN dpsynth.ledger.epsilon IS 'The epsilon charged; Infinity for a non-private method';
COMMENT ON COLUMN dpsynth.ledger.delta IS 'The delta charged';
COMMENT ON COLUMN dpsynth.ledger.unit IS 'The column that names the protected unit; NULL for the row';
COMMENT ON COLUMN dpsynth.ledger.max_rows_per_unit IS 'The most rows read of one unit';
COMMENT ON COLUMN dpsynth.ledger.charged_by IS 'The role that trained';
COMMENT ON COLUMN dpsynth.ledger.charged_at IS 'When the charge was made';

GRANT SELECT ON dpsynth.budgets, dpsynth.ledger TO PUBLIC;

-- Models: their catalog, and the foreign-data wrapper that serves each as a relation.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE dpsynth.model_store (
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
    PRIMARY KEY (model, created_at)
);
-- Every model whose relation a restore leaves out comes back as 0.
CREATE UNIQUE INDEX ON dpsynth.model_store (model) WHERE model <> 0::oid;
-- Uncompressed, so that every query can read the checksum at the end without reading the rest.
ALTER TABLE dpsynth.model_store ALTER weights SET STORAGE EXTERNAL;
COMMENT ON TABLE dpsynth.model_store IS 'The rows behind dpsynth.models';
-- The weights of a temporary model stay out of dumps.
SELECT pg_catalog.pg_extension_config_dump('dpsynth.model_store',
    $$WHERE model IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);

CREATE FUNCTION dpsynth.reads_foreign_table(source regclass) RETURNS boolean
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
CREATE FUNCTION dpsynth.may_see_real_values(model regclass, source regclass, columns name[])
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

CREATE VIEW dpsynth.models WITH (security_barrier) AS
SELECT model::regclass, relation.relowner::regrole AS owner,
       nullif(source::oid, 0)::regclass AS source, method, private, imported, epsilon, delta,
       ledger_id, CASE WHEN is_open THEN mechanisms END AS mechanisms,
       CASE WHEN is_open THEN row_count END AS row_count, columns, created_at,
       CASE WHEN is_open THEN octet_length(weights) END AS bytes,
       CASE WHEN is_open AND has_table_privilege(relation.oid, 'SELECT') THEN weights END AS weights
FROM dpsynth.model_store
JOIN pg_catalog.pg_class AS relation ON relation.oid = model,
LATERAL (SELECT private OR dpsynth.may_see_real_values(model, source, columns)) AS access(is_open)
WHERE pg_has_role(relation.relowner, 'USAGE') OR has_any_column_privilege(relation.oid, 'SELECT');
GRANT SELECT ON dpsynth.models TO PUBLIC;
COMMENT ON VIEW dpsynth.models IS 'The models that the current user owns or may sample';
COMMENT ON COLUMN dpsynth.models.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.models.owner IS 'The owner of that relation';
COMMENT ON COLUMN dpsynth.models.source IS 'What it was trained on; NULL if imported or dropped';
COMMENT ON COLUMN dpsynth.models.method IS 'The method that trained it';
COMMENT ON COLUMN dpsynth.models.private IS 'False if its rows are as secret as the source';
COMMENT ON COLUMN dpsynth.models.imported IS
    'True if it came from dpsynth_import, so that nothing here vouches for its epsilon';
COMMENT ON COLUMN dpsynth.models.epsilon IS 'The epsilon of its training';
COMMENT ON COLUMN dpsynth.models.delta IS 'The delta of its training';
COMMENT ON COLUMN dpsynth.models.ledger_id IS 'Its charge in dpsynth.ledger; NULL if imported';
COMMENT ON COLUMN dpsynth.models.mechanisms IS 'The noise that each stage of its training added';
COMMENT ON COLUMN dpsynth.models.row_count IS 'The noisy count of the source''s rows';
COMMENT ON COLUMN dpsynth.models.columns IS 'Its columns, under the names they had in the source';
COMMENT ON COLUMN dpsynth.models.created_at IS 'When it was stored, or last replaced';
COMMENT ON COLUMN dpsynth.models.bytes IS 'The size of its weights';
COMMENT ON COLUMN dpsynth.models.weights IS
    'The whole model; NULL unless the current user may read all of its relation';

CREATE FUNCTION dpsynth.relation_handler() RETURNS fdw_handler
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_relation_handler';
COMMENT ON FUNCTION dpsynth.relation_handler IS 'Scans the relation of a model';
CREATE FUNCTION dpsynth.relation_validator(text[], oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_relation_validator';
COMMENT ON FUNCTION dpsynth.relation_validator IS 'Checks the options of the relation of a model';
REVOKE ALL ON FUNCTION dpsynth.relation_handler, dpsynth.relation_validator FROM PUBLIC;

CREATE FOREIGN DATA WRAPPER dpsynth
    HANDLER dpsynth.relation_handler VALIDATOR dpsynth.relation_validator;
COMMENT ON FOREIGN DATA WRAPPER dpsynth IS 'Serves synthetic rows';
CREATE SERVER dpsynth FOREIGN DATA WRAPPER dpsynth;
COMMENT ON SERVER dpsynth IS 'Holds the relations of dpsynth models';
-- Weights are found by the relation's OID alone, so a table made by hand on this server has none.
GRANT USAGE ON FOREIGN SERVER dpsynth TO PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION dpsynth_drop(model regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_drop IS 'Drops a model''s relation and weights; the ledger keeps its spend';

CREATE FUNCTION dpsynth_export(model regclass) RETURNS bytea
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_export IS 'A model as bytes, for dpsynth_import';

CREATE FUNCTION dpsynth_import(model text, blob bytea, replace boolean DEFAULT false)
RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_import IS 'Creates a model from the bytes that dpsynth_export gave';

-- Sampling any number of rows.

CREATE FUNCTION dpsynth.sample_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_sample_support';
COMMENT ON FUNCTION dpsynth.sample_support IS 'Tells the planner how many rows dpsynth_sample gives';
REVOKE ALL ON FUNCTION dpsynth.sample_support FROM PUBLIC;

CREATE FUNCTION dpsynth_sample(model text, n bigint, seed bigint DEFAULT NULL,
                               given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF record LANGUAGE c PARALLEL RESTRICTED SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_sample(text, bigint, bigint, jsonb, bigint) IS
    'Exactly n synthetic rows; the column list is matched by name';

CREATE FUNCTION dpsynth_sample(model anyelement, n bigint, seed bigint DEFAULT NULL,
                               given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF anyelement LANGUAGE c PARALLEL RESTRICTED SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_sample(anyelement, bigint, bigint, jsonb, bigint) IS
    'Exactly n synthetic rows of a model, named as NULL::model';

-- How columns are treated: before training, and in each model.

CREATE FUNCTION dpsynth_plan(
    source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS TABLE (column_name text, type text, treatment text, reason text, advice text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_plan IS
    'How dpsynth_train would treat each column; reads no row and spends no budget';

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION dpsynth.model_columns(weights bytea)
RETURNS TABLE (ordinal integer, column_name text, type text, treatment text, reason text,
               categories integer, placeholder_share float8, assumed_public boolean)
LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'dpsynth_model_columns';
COMMENT ON FUNCTION dpsynth.model_columns IS 'The rows of dpsynth.columns for one model''s weights';

CREATE VIEW dpsynth.columns WITH (security_barrier) AS
SELECT models.model, treated.* FROM dpsynth.models, dpsynth.model_columns(models.weights) AS treated;
GRANT SELECT ON dpsynth.columns TO PUBLIC;
COMMENT ON VIEW dpsynth.columns IS
    'How each column is treated, in the models whose weights the current user may read';
COMMENT ON COLUMN dpsynth.columns.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.columns.ordinal IS 'The column''s place in the model, from 1';
COMMENT ON COLUMN dpsynth.columns.column_name IS 'Its name in the source';
COMMENT ON COLUMN dpsynth.columns.type IS 'Its type in the source';
COMMENT ON COLUMN dpsynth.columns.treatment IS
    'number, category, gap, one-hot, computed, key, reference, placeholder or null';
COMMENT ON COLUMN dpsynth.columns.reason IS 'Why it is treated so';
COMMENT ON COLUMN dpsynth.columns.categories IS 'How many of its values the model holds';
COMMENT ON COLUMN dpsynth.columns.placeholder_share IS
    'The share of rows in which a placeholder stands for a rare value';
COMMENT ON COLUMN dpsynth.columns.assumed_public IS
    'True if its values were declared public, and so are outside the guarantee';

SET LOCAL search_path = @extschema@, pg_temp;
CREATE FUNCTION dpsynth_train(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train IS
    'Charges the source''s privacy budget, trains a model on it and creates the model''s relation';

CREATE TABLE dpsynth.recipe_store (
    model dpsynth.relation_id NOT NULL,
    options jsonb NOT NULL,
    settings text[] NOT NULL,
    custom_settings text[] NOT NULL,
    salt uuid NOT NULL,
    custom_digest bytea NOT NULL
);
CREATE UNIQUE INDEX ON dpsynth.recipe_store (model) WHERE model <> 0::oid;
COMMENT ON TABLE dpsynth.recipe_store IS
    'The options and settings with which to retrain each model';
COMMENT ON COLUMN dpsynth.recipe_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.recipe_store.options IS 'The options of its last training';
COMMENT ON COLUMN dpsynth.recipe_store.settings IS 'Its search_path and settings of dpsynth';
COMMENT ON COLUMN dpsynth.recipe_store.custom_settings IS
    'The names of its other custom settings, if the rows of the source could depend on them';
COMMENT ON COLUMN dpsynth.recipe_store.salt IS 'The salt of custom_digest';
COMMENT ON COLUMN dpsynth.recipe_store.custom_digest IS 'A hash of their values, which may be secrets';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.recipe_store', '');

CREATE FUNCTION dpsynth.settings_digest(names text[], salt uuid) RETURNS bytea
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sha256(convert_to(
        salt::text || ARRAY(SELECT coalesce(current_setting(name, true), '')
                            FROM unnest(names) AS name)::text,
        getdatabaseencoding()))
$$;
COMMENT ON FUNCTION dpsynth.settings_digest IS 'A salted hash of the present values of some settings';
REVOKE ALL ON FUNCTION dpsynth.settings_digest FROM PUBLIC;

-- Background trainings.

CREATE SEQUENCE dpsynth.job_ids;
CREATE TABLE dpsynth.job_store (
    id bigint PRIMARY KEY DEFAULT pg_catalog.nextval('dpsynth.job_ids'),
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    model_name text NOT NULL,
    model dpsynth.relation_id,
    source dpsynth.relation_id,
    epsilon float8 NOT NULL,
    delta float8 NOT NULL,
    method text NOT NULL,
    options jsonb NOT NULL,
    submitted_by dpsynth.role_id NOT NULL,
    session_role dpsynth.role_id NOT NULL,
    settings text[],
    privileged_settings text[],
    submitted_in xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(),
    submitted_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    started_at timestamptz,
    finished_at timestamptz,
    segment bigint,
    error_code text,
    error text,
    error_detail text,
    error_hint text
);
CREATE INDEX ON dpsynth.job_store (state, id) WHERE state IN ('queued', 'running');
CREATE INDEX ON dpsynth.job_store (model);
CREATE INDEX ON dpsynth.job_store (source);
COMMENT ON TABLE dpsynth.job_store IS 'The rows behind dpsynth.jobs';
COMMENT ON COLUMN dpsynth.job_store.session_role IS 'The session user that submitted it';
COMMENT ON COLUMN dpsynth.job_store.settings IS 'The submitter''s settings, for the worker';
COMMENT ON COLUMN dpsynth.job_store.privileged_settings IS 'Those that only a superuser may set';
COMMENT ON COLUMN dpsynth.job_store.submitted_in IS 'The transaction that submitted it';
COMMENT ON COLUMN dpsynth.job_store.segment IS 'The shared memory that holds its live progress';
-- A restored queue would spend budget on every copy of the database.
SELECT pg_catalog.pg_extension_config_dump('dpsynth.job_store', 'WHERE finished_at IS NOT NULL');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.job_ids', '');

CREATE FUNCTION dpsynth.job_status(
    job bigint, OUT interrupted boolean, OUT pid int, OUT stage text, OUT fraction_done float8
) LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_job_status';
COMMENT ON FUNCTION dpsynth.job_status IS 'The live progress of one of the current user''s jobs';

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE VIEW dpsynth.jobs WITH (security_barrier) AS
SELECT id, CASE WHEN interrupted THEN 'failed' ELSE state END AS state, stage,
       CASE state WHEN 'done' THEN 1 WHEN 'queued' THEN 0 ELSE fraction_done END AS fraction_done,
       (clock_timestamp() - started_at) * (1 / nullif(fraction_done, 0) - 1) AS time_left,
       model_name, nullif(model::oid, 0)::regclass AS model,
       nullif(source::oid, 0)::regclass AS source, epsilon, delta, method, options,
       nullif(submitted_by::oid, 0)::regrole AS submitted_by,
       submitted_at, started_at, finished_at, pid,
       CASE WHEN interrupted THEN '57P01' ELSE error_code END AS error_code,
       CASE WHEN interrupted THEN 'the job was interrupted' ELSE error END AS error,
       error_detail, error_hint,
       state <> 'queued'
           OR submitted_in IS DISTINCT FROM pg_current_xact_id_if_assigned() AS committed
FROM dpsynth.job_store,
     dpsynth.job_status(CASE WHEN state IN ('queued', 'running') THEN id END)
WHERE pg_has_role(submitted_by::oid, 'USAGE');
SET LOCAL search_path = @extschema@, pg_temp;
GRANT SELECT ON dpsynth.jobs TO PUBLIC;
COMMENT ON VIEW dpsynth.jobs IS 'The background trainings of the current user';
COMMENT ON COLUMN dpsynth.jobs.id IS 'What dpsynth_train_async returned';
COMMENT ON COLUMN dpsynth.jobs.state IS 'queued, running, done, failed or cancelled';
COMMENT ON COLUMN dpsynth.jobs.stage IS 'What a running job is doing';
COMMENT ON COLUMN dpsynth.jobs.fraction_done IS 'From 0 to 1; it stays 0 while the source is read';
COMMENT ON COLUMN dpsynth.jobs.time_left IS 'An estimate, once the source has been read';
COMMENT ON COLUMN dpsynth.jobs.model_name IS 'The name that was asked for';
COMMENT ON COLUMN dpsynth.jobs.model IS 'The relation that a finished job made';
COMMENT ON COLUMN dpsynth.jobs.source IS 'What it trains on; NULL once that is dropped';
COMMENT ON COLUMN dpsynth.jobs.epsilon IS 'The epsilon that it charges when it starts';
COMMENT ON COLUMN dpsynth.jobs.delta IS 'The delta that it charges when it starts';
COMMENT ON COLUMN dpsynth.jobs.method IS 'The method of training';
COMMENT ON COLUMN dpsynth.jobs.options IS 'The options of training';
COMMENT ON COLUMN dpsynth.jobs.submitted_by IS 'The role whose rights it runs with';
COMMENT ON COLUMN dpsynth.jobs.submitted_at IS 'When it was queued';
COMMENT ON COLUMN dpsynth.jobs.started_at IS 'When a worker took it';
COMMENT ON COLUMN dpsynth.jobs.finished_at IS 'When its outcome was recorded';
COMMENT ON COLUMN dpsynth.jobs.pid IS 'The worker of a running job';
COMMENT ON COLUMN dpsynth.jobs.error_code IS 'The SQLSTATE of the error that ended it';
COMMENT ON COLUMN dpsynth.jobs.error IS 'The message of that error';
COMMENT ON COLUMN dpsynth.jobs.error_detail IS 'The detail of that error';
COMMENT ON COLUMN dpsynth.jobs.error_hint IS 'The hint of that error';
COMMENT ON COLUMN dpsynth.jobs.committed IS 'False inside the transaction that submitted it';

-- Settings may hold an application's secrets, so they are kept no longer than needed.
CREATE FUNCTION dpsynth.finish_job(
    job bigint, state text, model regclass DEFAULT NULL, error_code text DEFAULT NULL,
    error text DEFAULT NULL, error_detail text DEFAULT NULL, error_hint text DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    UPDATE dpsynth.job_store
    SET state = $2, model = $3, error_code = $4, error = $5, error_detail = $6, error_hint = $7,
        finished_at = clock_timestamp(), segment = NULL, settings = NULL, privileged_settings = NULL
    WHERE id = job
$$;
COMMENT ON FUNCTION dpsynth.finish_job IS 'Records the outcome of a job';

CREATE FUNCTION dpsynth.next_job(max_jobs bigint) RETURNS bigint LANGUAGE sql AS $$
    -- One worker chooses at a time, so that the count of running jobs holds. Submitting goes on.
    LOCK dpsynth.job_store IN SHARE UPDATE EXCLUSIVE MODE;
    SELECT dpsynth.finish_job(id, state, NULL, error_code, error)
    FROM dpsynth.jobs
    WHERE id = ANY (ARRAY(SELECT id FROM dpsynth.job_store WHERE state = 'running'))
      AND state = 'failed' AND finished_at IS NULL;
    SELECT id FROM dpsynth.job_store
    WHERE state = 'queued'
      AND (SELECT count(*) FROM dpsynth.job_store WHERE state = 'running') < max_jobs
    ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;
$$;
COMMENT ON FUNCTION dpsynth.next_job IS 'Fails interrupted jobs, and locks the next one to run';
REVOKE ALL ON FUNCTION dpsynth.finish_job, dpsynth.next_job FROM PUBLIC;

CREATE FUNCTION dpsynth.find_job(job bigint) RETURNS dpsynth.jobs
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.jobs;
BEGIN
    SELECT * INTO entry FROM dpsynth.jobs WHERE id = job;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('job %s does not exist', coalesce(job::text, 'NULL')),
            HINT = 'dpsynth.jobs lists your jobs, once their transactions have committed.';
    END IF;
    RETURN entry;
END $$;
COMMENT ON FUNCTION dpsynth.find_job IS 'One row of dpsynth.jobs, or an error';

-- The deadlock detector cannot see a session that polls. A queued job has no worker of its own,
-- and is held up if all the running ones are.
CREATE FUNCTION dpsynth.is_held_up_by_this_session(worker int) RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE waits(pid, blocker) AS (
        SELECT pid, pid FROM dpsynth.job_store, dpsynth.job_status(id)
        WHERE state = 'running' AND pid = coalesce(worker, pid)
        UNION SELECT pid, unnest(pg_blocking_pids(blocker)) FROM waits
    )
    SELECT bool_and(is_held_up)
    FROM (SELECT bool_or(blocker = pg_backend_pid()) FROM waits GROUP BY pid) AS workers(is_held_up)
$$;
COMMENT ON FUNCTION dpsynth.is_held_up_by_this_session IS
    'Whether a worker waits for a lock of this session, even through others; NULL if none runs';

CREATE FUNCTION dpsynth_wait(job bigint) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.jobs := dpsynth.find_job(job);
    pause float8 := 0.005;
    is_held_up boolean;
    last_busy timestamptz := clock_timestamp();
BEGIN
    WHILE entry.state IN ('queued', 'running') LOOP
        is_held_up := dpsynth.is_held_up_by_this_session(entry.pid);
        IF is_held_up IS NOT NULL OR pg_is_in_recovery() THEN
            last_busy := clock_timestamp();
        END IF;
        IF NOT entry.committed THEN
            RAISE active_sql_transaction USING
                MESSAGE = format('job %s cannot start until this transaction commits', job),
                HINT = 'Commit before waiting, or use dpsynth_train.';
        ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
            RAISE active_sql_transaction USING
                MESSAGE = format('this transaction''s snapshot would never show job %s end', job),
                HINT = 'Wait in a READ COMMITTED transaction.';
        ELSIF is_held_up THEN
            RAISE deadlock_detected USING
                MESSAGE = format('job %s is waiting for a lock that this transaction holds', job),
                HINT = 'Commit before waiting. The job goes on.';
        ELSIF clock_timestamp() - last_busy > interval '10 seconds' THEN
            RAISE configuration_limit_exceeded USING
                MESSAGE = format('no worker is taking job %s, which stays queued', job),
                HINT = 'Raise max_worker_processes, or dpsynth.max_jobs if it is 0.';
        END IF;
        PERFORM pg_sleep(pause);
        pause := least(pause * 1.2, 0.1);
        entry := dpsynth.find_job(job);
    END LOOP;
    IF entry.state <> 'done' THEN
        -- A cancel's own SQLSTATE would pass for a cancel of the wait, and slip past WHEN OTHERS.
        RAISE USING
            ERRCODE = CASE entry.state WHEN 'failed' THEN entry.error_code ELSE '55000' END,
            MESSAGE = CASE entry.state
                      WHEN 'failed' THEN format('job %s failed: %s', job, entry.error)
                      ELSE format('job %s was cancelled', job) END,
            DETAIL = coalesce(entry.error_detail, 'Any charge that it made stays in the ledger.'),
            HINT = coalesce(entry.error_hint, 'Submit it again with dpsynth_train_async.');
    END IF;
    RETURN entry.model;
END $$;
COMMENT ON FUNCTION dpsynth_wait IS 'Waits for a job and returns its model, or raises its error';

CREATE FUNCTION dpsynth_train_async(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train_async IS
    'Queues a dpsynth_train for a background worker, which starts at commit, and returns its id';

CREATE FUNCTION dpsynth_cancel(job bigint) RETURNS boolean LANGUAGE c STRICT AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_cancel IS
    'Stops a queued or running job; false if it had already ended';

-- Plain tables of synthetic rows, and their schedules in pg_cron.

CREATE SEQUENCE dpsynth.materialization_ids;
CREATE TABLE dpsynth.materialization_store (
    id bigint PRIMARY KEY DEFAULT pg_catalog.nextval('dpsynth.materialization_ids'),
    target dpsynth.relation_id NOT NULL,
    model dpsynth.relation_id,
    private boolean NOT NULL,
    row_count bigint,
    schedule text,
    retrain_epsilon float8,
    refreshed_at timestamptz NOT NULL DEFAULT pg_catalog.now()
);
CREATE INDEX ON dpsynth.materialization_store (target);
CREATE INDEX ON dpsynth.materialization_store (model);
COMMENT ON TABLE dpsynth.materialization_store IS 'The rows behind dpsynth.materializations';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.materialization_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.materialization_ids', '');

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE VIEW dpsynth.materializations WITH (security_barrier) AS
SELECT id, relation.oid::regclass AS target, nullif(model::oid, 0)::regclass AS model, private,
       row_count, schedule, retrain_epsilon, refreshed_at
FROM dpsynth.materialization_store JOIN pg_class AS relation ON relation.oid = target
WHERE pg_has_role(relation.relowner, 'USAGE') OR has_any_column_privilege(relation.oid, 'SELECT');
SET LOCAL search_path = @extschema@, pg_temp;
GRANT SELECT ON dpsynth.materializations TO PUBLIC;
COMMENT ON VIEW dpsynth.materializations IS
    'The tables of dpsynth_materialize that the current user owns or may read';
COMMENT ON COLUMN dpsynth.materializations.id IS 'How its job in pg_cron refers to it';
COMMENT ON COLUMN dpsynth.materializations.target IS 'The table';
COMMENT ON COLUMN dpsynth.materializations.model IS 'The model it is filled from; NULL if dropped';
COMMENT ON COLUMN dpsynth.materializations.private IS
    'False if it was made from a non-private model, and so may be as secret as the source';
COMMENT ON COLUMN dpsynth.materializations.row_count IS 'NULL for as many as the model has';
COMMENT ON COLUMN dpsynth.materializations.schedule IS 'When pg_cron refreshes it; NULL for never';
COMMENT ON COLUMN dpsynth.materializations.retrain_epsilon IS
    'What each scheduled refresh spends on retraining; NULL for nothing';
COMMENT ON COLUMN dpsynth.materializations.refreshed_at IS 'When it was last filled';

-- Whoever may create in the extension's schema could offer a closer match than dpsynth_sample.
CREATE FUNCTION dpsynth.sample_rows(model anyelement, n bigint, seed bigint DEFAULT NULL,
                                    given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF anyelement LANGUAGE c PARALLEL RESTRICTED SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME', 'dpsynth_sample';
COMMENT ON FUNCTION dpsynth.sample_rows IS 'dpsynth_sample, in a schema where nobody can overload it';

-- TRUNCATE would block readers, and show an empty table to older snapshots. In one statement,
-- foreign keys to the table hold if the keys come back; counting makes the DELETE go first.
-- Columns are matched by name, so the table's owner may add and drop some.
CREATE FUNCTION dpsynth.fill_statement(target oid, model oid, row_count bigint) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('WITH dpsynth_deleted AS (DELETE FROM ONLY %1$s RETURNING true) '
                  'INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE '
                  'SELECT %2$s FROM dpsynth.sample_rows(NULL::%3$s, %4$s) '
                  'WHERE (SELECT pg_catalog.count(*) FROM dpsynth_deleted) IS NOT NULL',
                  target::regclass, string_agg(quote_ident(attname), ', '), model::regclass,
                  coalesce(row_count::text,
                           format('(SELECT pg_catalog.count(*) FROM %s)', model::regclass)))
    FROM pg_attribute AS filled JOIN pg_attribute AS sampled USING (attname, attisdropped)
    WHERE filled.attrelid = target AND sampled.attrelid = model
      AND filled.attnum > 0 AND filled.attgenerated = '' AND NOT attisdropped
$$;
COMMENT ON FUNCTION dpsynth.fill_statement IS
    'The statement that replaces the rows of a materialized table';

-- It names the table by its id, which neither a rename nor a restore changes.
CREATE FUNCTION dpsynth.cron_command(id bigint) RETURNS text LANGUAGE sql IMMUTABLE
AS $$ SELECT pg_catalog.format('SELECT dpsynth.refresh_on_schedule(%s)', id) $$;
COMMENT ON FUNCTION dpsynth.cron_command IS 'What pg_cron runs for a materialized table';

CREATE FUNCTION dpsynth.schedule_refresh(materialized oid, cron_database text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.materializations;
BEGIN
    SELECT * INTO STRICT entry FROM dpsynth.materializations WHERE target = materialized;
    IF cron_database IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a schedule needs pg_cron, which this server has not loaded',
            HINT = format('Install it (on Debian: apt-get install postgresql-%s-cron), add '
                          'pg_cron to shared_preload_libraries and cron.database_name = %L to '
                          'postgresql.conf, restart, and run: CREATE EXTENSION pg_cron;',
                          current_setting('server_version_num')::int / 10000, current_database());
    ELSIF cron_database <> current_database() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('pg_cron lives in another database, "%s"', cron_database),
            HINT = format('Call dpsynth_materialize without schedule and retrain_epsilon. Then, '
                          'as a superuser in database "%s", run: '
                          'CREATE EXTENSION IF NOT EXISTS pg_cron; '
                          'SELECT cron.schedule_in_database(%L, %L, %L, %L, %L);',
                          cron_database, format('dpsynth %s.%s', current_database(), entry.target),
                          entry.schedule,
                          format('SELECT @extschema@.dpsynth_refresh(%L::regclass, %L::float8)',
                                 entry.target, entry.retrain_epsilon),
                          current_database(), current_user);
    ELSIF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a schedule needs pg_cron, which is not created in this database',
            HINT = 'As a superuser, run: CREATE EXTENSION pg_cron;';
    ELSIF NOT has_schema_privilege('cron', 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to schedule with pg_cron',
            HINT = format('As a superuser, run: GRANT USAGE ON SCHEMA cron TO %I;', current_user);
    END IF;
    PERFORM cron.schedule('dpsynth_refresh_' || entry.id, entry.schedule,
                          dpsynth.cron_command(entry.id));
END $$;
COMMENT ON FUNCTION dpsynth.schedule_refresh IS
    'Gives a materialized table its job in pg_cron, or says what that needs';

CREATE FUNCTION dpsynth.remove_cron_job() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Without the extension, a schema named cron could be anybody's.
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        DELETE FROM cron.job WHERE command = dpsynth.cron_command(OLD.id);
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.schedule := NULL;
    NEW.retrain_epsilon := NULL;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION dpsynth.remove_cron_job IS
    'Ends a schedule when it is unset, or its table or model is dropped';
CREATE TRIGGER remove_cron_job
BEFORE DELETE OR UPDATE OF schedule, model ON dpsynth.materialization_store
FOR EACH ROW WHEN (OLD.schedule IS NOT NULL) EXECUTE FUNCTION dpsynth.remove_cron_job();
REVOKE ALL ON FUNCTION dpsynth.fill_statement, dpsynth.remove_cron_job FROM PUBLIC;

CREATE FUNCTION dpsynth_materialize(
    model regclass, target text, n bigint DEFAULT NULL, schedule text DEFAULT NULL,
    retrain_epsilon float8 DEFAULT NULL
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_materialize IS
    'Creates a plain table of synthetic rows, refreshed through pg_cron if a schedule is given';

CREATE FUNCTION dpsynth_refresh(target regclass, retrain_epsilon float8 DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_refresh IS
    'Gives a materialized table new rows; free unless retrain_epsilon is given';

CREATE FUNCTION dpsynth_unschedule(target regclass) RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_unschedule IS
    'Stops the scheduled refreshes of a materialized table; false if it had none';

CREATE FUNCTION dpsynth.refresh_on_schedule(materialization bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT @extschema@.dpsynth_refresh(target, retrain_epsilon)
    FROM (SELECT) AS always
    LEFT JOIN dpsynth.materializations ON id OPERATOR(pg_catalog.=) materialization
$$;
COMMENT ON FUNCTION dpsynth.refresh_on_schedule IS
    'One scheduled refresh, with its retraining; an error if the table is out of reach';


-- Metrics for any two relations, read with the caller's rights.

CREATE FUNCTION dpsynth_compare(original regclass, synthetic regclass, options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8)
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_compare';
COMMENT ON FUNCTION dpsynth_compare IS
    'Fidelity, disclosure risk and utility of one relation as a stand-in for another';

CREATE FUNCTION dpsynth_compare_verbose(original regclass, synthetic regclass,
                                        options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_compare';
COMMENT ON FUNCTION dpsynth_compare_verbose IS 'dpsynth_compare, with the reason for each NULL value';

-- The metrics that training and dpsynth_evaluate record, and who may see them.

SET LOCAL search_path = pg_catalog, pg_temp;

-- One row for each model, so that rights are checked once and a wide table's pairs compress.
CREATE TABLE dpsynth.metric_store (
    model dpsynth.relation_id NOT NULL,
    ledger_id bigint PRIMARY KEY,
    columns name[] NOT NULL,
    holdout dpsynth.relation_id,
    is_foreign boolean NOT NULL,
    recorded_by dpsynth.role_id NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    metrics text[] NOT NULL,
    column_names text[] NOT NULL,
    other_columns text[] NOT NULL,
    figures float8[] NOT NULL,
    reasons text[] NOT NULL,
    from_holdout boolean[] NOT NULL
);
CREATE INDEX ON dpsynth.metric_store (model);
SELECT pg_extension_config_dump('dpsynth.metric_store',
    $$WHERE model IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);
COMMENT ON TABLE dpsynth.metric_store IS 'The rows behind dpsynth.metrics';
COMMENT ON COLUMN dpsynth.metric_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.metric_store.ledger_id IS 'The training of it that was measured';
COMMENT ON COLUMN dpsynth.metric_store.columns IS 'The modelled columns of the source';
COMMENT ON COLUMN dpsynth.metric_store.holdout IS 'The test rows for utility; NULL if none, or dropped';
COMMENT ON COLUMN dpsynth.metric_store.is_foreign IS 'Whether real rows came from a foreign table';
COMMENT ON COLUMN dpsynth.metric_store.recorded_by IS 'The role whose rights the rows were read with';
COMMENT ON COLUMN dpsynth.metric_store.recorded_at IS 'When';
COMMENT ON COLUMN dpsynth.metric_store.metrics IS 'Each figure''s metric';
COMMENT ON COLUMN dpsynth.metric_store.column_names IS 'Each figure''s column';
COMMENT ON COLUMN dpsynth.metric_store.other_columns IS 'Each figure''s second column';
COMMENT ON COLUMN dpsynth.metric_store.figures IS 'The figures';
COMMENT ON COLUMN dpsynth.metric_store.reasons IS 'Why each missing figure is missing';
COMMENT ON COLUMN dpsynth.metric_store.from_holdout IS 'Whether each figure depends on the holdout';

CREATE VIEW dpsynth.metrics WITH (security_barrier) AS
SELECT m.model, figure.metric, figure.column_name, figure.other_column, figure.value, figure.reason,
       s.recorded_at
FROM dpsynth.metric_store s
JOIN dpsynth.models m ON m.model = s.model::regclass AND m.ledger_id = s.ledger_id,
LATERAL (
    SELECT is_recorder,
           CASE WHEN EXISTS (SELECT FROM pg_class WHERE oid = s.holdout)
                THEN dpsynth.may_read_source(s.holdout, s.columns) ELSE is_recorder END
    FROM coalesce(pg_has_role(s.recorded_by::oid, 'USAGE'), false) AS is_recorder
    OFFSET 0
) AS rights(is_recorder, may_read_holdout),
-- OFFSET keeps a query's own conditions out: EXPLAIN ANALYZE counts the rows that meet them, and
-- security_barrier alone would let it test the figures before the rights.
LATERAL (
    SELECT * FROM unnest(s.metrics, s.column_names, s.other_columns, s.figures, s.reasons,
                         s.from_holdout)
        AS stored(metric, column_name, other_column, value, reason, from_holdout)
    WHERE dpsynth.may_read_source(m.source, s.columns)
      -- A foreign server may give each role other rows, and nothing here can tell which.
      AND (NOT s.is_foreign OR rights.is_recorder)
      AND (NOT stored.from_holdout OR rights.may_read_holdout)
    OFFSET 0
) AS figure;
GRANT SELECT ON dpsynth.metrics TO PUBLIC;
COMMENT ON VIEW dpsynth.metrics IS 'The latest metrics of each model whose source the current user may read';
COMMENT ON COLUMN dpsynth.metrics.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.metrics.metric IS 'What was measured, such as ks or identifiability';
COMMENT ON COLUMN dpsynth.metrics.column_name IS 'The column; NULL for a figure on the whole table';
COMMENT ON COLUMN dpsynth.metrics.other_column IS 'The second column of a pair';
COMMENT ON COLUMN dpsynth.metrics.value IS 'The figure; NULL if it could not be computed';
COMMENT ON COLUMN dpsynth.metrics.reason IS 'Why it could not be computed';
COMMENT ON COLUMN dpsynth.metrics.recorded_at IS 'When the training or evaluation recorded it';

SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION dpsynth_evaluate(model regclass, options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_evaluate IS
    'Compares a model with its source, and records the result in dpsynth.metrics';

CREATE FUNCTION dpsynth_report(model regclass, options jsonb DEFAULT '{}') RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_report IS
    'One HTML page on a model; with real statistics only if the caller may read its source';
-- Keeping the catalog right through DDL. These run on everyone's DDL, so they are written in
-- PL/pgSQL, which keeps its plans, and touch no row that belongs to an unrelated relation. A plan
-- made while a store was small must still use its index when the store has grown.

CREATE FUNCTION dpsynth.touched_roots(attached oid) RETURNS SETOF oid
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    touched record;
    is_linked boolean;
BEGIN
    FOR touched IN
        SELECT c.oid, c.relname, c.relnamespace
        FROM pg_event_trigger_ddl_commands() AS command,
        LATERAL (SELECT oid, relname, relnamespace, relkind FROM pg_class
                 WHERE command.classid = 'pg_class'::regclass AND oid IN (command.objid, attached)
                 UNION ALL
                 SELECT oid, relname, relnamespace, relkind FROM pg_class
                 WHERE command.command_tag = 'ALTER SCHEMA' AND relnamespace = command.objid
                 OFFSET 0) AS c
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
    LOOP
        is_linked :=
            EXISTS (SELECT FROM dpsynth.link_store WHERE relation_name = touched.relname) OR
            EXISTS (SELECT FROM dpsynth.link_store
                    WHERE relation = ANY (touched.oid || ARRAY(
                        SELECT inhparent FROM pg_inherits WHERE inhrelid = touched.oid)));
        IF is_linked THEN
            RETURN NEXT dpsynth.root_of(touched.oid);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION dpsynth.touched_roots IS
    'The root tables that the current DDL command touched, and that may have a budget';

-- A former owner must not regain control by creating a table under a former name.
CREATE FUNCTION dpsynth.record_owner(root oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_owner oid := (SELECT relowner FROM pg_class WHERE oid = root);
    handed_over bigint[];
BEGIN
    WITH changed AS (
        UPDATE dpsynth.link_store SET owner = new_owner WHERE relation = root AND owner <> new_owner
        RETURNING budget, is_home)
    SELECT array_agg(budget) INTO handed_over FROM changed WHERE is_home;
    UPDATE dpsynth.link_store SET owner = new_owner
    WHERE budget = ANY (handed_over) AND relation IS NULL AND schema_name <> 'pg_temp';
END
$$;
COMMENT ON FUNCTION dpsynth.record_owner IS 'Follows a change of a table''s owner in its links';

CREATE FUNCTION dpsynth.rename_unit(links dpsynth.link_store[], old_name name, new_name name)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE dpsynth.ledger_store SET unit = new_name
    WHERE unit = old_name AND budgets && ARRAY(
        SELECT budget FROM dpsynth.link_store
        WHERE is_home AND relation IN (SELECT relation FROM unnest(links)));
END
$$;
COMMENT ON FUNCTION dpsynth.rename_unit IS 'Follows the renaming of a unit column in the ledger';

CREATE FUNCTION dpsynth.follow_ddl() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'dpsynth_follow_ddl' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.follow_ddl IS 'Links new, renamed and attached tables to their budgets';

-- ALTER INDEX can rename a table too.
CREATE EVENT TRIGGER dpsynth_follow_ddl ON ddl_command_end
WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE FOREIGN TABLE',
             'IMPORT FOREIGN SCHEMA', 'CREATE VIEW', 'CREATE MATERIALIZED VIEW', 'CREATE SCHEMA',
             'ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW',
             'ALTER INDEX', 'ALTER SCHEMA')
EXECUTE FUNCTION dpsynth.follow_ddl();
ALTER EVENT TRIGGER dpsynth_follow_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_follow_ddl IS 'Keeps one budget across partitions, renames and reloads';

-- In place of foreign keys, which a parallel restore could not load. Temporary models vanish
-- without an event, and are swept from model_store later.
CREATE FUNCTION dpsynth.forget_model() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM dpsynth.metric_store WHERE model = OLD.model;
    DELETE FROM dpsynth.recipe_store WHERE model = OLD.model;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.forget_model IS 'Removes the metrics and options of a deleted model';

CREATE TRIGGER forget_model AFTER DELETE ON dpsynth.model_store
FOR EACH ROW EXECUTE FUNCTION dpsynth.forget_model();
ALTER TABLE dpsynth.model_store ENABLE ALWAYS TRIGGER forget_model;

-- Names stay behind, so that a table loaded under one of them inherits the spend.
CREATE FUNCTION dpsynth.forget_dropped() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    dropped oid[] := ARRAY(
        SELECT objid FROM pg_event_trigger_dropped_objects()
        WHERE object_type IN ('table', 'foreign table', 'view', 'materialized view'));
BEGIN
    IF cardinality(dropped) = 0 THEN
        RETURN;
    END IF;

    IF EXISTS (SELECT FROM dpsynth.link_store WHERE relation = ANY (dropped)) THEN
        DELETE FROM dpsynth.link_store l
        WHERE l.relation = ANY (dropped) AND EXISTS (
            SELECT FROM dpsynth.link_store twin
            WHERE twin.relation IS NULL
              AND (twin.relation_name, twin.schema_name, twin.budget, twin.owner, twin.is_home) =
                  (l.relation_name, l.schema_name, l.budget, l.owner, l.is_home));
        UPDATE dpsynth.link_store SET relation = NULL WHERE relation = ANY (dropped);
        UPDATE dpsynth.ledger_store SET source = NULL WHERE source = ANY (dropped);
    END IF;

    DELETE FROM dpsynth.model_store WHERE model = ANY (dropped);
    UPDATE dpsynth.model_store SET source = NULL WHERE source = ANY (dropped);
    UPDATE dpsynth.metric_store SET holdout = NULL WHERE holdout = ANY (dropped);
    DELETE FROM dpsynth.materialization_store WHERE target = ANY (dropped);
    UPDATE dpsynth.materialization_store SET model = NULL WHERE model = ANY (dropped);
    UPDATE dpsynth.job_store SET model = NULL WHERE model = ANY (dropped);
    UPDATE dpsynth.job_store SET source = NULL WHERE source = ANY (dropped);
END
$$;
COMMENT ON FUNCTION dpsynth.forget_dropped IS 'Removes dropped relations from the catalog';

CREATE EVENT TRIGGER dpsynth_forget_dropped ON sql_drop EXECUTE FUNCTION dpsynth.forget_dropped();
ALTER EVENT TRIGGER dpsynth_forget_dropped ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_forget_dropped IS 'Removes dropped relations from the catalog';

REVOKE EXECUTE ON FUNCTION dpsynth.touched_roots, dpsynth.record_owner, dpsynth.rename_unit,
    dpsynth.follow_ddl, dpsynth.forget_model, dpsynth.forget_dropped FROM PUBLIC;

-- Closing every private table, whatever the database's defaults. An upgrade script that adds a
-- table or view calls dpsynth.guard_catalog() again.

CREATE FUNCTION dpsynth.refuse_outside_writes() RETURNS trigger
AS 'MODULE_PATHNAME', 'dpsynth_refuse_outside_writes' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.refuse_outside_writes IS
    'Stops all but the extension''s owner, even members of pg_write_all_data, from editing a store';

CREATE FUNCTION dpsynth.guard_catalog() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    store regclass;
    revocation text;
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
    FOR revocation IN
        SELECT format('REVOKE %s ON %s FROM %s', privilege_type, object,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (SELECT format('TABLE %s', oid::regclass), relacl, relowner,
                     CASE relkind WHEN 'v' THEN 'SELECT' END
              FROM pg_class WHERE relnamespace = 'dpsynth'::regnamespace
              UNION ALL
              SELECT format('FUNCTION %s', oid::regprocedure), proacl, proowner, 'EXECUTE'
              FROM pg_proc WHERE pronamespace = 'dpsynth'::regnamespace
              UNION ALL
              SELECT 'SCHEMA dpsynth', nspacl, nspowner, 'USAGE'
              FROM pg_namespace WHERE nspname = 'dpsynth'
             ) AS objects(object, acl, owner, public_privilege), aclexplode(acl)
        WHERE grantee <> owner AND (grantee, privilege_type) IS DISTINCT FROM (0, public_privilege)
    LOOP
        EXECUTE revocation;
    END LOOP;
END
$$;
COMMENT ON FUNCTION dpsynth.guard_catalog IS 'Closes the private tables to all but their owner';

REVOKE EXECUTE ON FUNCTION dpsynth.refuse_outside_writes, dpsynth.guard_catalog FROM PUBLIC;
SELECT dpsynth.guard_catalog();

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
