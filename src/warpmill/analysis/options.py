"""Options of trees, classification and consensus. This module is importable without NumPy."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from warpmill.analysis.matrix_checks import check_full_matrix, check_measure
from warpmill.core.errors import WarpmillError
from warpmill.core.options import Integer, Number, Options
from warpmill.methods.elastic.options import MAX_SERIES_LENGTH

TreeMethod = Literal["nj", "upgma"]


class TreeOptions(Options):
    """The method of tree construction."""

    method: TreeMethod = Field("nj", description="neighbour joining, or UPGMA")


class AccuracyOptions(Options):
    """The options of k-nearest-neighbour classification."""

    k: Integer | None = Field(None, ge=1, description="number of neighbours in the vote (default: 1, 3 and 5)")


class ClassifyOptions(Options):
    """The options of the prediction of labels."""

    k: Integer = Field(1, ge=1, description="number of neighbours in the vote")

    def check_assignment(self, *, is_symmetric: bool) -> None:
        """Raise WarpmillError unless `k` and a matrix that `is_symmetric` support an assignment to clusters."""
        if self.k != 1:
            raise WarpmillError(f"an assignment to clusters uses the nearest medoid, so k must be 1 (got {self.k})")
        if is_symmetric:
            raise WarpmillError("an assignment to clusters requires the clustered records as a separate reference")


class ConsensusOptions(Options):
    """The length and the stopping criteria of DTW barycentre averaging."""

    length: Integer | None = Field(
        None, ge=1, le=MAX_SERIES_LENGTH, description="resample the initial consensus to this number of samples"
    )
    rounds: Integer = Field(30, ge=0, description="maximum number of averaging rounds")
    tolerance: Number = Field(0, ge=0, description="stop once a round changes the cost by at most this fraction")


def check_tree_matrix_options(matrix_options: Mapping[str, object]) -> None:
    """Raise WarpmillError if no tree can be built from a matrix computed with `matrix_options`."""
    check_measure(matrix_options, "a tree")
    check_full_matrix(matrix_options, "a tree")
