import contextlib
import copy
import json
import resource
import shutil
import zipfile

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.io.model_file import reading_model
from speechmce.registry import BUILT_IN
from tests.stored.make import HERE, INDEX, answers, index_answers

stored = pytest.mark.parametrize("model", sorted(HERE.glob("*.model")), ids=lambda path: path.stem)


def test_every_kind_is_stored():
    names = {path.stem for path in HERE.glob("*.model")}
    assert all({f"words-{kind}", f"table-{kind}"} & names for kind in BUILT_IN["model"])
    assert {
        "strings-hmm",
        "spotter-chain",
        *(f"spotter-{kind}" for kind in BUILT_IN["scorer"]),
    } <= names


@stored
def test_format_1_gives_the_answers_that_it_gave(model, cli):
    labels, numbers = json.loads(model.with_suffix(".json").read_text())
    assert answers(model) == [labels, pytest.approx(numbers, rel=2e-3, abs=2e-3)]
    assert "format: 1" in cli("info", model)[1]


def test_a_stored_index_gives_the_answers_that_it_gave(tmp_path):
    name, numbers = json.loads(INDEX.with_suffix(".json").read_text())
    copied = shutil.copy(INDEX, tmp_path / INDEX.name)
    assert index_answers(copied) == [name, pytest.approx(numbers, abs=0.1)]


def changed_arrays(values):
    yield values[None]
    yield values.astype("U3" if values.dtype.kind != "U" else "S3")
    for axis in range(values.ndim):
        yield np.delete(values, slice(1), axis)
        yield np.delete(values, slice(None), axis)
    if values.dtype.kind in "if" and values.size:
        yield values.astype(np.int8 if values.dtype.kind == "f" else float)
        for extreme in -1, 0, 10**4, 10**9, *[np.inf, 1e38] * (values.dtype.kind == "f"):
            for place in 0, -1:
                altered = values.copy()
                altered.flat[place] = extreme
                yield altered


def changed_metadata(metadata):
    for key, value in metadata.items():
        if isinstance(value, dict) and key not in ("history", "expected"):
            yield from (metadata | {key: own} for own in changed_metadata(value))
        elif not isinstance(value, bool):
            others = [-1, 0, 10**9, 1000, 384_000] if isinstance(value, int | float) else [[], "x"]
            yield from (copy.copy(metadata) | {key: other} for other in [None, *others])


@stored
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_hostile_model_is_refused_or_harmless(model, tmp_path):
    """With numba's bounds checks on, this also shows that no shape escapes a model's own checks."""
    with reading_model(model) as (metadata, arrays), np.errstate(all="ignore"):
        variants = [(own, arrays, str(own)) for own in changed_metadata(metadata)] + [
            (metadata, arrays | {name: own}, f"{name}: {own!r}")
            for name, values in arrays.items()
            for own in changed_arrays(values)
        ]
    answers(model)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for own_metadata, own_arrays, change in variants:
        text = np.frombuffer(json.dumps(own_metadata).encode(), np.uint8)
        np.savez(tmp_path / "hostile.npz", metadata=text, **own_arrays)
        try:
            with contextlib.suppress(SpeechMCEError):
                answers(tmp_path / "hostile.npz")
            assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < before + 500_000
        except Exception as error:
            error.add_note(change[:1000])
            raise


def test_a_small_file_cannot_unpack_to_a_huge_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.npy", bytes(20 << 20))
    with pytest.raises(SpeechMCEError, match="claims to hold 20 MiB"):
        answers(tmp_path / "bomb")
