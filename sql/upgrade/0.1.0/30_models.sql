ALTER TABLE dpsynth.model_store
    ADD unit text, ADD schema_id uuid, ADD position int, ADD table_name name,
    ADD parents dpsynth.relation_id[], ADD parent_columns text[], ADD priors text;
