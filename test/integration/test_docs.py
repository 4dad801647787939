"""Every SQL example in the manual runs, and every link in it leads somewhere."""

import re
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
DEMO = PROJECT / "test/tools/demo"
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])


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


@each([page for page in PAGES if examples(page).strip()])
def test_the_examples_run_from_top_to_bottom(page, db, tmp_path):
    script = tmp_path / page.name
    script.write_text(examples(page))
    if re.search(r"^\s*CREATE EXTENSION dpsynth", examples(page), re.MULTILINE):
        db.execute("DROP EXTENSION dpsynth")
    files = ["-f", DEMO / "customers.sql"]
    if re.search(r"'shop['.]", examples(page)) and "CREATE SCHEMA shop" not in examples(page):
        files += ["-c", "SET shop.customers = 1000", "-f", DEMO / "shop.sql"]
    files += ["-f", script]
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", *files, db.info.dbname]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@each(PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
