"""The selection of GPU kernel variants. These tests require no GPU."""

import pytest

from warpmill.methods.nw.arithmetic import KeyArithmetic
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.scoring import create_scoring, resolve_options
from warpmill.methods.nw.shapes import is_packing_exact


@pytest.mark.parametrize("measure", ["score", "identity"])
@pytest.mark.parametrize("mode", ["global", "overlap", "local"])
def test_packed_cells_are_rejected_only_for_local_identity(measure, mode):
    scoring = create_scoring(resolve_options(NwOptions(measure=measure, mode=mode), "dna"))
    arithmetic = KeyArithmetic(scoring, mode, counts_matches=measure == "identity", shorter_length=12, longer_length=12)
    assert arithmetic.select_cell_dtype(["int16", "int32"]) == "int16"
    assert is_packing_exact(arithmetic) == ((measure, mode) != ("identity", "local"))
