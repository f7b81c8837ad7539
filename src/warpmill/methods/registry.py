"""The registry of matrix metrics. This module is importable without NumPy."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from warpmill.core.options import MatrixOptions
from warpmill.methods.elastic.options import DtwOptions, ElasticOptions
from warpmill.methods.nw.options import NwOptions

if TYPE_CHECKING:
    from warpmill.core.collection import Collection, RecordKind
    from warpmill.methods.base import Metric


class MetricSpec(NamedTuple):
    """`module`, below `warpmill.methods`, defines `create_metric(options, collections)`.

    Increment `version` whenever a change to the kernels or the encoding can change a value. It is part of every tile
    key and workflow request, so stored results are then computed again.
    """

    name: str
    summary: str
    record_kind: "RecordKind"
    options_model: type[MatrixOptions]
    module: str
    version: int

    def create_metric(self, options: MatrixOptions, collections: Sequence["Collection"]) -> "Metric":
        """Validate every record of `collections`, and return the metric with each `auto` value of `options` resolved.

        The resolved values are logged. No later step rejects the input.
        """
        from warpmill.core.collection import check_record_kind

        for collection in collections:
            check_record_kind(collection, self.name, self.record_kind)
        return import_module(f"warpmill.methods.{self.module}").create_metric(options, collections)


METRIC_SPECS = {
    spec.name: spec
    for spec in (
        MetricSpec(
            name="dtw",
            summary="dynamic time warping distances between time series",
            record_kind="series",
            options_model=DtwOptions,
            module="elastic.dtw",
            version=1,
        ),
        MetricSpec(
            name="elastic",
            summary="DTW, DDTW, WDTW, ADTW, ERP, LCSS, MSM or TWE distances between time series",
            record_kind="series",
            options_model=ElasticOptions,
            module="elastic.distances",
            version=1,
        ),
        MetricSpec(
            name="nw",
            summary="Needleman-Wunsch distances or scores between DNA or protein sequences",
            record_kind="sequences",
            options_model=NwOptions,
            module="nw.metric",
            version=1,
        ),
    )
}
