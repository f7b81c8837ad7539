"""The `export` key of an analysis."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.workflows import run_plan
from warpmill import WarpmillError, dtw_matrix
from warpmill.workflow.config import parse_config
from warpmill.workflow.estimates import PlanEstimator
from warpmill.workflow.plan import WorkflowPlan


def create_config(**analysis):
    return {"datasets": {"a": {"path": "series.npy"}}, "analyses": {"x": {"kind": "dtw", "query": "a", **analysis}}}


def test_export_is_estimated_written_and_deleted_once_its_matrix_changes(run_cli, series):
    config = create_config(export=["npy", "tsv"])
    plan = WorkflowPlan(parse_config(config))
    export_request = plan.analysis_requests["x"][1]
    assert PlanEstimator(plan, plan.requests).estimate_request(export_request).disk_bytes == 4 * len(series) ** 2
    assert plan.get_log_path(export_request) == "results/logs/export/x.npy.log"
    run_plan(config)
    np.testing.assert_array_equal(np.load("results/x/matrix.npy"), dtw_matrix(series))
    run_plan(create_config(export=["npy"], window=1))
    np.testing.assert_array_equal(np.load("results/x/matrix.npy"), dtw_matrix(series, window=1))
    assert not Path("results/x/matrix.tsv").exists()


def test_export_that_cannot_hold_the_result_is_rejected_with_the_config():
    with pytest.raises(WarpmillError, match=r"analyses\.x: matrix\.phy: \.phy requires a full matrix"):
        parse_config(create_config(export=["phy"], neighbors=1))
