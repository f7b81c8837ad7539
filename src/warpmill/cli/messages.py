"""Send log records and errors to the terminal, and to the log file of a workflow step."""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from warpmill.cli.signals import INTERRUPT_MESSAGE, INTERRUPT_STATUS
from warpmill.core.errors import WarpmillError
from warpmill.execution.progress import bar_log, progress_log

log = logging.getLogger("warpmill")


class _MessageFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        return f"warpmill: {level}{super().format(record)}"


@contextmanager
def log_to_terminal(*, is_quiet: bool, is_concise: bool) -> Iterator[None]:
    """Print warnings and errors. Unless `is_quiet`, also print progress and, unless `is_concise`, all other records."""
    handler = logging.StreamHandler(sys.stderr)
    if is_quiet or is_concise:
        handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name == progress_log.name)
    if is_concise:  # The parent process reports an interrupt.
        handler.addFilter(lambda record: record.msg != INTERRUPT_MESSAGE)
    log.setLevel(logging.INFO)
    progress_log.setLevel(logging.WARNING if is_quiet else logging.NOTSET)
    bar_log.setLevel(logging.WARNING if is_concise and not sys.stderr.isatty() else logging.NOTSET)
    log.propagate = False  # pyslow5 gives the root logger a handler, which would repeat every message.
    try:
        with _attach_handler(handler):
            yield
    finally:
        log.propagate = True
        log.setLevel(logging.NOTSET)


@contextmanager
def log_to_file(path: str) -> Iterator[None]:
    """Replace the file at `path` with every log record, including any error that ends the context."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with _attach_handler(logging.FileHandler(path, "w", "utf-8")), exit_on_error():
        yield


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Convert an interrupt or an expected error to a message and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        log.error(INTERRUPT_MESSAGE)
        raise SystemExit(INTERRUPT_STATUS) from None
    except Exception as error:
        message = _describe_error(error)
        if message is None:
            raise
        log.error("%s", message)
        raise SystemExit(1) from None


@contextmanager
def _attach_handler(handler: logging.Handler) -> Iterator[None]:
    handler.setFormatter(_MessageFormatter())
    log.addHandler(handler)
    try:
        yield
    finally:
        with closing(handler):
            log.removeHandler(handler)


def _describe_error(error: Exception) -> str | None:
    """Return the user-facing message for `error`, or None if it is a bug that requires a traceback."""
    library = type(error).__module__.partition(".")[0]
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if library.startswith("cupy") and (isinstance(error, MemoryError) or "out of memory" in str(error)):
        return f"out of GPU memory ({error}); free GPU memory, or set device to cpu; the checkpoints are preserved"
    if isinstance(error, MemoryError):
        return f"out of memory: {error}"
    if library in ("botocore", "aiobotocore", "aiohttp"):
        return f"an S3 request failed: {error}; the checkpoints are preserved"
    if isinstance(error, WarpmillError | OSError):
        return str(error) or type(error).__name__
    return None
