"""Progress messages and bars."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from warpmill.core.errors import format_count

progress_log = logging.getLogger(__name__)  # A workflow prints only these records, and warnings and errors.
bar_log = progress_log.getChild("bars")  # Bars are shown only if this logger is enabled.

_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} remaining, {rate_noinv_fmt}"
_TERMINAL_UPDATE_SECONDS = 0.2
_LOG_UPDATE_SECONDS = 5


def format_task_count(task_count: int, noun: str, completed_count: int) -> str:
    text = format_count(task_count, noun)
    return f"{text}, of which {completed_count:,} are already done" if completed_count else text


@contextmanager
def show_progress(
    total: float, unit: str, title: str = "", *, visible: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a progress bar of `total` units.

    If `visible`, and unless messages are silenced, the bar appears after 1 s.
    """
    if not visible or not bar_log.isEnabledFor(logging.INFO):
        yield lambda increment: None
        return
    from tqdm import tqdm

    with tqdm(
        total=total,
        unit=unit,
        unit_scale=True,
        delay=1,
        mininterval=_TERMINAL_UPDATE_SECONDS if sys.stderr.isatty() else _LOG_UPDATE_SECONDS,
        smoothing=0,
        bar_format=title + _BAR_FORMAT,
    ) as bar:

        def add_progress(increment: float) -> None:
            bar.update(min(increment, total - bar.n))  # With rounding, the sum could exceed `total`.

        yield add_progress
