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


