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

