"""Before Python 3.14, an import evaluates annotations, so a module can fail on those versions alone."""

import importlib
import pkgutil

import warpmill


def test_every_module_imports():
    missing_packages = set()
    for module in pkgutil.walk_packages(warpmill.__path__, "warpmill."):
        if module.name.endswith("fork_server_preload"):  # Importing it disables SIGINT.
            continue
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            missing_packages.add(error.name)
    assert missing_packages <= {"cuda", "cupy", "s3fs", "botocore", "rdkit"}
