\echo Use "CREATE EXTENSION dpsynth" to load this file. \quit

-- The catalog: private tables named *_store, under views that show each role what it may see.
CREATE SCHEMA dpsynth;
GRANT USAGE ON SCHEMA dpsynth TO PUBLIC;
COMMENT ON SCHEMA dpsynth IS 'Models, privacy spend, jobs and metrics of the dpsynth extension';

