ALTER TABLE dpsynth.metric_store
    ADD whole_sources oid[] NOT NULL DEFAULT '{}',
    DROP CONSTRAINT metric_store_pkey,
    ADD PRIMARY KEY (ledger_id, model);
