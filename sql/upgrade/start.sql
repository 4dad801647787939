\echo Use "ALTER EXTENSION dpsynth UPDATE" to load this file. \quit

-- An update runs this file, the migrations in the old version's folder, and then the parts.

SET LOCAL search_path = pg_catalog, pg_temp;

-- They must not run on a half-migrated catalog. The parts create them again.
DROP EVENT TRIGGER dpsynth_follow_ddl;
DROP EVENT TRIGGER dpsynth_forget_dropped;
DROP EVENT TRIGGER IF EXISTS dpsynth_follow_publication;

