"""Terminate the process on SIGINT, on SIGTERM, or when its parent exits."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

INTERRUPT_STATUS = 130
INTERRUPT_MESSAGE = "interrupted; the same command resumes from the checkpoints"
_INTERRUPT_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CLEANUP_TIMEOUT_SECONDS = 1.2
_PARENT_POLL_SECONDS = 0.2


@contextmanager
def handle_interrupts(*, force_exit: bool) -> Iterator[Callable[[], bool]]:
    """Raise KeyboardInterrupt at the first signal, and ignore later signals, which would abort the cleanup.

    Python cannot run a handler during a native call. With `force_exit`, a watchdog thread terminates the process after
    `_CLEANUP_TIMEOUT_SECONDS`, which is as safe as SIGKILL. The yielded function returns whether a signal has arrived.
    """
    is_interrupted = False

    def raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal is_interrupted
        if not is_interrupted:
            is_interrupted = True
            raise KeyboardInterrupt

    previous_handlers = {
        signal_number: signal.signal(signal_number, raise_interrupt) for signal_number in _INTERRUPT_SIGNALS
    }
    if force_exit:
        _start_watchdog()
    try:
        yield lambda: is_interrupted
    finally:
        if not force_exit:
            for signal_number, handler in previous_handlers.items():
                signal.signal(signal_number, handler)


def exit_with_parent(parent_id: int, signal_number: int = signal.SIGTERM) -> None:
    """Send `signal_number` to this process when process `parent_id` exits, to release its lock and GPU."""
    import psutil

    def wait_for_parent() -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_POLL_SECONDS)
        os.kill(os.getpid(), signal_number)

    threading.Thread(target=wait_for_parent, daemon=True).start()


def _start_watchdog() -> None:
    """Start a thread that terminates the process `_CLEANUP_TIMEOUT_SECONDS` after an interrupt signal.

    The interpreter's C handler writes each signal number to the wakeup pipe, even if the main thread is blocked.
    """
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    signal.set_wakeup_fd(write_descriptor)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))

    def exit_after_timeout() -> None:
        while os.read(read_descriptor, 1)[0] not in _INTERRUPT_SIGNALS:
            pass
        time.sleep(_CLEANUP_TIMEOUT_SECONDS)
        with suppress(OSError):
            os.write(2, f"warpmill: error: {INTERRUPT_MESSAGE}\n".encode())
        os._exit(INTERRUPT_STATUS)

    threading.Thread(target=exit_after_timeout, daemon=True).start()
