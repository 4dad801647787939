-- dpsynth.may_read_source: every modelled column, with no row security filter in force.
BEGIN;
CREATE EXTENSION pgtap;
SELECT no_plan();

CREATE ROLE source_reader;
CREATE ROLE source_keeper;
CREATE SCHEMA readable AUTHORIZATION source_keeper;
GRANT USAGE ON SCHEMA readable TO source_reader;
SET LOCAL search_path = readable, public;
SET LOCAL ROLE source_keeper;

CREATE TABLE whole (a int, b int);
CREATE TABLE partly (a int, b int);
CREATE TABLE closed (a int);
CREATE TABLE filtered (a int);
ALTER TABLE filtered ENABLE ROW LEVEL SECURITY;
CREATE TABLE forced (a int);
ALTER TABLE forced ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE VIEW lent AS SELECT a FROM closed WHERE now() > '2000-01-01';
CREATE VIEW unfiltered AS TABLE filtered;
CREATE VIEW over_forced AS SELECT a FROM whole WHERE a IN (TABLE forced);
CREATE VIEW invoked_whole WITH (security_invoker) AS TABLE whole;
CREATE VIEW invoked_closed WITH (security_invoker) AS TABLE closed;
CREATE VIEW invoked_filtered WITH (security_invoker) AS TABLE filtered;
CREATE VIEW invoked_a WITH (security_invoker) AS SELECT a FROM partly;
CREATE VIEW invoked_row WITH (security_invoker) AS SELECT partly::text AS a FROM partly;
CREATE VIEW nested AS TABLE invoked_filtered;
CREATE VIEW by_user AS SELECT a FROM closed WHERE a::text = current_user;
CREATE VIEW by_setting AS SELECT a FROM closed WHERE a::text = current_setting('application_name');
CREATE VIEW by_process AS SELECT a FROM closed WHERE a = pg_backend_pid();
GRANT SELECT ON ALL TABLES IN SCHEMA readable TO source_reader;
REVOKE SELECT ON partly, closed FROM source_reader;
GRANT SELECT (a) ON partly TO source_reader;
RESET ROLE;

SELECT is(dpsynth.may_read_source(to_regclass(source), columns::name[], 'source_' || role), expected,
          format('%s reading %s of %s', role, coalesce(columns, 'all'), source))
FROM (VALUES ('reader', 'whole', NULL, true), ('reader', 'whole', '{a,gone}', true),
             ('reader', 'partly', '{a}', true), ('reader', 'partly', '{a,b}', false),
             ('reader', 'partly', NULL, false), ('reader', 'partly', '{a,gone}', false),
             ('reader', 'closed', '{}', false), ('keeper', 'closed', '{a}', true),
             ('reader', 'filtered', '{a}', false), ('keeper', 'filtered', '{a}', true),
             ('keeper', 'forced', '{a}', false), ('reader', 'lent', '{a}', true),
             ('reader', 'unfiltered', '{a}', true), ('reader', 'over_forced', '{a}', false),
             ('reader', 'invoked_whole', '{a}', true), ('reader', 'invoked_closed', '{a}', false),
             ('reader', 'invoked_filtered', '{a}', false), ('reader', 'nested', '{a}', false),
             ('reader', 'invoked_a', '{a}', true), ('reader', 'invoked_row', '{a}', false),
             ('reader', 'by_user', '{a}', false), ('keeper', 'by_user', '{a}', true),
             ('reader', 'by_setting', '{a}', false), ('reader', 'by_process', '{a}', false),
             ('reader', 'gone', '{a}', false)) AS cases(role, source, columns, expected);

SELECT ok(NOT dpsynth.may_read_source(1, NULL), 'nobody reads a source that is gone');
SET LOCAL row_security = off;
SELECT ok(NOT dpsynth.may_read_source('filtered', NULL, 'source_reader'),
          'turning row_security off lifts no filter');
ALTER ROLE source_reader BYPASSRLS;
SELECT ok(dpsynth.may_read_source('filtered', NULL, 'source_reader'), 'BYPASSRLS does');
REVOKE SELECT ON forced FROM source_reader;
SELECT ok(NOT dpsynth.may_read_source('over_forced', NULL, 'source_reader'),
          'but not a filter on the owner of a view');
REVOKE SELECT ON closed FROM source_keeper;
SELECT ok(NOT dpsynth.may_read_source('lent', NULL, 'source_reader'),
          'a view is closed once its owner cannot read it');
REVOKE USAGE ON SCHEMA readable FROM source_reader;
SELECT ok(NOT dpsynth.may_read_source('whole', NULL, 'source_reader'), 'the schema must be open');

SELECT * FROM finish();
ROLLBACK;
