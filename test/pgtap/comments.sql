-- Every function, relation and column of the extension explains itself to \d+ and \df+.
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(4);

CREATE TEMPORARY VIEW members AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'dpsynth');

CREATE TEMPORARY VIEW relations AS
SELECT objid FROM members JOIN pg_class ON (classid, objid) = (pg_class.tableoid, oid)
WHERE relkind IN ('r', 'v');

SELECT ok('dpsynth_train'::regproc IN (SELECT objid FROM members)
          AND 'dpsynth.ledger'::regclass IN (SELECT objid FROM relations),
          'the extension''s objects are found');

SELECT is_empty($$
    SELECT objid::regprocedure FROM members
    WHERE classid = 'pg_proc'::regclass AND obj_description(objid, 'pg_proc') IS NULL
$$, 'every function has a comment');

SELECT is_empty($$
    SELECT objid::regclass FROM relations WHERE obj_description(objid, 'pg_class') IS NULL
$$, 'every table and view has a comment');

SELECT is_empty($$
    SELECT objid::regclass, attname FROM relations JOIN pg_attribute ON attrelid = objid
    WHERE attnum > 0 AND NOT attisdropped AND col_description(objid, attnum) IS NULL
$$, 'every column has a comment');

SELECT * FROM finish();
ROLLBACK;
