"""Runs the examples in docstrings, among the files that the manual's examples use."""

import doctest
import importlib
import shutil

import pytest

from tests.test_design import SOURCES
from tests.test_docs import readers_files  # noqa: F401

WITH_EXAMPLES = [name for name, path in SOURCES.items() if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, readers_files, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "home"))
    assert doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS).failed == 0
