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

