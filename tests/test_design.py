"""The shape of the package: its imports and its folders."""

import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import speechmce

PACKAGE = Path(speechmce.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imported_by(path):
    """Wherever the import stands: at the top, in a function, or for the type checker alone."""
    for home, names in re.findall(
        r"^ *from (speechmce\S*) import (.*)", path.read_text("utf-8"), re.M
    ):
        modules = {f"{home}.{name}" for name in re.findall(r"\w+", names)} & SOURCES.keys()
        yield from modules or [home]


def test_there_is_no_import_cycle():
    graph = {name: set(imported_by(path)) for name, path in SOURCES.items()}
    assert sum(map(len, graph.values())) > 1000
    graphlib.TopologicalSorter(graph).prepare()


def test_no_folder_grows_past_one_screen():
    sizes = Counter(path.parent.relative_to(PACKAGE).as_posix() for path in SOURCES.values())
    assert {folder: size for folder, size in sizes.items() if size > 24} == {}
    assert sizes["spotting"] <= 16


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("Spotter", 45),
        ("Recognizer", None),
        ("Transcriber", None),
        ("patterns.TableClassifier", None),
    ],
)
def test_using_a_model_loads_no_trainer(name, most):
    code = f"import sys, speechmce.patterns; speechmce.{name}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    ours = [module for module in loaded.stdout.split() if module.startswith("speechmce.")]
    assert "speechmce.mce.trainer" not in ours
    assert 10 < len(ours) <= (most or len(ours))
