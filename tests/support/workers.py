"""A trivial worker, in a module that the processes of a cluster can import."""

import os
import uuid
from typing import NamedTuple

from warpmill.core.errors import WarpmillError


class SquareResult(NamedTuple):
    square: int
    process_id: int
    worker_id: str


class SquareWorker:
    def __init__(self, device, thread_count):
        self.worker_id = uuid.uuid4().hex

    def run_task(self, operand):
        if operand < 0:
            raise WarpmillError(f"operand is negative (got {operand})")
        return SquareResult(operand * operand, os.getpid(), self.worker_id)

    def cancel(self):
        pass
