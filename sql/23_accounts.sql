-- What is spent and what is left. Only the extension's own code calls these functions.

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

CREATE OR REPLACE FUNCTION dpsynth.balance(linked bigint[], homes bigint[])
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

CREATE OR REPLACE FUNCTION dpsynth.may_spend(homes bigint[], owner oid, candidate oid) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(candidate, owner, 'USAGE') OR EXISTS (
    SELECT FROM dpsynth.spender_store s
    WHERE s.budget = ANY (homes) AND pg_has_role(candidate, s.spender::oid, 'USAGE'));
COMMENT ON FUNCTION dpsynth.may_spend IS 'Whether a role is the owner or one that the owner named';

CREATE OR REPLACE FUNCTION dpsynth.open_account(root oid, new_budget bigint)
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
CREATE OR REPLACE FUNCTION dpsynth.accounts()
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

CREATE OR REPLACE FUNCTION dpsynth.budgets_for(viewer oid)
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

CREATE OR REPLACE FUNCTION dpsynth.ledger_for(viewer oid)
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

