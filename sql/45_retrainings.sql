-- How long a budget lasts under a schedule of retrainings.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The values that one field of a schedule allows. Names stand for their places, from `low`.
CREATE OR REPLACE FUNCTION dpsynth.cron_values(field text, low int, high int, names text[])
RETURNS int[] LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT array_agg(DISTINCT value)
    FROM string_to_table(field, ',') AS item,
         regexp_match(item, '^(?:\*|(\d\d?|[a-z]+)(?:-(\d\d?|[a-z]+))?)(?:/([1-9]\d{0,8}))?$') AS part,
    LATERAL (SELECT array_agg(CASE WHEN bound ~ '^\d' THEN bound::int
                                   ELSE array_position(names, left(bound, 3)) - 1 + low END
                              ORDER BY place)
             FROM unnest(part[1:2]) WITH ORDINALITY AS given(bound, place)) AS parsed(bounds),
         generate_series(coalesce(bounds[1], low), coalesce(bounds[2], bounds[1], high),
                         coalesce(part[3]::int, 1)) AS value
    WHERE cardinality(part) > 0;
END;
COMMENT ON FUNCTION dpsynth.cron_values IS 'The values that a field of a cron schedule allows';

CREATE OR REPLACE FUNCTION dpsynth.nth_run(schedule text, n bigint, after timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    zone text := coalesce(nullif(current_setting('cron.timezone', true), ''), 'GMT');
    start timestamp := after AT TIME ZONE zone;
    seconds text := substring(lower(schedule), '^\s*(\d\d?)\s*seconds?\s*$');
    fields text[] := regexp_split_to_array(coalesce(
        '{"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *",
          "@weekly": "0 0 * * 0", "@daily": "0 0 * * *", "@midnight": "0 0 * * *",
          "@hourly": "0 * * * *"}'::jsonb ->> lower(trim(schedule)), lower(trim(schedule))), '\s+');
    times time[] := ARRAY(SELECT make_time(hour, minute, 0)
                          FROM unnest(dpsynth.cron_values(fields[1], 0, 59, NULL)) AS minute,
                               unnest(dpsynth.cron_values(fields[2], 0, 23, NULL)) AS hour
                          WHERE minute < 60 AND hour < 24 ORDER BY 1);
    days int[] := dpsynth.cron_values(fields[3], 1, 31, NULL);
    months int[] := dpsynth.cron_values(fields[4], 1, 12,
                                        '{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}');
    weekdays int[] := dpsynth.cron_values(fields[5], 0, 7, '{sun,mon,tue,wed,thu,fri,sat}');
    day date := start::date - 1;
    is_day boolean;
    is_weekday boolean;
BEGIN
    IF seconds IS NOT NULL THEN
        RETURN after + n * (seconds || ' seconds')::interval;
    END IF;
    WHILE day < start + interval '100 years' LOOP
        day := day + 1;
        CONTINUE WHEN (extract(month FROM day) = ANY (months)) IS NOT TRUE;
        is_day := extract(day FROM day) = ANY (coalesce(days, '{}'))
                  OR (fields[3] = '$' AND extract(day FROM day + 1) = 1);
        is_weekday := ARRAY[extract(dow FROM day), extract(isodow FROM day)]::int[] && weekdays;
        -- In cron, a day of the month and a weekday that are both given are alternatives.
        CONTINUE WHEN CASE WHEN fields[3] LIKE '*%' OR fields[5] LIKE '*%' THEN is_day AND is_weekday
                           ELSE is_day OR is_weekday END IS NOT TRUE;
        IF day = start::date THEN
            n := n + width_bucket(start::time, times);
        END IF;
        IF n <= cardinality(times) THEN
            RETURN (day + times[n]) AT TIME ZONE zone;
        END IF;
        n := n - cardinality(times);
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION dpsynth.nth_run IS
    'When pg_cron will start a job for the nth time; NULL if not within 100 years';

CREATE OR REPLACE FUNCTION dpsynth.times_that_fit(linked bigint[], homes bigint[], epsilon float8,
                                                  delta float8)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    fitting bigint := 0;
    too_many bigint := 1;
    middle bigint;
BEGIN
    WHILE dpsynth.fits(linked, homes, epsilon, delta, too_many) LOOP
        fitting := too_many;
        too_many := 2 * too_many;
    END LOOP;
    WHILE too_many - fitting > 1 LOOP
        middle := (fitting + too_many) / 2;
        IF dpsynth.fits(linked, homes, epsilon, delta, middle) THEN
            fitting := middle;
        ELSE
            too_many := middle;
        END IF;
    END LOOP;
    RETURN fitting;
END
$$;
COMMENT ON FUNCTION dpsynth.times_that_fit IS 'How many more trainings of one size a budget allows';

-- A retraining pays where the model's last training did, and at the same delta.
CREATE OR REPLACE FUNCTION dpsynth.retrainings_for(viewer oid, retrained oid, asked_epsilon float8)
RETURNS bigint LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT min(dpsynth.times_that_fit(a.linked, a.homes, asked_epsilon, e.delta))
    FROM dpsynth.model_store m JOIN dpsynth.ledger_store e ON e.id = m.ledger_id,
         dpsynth.accounts() AS a
    WHERE m.model = retrained AND m.private AND e.delta > 0
      AND asked_epsilon > 0 AND asked_epsilon < 'Infinity'
      AND (a.source = m.source OR (a.homes && e.budgets AND NOT EXISTS (
          SELECT FROM pg_class WHERE oid = a.source AND relkind = 'v' AND oid <> e.source)))
    HAVING bool_and(dpsynth.may_spend(a.homes, a.owner, viewer));
END;
COMMENT ON FUNCTION dpsynth.retrainings_for IS
    'How many retrainings of a model fit; NULL unless the role may spend on them';

REVOKE EXECUTE ON FUNCTION dpsynth.cron_values, dpsynth.nth_run, dpsynth.times_that_fit,
    dpsynth.retrainings_for FROM PUBLIC;

CREATE OR REPLACE FUNCTION dpsynth.retrainings(model regclass, epsilon float8, schedule text,
                                               OUT retrainings_left bigint,
                                               OUT runs_out_at timestamptz)
AS 'MODULE_PATHNAME', 'dpsynth_retrainings' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION dpsynth.retrainings IS
    'How many scheduled retrainings fit and when the first is refused, for those who may spend';

SET LOCAL search_path = @extschema@, pg_temp;

