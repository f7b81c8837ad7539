"""Check that the benchmarks load, and that the code which uses warpmill's internals runs on minimal inputs."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import benchmarks
from benchmarks import scaling
from benchmarks.__main__ import main
from benchmarks.feature_cases import CASES
from benchmarks.groups import GROUPS
from benchmarks.inputs import count_cells, generate_series
from benchmarks.options import format_flags
from benchmarks.timing import measure_kernel_seconds
from warpmill.cli.parser import build_parser
from warpmill.jobs.registry import JOB_SPECS

PERFORMANCE_PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def list_documented_groups():
    """Return the names in the Group columns of the performance page, and the lists of names in parentheses."""
    page = PERFORMANCE_PAGE.read_text()
    names = set(re.findall(r"^\| [^|]+ \| `([a-z-]+)` \|", page, re.MULTILINE))
    for name_list in re.findall(r"\(((?:`[a-z-]+`(?:, )?)+)[);]", page):
        names.update(re.findall(r"[a-z-]+", name_list))
    return names


@pytest.mark.parametrize("module_name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_module_is_importable(module_name):
    import_module(f"benchmarks.{module_name}")


def test_documented_groups_match_registered_groups():
    assert list_documented_groups() == set(GROUPS)


def test_unknown_group_is_rejected_before_any_group_runs(capsys):
    with pytest.raises(SystemExit):
        main(["cpu-dtw", "cpu-dwt"])
    output = capsys.readouterr()
    assert "unknown group 'cpu-dwt'" in output.err
    assert output.out == ""


def test_rows_are_omitted_without_their_data_files(tmp_path, capsys):
    main(["cpu-gene-otus", "--data", str(tmp_path)])
    assert capsys.readouterr().out.endswith("| cpu-gene-otus | warpmill | peer |\n| --- | --- | --- |\n")


def test_feature_case_options_are_valid_as_keywords_and_flags():
    parser = build_parser()
    for case in CASES:
        spec = JOB_SPECS[case.kind]
        input_roles = [input_spec.role for input_spec in spec.inputs if not input_spec.flag]
        arguments = parser.parse_args([case.kind, *input_roles, *format_flags(case.options), "-o", "output"])
        flag_values = {name: getattr(arguments, name) for name in case.options}
        assert spec.options_model.parse_values(flag_values) == spec.options_model.parse_values(case.options)


def test_cell_count_includes_each_unordered_pair_once():
    assert count_cells(generate_series([2, 3, 5])) == 2 * 3 + 2 * 5 + 3 * 5


def test_kernel_timing_returns_positive_seconds(device):
    assert measure_kernel_seconds("dtw", generate_series([16] * 8), {}, repeat_count=1, device=device) > 0


def test_tile_timing_covers_the_upper_triangle(device):
    tile_times = scaling.measure_tile_times(device, tile_size=2)
    assert len(tile_times) == 21
    assert all(cell_count > 0 for cell_count, _ in tile_times)


def test_scaling_simulation_sleeps_for_every_tile():
    worker_count = 2
    with scaling.start_simulated_cluster(worker_count) as client:
        result = scaling.simulate_run(client, worker_count, scaling.draw_series_lengths(2000))
    assert result.tile_count > worker_count
    assert 0 < result.efficiency <= 1
