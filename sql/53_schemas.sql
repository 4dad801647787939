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
