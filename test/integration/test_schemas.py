"""dpsynth_train_schema: what it learns across tables, the shapes it takes, and what it refuses.

At epsilon 50 the noise is small beside the sampling error of a few thousand rows. Each margin below
is over six times the two together, so a test fails by chance less than once in a million runs.
"""

import psycopg
import pytest
from psycopg import errors
from pytest import approx

from schemas import create_source, load_copy, on_both, train_schema
from spending import one

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, tier text NOT NULL, joined date NOT NULL);
CREATE TABLE products (code text PRIMARY KEY, price numeric(8,2) NOT NULL);
CREATE TABLE orders (id serial PRIMARY KEY, customer int NOT NULL REFERENCES customers,
    placed timestamp NOT NULL, channel text NOT NULL, total numeric(10,2) NOT NULL);
CREATE TABLE lines (order_id int REFERENCES orders, line int, code text NOT NULL
    REFERENCES products,
    price numeric(8,2) NOT NULL, PRIMARY KEY (order_id, line));
INSERT INTO products SELECT 'p' || i, 1 + i % 50 FROM generate_series(1, 200) i;
INSERT INTO customers SELECT i, CASE WHEN i % 10 = 0 THEN 'gold' ELSE 'plain' END,
    date '2022-01-01' + i % 300 FROM generate_series(1, 3000) i;
INSERT INTO orders (customer, placed, channel, total)
SELECT id, date_trunc('week', joined + 7 + (random() * (date '2023-01-01' - joined))::int)
           + floor(random() * 5) * interval '1 day' + (9 + random() * 8) * interval '1 hour',
       CASE WHEN id % 3 = 0 THEN 'web' ELSE 'store' END, 0
FROM customers, generate_series(1, CASE WHEN tier = 'gold' THEN 20 ELSE id % 4 END);
INSERT INTO lines SELECT id, line, 'p' || CASE WHEN random() < 0.3 THEN 7 ELSE 1
    + floor(random() * 200) END, 0
FROM orders, generate_series(1, CASE channel WHEN 'web' THEN 1 ELSE 3 END) line;
UPDATE lines SET price = products.price FROM products WHERE products.code = lines.code;
UPDATE orders SET total = sum FROM (SELECT order_id, sum(price) FROM lines GROUP BY 1) s
    WHERE order_id = id;
"""
SHOP_OPTIONS = {"unit": "customers", "public": ["products"]}


@pytest.fixture(scope="module")
def shop():
    with psycopg.connect(autocommit=True) as admin:
        admin.execute("CREATE DATABASE test_shop TEMPLATE template0")
        with psycopg.connect(dbname="test_shop", autocommit=True) as db:
            db.execute("CREATE EXTENSION dpsynth")
            create_source(db, SHOP)
            train_schema(db, **SHOP_OPTIONS)
            load_copy(db)
            yield db
        admin.execute("DROP DATABASE test_shop WITH (FORCE)")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM orders",
        "SELECT count(*) FROM lines",
        "SELECT sum(total) FROM orders",
        "SELECT count(*) FROM orders JOIN customers c ON c.id = customer WHERE tier = 'gold'",
        "SELECT count(*) FROM lines JOIN orders ON id = order_id WHERE channel = 'web'",
        "SELECT count(*) FROM lines WHERE code = 'p7'",
    ],
)
def test_totals_are_not_shrunk_by_a_cap(shop, query):
    real, synthetic = on_both(shop, query)
    assert synthetic == approx(real, rel=0.3)


@pytest.mark.parametrize(
    ("rule", "least"),
    [
        ("SELECT total = (SELECT sum(price) FROM lines WHERE order_id = id) FROM orders", 1),
        ("SELECT min(line) = 1 AND max(line) = count(*) FROM lines GROUP BY order_id", 1),
        ("SELECT l.price = p.price FROM lines l JOIN products p USING (code)", 1),
        ("SELECT placed >= joined FROM orders JOIN customers c ON c.id = customer", 1),
        ("SELECT placed < '2023-02-01' FROM orders", 0.98),
        ("SELECT extract(isodow FROM placed) < 6 FROM orders", 0.9),
        ("SELECT extract(hour FROM placed) BETWEEN 8 AND 17 FROM orders", 0.9),
        ("SELECT count(DISTINCT channel) = 1 FROM orders GROUP BY customer", 1),
    ],
)
def test_rules_across_tables_are_found(shop, rule, least):
    real, synthetic = on_both(shop, f"SELECT avg(holds::int) FROM ({rule}) AS rule (holds)")
    assert real == 1
    assert synthetic >= least


def test_rows_repeat_whatever_the_query(shop):
    assert one(shop, "SELECT count(*) FROM (TABLE synth.lines EXCEPT TABLE copy.lines) d") == 0
    assert (
        one(shop, "SELECT count(*) FROM (TABLE source.products EXCEPT TABLE synth.products) d") == 0
    )
    totals = "SELECT sum(total * id) FROM {}.orders"
    assert one(shop, totals.format("synth")) == one(shop, totals.format("copy"))
    later = "SELECT * FROM dpsynth_sample(NULL::synth.lines, 5, 0, first_row => 1000)"
    assert (
        shop.execute(later).fetchall()
        == shop.execute("TABLE synth.lines OFFSET 1000 LIMIT 5").fetchall()
    )


def test_a_sample_goes_on_past_the_table_and_meets_its_conditions(shop):
    given = """SELECT count(*) FILTER (WHERE channel = 'web')
               FROM dpsynth_sample(NULL::synth.orders, 4000, given => '{"channel": "web"}')"""
    assert one(shop, given) == 4000


def test_one_charge_covers_every_private_table(shop):
    assert one(shop, "SELECT count(DISTINCT ledger_id) FROM dpsynth.models") == 1
    charged = """SELECT array_agg(source::text ORDER BY source::text) FROM dpsynth.budgets
        WHERE epsilon_spent > 49"""
    assert one(shop, charged) == ["source.customers", "source.lines", "source.orders"]


def test_the_plan_says_who_owns_each_table(shop):
    plan = shop.execute(
        "SELECT table_name, treatment, reason FROM dpsynth_plan_schema('source', 1, options => %s)"
        " WHERE column_name IS NULL",
        ['{"unit": "customers", "public": ["products"]}'],
    ).fetchall()
    assert [row[:2] for row in plan] == [
        ("products", "public"),
        ("customers", "unit"),
        ("orders", "owned"),
        ("lines", "owned"),
    ]
    assert plan[3][2] == "its rows belong to orders, through order_id"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, errors.InvalidParameterValue, '{"unit": "customers"} owns 2 other tables'),
        ({"unit": "customer"}, errors.UndefinedTable, "customers"),
        ({"unit": "customers", "public": ["customers"]}, errors.InvalidParameterValue, "both"),
        ({"unit": "customers", "public": ["lines"]}, errors.InvalidParameterValue, "is private"),
        ({"unit": "customers", "skip": ["orders"]}, errors.InvalidParameterValue, "several rows"),
        (
            {"unit": "customers", "tables": {"lines": {"owner": "code"}}},
            errors.InvalidParameterValue,
            "leads",
        ),
        (
            {"unit": "customers", "tables": {"lines": {"unit": "line"}}},
            errors.InvalidParameterValue,
            "own",
        ),
    ],
)
def test_bad_options_are_refused_before_the_charge(shop, options, error, words):
    with pytest.raises(error) as raised:
        train_schema(shop, target="other", **options)
    assert words in str(raised.value)
    assert one(shop, "SELECT count(*) FROM dpsynth.ledger") == 1


def test_second_keys_cycles_and_rows_without_an_owner(db):
    create_source(
        db,
        """
        CREATE TABLE offices (id int PRIMARY KEY, size int);
        CREATE TABLE users (id int PRIMARY KEY, office int NOT NULL REFERENCES offices,
            invited_by int REFERENCES users, pinned int);
        CREATE TABLE profiles (id int PRIMARY KEY REFERENCES users, bio boolean);
        CREATE TABLE posts (id int PRIMARY KEY, author int REFERENCES users,
            editor int REFERENCES users) PARTITION BY HASH (id);
        CREATE TABLE posts_0 PARTITION OF posts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE posts_1 PARTITION OF posts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE follows (follower int REFERENCES users, followed int REFERENCES users,
            PRIMARY KEY (follower, followed), CHECK (follower <> followed));
        INSERT INTO offices SELECT i, i % 9 FROM generate_series(1, 300) i;
        INSERT INTO users SELECT i, 1 + i % 300, nullif(i / 2 * (i % 2), 0)
            FROM generate_series(1, 2000) i;
        INSERT INTO profiles SELECT i, i % 3 = 0 FROM generate_series(1, 2000, 2) i;
        INSERT INTO posts SELECT i, CASE WHEN i <= 4000 THEN 1 + i % 2000 END,
            CASE i % 5 WHEN 0 THEN 1 + (i + 7) % 2000 WHEN 1 THEN NULL ELSE 1 + i % 2000 END
        FROM generate_series(1, 5000) i;
        INSERT INTO follows SELECT i, 1 + (i + j) % 2000
            FROM generate_series(1, 2000) i, generate_series(1, 3) j;
        UPDATE users SET pinned = id - 1 WHERE id % 2 = 0;
        ALTER TABLE users ADD FOREIGN KEY (pinned) REFERENCES posts;
        """,
    )
    train_schema(db, unit="users")
    load_copy(db)
    for query in (
        "SELECT count(*) FROM posts WHERE author IS NULL",
        "SELECT count(*) FROM posts WHERE editor = author",
        "SELECT count(*) FROM posts WHERE editor <> author",
        "SELECT count(*) FROM users JOIN posts ON posts.id = pinned AND author = users.id",
        "SELECT count(invited_by) FROM users",
        "SELECT count(DISTINCT office) FROM users",
        "SELECT count(*) FROM profiles",
        "SELECT count(*) FROM follows",
    ):
        real, synthetic = on_both(db, query)
        assert synthetic == approx(real, rel=0.3), query


def test_keys_that_share_a_tenant_column(db):
    create_source(
        db,
        """
        CREATE TABLE tenants (tenant int PRIMARY KEY);
        CREATE TABLE plans (tenant int REFERENCES tenants, plan text, PRIMARY KEY (tenant, plan));
        CREATE TABLE users (tenant int REFERENCES tenants, id int, boss int,
            PRIMARY KEY (tenant, id), FOREIGN KEY (tenant, boss) REFERENCES users);
        CREATE TABLE seats (tenant int REFERENCES tenants, id int, holder int NOT NULL,
            plan text NOT NULL, is_main boolean NOT NULL, PRIMARY KEY (tenant, id),
            FOREIGN KEY (tenant, holder) REFERENCES users, FOREIGN KEY (tenant, plan)
                REFERENCES plans);
        CREATE UNIQUE INDEX ON seats (tenant, holder) WHERE is_main;
        INSERT INTO tenants SELECT generate_series(0, 2);
        INSERT INTO plans SELECT t, t || 'x' || p
            FROM generate_series(0, 2) t, generate_series(0, 1) p;
        INSERT INTO users SELECT greatest(i % 4 - 1, 0), i, CASE WHEN i > 4 THEN i - 4 END
            FROM generate_series(1, 2000) i;
        INSERT INTO seats SELECT tenant, 2 * id + j, id, tenant || 'x' || j, j = 0
            FROM users, generate_series(0, 1) j;
        """,
    )
    train_schema(db, unit="users", public=["tenants", "plans"])
    load_copy(db)
    for query in ("SELECT count(*) FROM seats WHERE tenant = 0", "SELECT count(boss) FROM users"):
        real, synthetic = on_both(db, query)
        assert synthetic == approx(real, rel=0.3), query


def test_stated_keys_join_views_and_no_value_makes_training_fail(db):
    create_source(
        db,
        """
        CREATE TABLE people (id int PRIMARY KEY, since timestamp, sum numeric);
        CREATE TABLE log (person bigint, at timestamp, amount float8, big numeric);
        CREATE VIEW events AS SELECT * FROM log;
        INSERT INTO people SELECT i, '2020-01-01', 1 FROM generate_series(1, 1000) i;
        INSERT INTO log SELECT 1 + i % 1000, timestamp '2021-01-01' + i * interval '1 h', 1, 1
            FROM generate_series(1, 3000) i;
        INSERT INTO people VALUES (-1, 'infinity', 'NaN'), (-2, '-infinity', 9e131071);
        INSERT INTO log SELECT -1 - i % 2, (ARRAY['infinity', '-infinity', '294276-12-31', NULL])[1
            + i % 4]::timestamp,
            (ARRAY['1.7e308', 'NaN', '5e-324'])[1 + i % 3]::float8, 9e131071
                FROM generate_series(1, 24) i;
        INSERT INTO log SELECT 9e18, '2021-01-01', 1, 1 FROM generate_series(1, 3000);
        """,
    )
    events = {"foreign_keys": [{"columns": ["person"], "references": "people"}]}
    train_schema(db, unit="people", skip=["log"], tables={"events": events})
    joined = "SELECT count(*) FROM synth.events JOIN synth.people ON id = person"
    assert one(db, joined) == one(db, "SELECT count(*) FROM synth.events") == approx(3000, rel=0.3)


def test_a_cycle_without_a_nullable_key_is_refused(db):
    create_source(
        db,
        """
        CREATE TABLE a (id int PRIMARY KEY, b int NOT NULL);
        CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL REFERENCES a);
        ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b DEFERRABLE;
        """,
    )
    with pytest.raises(errors.FeatureNotSupported, match="cycle"):
        train_schema(db, unit="a")


def test_one_table_with_a_unit_column_keeps_its_totals_and_histories(db):
    create_source(
        db,
        """
        CREATE TABLE visits (patient int, visit int, seen date NOT NULL, sex text NOT NULL);
        INSERT INTO visits SELECT p, v, date '2022-01-01' + p % 300 + 30 * v, (ARRAY['F', 'M'])[1
            + p % 2]
        FROM generate_series(1, 1500) p, generate_series(1, CASE WHEN p % 5 = 0 THEN 20
            ELSE 2 END) v;
        INSERT INTO visits SELECT NULL, 1, '2022-01-01', 'X' FROM generate_series(1, 3000);
        """,
    )
    db.execute("CREATE SCHEMA synth")
    db.execute(
        "SELECT dpsynth_train('synth.visits', 'source.visits', 50, method => 'mst', options => %s)",
        ['{"unit": "patient"}'],
    )
    load_copy(db)
    for query in (
        "SELECT count(patient) FROM visits",
        "SELECT count(DISTINCT patient) FROM visits",
        "SELECT avg(gap) FROM (SELECT seen - lag(seen) OVER (PARTITION BY patient ORDER BY visit)"
        " AS gap FROM visits WHERE patient IS NOT NULL) AS gaps",
    ):
        real, synthetic = on_both(db, query)
        assert synthetic == approx(real, rel=0.3), query
    kept = "SELECT count(DISTINCT sex) = 1 AND max(visit) = count(*) FROM visits GROUP BY patient"
    assert set(db.execute(kept)) == {(True,)}
    # The rows with no patient may all be one person's.
    assert one(db, "SELECT count(*) FROM visits WHERE sex = 'X'") == 0


def test_long_histories_keep_their_labels_dependence_and_public_keys(db):
    """At epsilon 12, each bound is over six deviations from what repeated trainings give."""
    create_source(
        db,
        """
        CREATE TABLE towns (town int PRIMARY KEY);
        CREATE TABLE offers (offer int PRIMARY KEY, opens date, closes date);
        CREATE TABLE accounts (id int PRIMARY KEY, town int NOT NULL REFERENCES towns);
        CREATE TABLE payments (account int NOT NULL REFERENCES accounts, day date NOT NULL,
            town int NOT NULL REFERENCES towns, offer int NOT NULL REFERENCES offers,
            bank text, amount int NOT NULL);
        INSERT INTO towns SELECT generate_series(0, 49);
        INSERT INTO offers SELECT i, date '2024-01-01' + 9 * i, date '2024-01-09' + 9 * i
            FROM generate_series(0, 39) i;
        INSERT INTO accounts SELECT i, i % 50 FROM generate_series(1, 1500) i;
        INSERT INTO payments SELECT id, date '2024-01-01' + day, town, day / 9,
            CASE WHEN n % 5 = 0 THEN 'bank ' || chr(97 + (id + n) % 12) END,
            (1 + random()) * CASE WHEN n % 5 = 0 THEN 1000 ELSE 10 END
        FROM (SELECT *, (359 * random())::int AS day FROM accounts, generate_series(1, 30) n) p;
        """,
    )
    train_schema(db, 12, method="dpctgan", unit="accounts", public=["towns", "offers"])
    load_copy(db)
    for rule in (
        "SELECT (amount > 500) = (bank IS NOT NULL) FROM payments",
        "SELECT bank LIKE 'bank _' FROM payments WHERE bank IS NOT NULL",
        "SELECT p.town = a.town FROM payments p JOIN accounts a ON id = account",
        "SELECT day BETWEEN opens AND closes FROM payments JOIN offers USING (offer)",
    ):
        real, synthetic = on_both(db, f"SELECT avg(holds::int) FROM ({rule}) AS rule (holds)")
        assert real == 1
        assert synthetic > 0.8, rule


def test_line_numbers_stay_short_without_a_unit(db):
    create_source(
        db,
        """
        CREATE TABLE lines (order_no int, line_no int, PRIMARY KEY (order_no, line_no));
        INSERT INTO lines SELECT i / 3, 1 + i % 3 FROM generate_series(0, 2999) i;
        """,
    )
    db.execute("CREATE SCHEMA synth")
    db.execute("SELECT dpsynth_train('synth.lines', 'source.lines', 50, method => 'mst')")
    load_copy(db)
    assert on_both(db, "SELECT avg(line_no) FROM lines") == approx([2, 2], rel=0.3)


def test_a_model_with_a_parent_is_imported_without_it(db):
    create_source(
        db,
        """
        CREATE TABLE kinds AS SELECT generate_series(1, 5) AS kind;
        ALTER TABLE kinds ADD PRIMARY KEY (kind);
        CREATE TABLE things (kind int NOT NULL REFERENCES kinds);
        INSERT INTO things SELECT 1 + i % 5 FROM generate_series(1, 500) i;
        """,
    )
    db.execute(
        "SELECT dpsynth_train('things', 'source.things', 50, method => 'mst', options => %s)",
        ['{"columns": {"kind": {"parent": "public"}}}'],
    )
    db.execute("DROP SCHEMA source CASCADE")
    db.execute("SELECT dpsynth_import('again', dpsynth_export('things'))")
    assert db.execute("TABLE again").fetchall() == db.execute("TABLE things").fetchall() != []
