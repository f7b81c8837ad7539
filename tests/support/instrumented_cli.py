"""The command line with small, slow tiles, each logged in `started.txt`. Dask's workers import this module too.

CLUSTER=1 makes any job start a cluster. FILL names a file that fills its disk at the eighth tile.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from warpmill.cli import main
from warpmill.execution.options import RunOptions
from warpmill.pairwise.worker import TileWorker

compute_blocks = TileWorker.compute_blocks


def log_and_compute_blocks(worker, tile):
    with Path("started.txt").open("a") as file:
        file.write(f"{os.getpid()} {tile.row},{tile.column}\n")
    if "FILL" in os.environ and Path("started.txt").read_text().count("\n") == 8:
        with suppress(OSError):
            Path(os.environ["FILL"]).write_bytes(bytes(1 << 22))
    time.sleep(0.01)
    return compute_blocks(worker, tile)


TileWorker.compute_blocks = log_and_compute_blocks

if __name__ == "__main__":
    options = RunOptions(tile_size=4, scheduling_seconds=0)
    if os.environ.get("CLUSTER"):
        options = options._replace(min_cluster_seconds=0, cores_per_process=1)
    main(run_options=options)
