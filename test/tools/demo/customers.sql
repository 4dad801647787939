-- An invented customer table, for the demo and for the examples in the docs.
-- The setting customers.rows changes its size.
CREATE TABLE customers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email text NOT NULL UNIQUE,
    age int NOT NULL CHECK (age >= 18),
    region text NOT NULL,
    plan text NOT NULL,
    income numeric(10, 2),
    joined_on date NOT NULL,
    left_on date CHECK (left_on >= joined_on),
    churned boolean NOT NULL
);

DO $$ BEGIN PERFORM setseed(0.5); END $$;

WITH people AS MATERIALIZED (
    SELECT i, 18 + floor(32 * (random() + random() * random()))::int AS age,
           1 + floor(4 * random() ^ 1.5)::int AS region,
           date '2019-01-01' + floor(1800 * sqrt(random()))::int AS joined_on
    FROM generate_series(1, coalesce(current_setting('customers.rows', true)::int, 20000)) AS i
), earners AS MATERIALIZED (
    SELECT *, (14000 + 700 * least(age, 55)) * exp(random() + random() - 0.15 * region) AS income
    FROM people
), subscribers AS MATERIALIZED (
    SELECT *, width_bucket(income * (0.7 + 0.6 * random()), ARRAY[70000, 120000]::float8[]) AS tier
    FROM earners
), outcomes AS MATERIALIZED (
    SELECT *, random() < 0.5 - 0.12 * tier - 0.003 * age AS churned FROM subscribers
)
INSERT INTO customers (email, age, region, plan, income, joined_on, left_on, churned)
SELECT 'customer' || i || '@example.com', age, (ARRAY['north', 'east', 'south', 'west'])[region],
       (ARRAY['free', 'plus', 'premium'])[tier + 1], CASE WHEN random() > 0.05 THEN income END,
       joined_on, CASE WHEN churned THEN joined_on + floor(400 * random())::int END, churned
FROM outcomes;
