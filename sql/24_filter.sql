-- How charges add up, and which still fit: the Gaussian filter that docs/privacy.md proves sound.
--
-- Each training is as private as a Gaussian mechanism of some mu, but for a fixed part of its
-- delta. Mu adds in squares, and delta plainly. The epsilons of 0.1.0 come off the cap plainly.
-- A plain sum of epsilons is never below the Gaussian total, so where it stands in for that total
-- it only keeps rounding from refusing a training that fits exactly.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Sums are exact in the decimals that users write, so ten charges of 0.1 make 1.
CREATE OR REPLACE FUNCTION dpsynth.as_written(amount float8) RETURNS numeric
LANGUAGE sql IMMUTABLE STRICT SET extra_float_digits = 1
RETURN amount::text::numeric;
COMMENT ON FUNCTION dpsynth.as_written IS 'The shortest decimal that reads back as this number';

-- Rounds down, so that whatever is reported as left can be spent.
CREATE OR REPLACE FUNCTION dpsynth.remainder(cap numeric, spent numeric) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT
RETURN CASE WHEN cap - spent < 1e-300 THEN 0
            WHEN dpsynth.as_written((cap - spent)::float8) <= cap - spent THEN (cap - spent)::float8
            ELSE ((cap - spent) * (1 - 3e-16))::float8 END;
COMMENT ON FUNCTION dpsynth.remainder IS 'What is left of a cap';

CREATE OR REPLACE FUNCTION dpsynth.gaussian_mu(epsilon float8, delta float8) RETURNS float8
AS 'MODULE_PATHNAME', 'dpsynth_gaussian_mu' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION dpsynth.gaussian_mu IS 'The mu that a training at this epsilon and delta keeps to';

CREATE OR REPLACE FUNCTION dpsynth.gaussian_epsilon(mu float8, delta float8) RETURNS float8
AS 'MODULE_PATHNAME', 'dpsynth_gaussian_epsilon' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION dpsynth.gaussian_epsilon IS 'The inverse of dpsynth.gaussian_mu';

CREATE OR REPLACE FUNCTION dpsynth.total(charges dpsynth.ledger_store[])
RETURNS TABLE (epsilon numeric, delta numeric, plain_epsilon numeric, gaussian_epsilons numeric,
               gaussian_deltas numeric, mu_squared float8)
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT trim_scale(plain + least(epsilons, ceil(1e6 * composed + 1e-3)::numeric / 1e6)),
           delta, plain, epsilons, deltas, mu_squared
    FROM (SELECT coalesce(sum(delta), 0) AS delta,
                 coalesce(sum(epsilon) FILTER (WHERE mu IS NULL), 0) AS plain,
                 coalesce(sum(epsilon) FILTER (WHERE mu IS NOT NULL), 0) AS epsilons,
                 coalesce(sum(delta) FILTER (WHERE mu IS NOT NULL), 0) AS deltas,
                 coalesce(sum(mu * mu ORDER BY id), 0) AS mu_squared
          FROM unnest(charges)) AS sums,
         dpsynth.gaussian_epsilon(sqrt(mu_squared), deltas::float8) AS composed;
END;
COMMENT ON FUNCTION dpsynth.total IS
    'The epsilon and delta of some private charges together, and the sums that they come from';

CREATE OR REPLACE FUNCTION dpsynth.charges_on(linked bigint[]) RETURNS dpsynth.ledger_store[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT e FROM dpsynth.ledger_store e
             WHERE e.budgets && linked AND e.epsilon < 'Infinity');
COMMENT ON FUNCTION dpsynth.charges_on IS 'The private charges on any of some budgets, each once';

CREATE OR REPLACE FUNCTION dpsynth.cap(linked bigint[], homes bigint[])
RETURNS TABLE (epsilon numeric, delta numeric, is_for_view boolean, set_by name)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT least(coalesce(own.epsilon, 10), inherited.epsilon),
           least(coalesce(own.delta, 1e-4), inherited.delta),
           coalesce(own.is_for_view, false), own.set_by
    FROM (SELECT) AS always
    LEFT JOIN LATERAL (
        SELECT * FROM dpsynth.cap_store c WHERE c.budget = ANY (homes) ORDER BY c.id DESC LIMIT 1
    ) AS own ON true,
    -- A cap that came with an attached or replaced table holds until the owner sets a new one.
    LATERAL (
        SELECT min(last.epsilon) AS epsilon, min(last.delta) AS delta
        FROM (SELECT DISTINCT ON (c.budget) c.* FROM dpsynth.cap_store c
              WHERE c.budget = ANY (linked) AND c.budget <> ALL (coalesce(own.overrides, '{}'))
              ORDER BY c.budget, c.id DESC) AS last
    ) AS inherited;
END;
COMMENT ON FUNCTION dpsynth.cap IS 'The cap in force on a set of budgets';

CREATE OR REPLACE FUNCTION dpsynth.fits(linked bigint[], homes bigint[], asked_epsilon float8,
                                        asked_delta float8, times bigint)
RETURNS boolean LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN spent.delta + deltas > cap.delta THEN false
                WHEN spent.gaussian_epsilons + epsilons <= room THEN true
                -- No one model claims more than the cap, whatever delta the others left unused.
                WHEN dpsynth.as_written(asked_epsilon) > room THEN false
                ELSE spent.mu_squared + times * dpsynth.gaussian_mu(asked_epsilon, asked_delta) ^ 2
                     <= dpsynth.gaussian_mu(room::float8,
                                            (spent.gaussian_deltas + deltas)::float8) ^ 2 END
    FROM dpsynth.cap(linked, homes) AS cap, dpsynth.total(dpsynth.charges_on(linked)) AS spent,
    LATERAL (SELECT cap.epsilon - spent.plain_epsilon, times * dpsynth.as_written(asked_epsilon),
                    times * dpsynth.as_written(asked_delta)) AS asked(room, epsilons, deltas);
END;
COMMENT ON FUNCTION dpsynth.fits IS 'Whether so many more trainings would stay within the cap';

-- The Gaussian answer is rounded down to four decimals, so that it can be typed and spent.
CREATE OR REPLACE FUNCTION dpsynth.epsilon_left(linked bigint[], homes bigint[], asked_delta float8)
RETURNS float8 LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN usable_delta = 0 OR room = 0 THEN 0
                WHEN room > 1e9 THEN plainly_left
                ELSE greatest(plainly_left, least(room, floor(1e4 * dpsynth.gaussian_epsilon(
                    sqrt(greatest(0, dpsynth.gaussian_mu(
                        room, spent.gaussian_deltas::float8 + usable_delta) ^ 2 * (1 - 1e-9)
                        - spent.mu_squared)), usable_delta)) / 1e4)) END
    FROM dpsynth.cap(linked, homes) AS cap, dpsynth.total(dpsynth.charges_on(linked)) AS spent,
         dpsynth.remainder(cap.epsilon, spent.plain_epsilon) AS room,
         dpsynth.remainder(cap.epsilon, spent.plain_epsilon + spent.gaussian_epsilons)
             AS plainly_left,
         least(asked_delta, dpsynth.remainder(cap.delta, spent.delta)) AS usable_delta;
END;
COMMENT ON FUNCTION dpsynth.epsilon_left IS
    'The largest training that fits at a delta, or at what is left of delta if that is less';

REVOKE EXECUTE ON FUNCTION dpsynth.as_written, dpsynth.remainder, dpsynth.gaussian_mu,
    dpsynth.gaussian_epsilon, dpsynth.total, dpsynth.charges_on, dpsynth.cap, dpsynth.fits,
    dpsynth.epsilon_left FROM PUBLIC;

SET LOCAL search_path = @extschema@, pg_temp;

