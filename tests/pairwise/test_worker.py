import gc

import numpy as np

from tests.support.tiles import compute_tiled_matrix
from warpmill.pairwise.batch_cache import BatchCache


def test_batches_are_released_without_garbage_collection():
    series = np.random.default_rng(0).normal(size=(20, 8))
    compute_tiled_matrix("dtw", series, tile_size=8)  # Compiling leaves tracebacks, which refer to their frames.
    gc.collect()
    gc.disable()
    try:
        compute_tiled_matrix("dtw", series, tile_size=8)
        assert not any(type(instance) is BatchCache for instance in gc.get_objects())
    finally:
        gc.enable()
