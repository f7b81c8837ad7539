"""Stream nanopore signals from POD5, SLOW5, BLOW5 and FAST5 files, through each format's reference library."""

import json
import logging
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill.core.errors import WarpmillError, import_optional_module, wrap_read_errors
from warpmill.core.read_options import ReadOptions

_EXTRA_NAME = "nanopore"
_SLOW5_EXTENSIONS = (".slow5", ".blow5")
EXTENSIONS = (".pod5", *_SLOW5_EXTENSIONS, ".fast5")

# Opens each path of a JSON list on standard input, and writes one zero byte per success.
_HEADER_CHECK_SCRIPT = """
import json, os, sys, pyslow5
for path in json.load(sys.stdin):
    pyslow5.Open(path, "r").close()
    os.write(1, bytes(1))
"""


class _RawSignal(NamedTuple):
    """A read's uncalibrated samples. The current in picoamperes is `(samples + offset) * scale`."""

    read_id: str
    samples: np.ndarray
    offset: float
    scale: float


def read_file(path: Path, options: ReadOptions) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the id and the samples of each read. A SLOW5 or BLOW5 `path` must have passed `check_slow5_headers`."""
    read_raw_signals = {".pod5": _read_pod5, ".fast5": _read_fast5}.get(path.suffix.lower(), _read_slow5)
    with wrap_read_errors(path, "it as nanopore signals"):
        for signal in read_raw_signals(path):
            samples = np.asarray(signal.samples, np.float32)
            if options.signal_units == "pA":
                # POD5 stores the calibration as float32, so that type gives equal values in every format.
                samples = (samples + np.float32(signal.offset)) * np.float32(signal.scale)
            yield signal.read_id, samples


def check_slow5_headers(paths: Sequence[Path]) -> None:
    """Open the SLOW5 and BLOW5 files among `paths` in a subprocess, because pyslow5 crashes on an invalid header."""
    slow5_paths = [path for path in paths if path.suffix.lower() in _SLOW5_EXTENSIONS]
    if not slow5_paths:
        return
    import_optional_module("pyslow5", _EXTRA_NAME, slow5_paths[0])
    process = subprocess.run(
        [sys.executable, "-P", "-c", _HEADER_CHECK_SCRIPT],
        input=json.dumps(list(map(str, slow5_paths))).encode(),
        capture_output=True,
        check=False,
    )
    valid_count = process.stdout.count(b"\0")
    if valid_count < len(slow5_paths):
        invalid_path = slow5_paths[valid_count]
        raise WarpmillError(f"{invalid_path}: the file has no valid {invalid_path.suffix[1:].upper()} header")


def _read_pod5(path: Path) -> Iterator[_RawSignal]:
    with import_optional_module("pod5", _EXTRA_NAME, path).Reader(path) as file:
        for read in file.reads():
            yield _RawSignal(str(read.read_id), read.signal, read.calibration.offset, read.calibration.scale)


def _read_slow5(path: Path) -> Iterator[_RawSignal]:
    """Yield the reads of `path`, and raise the first error that pyslow5 logs.

    At a corrupt record, pyslow5 only logs an error and ends the stream as if the file were complete.
    """
    error_messages: list[str] = []

    def capture_error(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            error_messages.append(record.getMessage())
        return False

    library_log = logging.getLogger("pyslow5")
    library_log.addFilter(capture_error)
    try:
        with closing(import_optional_module("pyslow5", _EXTRA_NAME, path).Open(str(path), "r")) as file:
            for read in file.seq_reads():
                scale = read["range"] / read["digitisation"]
                yield _RawSignal(read["read_id"], read["signal"], read["offset"], scale)
    finally:
        library_log.removeFilter(capture_error)
    if error_messages:
        raise WarpmillError(f"{path}: the file is corrupt or truncated ({error_messages[0]})")


def _read_fast5(path: Path) -> Iterator[_RawSignal]:
    """Yield the reads of a single-read file, which has the group `Raw` at its root, or of a multi-read file."""
    import_optional_module("vbz_h5py_plugin", _EXTRA_NAME, path)  # The import registers the decompressor with HDF5.
    with import_optional_module("h5py", _EXTRA_NAME, path).File(path, "r") as file:
        if "Raw" in file:
            groups = ((raw_group, file["UniqueGlobalKey/channel_id"]) for raw_group in file["Raw/Reads"].values())
        else:
            groups = ((file[name]["Raw"], file[name]["channel_id"]) for name in file if name.startswith("read_"))
        for raw_group, channel_group in groups:
            read_id = raw_group.attrs["read_id"]
            if not isinstance(read_id, str):
                read_id = read_id.decode()
            if "Signal" not in raw_group:
                raise WarpmillError(f"{path}: read {read_id!r} has no signal")
            scale = channel_group.attrs["range"] / channel_group.attrs["digitisation"]
            yield _RawSignal(read_id, raw_group["Signal"][:], channel_group.attrs["offset"], scale)
