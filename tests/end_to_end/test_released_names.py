"""Every flag, keyword and config key of release 0.1 still exists."""

import inspect
import json
import re

import pytest

import warpmill
from tests.reference import CASES_DIRECTORY
from warpmill.datasets.options import DatasetOptions
from warpmill.jobs.registry import JOB_SPECS
from warpmill.workflow.analyses import create_analysis_model
from warpmill.workflow.config import ComputeConfig, ConfigSections

RELEASED_NAMES = json.loads((CASES_DIRECTORY / "released_names.json").read_text())
SECTION_MODELS = {"config": ConfigSections, "compute": ComputeConfig, "dataset": DatasetOptions}


@pytest.mark.parametrize(("command", "flags"), RELEASED_NAMES["flags"].items())
def test_command_has_its_flags(run_cli, command, flags):
    assert set(flags) <= set(re.findall(r"--?[a-z][a-z-]*", run_cli(f"{command} --help")))


@pytest.mark.parametrize(("function_name", "keywords"), RELEASED_NAMES["keywords"].items())
def test_function_has_its_keywords(function_name, keywords):
    assert set(keywords) <= set(inspect.signature(getattr(warpmill, function_name)).parameters)


@pytest.mark.parametrize(("section", "keys"), RELEASED_NAMES["config_keys"].items())
def test_config_has_its_keys(section, keys):
    if section in SECTION_MODELS:
        models = [SECTION_MODELS[section]]
    else:
        models = [JOB_SPECS[section].options_model, create_analysis_model(section)]
    assert set(keys) <= {key for model in models for key in model.model_fields}
