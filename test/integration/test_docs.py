"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import subprocess
from pathlib import Path

import psycopg
import pytest

PROJECT = Path(__file__).parents[2]
DEMO = PROJECT / "test/tools/demo"
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])
# Pages may take these models for granted. They are trained with the quickest method.
MODELS = {
    "customers_synth": "SELECT dpsynth_train('customers_synth', 'customers', 1, method => 'mst')",
    "shop_synth": """SELECT dpsynth_train_schema('shop_synth', 'shop', 3, method => 'mst',
                         options => '{"unit": "customers", "public": ["products"]}')""",
}


def examples(page):
    """The page with all but its SQL blocks blanked, so that psql's line numbers are the page's."""
    lines, inside = [], False
    for line in page.read_text().splitlines():
        fence = line.strip().startswith("```")
        if fence:
            inside = line.strip().lower() == "```sql"
        lines.append(line if inside and not fence else "")
    return "\n".join(lines)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def prelude(sql):
    """The psql arguments that make what the examples use but do not make themselves."""

    def lacks(model):
        trains = re.search(rf"dpsynth_train\w*\(\s*'{model}'", sql)
        return re.search(rf"\b{model}\b", sql) and not trains

    arguments = ["-c", "SET customers.rows = 6000", "-c", "SET shop.customers = 1000"]
    if re.search(r"(?<!\.)\bcustomers", sql):
        arguments += ["-f", DEMO / "customers.sql"]
    if re.search(r"'shop['.]|shop_synth", sql) and "CREATE SCHEMA shop" not in sql:
        arguments += ["-f", DEMO / "shop.sql"]
    for model, training in MODELS.items():
        if lacks(model):
            arguments += ["-c", training]
    return arguments


@each([page for page in PAGES if examples(page).strip()])
def test_the_examples_run_from_top_to_bottom(page, db, tmp_path):
    sql = examples(page)
    script = tmp_path / page.name
    script.write_text(sql)
    if re.search(r"^\s*CREATE EXTENSION dpsynth", sql, re.MULTILINE):
        db.execute("DROP EXTENSION dpsynth")
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", *prelude(sql), "-f", script, db.info.dbname]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_lead_to_files_and_headings(page):
    def exists(link):
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)]+)", page.read_text())
    assert [link for link in links if not exists(link)] == []


def test_the_readme_leads_to_every_page():
    readme = (PROJECT / "README.md").read_text()
    names = [str(page.relative_to(PROJECT)) for page in PROJECT.glob("docs/**/*.md")]
    assert [name for name in names if f"]({name})" not in readme] == []


def unnamed(names, text):
    assert names
    return [name for name in names if not re.search(rf"`{re.escape(name)}[`(]", text)]


def test_the_reference_has_every_function_setting_and_column_of_a_view(scratch):
    reference = (PROJECT / "docs/reference.md").read_text()
    scratch.execute("LOAD 'dpsynth'")
    names = scratch.execute(
        r"""SELECT proname::text FROM pg_proc WHERE proname LIKE 'dpsynth\_%'
            UNION SELECT name FROM pg_settings WHERE name LIKE 'dpsynth.%'"""
    )
    assert unnamed([name for (name,) in names], reference) == []

    views = scratch.execute(
        """SELECT relname, array_agg(attname) FROM pg_class JOIN pg_attribute ON attrelid = oid
           WHERE relnamespace = 'dpsynth'::regnamespace AND relkind = 'v'
             AND has_table_privilege('public', oid, 'SELECT') GROUP BY 1"""
    )
    for view, columns in views:
        section = reference.partition(f"### dpsynth.{view}\n")[2].partition("\n#")[0]
        assert unnamed(columns, section) == [], view


@pytest.mark.parametrize(
    ("page", "call"),
    [
        ("options", """dpsynth_plan('t', 1, options => '{"?": 1}')"""),
        ("options", """dpsynth_plan('t', 1, options => '{"columns": {"a": {"?": 1}}}')"""),
        ("options", """dpsynth_plan_schema('public', 1, options => '{"?": 1}')"""),
        ("metrics", """dpsynth_compare('t', 't', '{"?": 1}')"""),
    ],
)
def test_every_option_is_described(page, call, scratch):
    scratch.execute("CREATE TABLE t (a int)")
    with pytest.raises(psycopg.errors.InvalidParameterValue) as refusal:
        scratch.execute(f"SELECT * FROM {call}")
    keys = refusal.value.diag.message_hint.removeprefix("The options here are ").rstrip(".")
    assert unnamed(keys.split(", "), (PROJECT / f"docs/{page}.md").read_text()) == []
