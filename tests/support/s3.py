"""Fixtures for a MinIO server on loopback."""

import os
import shutil
import socket
import subprocess
import uuid

import pytest

from tests.support.processes import wait_until


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    """Start a server, and point the AWS environment variables at it."""
    s3fs = pytest.importorskip("s3fs")
    if not shutil.which("minio"):
        pytest.skip("minio is not on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        port = free_socket.getsockname()[1]
    directory = tmp_path_factory.mktemp("minio")
    secret = uuid.uuid4().hex
    server_variables = {
        "MINIO_ROOT_USER": "tests",
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    client_variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = ["minio", "server", "--quiet", "--certs-dir", directory / "certs", "--address", f"127.0.0.1:{port}"]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        subprocess.Popen([*command, directory / "data"], env=os.environ | server_variables) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in client_variables.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        try:
            wait_until(is_listening)
            yield s3fs.S3FileSystem()
        finally:
            process.kill()


@pytest.fixture
def bucket(s3_server):
    """Return the URL of a new, empty bucket."""
    name = uuid.uuid4().hex
    s3_server.mkdir(name)
    return f"s3://{name}"
