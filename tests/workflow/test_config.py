import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import warpmill
from warpmill import WarpmillError
from warpmill.share import SHARE
from warpmill.workflow.config import load_config, parse_config
from warpmill.workflow.plan import WorkflowPlan
from warpmill.workflow.schema import create_config_schema

MINIMAL_CONFIG = {"datasets": {"a": {"path": "series.npy"}}, "analyses": {"x": {"kind": "dtw", "query": "a"}}}
EXAMPLE_CONFIGS = sorted((SHARE / "config").rglob("*.yaml"))


def replace_analysis(**keys):
    return {"analyses": {"x": {"kind": "dtw", "query": "a", **keys}}}


@pytest.mark.parametrize("path", EXAMPLE_CONFIGS, ids=lambda path: path.stem)
def test_example_config_is_valid(path, caplog):
    values = yaml.safe_load(path.read_text())
    assert parse_config(values).analyses
    jsonschema.validate(values, create_config_schema())
    assert not caplog.text


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"compute": {"devcie": "cpu"}}, "compute: unknown option 'devcie'"),
        ({"datasets": {"a": {"path": "x", "heder": True}}}, "datasets.a: unknown option 'heder'"),
        ({"datasets": {"a": {}}}, "datasets.a: specify either path or generate"),
        (replace_analysis(kind="nw", measure="score", tree="nj"), "requires distances"),
        (replace_analysis(cluster={"cluster": 2}), "did you mean 'clusters'"),
        (replace_analysis(sweep={"windw": [1]}), "unknown option 'windw'"),
        (replace_analysis(widow=1), "analyses.x: unknown option 'widow'"),
        (replace_analysis(kind="dwt"), "kind must be dtw"),
        (replace_analysis(query="b"), "unknown dataset 'b'"),
        (replace_analysis(reference="a", tree="nj"), "remove reference"),
        (replace_analysis(kind="nw", cluster={"threshold": 3}), "specify 3% as 0.03"),
        (replace_analysis(kind="nw", cluster={"threshold": 0.97}), "min_identity"),
        (replace_analysis(threshold=1, cluster={"threshold": 2}), "excludes"),
        ({"analyses": {"../x": {"kind": "dtw", "query": "a"}}}, "not a valid directory name"),
        ({"analyses": {}}, "at least 1"),
        (
            {"analyses": {"x": {"kind": "align", "reads": "a", "regions": "a", "mates": "a", "interleaved": True}}},
            "analyses.x: specify mates or interleaved",
        ),
    ],
)
def test_invalid_config_is_rejected(change, expected_message):
    with pytest.raises(WarpmillError, match=expected_message):
        parse_config({**MINIMAL_CONFIG, **change})


def test_repeated_key_is_rejected(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("analyses:\n  x: {window: 1}\n  y: {window: 1}\n  x: {window: 2}\n")
    with pytest.raises(WarpmillError, match=r"line 4: duplicate key 'x' \(first on line 2"):
        load_config(path)


@pytest.mark.parametrize(
    ("dataset", "filename"),
    [
        ({"path": "series.npy", "labels": "x/clusters.tsv"}, "x/clusters.tsv"),
        ({"path": "series.npy", "labels": "x/accuracy.tsv"}, "x/accuracy.tsv"),
        ({"path": "series.npy", "labels": "link.tsv"}, "x/clusters.tsv"),
        ({"path": "**/*.ts"}, "x/representatives.ts"),
        ({"path": "datasets/a"}, "datasets/a/first.csv"),
    ],
)
def test_output_that_overlaps_an_input_is_rejected(run_cli, series, dataset, filename):
    Path(filename).parent.mkdir(parents=True)
    Path(filename).write_text("0\tx\n")
    Path("link.tsv").symlink_to(filename)
    config = parse_config({"output": ".", "datasets": {"a": dataset}, **replace_analysis(cluster={"clusters": 2})})
    with pytest.raises(WarpmillError, match="would change the input"):
        WorkflowPlan(config).check_inputs()


def test_tilde_expands_to_the_home_directory(run_cli, series, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    datasets = {"a": {"path": "~/*.npy", "labels": "~/l.csv"}}
    plan = WorkflowPlan(parse_config({**MINIMAL_CONFIG, "output": "~/out", "datasets": datasets}))
    paths = [plan.config.paths.output_directory, *plan.list_user_inputs()]
    assert paths == [f"{tmp_path}/{name}" for name in ("out", "*.npy", "l.csv")]
    run_cli("dtw series.npy --output=~/m.zarr")
    assert not Path("~").exists()
    np.testing.assert_array_equal(warpmill.open("~/m.zarr").matrix, warpmill.dtw_matrix(warpmill.read("~/series.npy")))


def test_schema_file_is_current():
    assert json.loads((SHARE / "workflow" / "schemas" / "config.schema.json").read_text()) == create_config_schema()


@pytest.mark.parametrize(
    "change",
    [
        replace_analysis(neighbors=0),
        replace_analysis(kind="nw", min_overlap=1.5),
        {"analyses": {"x": {"kind": "align", "reads": "a", "regions": "a", "max_hours": 0}}},
        {"seed": 2**64},
    ],
)
def test_schema_enforces_bounds(change):
    schema = create_config_schema()
    jsonschema.validate(MINIMAL_CONFIG, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**MINIMAL_CONFIG, **change}, schema)


def test_snakefile_and_help_modules_do_not_import_numpy():
    package = Path(warpmill.__file__).parent
    paths = [path for pattern in ("__init__.py", "options.py", "registry.py") for path in package.rglob(pattern)]
    paths += package.glob("workflow/*.py")
    paths.remove(package / "estimators" / "__init__.py")  # Only Python users import it.
    modules = [".".join(path.relative_to(package.parent).with_suffix("").parts) for path in paths]
    imports = ", ".join(module.removesuffix(".__init__") for module in modules)
    script = f"import sys, {imports}; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
