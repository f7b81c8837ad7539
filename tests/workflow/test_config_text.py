"""Names and paths that YAML parses as numbers, booleans or dates."""

import pytest
import yaml

from warpmill import WarpmillError
from warpmill.workflow.config import load_config
from warpmill.workflow.config_text import restore_config_text

CONFIG = """
output: 1.10
datasets:
  007: &dataset {path: 2024-01-31, columns: 1:3, sample: 1_000}
  no: {<<: *dataset, columns: [01, 2]}
analyses:
  2024_01: {kind: dtw, query: 007, threshold: 0.10}
  010: {kind: dtw, query: 007, reference: no}
"""


def test_names_and_text_options_keep_their_spelling(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    config = load_config(tmp_path / "config.yaml")
    assert config.paths.output_directory == "1.10"
    assert [(name, options.path, options.columns, options.sample) for name, options in config.datasets.items()] == [
        ("007", "2024-01-31", "1:3", 1000),
        ("no", "2024-01-31", ["01", "2"], 1000),
    ]
    assert list(config.analyses) == ["2024_01", "010"]
    assert config.analyses["2024_01"].options.threshold == 0.1
    assert config.analyses["010"].list_input_names() == {"query": "007", "reference": "no"}


def test_value_from_command_line_is_preserved(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    values = {**yaml.safe_load(CONFIG), "output": "other"}
    assert restore_config_text(values, [tmp_path / "config.yaml"])["output"] == "other"


def test_names_that_parse_as_equal_numbers_are_rejected(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG.replace("2024_01", "8"))
    with pytest.raises(WarpmillError, match=r"line 8: duplicate key '010'.*quote both"):
        load_config(tmp_path / "config.yaml")
