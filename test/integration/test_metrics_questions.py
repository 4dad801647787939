"""The questions that dashboards ask: their errors against SQL's, and that no fault goes unseen."""

import json

import psycopg
import pytest
from psycopg import errors

FAIR = 0.25

SHOP = """
    CREATE SCHEMA {0};
    SELECT setseed({1});
    CREATE TABLE {0}.products (code int PRIMARY KEY, list_price numeric);
    INSERT INTO {0}.products SELECT i, 1 + i * 7 % 30 FROM generate_series(1, 30) AS i;
    CREATE TABLE {0}.customers (id int PRIMARY KEY, city text, state text, joined date);
    INSERT INTO {0}.customers
    SELECT i, 'city ' || city, 'state ' || city / 3, date '2020-01-01' + (random() * 700)::int
    FROM (SELECT i, floor(random() * 9)::int AS city FROM generate_series(1, 2000) AS i) AS c;
    CREATE TABLE {0}.orders (id int PRIMARY KEY, customer int REFERENCES {0}.customers,
                             placed timestamptz, paid timestamptz, wait int, channel text,
                             total numeric);
    INSERT INTO {0}.orders
    SELECT row_number() OVER (), id, placed, placed + wait * interval '1 minute', wait,
           CASE WHEN state = 'state 0' THEN 'post' WHEN id % 2 = 0 THEN 'web' ELSE 'shop' END
    FROM (SELECT id, state, (random() * 90)::int AS wait,
                 (date_trunc('week', joined + 7 * n + 7) AT TIME ZONE 'UTC' + floor(random() * 5)
                  * interval '1 day' + (9 + random() * 8) * interval '1 hour') AT TIME ZONE 'UTC'
                 AS placed
          FROM {0}.customers, generate_series(1, CASE WHEN id % 5 = 0 THEN 7 ELSE 1 END) AS n) AS o;
    CREATE TABLE {0}.lines (order_id int REFERENCES {0}.orders, line int,
                            code int REFERENCES {0}.products, quantity int, price numeric,
                            amount numeric, PRIMARY KEY (order_id, line));
    INSERT INTO {0}.lines
    SELECT id, line, code, quantity, list_price, quantity * list_price
    FROM (SELECT id, line, 1 + floor(random() * 30) AS code, 1 + floor(random() * 5) AS quantity
          FROM {0}.orders, generate_series(1, 1 + id % 3) AS line) AS l
    JOIN {0}.products USING (code);
    UPDATE {0}.orders SET total = sums.total
    FROM (SELECT order_id, sum(amount) AS total FROM {0}.lines GROUP BY 1) AS sums
    WHERE order_id = id;
"""


def shuffle(table, columns):
    """Keeps the columns' joint distribution, and cuts their ties to all others."""
    values = ", ".join(f"s.{column}" for column in columns.split(", "))
    return f"""UPDATE twin.{table} AS t SET ({columns}) = ROW({values})
        FROM (SELECT ctid AS place, row_number() OVER () AS n FROM twin.{table}) AS p
        JOIN (SELECT *, row_number() OVER (ORDER BY random()) AS n FROM twin.{table}) AS s USING (n)
        WHERE t.ctid = place"""


# How the twin is broken, and a question that must notice it.
FAULTS = {
    "revenue is half": (
        "UPDATE twin.orders SET total = total / 2",
        ("total_error", "orders: sum(total)", "channel"),
    ),
    "office hours at night": (
        "UPDATE twin.orders SET placed = placed - interval '9 h', paid = paid - interval '9 h'",
        ("total_error", "orders: count(*)", "placed:hour"),
    ),
    "open at weekends": (
        "UPDATE twin.orders SET placed = placed + interval '48 h', paid = paid + interval '48 h'",
        ("total_error", "orders: count(*)", "placed:weekday"),
    ),
    "made-up prices": (
        "UPDATE twin.lines SET price = price - 0.25",
        ("total_error", "lines: count(*)", "price:value"),
    ),
    "a product is a little off": (
        "UPDATE twin.lines SET amount = amount + random()",
        ("rule_error", "lines: amount = quantity * price", None),
    ),
    "a time is not its parts' sum": (
        shuffle("orders", "wait"),
        ("rule_error", "orders: paid = placed + wait minutes", None),
    ),
    "cities in any state": (
        shuffle("customers", "city"),
        ("rule_error", "customers: city determines state", None),
    ),
    "orders before the customer": (
        shuffle("customers", "joined"),
        ("rule_error", "orders: customers.joined <= placed", None),
    ),
    "totals apart from their lines": (
        shuffle("orders", "total"),
        ("rule_error", "orders: total = sum(lines.amount)", None),
    ),
    "prices apart from the list": (
        shuffle("lines", "code"),
        ("rule_error", "lines: price = products.list_price", None),
    ),
    "lines from any number": (
        "UPDATE twin.lines SET line = line + 10 * (order_id % 2)",
        ("rule_error", "lines: line = row_number()", None),
    ),
    "children spread evenly": (
        "UPDATE twin.orders SET customer = 1 + id % 2000",
        ("fanout_error", "customers: count(orders)", None),
    ),
    "a relation across a join": (
        shuffle("customers", "city, state"),
        ("join_error", "orders: channel", "customers.state"),
    ),
    "no memory from row to row": (
        "UPDATE twin.orders SET channel = CASE WHEN random() < 0.5 THEN 'web' ELSE 'shop' END"
        " WHERE channel <> 'post'",
        ("history_error", "orders: channel", "previous channel"),
    ),
}


@pytest.fixture(scope="module")
def shops():
    """Two independent draws of one shop, never committed. The twin shares the real products."""
    with psycopg.connect(options="-c TimeZone=UTC") as session:
        session.execute(SHOP.format("shop", 0.1) + SHOP.format("twin", 0.2))
        session.execute("DROP TABLE twin.products CASCADE; ANALYZE shop.lines, twin.lines")
        yield session
        session.rollback()


def compare(session, synthetic="twin"):
    query = "SELECT * FROM dpsynth_compare_schema('shop', %s, %s)"
    rows = session.execute(query, [synthetic, json.dumps({"metrics": ["questions"]})])
    return {row[:3]: row[3] for row in rows}


def test_a_copy_has_no_error_and_another_draw_is_close(shops):
    copy = compare(shops, "shop")
    assert max(value for (metric, *_), value in copy.items() if "error" in metric) == 0
    twin = compare(shops)
    assert {question for _, question in FAULTS.values()} <= twin.keys()
    assert twin["worst_error", None, None] < 0.15
    assert twin["rule_error_mean", None, None] == 0


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_twin_is_not_close(shops, fault):
    change, question = FAULTS[fault]
    with shops.transaction(force_rollback=True):
        shops.execute("SELECT setseed(0.3);" + change)
        found = compare(shops)
    assert found[question] > FAIR
    assert found["worst_error", None, None] > FAIR


def distance(session, query, scale):
    """Of two results of (group..., figure): the sum of their differences, over `scale`."""
    real, twin = (
        {row[:-1]: float(row[-1]) for row in session.execute(query.format(schema))}
        for schema in ("shop", "twin")
    )
    gap = sum(abs(real.get(key, 0) - twin.get(key, 0)) for key in real | twin)
    return pytest.approx(gap / (scale * sum(real.values())), rel=1e-9)


def test_errors_are_those_of_the_queries_themselves(shops):
    ours = compare(shops)
    share = "count(*) / sum(count(*)) OVER ()"
    joined = "{0}.orders JOIN {0}.customers c ON c.id = customer"
    assert ours["total_error", "orders: sum(total)", "placed:hour"] == distance(
        shops, "SELECT extract(hour FROM placed), sum(total) FROM {}.orders GROUP BY 1", 1
    )
    assert ours["total_error", "customers: count(*)", "joined:day"] == distance(
        shops, "SELECT extract(day FROM joined), count(*) FROM {}.customers GROUP BY 1", 1
    )
    assert ours["total_error", "lines: sum(amount)", "customers.city"] == distance(
        shops,
        f"SELECT city, sum(amount) FROM {joined} JOIN {{0}}.lines ON order_id = orders.id"
        " GROUP BY 1",
        1,
    )
    days = [day for (day,) in shops.execute("SELECT joined FROM shop.customers ORDER BY 1")]
    deciles = ", ".join(f"date '{days[n * (len(days) - 1) // 10]}'" for n in range(1, 10))
    assert ours["total_error", "orders: count(*)", "customers.joined"] == distance(
        shops,
        f"SELECT width_bucket(joined - 1, ARRAY[{deciles}]), count(*) FROM {joined} GROUP BY 1",
        1,
    )
    assert ours["pair_error", "lines: code", "quantity"] == distance(
        shops, f"SELECT code, quantity, {share} FROM {{}}.lines GROUP BY 1, 2", 2
    )
    assert ours["join_error", "orders: placed:weekday", "customers.city"] == distance(
        shops, f"SELECT extract(dow FROM placed), city, {share} FROM {joined} GROUP BY 1, 2", 2
    )
    assert ours["history_error", "orders: placed:weekday", "previous placed:weekday"] == distance(
        shops,
        f"""SELECT extract(dow FROM placed), extract(dow FROM before), {share}
            FROM (SELECT placed, lag(placed) OVER (PARTITION BY customer ORDER BY placed) AS before
                  FROM {{}}.orders) AS steps WHERE before IS NOT NULL GROUP BY 1, 2""",
        2,
    )


def test_totals_use_every_row_and_not_only_the_sample(scratch):
    scratch.execute(
        """CREATE TABLE a AS SELECT i % 2 = 0 AS even, CASE i WHEN 777 THEN 3001 ELSE 1 END AS x
           FROM generate_series(1, 3000) AS i;
           CREATE TABLE b AS SELECT even, 1 AS x FROM a"""
    )
    query = """SELECT value FROM dpsynth_compare('a', 'b', '{"sample_rows": 50}')
               WHERE column_name = 'sum(x)' AND other_column = 'even'"""
    assert scratch.execute(query).fetchall() == [(0.5,)]


def test_made_up_values_are_noticed_beyond_the_commonest_unless_they_were_rare(scratch):
    scratch.execute(
        """CREATE TABLE a AS SELECT 'zip ' || i % 300 AS zip, md5(i::text) AS name
           FROM generate_series(1, 6000) AS i;
           CREATE TABLE b AS
           SELECT regexp_replace(zip, ' 2..', '?') AS zip, name || '!' AS name FROM a"""
    )
    query = """SELECT column_name, value
               FROM dpsynth_compare('a', 'b', '{"metrics": ["questions"]}')
               WHERE metric = 'rule_error'"""
    assert scratch.execute(query).fetchall() == [("zip takes real values", pytest.approx(1 / 3))]


def test_independent_columns_have_no_rules_and_sums_that_cancel_no_error(scratch):
    columns = "random() - 0.5 AS z, (random() < 0.02)::int AS rare, 0 AS none, i % 5 AS five"
    for name in "ab":
        scratch.execute(
            f"SELECT setseed(0.{ord(name)}); CREATE TABLE {name} AS"
            f" SELECT {columns}, 100 + random() AS high FROM generate_series(1, 5000) AS i"
        )
    asked = {row[:3] for row in scratch.execute("SELECT * FROM dpsynth_compare('a', 'b')")}
    assert "rule_error" not in {metric for metric, *_ in asked}
    assert ("total_error", "sum(z)", "five") not in asked
    assert ("total_error", "sum(high)", "five") in asked


def test_keys_of_every_shape_are_followed(db):
    db.execute(
        """CREATE SCHEMA shop; SET search_path = shop, public;
        CREATE TABLE "a b" (x int, y text, size int, PRIMARY KEY (x, y)) PARTITION BY HASH (x);
        CREATE TABLE part PARTITION OF "a b" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff,
                            mentor int REFERENCES staff, x int, y text, hired date, pay money,
                            FOREIGN KEY (x, y) REFERENCES "a b");
        CREATE TABLE bare (staff int REFERENCES staff);
        CREATE TABLE empty (staff int REFERENCES staff, day date);
        INSERT INTO "a b" SELECT i, 'y', i FROM generate_series(0, 3) AS i;
        INSERT INTO staff SELECT i, nullif(i / 3, 0), 1, i % 4, 'y',
               CASE i WHEN 9 THEN 'infinity' WHEN 12 THEN '5000000-01-01'
                      ELSE date '2020-01-01' + i END, i
        FROM generate_series(1, 60) AS i;
        INSERT INTO bare SELECT id FROM staff"""
    )
    found = compare(db, "shop")
    assert found["worst_error", None, None] == 0
    assert {column for metric, column, _ in found if metric == "fanout_error"} == {
        "a b: count(staff)",
        "staff: count(staff_by_boss)",
        "staff: count(staff_by_mentor)",
        "staff: count(bare)",
        "staff: count(empty)",
    }
    assert ("total_error", "bare: count(*)", "a b.size") in found
    assert ("history_error", "staff: gap in hired", None) in found
    with pytest.raises(errors.UndefinedTable, match="no table in common"):
        compare(db, "public")


def test_no_function_or_operator_comes_from_the_callers_path(db):
    """Keys that differ in case still join, by the equality of their own type."""
    db.execute(
        """CREATE EXTENSION citext; CREATE SCHEMA shop; CREATE SCHEMA twin; CREATE SCHEMA own;
        CREATE TABLE shop.people (name citext PRIMARY KEY, id int UNIQUE, age int);
        CREATE TABLE shop.visits (name citext REFERENCES shop.people, day date, fee int,
                                  friend int REFERENCES shop.people (id));
        INSERT INTO shop.people SELECT 'p' || i, i, i % 3 FROM generate_series(1, 60) AS i;
        INSERT INTO shop.visits
        SELECT name, date '2020-01-01' + n, n, id FROM shop.people, generate_series(1, age) AS n;
        CREATE VIEW twin.people AS SELECT upper(name)::citext AS name, id, age FROM shop.people;
        CREATE VIEW twin.visits AS TABLE shop.visits;

        SET search_path = own, pg_catalog, public;
        CREATE FUNCTION stop(bigint) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN ASSERT false; END';
        CREATE AGGREGATE count(*) (sfunc = stop, stype = bigint);
        CREATE AGGREGATE row_number(*) (sfunc = stop, stype = bigint);
        CREATE FUNCTION lag(int) RETURNS bigint RETURN stop(0);
        CREATE FUNCTION sum(numeric) RETURNS bigint RETURN stop(0);
        CREATE FUNCTION "extract"(text, date) RETURNS bigint RETURN stop(0);
        CREATE FUNCTION equal(int, int) RETURNS bool RETURN stop(0) > 0;
        CREATE FUNCTION less(float8, float8) RETURNS bigint RETURN stop(0);
        CREATE OPERATOR = (function = equal, leftarg = int, rightarg = int);
        CREATE OPERATOR - (function = less, leftarg = float8, rightarg = float8);
        CREATE DOMAIN float8 AS bool"""
    )
    found = compare(db)
    assert {"fanout_error", "join_error", "history_error"} <= {metric for metric, *_ in found}
    assert found["worst_error", None, None] == 0
