ALTER TABLE dpsynth.materialization_store
    ADD first_of_set bigint, ADD scale float8, ADD rules jsonb NOT NULL DEFAULT '[]',
    ADD is_of_former_source boolean NOT NULL DEFAULT false;
DROP FUNCTION dpsynth.fill_statement, dpsynth.schedule_refresh, dpsynth.refresh_on_schedule,
    dpsynth.cron_command;

-- Schedules go on, with a token in place of their number.
CREATE TABLE dpsynth.schedule_store (
    token uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    set_id bigint NOT NULL UNIQUE,
    port text NOT NULL DEFAULT current_setting('port')
);
INSERT INTO dpsynth.schedule_store (set_id)
SELECT id FROM dpsynth.materialization_store WHERE schedule IS NOT NULL;
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        UPDATE cron.job SET command = format('SELECT dpsynth.refresh_on_schedule(%L)', token)
        FROM dpsynth.schedule_store
        WHERE command = format('SELECT dpsynth.refresh_on_schedule(%s)', set_id)
          AND database = current_database();
    END IF;
END $$;
