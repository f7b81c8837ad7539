"""Suppress the progress messages of many small internal computations. This module is importable without NumPy."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOGGER_NAMES = ("warpmill.execution.hardware", "warpmill.execution.threads", "warpmill.pairwise.computation")


@contextmanager
def suppress_computation_log() -> Iterator[None]:
    """Drop the current thread's messages about devices and tiles, except for warnings and errors."""
    thread_id = threading.get_ident()

    def is_record_logged(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING or record.thread != thread_id

    loggers = list(map(logging.getLogger, _LOGGER_NAMES))
    for logger in loggers:
        logger.addFilter(is_record_logged)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_record_logged)
