import dataclasses
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile

import speechmce
from tests.test_docs import ROOT, blocks

# The manual's detector, in a process that can import nothing else outside the standard library.
_ONLY_NUMPY_AND_ONNXRUNTIME = """
import sys
class Refuse:
    def find_spec(name, *_):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "onnxruntime"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refuse)
"""


@pytest.fixture(scope="module")
def exported(encoder_model):
    speechmce.export(encoder_model, path := encoder_model.with_suffix(".onnx"))
    return path


def run(path, samples, sizes):
    session, found, done = onnxruntime.InferenceSession(path), [], 0
    inputs = {one.name: np.zeros(one.shape, "f4") for one in session.get_inputs()[1:]}
    names = [one.name.removeprefix("next_") for one in session.get_outputs()[2:]]
    for size in itertools.cycle(sizes):
        inputs["samples"], done = samples[done : done + size], min(done + size, len(samples))
        inputs["last"][0] = done == len(samples)
        labels, rows, *state = session.run(None, inputs)
        inputs.update(zip(names, state, strict=True))
        found += zip(labels, *(rows + np.array([0, done, done]) / 16_000).T, strict=True)
        if done == len(samples):
            return found


def assert_same(found, expected, tolerance=1e-4):
    assert [one[0] for one in found] == [one.label for one in expected]
    numbers = [(one.score, one.start, one.end) for one in expected]
    np.testing.assert_allclose([one[1:] for one in found], numbers, atol=tolerance)


def test_the_manuals_detector_gives_the_detections_of_spot(exported, encoder_spotter, sayings):
    (_, detector), *_ = blocks(ROOT / "docs/deploy.md", "python")
    command = [sys.executable, "-c", _ONLY_NUMPY_AND_ONNXRUNTIME + detector, exported]
    audio = soundfile.read(sayings, dtype="int16")[0].tobytes()
    printed = subprocess.run(command, input=audio, stdout=subprocess.PIPE, check=True).stdout
    lines = map(str.split, printed.decode().splitlines())
    found = [(label, float(score), float(a), float(b)) for a, b, score, label in lines]
    assert len(found) > 15
    assert_same(found, encoder_spotter.spot(sayings), 1e-3)


@pytest.mark.parametrize("sizes", [[1 << 30], [0, 1, 3199, 7001, 50_000]])
def test_chunks_of_any_size(exported, encoder_spotter, sayings, sizes):
    samples = soundfile.read(sayings, dtype="float32")[0]
    assert_same(run(exported, samples, sizes), encoder_spotter.spot(sayings))


@pytest.mark.parametrize("length", [0, 100, 3200, 9000, 12_161, 12_800])
def test_a_stream_may_end_anywhere(encoder_spotter, sayings, length, tmp_path):
    eager = dataclasses.replace(encoder_spotter, thresholds=encoder_spotter.thresholds - 9)
    speechmce.export(eager, tmp_path / "eager.onnx")
    samples = soundfile.read(sayings, length, dtype="float32")[0]
    expected = eager.spot_samples(samples, 16_000)
    assert expected or length < 9000
    assert_same(run(tmp_path / "eager.onnx", samples, [3200]), expected)


def test_the_file_is_valid_and_has_only_standard_operators(exported, encoder_spotter):
    model = onnx.load(exported)
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    properties = {one.key: one.value for one in model.metadata_props}
    assert list(json.loads(properties["thresholds"])) == list(encoder_spotter.labels)


def test_the_command_replaces_only_its_own_file(cli, exported, encoder_model, tmp_path):
    out = tmp_path / "wake.onnx"
    out.write_text("my notes")
    assert "already exists" in cli("export", encoder_model, "-o", out)[2]
    assert "also an input" in cli("export", encoder_model, "-o", encoder_model, "--force")[2]
    assert cli("export", encoder_model, "-o", out, "--force", "--fa-per-hour", 500)[0] == 0
    assert out.read_bytes() != exported.read_bytes()
    assert cli("export", encoder_model, "-o", out)[0] == 0
    assert out.read_bytes() == exported.read_bytes()


@pytest.mark.parametrize("name", ["spotter-hmm", "words-hmm"])
def test_another_model_is_told_how_to_make_one_that_exports(cli, name, tmp_path):
    model = Path(__file__).parents[1] / f"stored/{name}.model"
    status, _, message = cli("export", model, "-o", tmp_path / "out.onnx")
    assert (status, "--front-end encoder" in message, list(tmp_path.iterdir())) == (1, True, [])
