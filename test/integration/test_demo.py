"""make demo DATA=folder."""

import gzip
import os
import subprocess
from pathlib import Path

DEMO = Path(__file__).parents[1] / "tools/demo/demo.sh"


def test_a_header_in_another_order_is_refused_in_the_words_of_copy(database, tmp_path):
    (tmp_path / "schema.sql").write_text("CREATE TABLE t (age int, income int)")
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(b"income,age\n50000,30\n"))
    settings = os.environ | {"DEMO_DATA": str(tmp_path), "PGDATABASE": database}
    result = subprocess.run(
        [DEMO], cwd=tmp_path, env=settings, capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert 'got "income", expected "age"' in result.stderr
