"""Tables are written in the format of their extension."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from warpmill.formats.writers.tables import write_rows, write_table

TABLE = pa.table({"pattern": ["a", "b"], "=support": [3, 2]})


def test_tsv_table_has_an_escaped_header(tmp_path):
    write_table(TABLE, tmp_path / "out.tsv", {})
    assert (tmp_path / "out.tsv").read_text() == "pattern\t'=support\na\t3\nb\t2\n"


def test_parquet_table_stores_the_provenance(tmp_path):
    write_table(TABLE, tmp_path / "out.parquet", {"seed": 1})
    actual = pq.read_table(tmp_path / "out.parquet")
    assert actual.equals(TABLE)
    assert json.loads(actual.schema.metadata[b"warpmill"]) == {"seed": 1}


def test_rows_have_plain_numbers_escaped_strings_and_json_for_other_values(tmp_path):
    write_rows(tmp_path / "out.csv", ["key", "value"], [(-1e-7, "=a"), (True, [1, 2]), (None, 3)])
    assert (tmp_path / "out.csv").read_text() == 'key,value\n-1e-07,\'=a\ntrue,"[1, 2]"\nnull,3\n'
