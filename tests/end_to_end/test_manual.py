"""The examples of the manual run, in a directory from `warpmill init`."""

import re
from pathlib import Path

import pytest
import yaml

from warpmill.workflow.config import parse_config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def list_code_blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(list_code_blocks, PAGES)), ids=lambda page: page.stem)
def test_documented_examples_run_without_errors(page, run_cli):
    run_cli("init .")
    for language, text in list_code_blocks(page):
        if language == "yaml":
            assert parse_config(yaml.safe_load(text)).analyses
        elif language == "python":
            exec(text, {})
        else:  # .ci/installed covers pip, init and run.
            for command in re.findall(r"^warpmill (?!init|run)([^#\n]*)", text, re.MULTILINE):
                run_cli(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_have_targets(page):
    text_without_code = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for filename, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_without_code):
        target = page.parent / (filename or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]
