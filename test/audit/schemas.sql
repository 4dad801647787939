-- Black-box, for a schema: the canary is one person with 5,000 rows, two tables down. Each line of
-- output is one trial, for schemas.c: the scores without the canary, and then those with it.
\set ON_ERROR_STOP on
SET client_min_messages = warning;

CREATE PROCEDURE create_shop(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE SCHEMA %1$I; SET LOCAL search_path = %1$I, public', name);
    CREATE TABLE products AS SELECT generate_series(0, 40) AS code;
    ALTER TABLE products ADD PRIMARY KEY (code);
    CREATE TABLE people (id int PRIMARY KEY);
    CREATE TABLE orders (id int PRIMARY KEY, person int NOT NULL REFERENCES people);
    CREATE TABLE lines (order_id int NOT NULL REFERENCES orders,
                        code int NOT NULL REFERENCES products, price int, note text);
    INSERT INTO people SELECT generate_series(1, 500);
    INSERT INTO orders SELECT i, 1 + i % 500 FROM generate_series(1, 750) AS i;
    INSERT INTO lines SELECT 1 + i % 750, 1 + i % 40, i % 9, 'usual' FROM generate_series(1, 1000) AS i;
    PERFORM dpsynth_set_budget(t, 'Infinity', 1) FROM unnest('{people,orders,lines}'::regclass[]) AS t;
END $$;
CALL create_shop('without_canary');
CALL create_shop('with_canary');
INSERT INTO with_canary.people VALUES (0);
INSERT INTO with_canary.orders SELECT -i, 0 FROM generate_series(1, 100) AS i;
INSERT INTO with_canary.lines SELECT -1 - i % 100, 0, 1e9, 'canary' FROM generate_series(1, 5000) AS i;

CREATE FUNCTION attack(source regnamespace) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM dpsynth_train_schema('synth', source, 1, 1e-5, 'mst',
                                 '{"unit": "people", "public": ["products"], "replace": true}');
    RETURN (SELECT concat_ws(' ', count(*), coalesce(max(price), 0),
                             count(*) FILTER (WHERE note = 'canary'),
                             count(*) FILTER (WHERE code = 0)) FROM synth.lines);
END $$;

SELECT $$SELECT attack('without_canary') || ' ' || attack('with_canary')$$
FROM generate_series(1, 120) \gexec
