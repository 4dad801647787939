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

