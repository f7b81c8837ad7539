"""The contract of a storage back end, for every implementation."""

import errno
import fcntl
import os
import shutil
import time
import uuid
from contextlib import ExitStack

import numpy as np
import pytest

from warpmill.core.errors import WarpmillError
from warpmill.storage.backends import open_backend, read_bytes, write_bytes
from warpmill.storage.backends.base import LockError
from warpmill.storage.backends.s3 import S3Backend
from warpmill.storage.chunks import (
    count_chunk_elements,
    read_chunk_range,
    read_valid_chunk,
    read_verified_checksum,
    write_chunk,
)


@pytest.fixture(params=["local", "memory", "s3"])
def root(request, tmp_path):
    """Return an empty directory on each back end."""
    if request.param == "s3":
        return f"{request.getfixturevalue('bucket')}/my [root]"
    return str(tmp_path / "my [root]") if request.param == "local" else f"memory://{uuid.uuid4().hex}"


def create_backend(root):
    """Return the back end of `root`, with short lease times on S3."""
    return S3Backend(renewal_seconds=0.2, timeout_seconds=4) if root.startswith("s3://") else open_backend(root)


def test_files_are_written_listed_copied_and_deleted(root):
    backend = open_backend(root)
    assert read_bytes(f"{root}/a/b") is None
    backend.write_file(f"{root}/a/b", [b"12", memoryview(b"345")])
    write_bytes(f"{root}/ab", b"")
    backend.copy_file(f"{root}/a/b", f"{root}/a/c/d")
    assert read_bytes(f"{root}/a/c/d") == b"12345"
    assert read_bytes(f"{root}/ab") == b""
    assert {name: status.byte_count for name, status in backend.list_files(f"{root}/a").items()} == {"b": 5, "c/d": 5}
    assert list(backend.list_files(f"{root}/ab")) == [""]
    backend.delete_tree(f"{root}/a")
    backend.delete_tree(f"{root}/absent")
    assert list(backend.list_files(root)) == ["ab"]


def test_failed_write_preserves_the_previous_content(root):
    def generate_buffers():
        yield b"new"
        raise KeyboardInterrupt

    write_bytes(f"{root}/file", b"old")
    with pytest.raises(KeyboardInterrupt):
        open_backend(root).write_file(f"{root}/file", generate_buffers())
    assert read_bytes(f"{root}/file") == b"old"
    assert list(open_backend(root).list_files(root)) == ["file"]


def test_version_changes_with_the_content(root):
    backend = open_backend(root)
    write_bytes(f"{root}/file", b"old")
    old_status = backend.list_files(root)["file"]
    assert backend.list_files(root)["file"] == old_status
    write_bytes(f"{root}/file", b"new")
    assert backend.list_files(root)["file"].version != old_status.version


def test_chunk_is_read_by_range_and_corruption_is_detected(root):
    location = f"{root}/chunk"
    values = np.arange(10)
    write_chunk(location, [values[:3], values[3:]])
    assert read_valid_chunk(location) == values.tobytes()
    assert count_chunk_elements(location, values.dtype) == 10
    assert read_chunk_range(location, values.dtype, 2, 5).tolist() == [2, 3, 4]
    content = read_bytes(location)
    for corrupt_content in (content[:-1], b"\1" + content[1:], bytes(len(content)), b""):
        write_bytes(location, corrupt_content)
        assert read_verified_checksum(location) is None


def test_exclusive_lock_excludes_another_run_until_it_is_released(root):
    with create_backend(root).acquire_lock(root, shared=False):
        assert create_backend(root).is_locked(root)
        with pytest.raises(LockError), create_backend(root).acquire_lock(root, shared=False):
            pass
    assert not create_backend(root).is_locked(root)
    with create_backend(root).acquire_lock(root, shared=True), create_backend(root).acquire_lock(root, shared=True):
        write_bytes(f"{root}/checkpoint", b"")


@pytest.mark.parametrize("root", ["local", "s3"], indirect=True)
def test_published_store_replaces_store_entries_and_preserves_user_files(root, tmp_path):
    for name in ("zarr.json", "matrix/c/0/0", "matrix/c/0/1", "notes.txt", "matrix/more notes"):
        write_bytes(f"{root}/store/{name}", b"old")
    write_bytes(f"{root}/work/checkpoint", b"new")
    write_bytes(f"{tmp_path}/staged/zarr.json", b"new")
    backend = open_backend(root)
    links = {"matrix/c/0/0": f"{root}/work/checkpoint"}
    backend.publish_tree(tmp_path / "staged", f"{root}/store", links, f"{root}/work/previous")
    contents = {name: read_bytes(f"{root}/store/{name}") for name in backend.list_files(f"{root}/store")}
    assert contents == {"zarr.json": b"new", "matrix/c/0/0": b"new", "notes.txt": b"old", "matrix/more notes": b"old"}


def test_expired_lease_is_replaced_on_acquisition(bucket):
    write_bytes(f"{bucket}/work/000000007.lease", b"of a killed run")
    backend = S3Backend(renewal_seconds=0.2, timeout_seconds=2)
    with backend.acquire_lock(f"{bucket}/work", shared=False):
        assert "000000008.lease" in backend.list_files(f"{bucket}/work")
    assert not backend.list_files(bucket)


def publish_after_stall(bucket, tmp_path, during_stall):
    """Publish a store with a lease that has expired, after calling `during_stall`."""
    write_bytes(f"{tmp_path}/staged/zarr.json", b"new")
    write_bytes(f"{bucket}/store/zarr.json", b"old")
    backend = S3Backend(renewal_seconds=60, timeout_seconds=2)
    with backend.acquire_lock(f"{bucket}/work", shared=False):
        time.sleep(2)
        during_stall()
        backend.publish_tree(tmp_path / "staged", f"{bucket}/store", {}, "")


def test_expired_lease_is_reacquired_if_no_other_run_took_it(bucket, tmp_path):
    publish_after_stall(bucket, tmp_path, lambda: None)
    assert read_bytes(f"{bucket}/store/zarr.json") == b"new"
    assert not open_backend(bucket).list_files(f"{bucket}/work")


@pytest.mark.parametrize("is_other_run_finished", [False, True])
def test_publication_is_rejected_if_another_run_took_the_lease(bucket, tmp_path, is_other_run_finished):
    with ExitStack() as stack:

        def start_other_run():
            stack.enter_context(S3Backend(0.1, timeout_seconds=0.5).acquire_lock(f"{bucket}/work", shared=False))
            if is_other_run_finished:
                stack.close()

        with pytest.raises(WarpmillError, match="not renewed"):
            publish_after_stall(bucket, tmp_path, start_other_run)
    assert read_bytes(f"{bucket}/store/zarr.json") == b"old"


def fail_with_errno(error_number):
    def raise_error(*arguments, **keywords):
        raise OSError(error_number, os.strerror(error_number))

    return raise_error


def test_file_system_without_flock_is_named_in_the_error(run_cli, series, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", fail_with_errno(errno.ENOSYS))
    assert "does not support flock" in run_cli("dtw series.npy -o out.zarr", status=1)


def test_space_check_counts_the_copy_without_hard_links(run_cli, series, monkeypatch):
    matrix_bytes = len(series) ** 2 * 4
    usage = shutil.disk_usage(".")._replace(free=int(1.5 * matrix_bytes))
    monkeypatch.setattr(shutil, "disk_usage", lambda directory: usage)
    run_cli("dtw series.npy -o linked.zarr")
    monkeypatch.setattr(os, "link", fail_with_errno(errno.EPERM))
    assert "more disk space" in run_cli("dtw series.npy -o copied.zarr", status=1)
    usage = usage._replace(free=2 * matrix_bytes)
    run_cli("dtw series.npy -o copied.zarr")
    assert "valid" in run_cli("verify copied.zarr")
