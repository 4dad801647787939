\echo Use "CREATE EXTENSION dpsynth" to load this file. \quit

-- The catalog: private tables named *_store, under views that show each role what it may see.
CREATE SCHEMA dpsynth;
GRANT USAGE ON SCHEMA dpsynth TO PUBLIC;
COMMENT ON SCHEMA dpsynth IS 'Models, privacy spend, jobs and metrics of the dpsynth extension';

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

-- The foreign-data wrapper that serves each model as a relation.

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

-- An update arrives here with pg_catalog first.
SET LOCAL search_path = @extschema@, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth_epsilon(sampling_rate float8, noise_multiplier float8, steps bigint,
                                           delta float8)
RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100000;
COMMENT ON FUNCTION dpsynth_epsilon IS
    'An upper bound on the epsilon, at this delta, of DP-SGD with Poisson batches';

-- A budget is a number that charges, caps and spenders hang on. A relation is linked to every
-- budget whose spend may have touched its rows. Those its owner controls are its home budgets;
-- the others (a former parent's, or one left by another owner's table of the same name) count
-- against its cap, but cannot be spent or changed through it.
--
-- The worker that commits charges only ever inserts, and no key it inserts can be taken already,
-- so it never waits for another transaction. Budgets and caps are numbered under the ledger's lock:
-- no trigger can guard a sequence, and a number used twice would hand a budget to a stranger.

CREATE TABLE IF NOT EXISTS dpsynth.link_store (
    budget bigint NOT NULL,
    relation dpsynth.relation_id,
    schema_name name NOT NULL,
    relation_name name NOT NULL,
    owner dpsynth.role_id NOT NULL,
    is_home boolean NOT NULL,
    linked_at timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS link_store_relation_idx ON dpsynth.link_store (relation);
CREATE INDEX IF NOT EXISTS link_store_relation_name_schema_name_idx
    ON dpsynth.link_store (relation_name, schema_name);
CREATE INDEX IF NOT EXISTS link_store_budget_idx ON dpsynth.link_store (budget);

COMMENT ON TABLE dpsynth.link_store IS 'Each relation that a budget covers, under each name it has had';
COMMENT ON COLUMN dpsynth.link_store.budget IS 'The budget';
COMMENT ON COLUMN dpsynth.link_store.relation IS 'The relation; NULL once dropped';
COMMENT ON COLUMN dpsynth.link_store.schema_name IS 'Its schema at the time; pg_temp if temporary';
COMMENT ON COLUMN dpsynth.link_store.relation_name IS 'Its name at the time';
COMMENT ON COLUMN dpsynth.link_store.owner IS 'Its last known owner';
COMMENT ON COLUMN dpsynth.link_store.is_home IS 'Whether its owner controls the budget';
COMMENT ON COLUMN dpsynth.link_store.linked_at IS 'When the link was made';

CREATE TABLE IF NOT EXISTS dpsynth.cap_store (
    id bigint NOT NULL,
    budget bigint NOT NULL,
    epsilon numeric NOT NULL,
    delta numeric NOT NULL,
    overrides bigint[] NOT NULL,
    is_for_view boolean NOT NULL,
    set_by name NOT NULL,
    set_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX IF NOT EXISTS cap_store_budget_id_idx ON dpsynth.cap_store (budget, id);

COMMENT ON TABLE dpsynth.cap_store IS 'Every cap that was set; the last of a budget is in force';
COMMENT ON COLUMN dpsynth.cap_store.id IS 'Rises with each cap';
COMMENT ON COLUMN dpsynth.cap_store.budget IS 'The budget';
COMMENT ON COLUMN dpsynth.cap_store.epsilon IS 'The lifetime cap on epsilon';
COMMENT ON COLUMN dpsynth.cap_store.delta IS 'The lifetime cap on delta';
COMMENT ON COLUMN dpsynth.cap_store.overrides IS 'The linked budgets whose caps this one replaced';
COMMENT ON COLUMN dpsynth.cap_store.is_for_view IS 'Whether it declared the rows of a view the unit';
COMMENT ON COLUMN dpsynth.cap_store.set_by IS 'Who set it';
COMMENT ON COLUMN dpsynth.cap_store.set_at IS 'When';

CREATE TABLE IF NOT EXISTS dpsynth.spender_store (
    budget bigint NOT NULL,
    spender dpsynth.role_id NOT NULL
);
CREATE INDEX IF NOT EXISTS spender_store_budget_idx ON dpsynth.spender_store (budget);

COMMENT ON TABLE dpsynth.spender_store IS 'The roles that owners have allowed to spend';
COMMENT ON COLUMN dpsynth.spender_store.budget IS 'The budget';
COMMENT ON COLUMN dpsynth.spender_store.spender IS 'The role';

CREATE TABLE IF NOT EXISTS dpsynth.ledger_store (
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
    charged_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    mu float8,
    is_schema boolean NOT NULL DEFAULT false,
    other_sources text[] NOT NULL DEFAULT '{}',
    unit_budgets bigint[],
    unit_table dpsynth.relation_id,
    unit_table_name text
);
CREATE INDEX IF NOT EXISTS ledger_store_budgets_idx
    ON dpsynth.ledger_store USING gin (budgets) WITH (fastupdate = off);

COMMENT ON TABLE dpsynth.ledger_store IS 'Every charge, committed before its training read a row';
COMMENT ON COLUMN dpsynth.ledger_store.id IS 'Rises with each charge';
COMMENT ON COLUMN dpsynth.ledger_store.budgets IS 'The home budgets of all that paid';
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
COMMENT ON COLUMN dpsynth.ledger_store.mu IS
    'Its cost in Gaussian privacy; NULL if not private, or made by 0.1.0, whose epsilons add plainly';
COMMENT ON COLUMN dpsynth.ledger_store.is_schema IS
    'Whether the unit was a row of the source, with the rows that it owns in other tables';
COMMENT ON COLUMN dpsynth.ledger_store.other_sources IS
    'The names of the other tables that paid: those of a schema, or those under a view';
COMMENT ON COLUMN dpsynth.ledger_store.unit_budgets IS
    'The budgets of the tables whose rows the unit covered; NULL for all that paid';
COMMENT ON COLUMN dpsynth.ledger_store.unit_table IS 'The table that the unit column referred to';
COMMENT ON COLUMN dpsynth.ledger_store.unit_table_name IS 'Its name at the time';

SELECT pg_catalog.pg_extension_config_dump('dpsynth.link_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.cap_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.spender_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.ledger_store', '');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.ledger_store_id_seq', '');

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

-- How charges add up, and which still fit: the Gaussian filter that docs/privacy.md proves sound.
--
-- Each training is as private as a Gaussian mechanism of some mu, but for a fixed part of its
-- delta. Mu adds in squares, and delta plainly. The epsilons of 0.1.0 come off the cap plainly.
-- A plain sum of epsilons is never below the Gaussian total, so where it stands in for that total
-- it only keeps rounding from refusing a training that fits exactly.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Sums are exact in the decimals that users write, so ten charges of 0.1 make 1.
CREATE OR REPLACE FUNCTION dpsynth.as_written(amount float8) RETURNS numeric
LANGUAGE sql IMMUTABLE STRICT SET extra_float_digits = 1
RETURN amount::text::numeric;
COMMENT ON FUNCTION dpsynth.as_written IS 'The shortest decimal that reads back as this number';

-- Rounds down, so that whatever is reported as left can be spent.
CREATE OR REPLACE FUNCTION dpsynth.remainder(cap numeric, spent numeric) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT
RETURN CASE WHEN cap - spent < 1e-300 THEN 0
            WHEN dpsynth.as_written((cap - spent)::float8) <= cap - spent THEN (cap - spent)::float8
            ELSE ((cap - spent) * (1 - 3e-16))::float8 END;
COMMENT ON FUNCTION dpsynth.remainder IS 'What is left of a cap';

CREATE OR REPLACE FUNCTION dpsynth.gaussian_mu(epsilon float8, delta float8) RETURNS float8
AS 'MODULE_PATHNAME', 'dpsynth_gaussian_mu' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION dpsynth.gaussian_mu IS 'The mu that a training at this epsilon and delta keeps to';

CREATE OR REPLACE FUNCTION dpsynth.gaussian_epsilon(mu float8, delta float8) RETURNS float8
AS 'MODULE_PATHNAME', 'dpsynth_gaussian_epsilon' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION dpsynth.gaussian_epsilon IS 'The inverse of dpsynth.gaussian_mu';

CREATE OR REPLACE FUNCTION dpsynth.total(charges dpsynth.ledger_store[])
RETURNS TABLE (epsilon numeric, delta numeric, plain_epsilon numeric, gaussian_epsilons numeric,
               gaussian_deltas numeric, mu_squared float8)
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT trim_scale(plain + least(epsilons, ceil(1e6 * composed + 1e-3)::numeric / 1e6)),
           delta, plain, epsilons, deltas, mu_squared
    FROM (SELECT coalesce(sum(delta), 0) AS delta,
                 coalesce(sum(epsilon) FILTER (WHERE mu IS NULL), 0) AS plain,
                 coalesce(sum(epsilon) FILTER (WHERE mu IS NOT NULL), 0) AS epsilons,
                 coalesce(sum(delta) FILTER (WHERE mu IS NOT NULL), 0) AS deltas,
                 coalesce(sum(mu * mu ORDER BY id), 0) AS mu_squared
          FROM unnest(charges)) AS sums,
         dpsynth.gaussian_epsilon(sqrt(mu_squared), deltas::float8) AS composed;
END;
COMMENT ON FUNCTION dpsynth.total IS
    'The epsilon and delta of some private charges together, and the sums that they come from';

CREATE OR REPLACE FUNCTION dpsynth.charges_on(linked bigint[]) RETURNS dpsynth.ledger_store[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT e FROM dpsynth.ledger_store e
             WHERE e.budgets && linked AND e.epsilon < 'Infinity');
COMMENT ON FUNCTION dpsynth.charges_on IS 'The private charges on any of some budgets, each once';

CREATE OR REPLACE FUNCTION dpsynth.cap(linked bigint[], homes bigint[])
RETURNS TABLE (epsilon numeric, delta numeric, is_for_view boolean, set_by name)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT least(coalesce(own.epsilon, 10), inherited.epsilon),
           least(coalesce(own.delta, 1e-4), inherited.delta),
           coalesce(own.is_for_view, false), own.set_by
    FROM (SELECT) AS always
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
COMMENT ON FUNCTION dpsynth.cap IS 'The cap in force on a set of budgets';

CREATE OR REPLACE FUNCTION dpsynth.fits(linked bigint[], homes bigint[], asked_epsilon float8,
                                        asked_delta float8, times bigint)
RETURNS boolean LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN spent.delta + deltas > cap.delta THEN false
                WHEN spent.gaussian_epsilons + epsilons <= room THEN true
                -- No one model claims more than the cap, whatever delta the others left unused.
                WHEN dpsynth.as_written(asked_epsilon) > room THEN false
                ELSE spent.mu_squared + times * dpsynth.gaussian_mu(asked_epsilon, asked_delta) ^ 2
                     <= dpsynth.gaussian_mu(room::float8,
                                            (spent.gaussian_deltas + deltas)::float8) ^ 2 END
    FROM dpsynth.cap(linked, homes) AS cap, dpsynth.total(dpsynth.charges_on(linked)) AS spent,
    LATERAL (SELECT cap.epsilon - spent.plain_epsilon, times * dpsynth.as_written(asked_epsilon),
                    times * dpsynth.as_written(asked_delta)) AS asked(room, epsilons, deltas);
END;
COMMENT ON FUNCTION dpsynth.fits IS 'Whether so many more trainings would stay within the cap';

-- The Gaussian answer is rounded down to four decimals, so that it can be typed and spent.
CREATE OR REPLACE FUNCTION dpsynth.epsilon_left(linked bigint[], homes bigint[], asked_delta float8)
RETURNS float8 LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN usable_delta = 0 OR room = 0 THEN 0
                WHEN room > 1e9 THEN plainly_left
                ELSE greatest(plainly_left, least(room, floor(1e4 * dpsynth.gaussian_epsilon(
                    sqrt(greatest(0, dpsynth.gaussian_mu(
                        room, spent.gaussian_deltas::float8 + usable_delta) ^ 2 * (1 - 1e-9)
                        - spent.mu_squared)), usable_delta)) / 1e4)) END
    FROM dpsynth.cap(linked, homes) AS cap, dpsynth.total(dpsynth.charges_on(linked)) AS spent,
         dpsynth.remainder(cap.epsilon, spent.plain_epsilon) AS room,
         dpsynth.remainder(cap.epsilon, spent.plain_epsilon + spent.gaussian_epsilons)
             AS plainly_left,
         least(asked_delta, dpsynth.remainder(cap.delta, spent.delta)) AS usable_delta;
END;
COMMENT ON FUNCTION dpsynth.epsilon_left IS
    'The largest training that fits at a delta, or at what is left of delta if that is less';

REVOKE EXECUTE ON FUNCTION dpsynth.as_written, dpsynth.remainder, dpsynth.gaussian_mu,
    dpsynth.gaussian_epsilon, dpsynth.total, dpsynth.charges_on, dpsynth.cap, dpsynth.fits,
    dpsynth.epsilon_left FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

-- Each source's budgets and charges. Only the extension's own code calls these functions.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.may_spend(homes bigint[], owner oid, candidate oid) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(candidate, owner, 'USAGE') OR EXISTS (
    SELECT FROM dpsynth.spender_store s
    WHERE s.budget = ANY (homes) AND pg_has_role(candidate, s.spender::oid, 'USAGE'));
COMMENT ON FUNCTION dpsynth.may_spend IS 'Whether a role is the owner or one that the owner named';

-- A view remembers the budgets that it drew on, and bears them still if it is pointed elsewhere.
CREATE OR REPLACE FUNCTION dpsynth.open_account(root oid, views oid[], new_budget bigint)
RETURNS TABLE (links dpsynth.link_store[], linked bigint[], homes bigint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT family.links || dpsynth.links_to(views, own.linked),
           own.linked || ARRAY(SELECT l.budget FROM unnest(views) AS view,
                                                    unnest(dpsynth.family_links(view, NULL)) AS l
                               EXCEPT SELECT unnest(own.linked)),
           own.homes
    FROM dpsynth.family_links(root, new_budget) AS family(links),
    LATERAL (SELECT array_agg(l.budget), array_agg(l.budget) FILTER (WHERE l.is_home)
             FROM unnest(family.links) AS l WHERE l.relation = root) AS own(linked, homes);
END;
COMMENT ON FUNCTION dpsynth.open_account IS
    'The links and budgets of a root table that is read through some views, as of now';

-- A live root table with its budgets, or a budget whose relations are all gone. A view that draws
-- on a table's budget is listed only if it also bears the spend of what it read before.
CREATE OR REPLACE FUNCTION dpsynth.accounts()
RETURNS TABLE (source oid, source_name text, owner oid, linked bigint[], homes bigint[],
               linked_at timestamptz)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH live AS MATERIALIZED (
        SELECT l.relation::oid, r.full_name, r.owner, array_agg(DISTINCT l.budget) AS linked,
               array_agg(DISTINCT l.budget) FILTER (WHERE l.is_home) AS homes,
               min(l.linked_at) AS linked_at,
               (SELECT relkind = 'v' FROM pg_class WHERE oid = l.relation::oid) AS is_view
        FROM dpsynth.link_store l, dpsynth.locate(l.relation) AS r
        WHERE NOT EXISTS (SELECT FROM pg_inherits i WHERE i.inhrelid = l.relation)
        GROUP BY l.relation, 2, 3
    ), holders AS MATERIALIZED (
        SELECT * FROM live
        WHERE NOT is_view OR (SELECT is_for_view FROM dpsynth.cap(linked, homes))
    )
    SELECT relation, full_name, owner, linked, homes, linked_at FROM holders
    UNION ALL
    SELECT v.relation, v.full_name, coalesce(under.owner, v.owner), v.linked || under.linked,
           coalesce(under.homes, v.homes), v.linked_at
    FROM live v LEFT JOIN LATERAL (
        SELECT h.* FROM dpsynth.tables_under(v.relation) AS t
        JOIN holders h ON h.relation = dpsynth.root_of(t) LIMIT 1) AS under ON true
    WHERE v.relation NOT IN (SELECT relation FROM holders)
      AND NOT EXISTS (SELECT FROM holders h WHERE h.linked @> v.linked)
    UNION ALL
    (SELECT DISTINCT ON (l.budget) NULL::oid, format('%I.%I', l.schema_name, l.relation_name),
            l.owner::oid, ARRAY[l.budget], ARRAY[l.budget], l.linked_at
     FROM dpsynth.link_store l
     WHERE l.is_home AND l.budget NOT IN (SELECT unnest(linked) FROM live)
     ORDER BY l.budget, l.linked_at DESC);
END;
COMMENT ON FUNCTION dpsynth.accounts IS 'Every source that has a budget, dropped ones too';

CREATE OR REPLACE FUNCTION dpsynth.protection(charge dpsynth.ledger_store, linked bigint[])
RETURNS text LANGUAGE sql STABLE
RETURN CASE
    WHEN charge.epsilon = 'Infinity' THEN 'nothing'
    WHEN NOT charge.unit_budgets && linked THEN
        CASE WHEN charge.is_schema THEN 'single rows'
             ELSE format('rows of view %s', charge.source_name) END
    WHEN charge.is_schema THEN format('each row of %s, with the rows it owns', charge.source_name)
    WHEN charge.unit IS NOT NULL THEN format('all rows of one %I', charge.unit)
    ELSE 'single rows' END;
COMMENT ON FUNCTION dpsynth.protection IS 'What a charge protected in the tables of some budgets';

-- A change from rows to a unit is a gain. Any other change would void the guarantee that the unit
-- has had so far. The unit of a schema, or of a view above the table, is no column of this table.
CREATE OR REPLACE FUNCTION dpsynth.conflicting_unit(linked bigint[], asked name) RETURNS name
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT min(unit::text)::name FROM unnest(dpsynth.charges_on(linked))
    WHERE NOT is_schema AND coalesce(unit_budgets, budgets) && linked
    HAVING NOT bool_or(unit IS NOT DISTINCT FROM asked);
END;
COMMENT ON FUNCTION dpsynth.conflicting_unit IS 'The earlier unit that rules out this one, if any';

CREATE OR REPLACE FUNCTION dpsynth.budgets_for(viewer oid)
RETURNS TABLE (source regclass, source_name text, epsilon_cap float8, epsilon_spent float8,
               epsilon_left float8, delta_cap float8, delta_spent float8, delta_left float8,
               trainings bigint, unit name, spenders name[], protects text[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT a.source, a.source_name,
           cap.epsilon, spent.epsilon, dpsynth.epsilon_left(a.linked, a.homes, 1e-6),
           cap.delta, spent.delta, dpsynth.remainder(cap.delta, spent.delta),
           cardinality(charges), CASE cardinality(units.protects) WHEN 1 THEN units.unit END,
           ARRAY(SELECT DISTINCT r.rolname
                 FROM dpsynth.spender_store s JOIN pg_roles r ON r.oid = s.spender
                 WHERE s.budget = ANY (a.homes) ORDER BY 1),
           units.protects
    FROM dpsynth.accounts() AS a, dpsynth.cap(a.linked, a.homes) AS cap,
         dpsynth.charges_on(a.linked) AS charges, dpsynth.total(charges) AS spent,
    LATERAL (SELECT coalesce(array_agg(DISTINCT dpsynth.protection(e, a.linked)), '{}'),
                    min(e.unit::text) FILTER (WHERE coalesce(e.unit_budgets, e.budgets) && a.linked)
             FROM unnest(charges) AS e) AS units(protects, unit)
    WHERE dpsynth.may_spend(a.homes, a.owner, viewer)
    ORDER BY a.source_name;
END;
COMMENT ON FUNCTION dpsynth.budgets_for IS 'The rows of dpsynth.budgets that a role may see';

-- A charge is listed under the table that paid it, else under the one that took its place.
CREATE OR REPLACE FUNCTION dpsynth.bearers(viewer oid)
RETURNS TABLE (id bigint, bearer oid, bearer_name text, is_visible boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH holders AS MATERIALIZED (
        SELECT unnest(a.linked) AS budget, a.source, a.source_name, a.homes, a.linked_at,
               dpsynth.may_spend(a.homes, a.owner, viewer) AS is_visible
        FROM dpsynth.accounts() AS a
    )
    SELECT DISTINCT ON (e.id) e.id, h.source, coalesce(h.source_name, e.source_name),
           coalesce(bool_or(h.is_visible) OVER (PARTITION BY e.id)
                    OR pg_has_role(viewer, e.trainer::oid, 'USAGE'), false)
    FROM dpsynth.ledger_store e
    CROSS JOIN unnest(e.budgets) WITH ORDINALITY AS paid(budget, place)
    LEFT JOIN holders h ON h.budget = paid.budget
    ORDER BY e.id, (h.source = e.source) IS TRUE DESC,
             e.other_sources <> '{}' AND paid.place > 1,
             (h.budget = ANY (h.homes)) IS TRUE DESC, h.source IS NULL, h.linked_at DESC;
END;
COMMENT ON FUNCTION dpsynth.bearers IS 'The table that bears each charge, and whether a role may see it';

CREATE OR REPLACE FUNCTION dpsynth.ledger_for(viewer oid)
RETURNS TABLE (id bigint, source regclass, source_name text, trained_on text, model text,
               method text, private boolean, epsilon float8, delta float8, unit name,
               max_rows_per_unit integer, charged_by name, charged_at timestamptz, protects text,
               other_sources text[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT e.id, b.bearer, e.source_name, e.trained_on, e.model, e.method, e.epsilon < 'Infinity',
           e.epsilon, e.delta, e.unit, e.max_rows_per_unit, e.charged_by, e.charged_at,
           dpsynth.protection(e, e.budgets), e.other_sources
    FROM dpsynth.ledger_store e JOIN dpsynth.bearers(viewer) AS b USING (id)
    WHERE b.is_visible
    ORDER BY e.id;
END;
COMMENT ON FUNCTION dpsynth.ledger_for IS 'The rows of dpsynth.ledger that a role may see';

CREATE OR REPLACE FUNCTION dpsynth.spend_beside(charge bigint)
RETURNS TABLE (epsilon float8, delta float8, epsilon_cap float8, charges integer,
               other_units integer, not_private integer)
LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    SELECT spent.epsilon, spent.delta, cap.epsilon, cardinality(charges),
           (SELECT count(*) FROM unnest(charges) AS other
            WHERE dpsynth.protection(other, a.linked) <> dpsynth.protection(e, a.linked)),
           (SELECT count(*) FROM dpsynth.ledger_store other
            WHERE other.budgets && a.linked AND other.epsilon = 'Infinity')
    FROM dpsynth.ledger_store e JOIN dpsynth.accounts() AS a ON a.linked && e.budgets,
         dpsynth.cap(a.linked, a.homes) AS cap, dpsynth.charges_on(a.linked) AS charges,
         dpsynth.total(charges) AS spent
    WHERE e.id = charge
    ORDER BY spent.epsilon DESC, (a.source = e.source) IS TRUE DESC LIMIT 1;
END;
COMMENT ON FUNCTION dpsynth.spend_beside IS
    'All that was spent on the source of a charge; if several bear it, on the one that spent most';

REVOKE EXECUTE ON FUNCTION dpsynth.may_spend, dpsynth.open_account, dpsynth.accounts,
    dpsynth.protection, dpsynth.conflicting_unit, dpsynth.budgets_for, dpsynth.bearers,
    dpsynth.ledger_for, dpsynth.spend_beside FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

-- A person's total across all the releases that read their rows, in whichever tables.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.is_unique(target oid, columns smallint[]) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_index
               WHERE indrelid = target AND indisunique AND indisvalid AND indpred IS NULL
                 AND (indkey::smallint[])[0:indnkeyatts - 1] <@ columns);
COMMENT ON FUNCTION dpsynth.is_unique IS 'Whether some columns tell the rows of a table apart';

CREATE OR REPLACE FUNCTION dpsynth.unit_table(target oid, unit name) RETURNS oid
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce((SELECT dpsynth.root_of(confrelid) FROM pg_constraint
                     WHERE conrelid = target AND contype = 'f' AND conkey = ARRAY[attnum]
                     ORDER BY conname LIMIT 1),
                    CASE WHEN dpsynth.is_unique(target, ARRAY[attnum]) THEN target END)
    FROM pg_attribute WHERE attrelid = target AND attname = unit;
END;
COMMENT ON FUNCTION dpsynth.unit_table IS 'The table that has one row for each value of a unit column';

-- One-to-one keys are followed both ways, and the others from parent to child.
CREATE OR REPLACE FUNCTION dpsynth.tables_of_person(start oid, is_person boolean)
RETURNS TABLE (relation oid, has_one_row boolean) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH RECURSIVE reached(relation, has_one_row) AS (
        SELECT start, is_person
        UNION
        SELECT dpsynth.root_of(CASE relation WHEN confrelid THEN conrelid ELSE confrelid END),
               has_one_row AND is_one_to_one
        FROM reached JOIN pg_constraint ON contype = 'f' AND relation IN (conrelid, confrelid),
             dpsynth.is_unique(conrelid, conkey) AS is_one_to_one
        WHERE relation = confrelid OR is_one_to_one
    )
    SELECT relation, bool_or(has_one_row) FROM reached GROUP BY relation;
END;
COMMENT ON FUNCTION dpsynth.tables_of_person IS
    'The tables that foreign keys tie to a person, and whether the person has one row in each';

CREATE OR REPLACE FUNCTION dpsynth.releases(viewer oid)
RETURNS TABLE (charge dpsynth.ledger_store, person text, source oid, unit name, is_visible boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT e,
           coalesce(r.full_name, e.unit_table_name,
                    concat_ws('.', b.bearer_name, quote_ident(e.unit))),
           coalesce(own.relation, CASE WHEN e.unit_table_name IS NULL THEN b.bearer END),
           CASE WHEN coalesce(r.full_name, e.unit_table_name) IS NULL THEN e.unit END, b.is_visible
    FROM dpsynth.ledger_store e JOIN dpsynth.bearers(viewer) AS b USING (id),
    -- The name comes first, so that a table that is reloaded or swapped in holds the same people.
    LATERAL (SELECT coalesce(to_regclass(e.unit_table_name)::oid,
                             (SELECT oid FROM pg_class WHERE oid = e.unit_table),
                             dpsynth.unit_table(b.bearer, e.unit)) OFFSET 0) AS own(relation)
    LEFT JOIN LATERAL dpsynth.locate(own.relation) AS r ON true
    WHERE e.epsilon < 'Infinity';
END;
COMMENT ON FUNCTION dpsynth.releases IS
    'Each private charge, with the table whose row was its unit or else with its unit column';

CREATE OR REPLACE FUNCTION dpsynth.people_for(viewer oid)
RETURNS TABLE (person text, source regclass, unit name, epsilon float8, delta float8,
               releases bigint[], unprotected_releases bigint[], guarantee text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH accounts AS MATERIALIZED (SELECT * FROM dpsynth.accounts()),
    releases AS MATERIALIZED (SELECT * FROM dpsynth.releases(viewer)),
    people AS MATERIALIZED (
        SELECT person, min(source) AS source, min(unit::text)::name AS unit,
               bool_or((charge).is_schema OR (charge).unit IS NOT NULL) AS was_named,
               bool_or(is_visible) AS is_visible, array_agg(DISTINCT budget) AS paid
        FROM releases, unnest(coalesce((charge).unit_budgets, (charge).budgets)) AS budget
        GROUP BY person
    ), covered AS MATERIALIZED (
        SELECT p.*, tied.*
        FROM people p, LATERAL (
            SELECT p.paid || array_agg(budget) FILTER (WHERE budget IS NOT NULL),
                   array_agg(t.relation) FILTER (WHERE t.has_one_row)
            FROM dpsynth.tables_of_person(p.source, p.unit IS NULL) AS t
            LEFT JOIN accounts a ON a.source = t.relation
            LEFT JOIN unnest(a.linked) AS budget ON true) AS tied(budgets, own_tables)
    )
    SELECT p.person, p.source, p.unit,
           CASE WHEN unprotected IS NULL THEN total.epsilon ELSE 'Infinity' END, total.delta,
           ids, coalesce(unprotected, '{}'),
           CASE WHEN unprotected IS NULL
                THEN format('epsilon %s and delta %s over all releases', total.epsilon::float8,
                            total.delta::float8)
                ELSE format('none for a whole person: %s of %s releases protected only rows, or '
                            'another unit; the rest total epsilon %s', cardinality(unprotected),
                            cardinality(ids), total.epsilon::float8) END
    FROM covered p, LATERAL (
        SELECT array_agg((charge).id ORDER BY (charge).id),
               array_agg((charge).id ORDER BY (charge).id) FILTER (WHERE NOT is_protected),
               array_agg(charge) FILTER (WHERE is_protected)
        FROM releases r,
             coalesce(r.person = p.person OR (r.unit IS NULL AND r.source = ANY (p.own_tables)),
                      false) AS is_protected
        WHERE (charge).budgets && p.budgets) AS found(ids, unprotected, protected),
    dpsynth.total(protected) AS total
    WHERE (p.is_visible OR pg_has_role(viewer, (SELECT owner FROM dpsynth.locate(p.source)), 'USAGE'))
      -- A row is taken for a person only where nobody has said who the person is.
      AND (p.was_named OR NOT EXISTS (SELECT FROM covered q WHERE q.was_named AND q.budgets @> p.paid))
    ORDER BY p.person;
END;
COMMENT ON FUNCTION dpsynth.people_for IS 'The rows of dpsynth.people that a role may see';

REVOKE EXECUTE ON FUNCTION dpsynth.is_unique, dpsynth.unit_table, dpsynth.tables_of_person,
    dpsynth.releases, dpsynth.people_for FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

-- Budgets and the ledger, as users see them.

CREATE OR REPLACE FUNCTION dpsynth_set_budget(source regclass, epsilon float8,
                                              delta float8 DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION dpsynth_set_budget(regclass, float8, float8) IS
    'Sets the lifetime cap of a source, at once and beyond ROLLBACK; a NULL delta stays as it is';

CREATE OR REPLACE FUNCTION dpsynth_grant_budget(source regclass, spender regrole)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION dpsynth_grant_budget(regclass, regrole) IS
    'Lets a role and its members spend the budget of a source';

CREATE OR REPLACE FUNCTION dpsynth_revoke_budget(source regclass, spender regrole)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION dpsynth_revoke_budget(regclass, regrole) IS 'Undoes dpsynth_grant_budget';

CREATE OR REPLACE FUNCTION dpsynth.may_read_source(source regclass, columns name[],
                                                   reader name DEFAULT current_user)
RETURNS boolean AS 'MODULE_PATHNAME', 'dpsynth_may_read_source' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION dpsynth.may_read_source IS
    'Whether a role may read these columns (NULL: all) of every row of a source';

-- Charges are committed outside the caller's transaction, and so must be read outside its snapshot.
CREATE OR REPLACE FUNCTION dpsynth.visible_budgets()
RETURNS TABLE (source regclass, source_name text, epsilon_cap float8, epsilon_spent float8,
               epsilon_left float8, delta_cap float8, delta_spent float8, delta_left float8,
               trainings bigint, unit name, spenders name[], protects text[])
AS 'MODULE_PATHNAME', 'dpsynth_visible_budgets' LANGUAGE c ROWS 100;
COMMENT ON FUNCTION dpsynth.visible_budgets IS 'The rows of dpsynth.budgets';

CREATE OR REPLACE VIEW dpsynth.budgets WITH (security_barrier) AS
SELECT * FROM dpsynth.visible_budgets();
COMMENT ON VIEW dpsynth.budgets IS 'What each source has spent and has left, for those who may spend it';
COMMENT ON COLUMN dpsynth.budgets.source IS 'The table, or the root of its partitions; NULL if dropped';
COMMENT ON COLUMN dpsynth.budgets.source_name IS 'Its name, or its last name';
COMMENT ON COLUMN dpsynth.budgets.epsilon_cap IS 'The lifetime cap on epsilon';
COMMENT ON COLUMN dpsynth.budgets.epsilon_spent IS
    'The epsilon of all its private trainings together, at delta_spent';
COMMENT ON COLUMN dpsynth.budgets.epsilon_left IS
    'The largest epsilon that a training at the default delta may ask for';
COMMENT ON COLUMN dpsynth.budgets.delta_cap IS 'The lifetime cap on delta';
COMMENT ON COLUMN dpsynth.budgets.delta_spent IS 'The sum of the private trainings'' deltas';
COMMENT ON COLUMN dpsynth.budgets.delta_left IS 'The largest delta that a training may ask for';
COMMENT ON COLUMN dpsynth.budgets.trainings IS 'How many private trainings were charged';
COMMENT ON COLUMN dpsynth.budgets.unit IS 'The unit column, if every training had the same one';
COMMENT ON COLUMN dpsynth.budgets.spenders IS 'The roles that may spend it, beside the owner';
COMMENT ON COLUMN dpsynth.budgets.protects IS 'Each kind of unit that its trainings protected';

CREATE OR REPLACE FUNCTION dpsynth.visible_ledger()
RETURNS TABLE (id bigint, source regclass, source_name text, trained_on text, model text,
               method text, private boolean, epsilon float8, delta float8, unit name,
               max_rows_per_unit integer, charged_by name, charged_at timestamptz, protects text,
               other_sources text[])
AS 'MODULE_PATHNAME', 'dpsynth_visible_ledger' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.visible_ledger IS 'The rows of dpsynth.ledger';

CREATE OR REPLACE VIEW dpsynth.ledger WITH (security_barrier) AS
SELECT * FROM dpsynth.visible_ledger();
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
COMMENT ON COLUMN dpsynth.ledger.protects IS 'What its epsilon protects, in words';
COMMENT ON COLUMN dpsynth.ledger.other_sources IS
    'The other tables that paid it: those of a schema, or those under a view';

CREATE OR REPLACE FUNCTION dpsynth.visible_people()
RETURNS TABLE (person text, source regclass, unit name, epsilon float8, delta float8,
               releases bigint[], unprotected_releases bigint[], guarantee text)
AS 'MODULE_PATHNAME', 'dpsynth_visible_people' LANGUAGE c ROWS 100;
COMMENT ON FUNCTION dpsynth.visible_people IS 'The rows of dpsynth.people';

CREATE OR REPLACE VIEW dpsynth.people WITH (security_barrier) AS
SELECT * FROM dpsynth.visible_people();
COMMENT ON VIEW dpsynth.people IS 'The guarantee of each kind of person, over all releases';
COMMENT ON COLUMN dpsynth.people.person IS 'The table whose row is one person, or the unit column';
COMMENT ON COLUMN dpsynth.people.source IS 'That table, or the column''s; NULL if dropped';
COMMENT ON COLUMN dpsynth.people.unit IS 'The unit column, where no table has a row for each person';
COMMENT ON COLUMN dpsynth.people.epsilon IS 'The total; Infinity if there are unprotected releases';
COMMENT ON COLUMN dpsynth.people.delta IS 'The total delta of the releases that protected the person';
COMMENT ON COLUMN dpsynth.people.releases IS 'The charges in dpsynth.ledger that read their rows';
COMMENT ON COLUMN dpsynth.people.unprotected_releases IS
    'Those of them that protected only single rows, or another unit';
COMMENT ON COLUMN dpsynth.people.guarantee IS 'The same, in words';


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
-- Sampling any number of rows.

CREATE OR REPLACE FUNCTION dpsynth.sample_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_sample_support';
COMMENT ON FUNCTION dpsynth.sample_support IS 'Tells the planner how many rows dpsynth_sample gives';
REVOKE ALL ON FUNCTION dpsynth.sample_support FROM PUBLIC;

-- Not parallel: checks are judged in subtransactions, which PostgreSQL 15 and 16 then forbid.
CREATE OR REPLACE FUNCTION dpsynth_sample(model text, n bigint, seed bigint DEFAULT NULL,
                                          given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF record LANGUAGE c SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_sample(text, bigint, bigint, jsonb, bigint) IS
    'Exactly n synthetic rows; the column list is matched by name';

CREATE OR REPLACE FUNCTION dpsynth_sample(model anyelement, n bigint, seed bigint DEFAULT NULL,
                                          given jsonb DEFAULT NULL, first_row bigint DEFAULT 0)
RETURNS SETOF anyelement LANGUAGE c SUPPORT dpsynth.sample_support
AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_sample(anyelement, bigint, bigint, jsonb, bigint) IS
    'Exactly n synthetic rows of a model, named as NULL::model';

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
-- How columns are treated: before training, and in each model.

CREATE OR REPLACE FUNCTION dpsynth_plan(
    source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS TABLE (column_name text, type text, treatment text, reason text, advice text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_plan IS
    'How dpsynth_train would treat each column; reads no row and spends no budget';

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.model_columns(weights bytea)
RETURNS TABLE (ordinal integer, column_name text, type text, treatment text, reason text,
               categories integer, placeholder_share float8, assumed_public boolean)
LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'dpsynth_model_columns';
COMMENT ON FUNCTION dpsynth.model_columns(bytea) IS
    'The rows of dpsynth.columns for one model''s weights';

CREATE OR REPLACE FUNCTION dpsynth.model_columns(model regclass)
RETURNS TABLE (ordinal integer, column_name text, type text, treatment text, reason text,
               categories integer, placeholder_share float8, assumed_public boolean)
LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'dpsynth_model_columns';
COMMENT ON FUNCTION dpsynth.model_columns(regclass) IS 'The rows of dpsynth.columns for one relation';

-- The size is hidden from those who may not read the rows of a model that is not private.
CREATE OR REPLACE VIEW dpsynth.columns WITH (security_barrier) AS
SELECT m.model, treated.*
FROM dpsynth.models m,
     dpsynth.model_columns(CASE WHEN m.bytes IS NOT NULL AND has_table_privilege(m.model, 'SELECT')
                                THEN m.model END) AS treated;
COMMENT ON VIEW dpsynth.columns IS
    'How each column is treated, in the models that the current user may read whole';
COMMENT ON COLUMN dpsynth.columns.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.columns.ordinal IS 'The column''s place in the model, from 1';
COMMENT ON COLUMN dpsynth.columns.column_name IS 'Its name in the source';
COMMENT ON COLUMN dpsynth.columns.type IS 'Its type in the source';
COMMENT ON COLUMN dpsynth.columns.treatment IS 'How its values are made, such as number or key';
COMMENT ON COLUMN dpsynth.columns.reason IS 'Why it is treated so';
COMMENT ON COLUMN dpsynth.columns.categories IS 'How many of its values the model holds';
COMMENT ON COLUMN dpsynth.columns.placeholder_share IS
    'The share of rows in which a placeholder stands for a rare value';
COMMENT ON COLUMN dpsynth.columns.assumed_public IS
    'True if its values were declared public, and so are outside the guarantee';

SET LOCAL search_path = @extschema@, pg_temp;
-- How long a budget lasts under a schedule of retrainings.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The values that one field of a schedule allows. Names stand for their places, from `low`.
CREATE OR REPLACE FUNCTION dpsynth.cron_values(field text, low int, high int, names text[])
RETURNS int[] LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT array_agg(DISTINCT value)
    FROM string_to_table(field, ',') AS item,
         regexp_match(item, '^(?:\*|(\d\d?|[a-z]+)(?:-(\d\d?|[a-z]+))?)(?:/([1-9]\d{0,8}))?$') AS part,
    LATERAL (SELECT array_agg(CASE WHEN bound ~ '^\d' THEN bound::int
                                   ELSE array_position(names, left(bound, 3)) - 1 + low END
                              ORDER BY place)
             FROM unnest(part[1:2]) WITH ORDINALITY AS given(bound, place)) AS parsed(bounds),
         generate_series(coalesce(bounds[1], low), coalesce(bounds[2], bounds[1], high),
                         coalesce(part[3]::int, 1)) AS value
    WHERE cardinality(part) > 0;
END;
COMMENT ON FUNCTION dpsynth.cron_values IS 'The values that a field of a cron schedule allows';

CREATE OR REPLACE FUNCTION dpsynth.nth_run(schedule text, n bigint, after timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    zone text := coalesce(nullif(current_setting('cron.timezone', true), ''), 'GMT');
    start timestamp := after AT TIME ZONE zone;
    seconds text := substring(lower(schedule), '^\s*(\d\d?)\s*seconds?\s*$');
    fields text[] := regexp_split_to_array(coalesce(
        '{"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *",
          "@weekly": "0 0 * * 0", "@daily": "0 0 * * *", "@midnight": "0 0 * * *",
          "@hourly": "0 * * * *"}'::jsonb ->> lower(trim(schedule)), lower(trim(schedule))), '\s+');
    times time[] := ARRAY(SELECT make_time(hour, minute, 0)
                          FROM unnest(dpsynth.cron_values(fields[1], 0, 59, NULL)) AS minute,
                               unnest(dpsynth.cron_values(fields[2], 0, 23, NULL)) AS hour
                          WHERE minute < 60 AND hour < 24 ORDER BY 1);
    days int[] := dpsynth.cron_values(fields[3], 1, 31, NULL);
    months int[] := dpsynth.cron_values(fields[4], 1, 12,
                                        '{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}');
    weekdays int[] := dpsynth.cron_values(fields[5], 0, 7, '{sun,mon,tue,wed,thu,fri,sat}');
    day date := start::date - 1;
    is_day boolean;
    is_weekday boolean;
BEGIN
    IF seconds IS NOT NULL THEN
        RETURN after + n * (seconds || ' seconds')::interval;
    END IF;
    WHILE day < start + interval '100 years' LOOP
        day := day + 1;
        CONTINUE WHEN (extract(month FROM day) = ANY (months)) IS NOT TRUE;
        is_day := extract(day FROM day) = ANY (coalesce(days, '{}'))
                  OR (fields[3] = '$' AND extract(day FROM day + 1) = 1);
        is_weekday := ARRAY[extract(dow FROM day), extract(isodow FROM day)]::int[] && weekdays;
        -- In cron, a day of the month and a weekday that are both given are alternatives.
        CONTINUE WHEN CASE WHEN fields[3] LIKE '*%' OR fields[5] LIKE '*%' THEN is_day AND is_weekday
                           ELSE is_day OR is_weekday END IS NOT TRUE;
        IF day = start::date THEN
            n := n + width_bucket(start::time, times);
        END IF;
        IF n <= cardinality(times) THEN
            RETURN (day + times[n]) AT TIME ZONE zone;
        END IF;
        n := n - cardinality(times);
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.nth_run IS
    'When pg_cron will start a job for the nth time; NULL if not within 100 years';

CREATE OR REPLACE FUNCTION dpsynth.times_that_fit(linked bigint[], homes bigint[], epsilon float8,
                                                  delta float8)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    fitting bigint := 0;
    too_many bigint := 1;
    middle bigint;
BEGIN
    WHILE dpsynth.fits(linked, homes, epsilon, delta, too_many) LOOP
        fitting := too_many;
        too_many := 2 * too_many;
    END LOOP;
    WHILE too_many - fitting > 1 LOOP
        middle := (fitting + too_many) / 2;
        IF dpsynth.fits(linked, homes, epsilon, delta, middle) THEN
            fitting := middle;
        ELSE
            too_many := middle;
        END IF;
    END LOOP;
    RETURN fitting;
END
$$;
COMMENT ON FUNCTION dpsynth.times_that_fit IS 'How many more trainings of one size a budget allows';

-- A retraining pays where the model's last training did, and at the same delta.
CREATE OR REPLACE FUNCTION dpsynth.retrainings_for(viewer oid, retrained oid, asked_epsilon float8)
RETURNS bigint LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT min(dpsynth.times_that_fit(a.linked, a.homes, asked_epsilon, e.delta))
    FROM dpsynth.model_store m JOIN dpsynth.ledger_store e ON e.id = m.ledger_id,
         dpsynth.accounts() AS a
    WHERE m.model = retrained AND m.private AND e.delta > 0
      AND asked_epsilon > 0 AND asked_epsilon < 'Infinity'
      AND (a.source = m.source OR (a.homes && e.budgets AND NOT EXISTS (
          SELECT FROM pg_class WHERE oid = a.source AND relkind = 'v' AND oid <> e.source)))
    HAVING bool_and(dpsynth.may_spend(a.homes, a.owner, viewer));
END;
COMMENT ON FUNCTION dpsynth.retrainings_for IS
    'How many retrainings of a model fit; NULL unless the role may spend on them';

REVOKE EXECUTE ON FUNCTION dpsynth.cron_values, dpsynth.nth_run, dpsynth.times_that_fit,
    dpsynth.retrainings_for FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth.retrainings(model regclass, epsilon float8, schedule text,
                                               OUT retrainings_left bigint,
                                               OUT runs_out_at timestamptz)
AS 'MODULE_PATHNAME', 'dpsynth_retrainings' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION dpsynth.retrainings IS
    'How many scheduled retrainings fit and when the first is refused, for those who may spend';

SET LOCAL search_path = @extschema@, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth_train(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train IS
    'Charges the source''s privacy budget, trains a model on it and creates the model''s relation';

CREATE TABLE IF NOT EXISTS dpsynth.recipe_store (
    model dpsynth.relation_id NOT NULL,
    options jsonb NOT NULL,
    settings text[] NOT NULL,
    custom_settings text[] NOT NULL,
    salt uuid NOT NULL,
    custom_digest bytea NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS recipe_store_model_idx
    ON dpsynth.recipe_store (model) WHERE model <> 0::oid;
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

CREATE OR REPLACE FUNCTION dpsynth.settings_digest(names text[], salt uuid) RETURNS bytea
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sha256(convert_to(
        salt::text || ARRAY(SELECT coalesce(current_setting(name, true), '')
                            FROM unnest(names) AS name)::text,
        getdatabaseencoding()))
$$;
COMMENT ON FUNCTION dpsynth.settings_digest IS 'A salted hash of the present values of some settings';
REVOKE ALL ON FUNCTION dpsynth.settings_digest FROM PUBLIC;

-- Background trainings.

CREATE SEQUENCE IF NOT EXISTS dpsynth.job_ids;
CREATE TABLE IF NOT EXISTS dpsynth.job_store (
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
    error_hint text,
    source_schema name,
    replicas int
);
CREATE INDEX IF NOT EXISTS job_store_state_id_idx
    ON dpsynth.job_store (state, id) WHERE state IN ('queued', 'running');
CREATE INDEX IF NOT EXISTS job_store_model_idx ON dpsynth.job_store (model);
CREATE INDEX IF NOT EXISTS job_store_source_idx ON dpsynth.job_store (source);
COMMENT ON TABLE dpsynth.job_store IS 'The rows behind dpsynth.jobs';
COMMENT ON COLUMN dpsynth.job_store.session_role IS 'The session user that submitted it';
COMMENT ON COLUMN dpsynth.job_store.settings IS 'The submitter''s settings, for the worker';
COMMENT ON COLUMN dpsynth.job_store.privileged_settings IS 'Those that only a superuser may set';
COMMENT ON COLUMN dpsynth.job_store.submitted_in IS 'The transaction that submitted it';
COMMENT ON COLUMN dpsynth.job_store.segment IS 'The shared memory that holds its live progress';
COMMENT ON COLUMN dpsynth.job_store.replicas IS 'For dpsynth_replicate_async; NULL for a training';
-- A restored queue would spend budget on every copy of the database.
SELECT pg_catalog.pg_extension_config_dump('dpsynth.job_store', 'WHERE finished_at IS NOT NULL');
SELECT pg_catalog.pg_extension_config_dump('dpsynth.job_ids', '');

CREATE OR REPLACE FUNCTION dpsynth.job_status(
    job bigint, OUT interrupted boolean, OUT pid int, OUT stage text, OUT fraction_done float8
) LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_job_status';
COMMENT ON FUNCTION dpsynth.job_status IS 'The live progress of one of the current user''s jobs';

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE OR REPLACE VIEW dpsynth.jobs WITH (security_barrier) AS
SELECT id, CASE WHEN interrupted THEN 'failed' ELSE state END AS state, stage,
       CASE state WHEN 'done' THEN 1 WHEN 'queued' THEN 0 ELSE fraction_done END AS fraction_done,
       (clock_timestamp() - started_at) * (1 / nullif(fraction_done, 0) - 1) AS time_left,
       model_name, (SELECT oid::regclass FROM pg_class WHERE oid = model) AS model,
       (SELECT oid::regclass FROM pg_class WHERE oid = source) AS source,
       epsilon, delta, method, options,
       nullif(submitted_by::oid, 0)::regrole AS submitted_by,
       submitted_at, started_at, finished_at, pid,
       CASE WHEN interrupted THEN '57P01' ELSE error_code END AS error_code,
       CASE WHEN interrupted THEN 'the job was interrupted' ELSE error END AS error,
       error_detail, error_hint,
       state <> 'queued'
           OR submitted_in IS DISTINCT FROM pg_current_xact_id_if_assigned() AS committed,
       options ->> 'unit' AS unit, source_schema
FROM dpsynth.job_store,
     dpsynth.job_status(CASE WHEN state IN ('queued', 'running') THEN id END)
WHERE pg_has_role(submitted_by::oid, 'USAGE');
SET LOCAL search_path = @extschema@, pg_temp;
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
COMMENT ON COLUMN dpsynth.jobs.method IS 'The method of training, or replicate';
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
COMMENT ON COLUMN dpsynth.jobs.unit IS 'What its epsilon protects; NULL for each row';
COMMENT ON COLUMN dpsynth.jobs.source_schema IS 'The schema that it trains on, in place of a source';

-- Settings may hold an application's secrets, so they are kept no longer than needed.
CREATE OR REPLACE FUNCTION dpsynth.finish_job(
    job bigint, state text, model regclass DEFAULT NULL, error_code text DEFAULT NULL,
    error text DEFAULT NULL, error_detail text DEFAULT NULL, error_hint text DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    UPDATE dpsynth.job_store
    SET state = $2, model = $3, error_code = $4, error = $5, error_detail = $6, error_hint = $7,
        finished_at = clock_timestamp(), segment = NULL, settings = NULL, privileged_settings = NULL
    WHERE id = job
$$;
COMMENT ON FUNCTION dpsynth.finish_job IS 'Records the outcome of a job';

CREATE OR REPLACE FUNCTION dpsynth.next_job(max_jobs bigint) RETURNS bigint LANGUAGE sql AS $$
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

CREATE OR REPLACE FUNCTION dpsynth.find_job(job bigint) RETURNS dpsynth.jobs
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
CREATE OR REPLACE FUNCTION dpsynth.is_held_up_by_this_session(worker int) RETURNS boolean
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

CREATE OR REPLACE FUNCTION dpsynth.jobs_are_moving() RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_jobs_are_moving';
COMMENT ON FUNCTION dpsynth.jobs_are_moving IS
    'Whether a worker is at work in any database, and so will start the next when it ends';

CREATE OR REPLACE FUNCTION dpsynth_wait(job bigint) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry dpsynth.jobs := dpsynth.find_job(job);
    pause float8 := 0.005;
    is_held_up boolean;
    last_busy timestamptz := clock_timestamp();
BEGIN
    WHILE entry.state IN ('queued', 'running') LOOP
        is_held_up := dpsynth.is_held_up_by_this_session(entry.pid);
        IF pg_is_in_recovery() OR dpsynth.jobs_are_moving() THEN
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
        ELSIF entry.state = 'queued' AND clock_timestamp() - last_busy > interval '10 seconds' THEN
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

CREATE OR REPLACE FUNCTION dpsynth_train_async(
    model text, source regclass, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train_async IS
    'Queues a dpsynth_train for a background worker, which starts at commit, and returns its id';

CREATE OR REPLACE FUNCTION dpsynth_train_schema_async(
    target text, source regnamespace, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train_schema_async IS
    'Queues a dpsynth_train_schema for a background worker, and returns its id';

CREATE OR REPLACE FUNCTION dpsynth_cancel(job bigint) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_cancel IS
    'Stops a queued or running job; false if it had already ended';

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
-- Refreshing materialized tables through pg_cron, and the view that lists them.

-- No dump holds this table, so the jobs of a restored copy find no token here and spend nothing.
-- Nor does a job that outlived DROP EXTENSION.
CREATE TABLE IF NOT EXISTS dpsynth.schedule_store (
    token uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
    set_id bigint NOT NULL UNIQUE,
    port text NOT NULL DEFAULT pg_catalog.current_setting('port')
);
COMMENT ON TABLE dpsynth.schedule_store IS 'The schedules that were set in this very database';
COMMENT ON COLUMN dpsynth.schedule_store.token IS 'What the command of its job names it by';
COMMENT ON COLUMN dpsynth.schedule_store.set_id IS 'The id of the first of its tables';
COMMENT ON COLUMN dpsynth.schedule_store.port IS 'Tells a copy of the server''s files from the server';

CREATE OR REPLACE FUNCTION dpsynth.cron_command(token uuid) RETURNS text LANGUAGE sql IMMUTABLE
AS $$ SELECT pg_catalog.format('SELECT dpsynth.refresh_on_schedule(%L)', token) $$;
COMMENT ON FUNCTION dpsynth.cron_command IS 'What pg_cron runs for a materialized table';

CREATE OR REPLACE FUNCTION dpsynth.schedule_problem(token uuid) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF token IS NULL OR NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        RETURN 'paused, because it was set on another server or pg_cron is gone; '
               'dpsynth_schedule resumes it';
    ELSIF NOT has_schema_privilege('cron', 'USAGE') THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT CASE status WHEN 'failed' THEN return_message END FROM cron.job_run_details
            WHERE command = dpsynth.cron_command(token) AND status IN ('failed', 'succeeded')
            ORDER BY runid DESC LIMIT 1);
END $$;
COMMENT ON FUNCTION dpsynth.schedule_problem IS 'Why a schedule is paused, or its last run failed';

SET LOCAL search_path = pg_catalog, pg_temp;
CREATE OR REPLACE VIEW dpsynth.materializations WITH (security_barrier) AS
SELECT id, relation.oid::regclass AS target,
       (SELECT oid::regclass FROM pg_class WHERE oid = model) AS model, private,
       row_count, schedule, retrain_epsilon, refreshed_at,
       (dpsynth.retrainings(model, retrain_epsilon, schedule)).retrainings_left,
       (dpsynth.retrainings(model, retrain_epsilon, schedule)).runs_out_at, scale,
       CASE WHEN schedule IS NOT NULL THEN dpsynth.schedule_problem(token) END AS schedule_problem,
       (SELECT unit FROM dpsynth.models AS shown WHERE shown.model = made.model::oid) AS unit
FROM dpsynth.materialization_store AS made JOIN pg_class AS relation ON relation.oid = target
LEFT JOIN dpsynth.schedule_store
    ON set_id = coalesce(first_of_set, id) AND port = current_setting('port')
WHERE pg_has_role(relation.relowner, 'USAGE') OR has_any_column_privilege(relation.oid, 'SELECT');
SET LOCAL search_path = @extschema@, pg_temp;
COMMENT ON VIEW dpsynth.materializations IS
    'The tables of dpsynth_materialize that the current user owns or may read';
COMMENT ON COLUMN dpsynth.materializations.id IS 'The number in the name of its job in pg_cron';
COMMENT ON COLUMN dpsynth.materializations.target IS 'The table';
COMMENT ON COLUMN dpsynth.materializations.model IS 'The model it is filled from; NULL if dropped';
COMMENT ON COLUMN dpsynth.materializations.private IS
    'False if it was made from a non-private model, and so may be as secret as the source';
COMMENT ON COLUMN dpsynth.materializations.row_count IS 'NULL for as many as the model has';
COMMENT ON COLUMN dpsynth.materializations.schedule IS 'When pg_cron refreshes it; NULL for never';
COMMENT ON COLUMN dpsynth.materializations.retrain_epsilon IS
    'What each scheduled refresh spends on retraining; NULL for nothing';
COMMENT ON COLUMN dpsynth.materializations.refreshed_at IS 'When it was last filled';
COMMENT ON COLUMN dpsynth.materializations.retrainings_left IS
    'How many more scheduled retrainings fit the budget, if nothing else spends it';
COMMENT ON COLUMN dpsynth.materializations.runs_out_at IS
    'When the first of them that does not fit is due; both are NULL to a role that may not spend';
COMMENT ON COLUMN dpsynth.materializations.scale IS
    'The size of its schema, against the source; NULL for a table that was made alone';
COMMENT ON COLUMN dpsynth.materializations.schedule_problem IS
    'Why its schedule is paused, or why its last run failed; NULL if all is well';
COMMENT ON COLUMN dpsynth.materializations.unit IS 'What its model protects; NULL for each row';

CREATE OR REPLACE FUNCTION dpsynth.require_cron(
    target regclass, schedule text, retrain_epsilon float8, cron_database text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF cron_database IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a schedule needs pg_cron, which this server has not loaded',
            HINT = format('Install it (on Debian: apt-get install postgresql-%s-cron). In '
                          'postgresql.conf, add pg_cron to shared_preload_libraries, and set '
                          'cron.database_name = %L and cron.use_background_workers = on. Restart, '
                          'and run: CREATE EXTENSION pg_cron;',
                          current_setting('server_version_num')::int / 10000, current_database());
    ELSIF cron_database <> current_database() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('pg_cron lives in another database, "%s"', cron_database),
            HINT = format('Materialize without schedule and retrain_epsilon. Then, '
                          'as a superuser in database "%s", run: '
                          'CREATE EXTENSION IF NOT EXISTS pg_cron; '
                          'SELECT cron.schedule_in_database(%L, %L, %L, %L, %L);',
                          cron_database, format('dpsynth %s.%s', current_database(), target),
                          schedule,
                          format('SELECT @extschema@.dpsynth_refresh(%L::regclass, %L::float8)',
                                 target, retrain_epsilon),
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
END $$;
COMMENT ON FUNCTION dpsynth.require_cron IS 'Says what a schedule needs, unless pg_cron is ready';

CREATE OR REPLACE FUNCTION dpsynth.remove_cron_job() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ended bigint := coalesce(OLD.first_of_set, OLD.id);
BEGIN
    IF NOT EXISTS (SELECT FROM dpsynth.materialization_store
                   WHERE coalesce(first_of_set, id) = ended AND id <> OLD.id AND schedule IS NOT NULL)
    THEN
        DELETE FROM dpsynth.schedule_store WHERE set_id = ended;
        -- Without the extension, a schema named cron could be anybody's.
        IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
            DELETE FROM cron.job WHERE jobname = 'dpsynth_refresh_' || ended
                AND database = current_database()
                AND starts_with(command, 'SELECT dpsynth.refresh_on_schedule(');
        END IF;
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.schedule := NULL;
    NEW.retrain_epsilon := NULL;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION dpsynth.remove_cron_job IS
    'Ends a schedule when it is unset, or its tables or their models are dropped';
CREATE OR REPLACE TRIGGER remove_cron_job
BEFORE DELETE OR UPDATE OF schedule, model ON dpsynth.materialization_store
FOR EACH ROW WHEN (OLD.schedule IS NOT NULL) EXECUTE FUNCTION dpsynth.remove_cron_job();
REVOKE ALL ON FUNCTION dpsynth.remove_cron_job FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth_schedule(
    target regclass, schedule text, retrain_epsilon float8 DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_schedule IS
    'Has pg_cron refresh a materialized table, in place of any schedule that it had';

CREATE OR REPLACE FUNCTION dpsynth_unschedule(target regclass) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_unschedule IS
    'Stops the scheduled refreshes of a materialized table; false if it had none';

CREATE OR REPLACE FUNCTION dpsynth.refresh_on_schedule(token uuid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dpsynth_refresh_on_schedule';
COMMENT ON FUNCTION dpsynth.refresh_on_schedule IS 'One scheduled refresh, with its retraining';
-- Training a whole schema, with one guarantee for each person.

CREATE OR REPLACE FUNCTION dpsynth_train_schema(
    target text, source regnamespace, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS regnamespace LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_train_schema IS
    'Charges the budgets of a schema''s tables once, trains them together and creates a model relation for each';

CREATE OR REPLACE FUNCTION dpsynth_plan_schema(
    source regnamespace, epsilon float8, delta float8 DEFAULT 1e-6,
    method text DEFAULT 'dpctgan', options jsonb DEFAULT '{}'
) RETURNS TABLE (table_name text, column_name text, type text, treatment text, reason text,
                 advice text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_plan_schema IS
    'Who owns each table, and how dpsynth_train_schema would treat each column; reads no row and spends no budget';

-- Metrics for any two relations, read with the caller's rights.

CREATE OR REPLACE FUNCTION dpsynth_compare(original regclass, synthetic regclass,
                                           options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8)
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_compare';
COMMENT ON FUNCTION dpsynth_compare IS
    'Fidelity, disclosure risk and utility of one relation as a stand-in for another';

CREATE OR REPLACE FUNCTION dpsynth_compare_verbose(original regclass, synthetic regclass,
                                                   options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'dpsynth_compare';
COMMENT ON FUNCTION dpsynth_compare_verbose IS 'dpsynth_compare, with the reason for each NULL value';

CREATE OR REPLACE FUNCTION dpsynth_compare_schema(original regnamespace, synthetic regnamespace,
                                                  options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_compare_schema IS
    'dpsynth_compare for each table of two schemas, and across the original''s foreign keys';

-- The metrics that training and dpsynth_evaluate record, and who may see them.

SET LOCAL search_path = pg_catalog, pg_temp;

-- One row for each model, so that rights are checked once and a wide table's pairs compress.
CREATE TABLE IF NOT EXISTS dpsynth.metric_store (
    model dpsynth.relation_id NOT NULL,
    ledger_id bigint NOT NULL,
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
    from_holdout boolean[] NOT NULL,
    whole_sources oid[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (ledger_id, model)
);
CREATE INDEX IF NOT EXISTS metric_store_model_idx ON dpsynth.metric_store (model);
-- Exact figures stay out of dumps, which may leave out the rows that they describe.
SELECT pg_extension_config_dump('dpsynth.metric_store', 'WHERE false');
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
COMMENT ON COLUMN dpsynth.metric_store.whole_sources IS
    'The tables of a schema that were joined, each of which a reader must be able to read whole';

CREATE OR REPLACE VIEW dpsynth.metrics WITH (security_barrier) AS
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
      -- No column has an empty name, so that asks for the whole table.
      AND NOT EXISTS (SELECT FROM unnest(s.whole_sources) AS joined
                      WHERE dpsynth.may_read_source(joined, '{""}') IS NOT TRUE)
      -- A foreign server may give each role other rows, and nothing here can tell which.
      AND (NOT s.is_foreign OR rights.is_recorder)
      AND (NOT stored.from_holdout OR rights.may_read_holdout)
    OFFSET 0
) AS figure;
COMMENT ON VIEW dpsynth.metrics IS 'The latest metrics of each model whose source the current user may read';
COMMENT ON COLUMN dpsynth.metrics.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.metrics.metric IS 'What was measured, such as ks or identifiability';
COMMENT ON COLUMN dpsynth.metrics.column_name IS 'The column; NULL for a figure on the whole table';
COMMENT ON COLUMN dpsynth.metrics.other_column IS 'The second column of a pair';
COMMENT ON COLUMN dpsynth.metrics.value IS 'The figure; NULL if it could not be computed';
COMMENT ON COLUMN dpsynth.metrics.reason IS 'Why it could not be computed';
COMMENT ON COLUMN dpsynth.metrics.recorded_at IS 'When the training or evaluation recorded it';

SET LOCAL search_path = @extschema@, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth_evaluate(model regclass, options jsonb DEFAULT '{}')
RETURNS TABLE (metric text, column_name text, other_column text, value float8, reason text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_evaluate IS
    'Compares a model with its source, and records the result in dpsynth.metrics';

CREATE OR REPLACE FUNCTION dpsynth_report(model regclass, options jsonb DEFAULT '{}') RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_report IS
    'One HTML page on a model; with real statistics only if the caller may read its source';

-- Private estimates of a model's error, for every role that may sample it.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.estimate_errors(model regclass)
RETURNS TABLE (metric text, column_name text, other_column text, value float8)
LANGUAGE c STABLE STRICT ROWS 30 AS 'MODULE_PATHNAME', 'dpsynth_estimate_errors';
COMMENT ON FUNCTION dpsynth.estimate_errors IS 'The rows of dpsynth.estimated_errors for one model';

CREATE OR REPLACE VIEW dpsynth.estimated_errors WITH (security_barrier) AS
SELECT m.model, estimate.column_name, estimate.other_column, estimate.value AS error
FROM dpsynth.models m,
     dpsynth.estimate_errors(CASE WHEN m.private AND has_table_privilege(m.model, 'SELECT')
                                  THEN m.model END) AS estimate;
GRANT SELECT ON dpsynth.estimated_errors TO PUBLIC;
COMMENT ON VIEW dpsynth.estimated_errors IS
    'How far each column and strong pair is from the source, judged from noisy counts alone';
COMMENT ON COLUMN dpsynth.estimated_errors.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.estimated_errors.column_name IS 'The column, by its name in the source';
COMMENT ON COLUMN dpsynth.estimated_errors.other_column IS 'The second column of a pair';
COMMENT ON COLUMN dpsynth.estimated_errors.error IS
    'About what share of rows would have to change to match the source';

SET LOCAL search_path = @extschema@, pg_temp;
-- Error bars for a query on models.

CREATE TABLE IF NOT EXISTS dpsynth.replica_store (
    model dpsynth.relation_id NOT NULL,
    chosen_by dpsynth.role_id NOT NULL,
    replicas int NOT NULL
);
CREATE INDEX IF NOT EXISTS replica_store_model_idx ON dpsynth.replica_store (model);
COMMENT ON TABLE dpsynth.replica_store IS 'How many replicas each role''s estimates use';
COMMENT ON COLUMN dpsynth.replica_store.model IS 'The model''s relation';
COMMENT ON COLUMN dpsynth.replica_store.chosen_by IS 'The role that called dpsynth_replicate';
COMMENT ON COLUMN dpsynth.replica_store.replicas IS 'The number that it asked for';
SELECT pg_catalog.pg_extension_config_dump('dpsynth.replica_store',
    $$WHERE model IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> 't')$$);

CREATE OR REPLACE FUNCTION dpsynth_replicate(model regclass, replicas int DEFAULT 20) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_replicate IS
    'Checks that a model can give error bars, and sets how many replicas they come from';

CREATE OR REPLACE FUNCTION dpsynth_replicate_async(model regclass, replicas int DEFAULT 20)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_replicate_async IS
    'Queues a dpsynth_replicate for a background worker, and returns its id';

CREATE OR REPLACE FUNCTION dpsynth_estimate(query text, keys text[] DEFAULT '{}')
RETURNS TABLE (key jsonb, figure text, estimate float8, low float8, high float8)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION dpsynth_estimate IS
    'Runs a query on models, and gives a 95% interval for the real value of each of its numbers';
-- Keeping the catalog right through DDL. These run on everyone's DDL, so they are written in
-- PL/pgSQL, which keeps its plans, and touch no row that belongs to an unrelated relation. A plan
-- made while a store was small must still use its index when the store has grown.

CREATE OR REPLACE FUNCTION dpsynth.touched_roots(attached oid) RETURNS SETOF oid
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
CREATE OR REPLACE FUNCTION dpsynth.record_owner(root oid, last_owner oid DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_owner oid := coalesce(last_owner, (SELECT relowner FROM pg_class WHERE oid = root));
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

CREATE OR REPLACE FUNCTION dpsynth.rename_unit(links dpsynth.link_store[], old_name name, new_name name)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE dpsynth.ledger_store SET unit = new_name
    WHERE unit = old_name AND coalesce(unit_budgets, budgets) && ARRAY(
        SELECT budget FROM dpsynth.link_store
        WHERE is_home AND relation IN (SELECT relation FROM unnest(links)));
END
$$;
COMMENT ON FUNCTION dpsynth.rename_unit IS 'Follows the renaming of a unit column in the ledger';

CREATE OR REPLACE FUNCTION dpsynth.follow_ddl() RETURNS event_trigger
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
CREATE OR REPLACE FUNCTION dpsynth.forget_model() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM dpsynth.metric_store WHERE model = OLD.model;
    DELETE FROM dpsynth.recipe_store WHERE model = OLD.model;
    DELETE FROM dpsynth.replica_store WHERE model = OLD.model;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.forget_model IS 'Removes the metrics and options of a deleted model';

CREATE OR REPLACE TRIGGER forget_model AFTER DELETE ON dpsynth.model_store
FOR EACH ROW EXECUTE FUNCTION dpsynth.forget_model();
ALTER TABLE dpsynth.model_store ENABLE ALWAYS TRIGGER forget_model;

-- Names stay behind, so that a table loaded under one of them inherits the spend.
CREATE OR REPLACE FUNCTION dpsynth.forget_relations(dropped oid[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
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
COMMENT ON FUNCTION dpsynth.forget_relations IS 'Removes relations from the catalog';

-- REASSIGN OWNED fires no trigger, so a DROP is the last chance to learn the owner. Being STABLE,
-- this function reads pg_class as it was before the DROP.
CREATE OR REPLACE FUNCTION dpsynth.forget_dropped() RETURNS event_trigger
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    dropped oid[] := ARRAY(
        SELECT objid FROM pg_event_trigger_dropped_objects()
        WHERE object_type IN ('table', 'foreign table', 'view', 'materialized view'));
BEGIN
    IF cardinality(dropped) > 0 THEN
        PERFORM dpsynth.record_owner(c.oid, c.relowner) FROM pg_class c
        WHERE c.oid = ANY (dropped) AND EXISTS (
            SELECT FROM dpsynth.link_store WHERE relation = c.oid AND owner <> c.relowner);
        PERFORM dpsynth.forget_relations(dropped);
    END IF;
END
$$;
COMMENT ON FUNCTION dpsynth.forget_dropped IS 'Removes dropped relations from the catalog';

CREATE EVENT TRIGGER dpsynth_forget_dropped ON sql_drop EXECUTE FUNCTION dpsynth.forget_dropped();
ALTER EVENT TRIGGER dpsynth_forget_dropped ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_forget_dropped IS 'Removes dropped relations from the catalog';

REVOKE EXECUTE ON FUNCTION dpsynth.touched_roots, dpsynth.record_owner, dpsynth.rename_unit,
    dpsynth.follow_ddl, dpsynth.forget_model, dpsynth.forget_relations, dpsynth.forget_dropped
    FROM PUBLIC;

-- Logical replication takes the catalog only if asked to, and exact metrics never.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.metrics_are_published() RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_publication WHERE puballtables)
    OR EXISTS (SELECT FROM pg_publication_namespace WHERE pnnspid = to_regnamespace('dpsynth'))
    OR EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = 'dpsynth.metric_store'::regclass);
COMMENT ON FUNCTION dpsynth.metrics_are_published IS 'Whether a publication takes dpsynth.metric_store';

CREATE OR REPLACE FUNCTION dpsynth.skip_if_published() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN NOT dpsynth.metrics_are_published() THEN NEW END;
END
$$;
COMMENT ON FUNCTION dpsynth.skip_if_published IS 'Records no metrics while their table is published';

CREATE OR REPLACE TRIGGER skip_if_published BEFORE INSERT ON dpsynth.metric_store
FOR EACH ROW EXECUTE FUNCTION dpsynth.skip_if_published();
ALTER TABLE dpsynth.metric_store ENABLE ALWAYS TRIGGER skip_if_published;

CREATE OR REPLACE FUNCTION dpsynth.refuse_if_published() RETURNS trigger
AS 'MODULE_PATHNAME', 'dpsynth_refuse_if_published' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.refuse_if_published IS 'Refuses under a publication FOR ALL TABLES';

-- Imports and materializations. All else that starts to fill the catalog goes through the ledger.
CREATE OR REPLACE TRIGGER refuse_if_published BEFORE INSERT ON dpsynth.model_store
EXECUTE FUNCTION dpsynth.refuse_if_published();
CREATE OR REPLACE TRIGGER refuse_if_published BEFORE INSERT ON dpsynth.materialization_store
EXECUTE FUNCTION dpsynth.refuse_if_published();

CREATE OR REPLACE FUNCTION dpsynth.follow_publication() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'dpsynth_follow_publication' LANGUAGE c;
COMMENT ON FUNCTION dpsynth.follow_publication IS 'Checks a publication that may take the catalog';

CREATE EVENT TRIGGER dpsynth_follow_publication ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION')
EXECUTE FUNCTION dpsynth.follow_publication();
ALTER EVENT TRIGGER dpsynth_follow_publication ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER dpsynth_follow_publication IS 'Keeps the catalog out of logical replication';

REVOKE EXECUTE ON FUNCTION dpsynth.metrics_are_published, dpsynth.skip_if_published,
    dpsynth.refuse_if_published, dpsynth.follow_publication FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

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
-- A table that is materialized from a non-private model is as secret as the source, whatever
-- grants it has or gets. Row security says so, since it leaves the table a plain one.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE OR REPLACE FUNCTION dpsynth.require_source_reader(target regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'dpsynth_require_source_reader' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION dpsynth.require_source_reader IS
    'True if the current user may read the source of a materialized table; otherwise an error';

CREATE OR REPLACE FUNCTION dpsynth.restrict_to_source_readers(target oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
    IF (SELECT NOT relrowsecurity FROM pg_class WHERE oid = target) THEN
        EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY;'
                       'DROP POLICY IF EXISTS dpsynth_not_private ON %1$s;'
                       'CREATE POLICY dpsynth_not_private ON %1$s '
                       'USING ((SELECT dpsynth.require_source_reader(%1$L)))', target::regclass);
    END IF;
END
$$;
COMMENT ON FUNCTION dpsynth.restrict_to_source_readers IS 'Puts that policy on a table';

CREATE OR REPLACE FUNCTION dpsynth.restrict_copy() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM dpsynth.restrict_to_source_readers(NEW.target);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.restrict_copy IS 'Restricts a table as it gets non-private rows';

-- A restore brings an older time, and the policy with it.
CREATE OR REPLACE TRIGGER restrict_copy AFTER INSERT OR UPDATE ON dpsynth.materialization_store
FOR EACH ROW WHEN (NOT NEW.private AND NEW.refreshed_at >= now())
EXECUTE FUNCTION dpsynth.restrict_copy();
ALTER TABLE dpsynth.materialization_store ENABLE ALWAYS TRIGGER restrict_copy;

-- Who may read a model's new source says nothing about the rows that were drawn from its old one.
CREATE OR REPLACE FUNCTION dpsynth.close_copies() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE dpsynth.materialization_store SET is_of_former_source = true
    WHERE model = NEW.model AND NOT private;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.close_copies IS
    'Keeps a model''s non-private tables to their owners until they are refreshed';

CREATE OR REPLACE TRIGGER close_copies AFTER UPDATE ON dpsynth.model_store
FOR EACH ROW WHEN (NEW.source IS NOT NULL AND (NEW.source::oid IS DISTINCT FROM OLD.source::oid
                                               OR NOT NEW.columns @> OLD.columns))
EXECUTE FUNCTION dpsynth.close_copies();
ALTER TABLE dpsynth.model_store ENABLE ALWAYS TRIGGER close_copies;

REVOKE EXECUTE ON FUNCTION dpsynth.restrict_to_source_readers, dpsynth.restrict_copy,
    dpsynth.close_copies FROM PUBLIC;

-- Those that an earlier version made.
SELECT dpsynth.restrict_to_source_readers(target) FROM dpsynth.materialization_store WHERE NOT private;

SET LOCAL search_path = @extschema@, pg_temp;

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

