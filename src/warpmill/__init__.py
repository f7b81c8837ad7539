"""Exact all-pairs comparison of sequences on GPUs and CPUs."""

from importlib import import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

from warpmill.core.kernel_cache import prepare_cache_directory as _prepare_cache_directory
from warpmill.core.version import __version__ as __version__

if TYPE_CHECKING:
    from warpmill import random as random
    from warpmill.api.analysis import accuracy, classify, consensus, tree, write_report
    from warpmill.api.clustering import cluster, count_by_sample
    from warpmill.api.elastic import elastic_path, pairwise_distances
    from warpmill.api.files import open as open
    from warpmill.api.files import read
    from warpmill.api.hits import find_hits
    from warpmill.api.holdout import split
    from warpmill.api.patterns import match_patterns, mine_patterns
    from warpmill.api.reads import align_files, align_reads
    from warpmill.api.search import search_subsequences
    from warpmill.api.sequences import nw_alignment, nw_matrix
    from warpmill.api.series import dtw_matrix, dtw_path
    from warpmill.core.collection import Collection
    from warpmill.core.errors import PartialResult, WarpmillError
    from warpmill.core.graphs import Graphs

if _find_spec("cupy"):  # Zarr imports CuPy, whose import fails if it cannot create its cache directory.
    _prepare_cache_directory()

# `open` is omitted, so that `import *` does not shadow the built-in function.
__all__ = [
    "Collection",
    "Graphs",
    "PartialResult",
    "WarpmillError",
    "accuracy",
    "align_files",
    "align_reads",
    "classify",
    "cluster",
    "consensus",
    "count_by_sample",
    "dtw_matrix",
    "dtw_path",
    "elastic_path",
    "find_hits",
    "match_patterns",
    "mine_patterns",
    "nw_alignment",
    "nw_matrix",
    "pairwise_distances",
    "read",
    "search_subsequences",
    "split",
    "tree",
    "write_report",
]

# Each name is imported on first use, so that `--help` and the Snakefile start quickly.
_EXPORTS = {
    "api.analysis": ("accuracy", "classify", "consensus", "tree", "write_report"),
    "api.clustering": ("cluster", "count_by_sample"),
    "api.elastic": ("elastic_path", "pairwise_distances"),
    "api.files": ("open", "read"),
    "api.hits": ("find_hits",),
    "api.holdout": ("split",),
    "api.patterns": ("match_patterns", "mine_patterns"),
    "api.search": ("search_subsequences",),
    "api.reads": ("align_files", "align_reads"),
    "api.sequences": ("nw_alignment", "nw_matrix"),
    "api.series": ("dtw_matrix", "dtw_path"),
    "core.collection": ("Collection",),
    "core.errors": ("PartialResult", "WarpmillError"),
    "core.graphs": ("Graphs",),
}
_MODULE_BY_NAME = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:  # A type checker would otherwise accept any attribute.

    def __getattr__(name: str) -> object:
        if name == "random":
            return import_module("warpmill.random")
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'warpmill' has no attribute {name!r}")
        return getattr(import_module(f"warpmill.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULE_BY_NAME, "random"})
