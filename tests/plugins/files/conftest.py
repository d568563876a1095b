from pathlib import Path

import pytest

from toolcrib import Executor, Permissions
from toolcrib.testing import assemble


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def files(root):
    """`files(**settings)` gives a function that calls the tools."""

    def files(permissions=None, max_output=20_000, **settings):
        registry = assemble("toolcrib_files", {"roots": [Path(root)]} | settings)
        permissions = permissions or Permissions.allow_all()
        executor = Executor(registry, max_output=max_output, permissions=permissions)
        return lambda name, **arguments: executor.call_sync(name, arguments)

    return files


@pytest.fixture
def call(files):
    return files()
