ALTER TABLE dpsynth.job_store ADD source_schema name, ADD replicas int;
