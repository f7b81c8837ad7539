"""The inner loops that each device supplies to `BandAligner`, and the layout of their arguments.

The table of a pair has n rows for the query and m columns for the reference, and cell (i, j) is on diagonal j - i. It
is divided into square tiles of `tile_size` symbols, and tile (r, c) is on tile diagonal c - r. A sweep computes the
tiles of a range of tile diagonals, one anti-diagonal of tiles at a time.

Both records are padded with one tile in front and to a whole tile at the end. Padding scores 0 against every symbol,
and a gap over it costs at least as much as over a symbol. A path therefore continues through padding for free only
along its diagonal, which gives every mode its boundary: a global path runs from diagonal 0 to diagonal m - n, and an
overlap path starts and ends on any diagonal.
"""

from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.methods.nw.similar.scheme import CellScheme

SKETCH_BUCKET_COUNT = 64  # Must match `kernels/sketches.cuh`, as must the next two constants.
POSITION_BITS = 32  # A sketch entry is a hash of 31 bits, followed by the position of its k-mer.
EMPTY_BUCKET = 2**63 - 1
# The lowest or highest anchor of a pair is ignored as a repeat if no other anchor is within this many diagonals.
MAX_ANCHOR_DISTANCE = 64
NO_KEY = -(2**62)  # The result of a band that contains no alignment.


class Sketches(NamedTuple):
    """Records on a device, and their summaries. `starts` has the offset of each record in `codes`."""

    codes: DeviceArray
    starts: DeviceArray
    lengths: DeviceArray
    buckets: DeviceArray  # For each record and bucket, the entry of the k-mer with the lowest hash.
    max_scores: DeviceArray  # The sum of the maximum scores of each record's symbols.


class Anchors(NamedTuple):
    """For each pair, the number of sketch buckets with the same k-mer in both records, and their diagonal range."""

    counts: DeviceArray
    low_diagonals: DeviceArray
    high_diagonals: DeviceArray


class BandList(NamedTuple):
    """Pairs of records with an inclusive range of tile diagonals each, as int64 arrays.

    A bounding sweep sets the lowest bit of the value of each path that visits a tile outside the inner range. It may
    ignore the paths whose value is below `min_values`.
    """

    query_indices: DeviceArray
    reference_indices: DeviceArray
    lows: DeviceArray
    highs: DeviceArray
    inner_lows: DeviceArray
    inner_highs: DeviceArray
    min_values: DeviceArray


class SweepModel(NamedTuple):
    """The granularity and the approximate speed of a sweep on one device."""

    width_alignment: int  # The tile diagonal count of a band must be a multiple of this.
    cell_rate: float  # Cells per second of the whole device.
    thread_count: int  # The threads that saturate the device.
    max_threads_per_pair: int  # Up to this count, a pair has one thread for every two tile diagonals.


class Backend(Protocol):
    """The inner loops of one device."""

    tile_size: int
    key_dtypes: tuple[str, ...]  # The cell dtypes of an exact sweep, fastest first.
    bounding_dtype: str

    def build_sketches(
        self, codes: np.ndarray, offsets: np.ndarray, kmer_length: int, max_symbol_scores: np.ndarray
    ) -> Sketches:
        """Load the records that `offsets` delimits in `codes`. `max_symbol_scores` is indexed by code."""

    def find_anchors(
        self, query: Sketches, reference: Sketches, query_indices: DeviceArray, reference_indices: DeviceArray
    ) -> Anchors:
        """Compare the buckets of each pair of `query_indices` and `reference_indices`."""

    def get_sweep_model(self, scheme: CellScheme) -> SweepModel:
        """Return the model of `sweep_bands` for `scheme`."""

    def sweep_bands(self, scheme: CellScheme, query: Sketches, reference: Sketches, bands: BandList) -> DeviceArray:
        """Return the maximum value of `scheme` in each of `bands` as int64, or an upper bound if it `is_bounding`."""
