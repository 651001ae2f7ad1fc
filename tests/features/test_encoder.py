import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import soundfile

import speechmce
from speechmce.errors import SpeechMCEError
from speechmce.features.encoder import BLOCK, CONTEXT_BLOCKS, RESTART_BLOCK
from speechmce.features.encoder_graph import build_graph
from speechmce.features.encoder_weights import read_weights
from tests.support import say


@pytest.fixture(scope="module")
def minute():
    random = np.random.default_rng(0)
    return (random.normal(0, 0.1, 1_000_123) * np.sin(np.arange(1_000_123) / 900)).astype("f4")


@pytest.mark.parametrize("shift_ms", [20, 40])
def test_chunks_of_any_size_give_the_same_frames(minute, shift_ms):
    encoder = speechmce.load_encoder(shift_ms=shift_ms)
    whole, stream = encoder.extract(minute), encoder.stream()
    chunks = np.split(minute, np.sort(np.random.default_rng(1).integers(0, len(minute), 200)))
    parts = [*map(stream.push, chunks), stream.push(minute[:0], last=True)]
    assert whole.shape == (len(minute) // encoder.shift, encoder.dimensions)
    assert np.array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize("block", [3, RESTART_BLOCK - 9, RESTART_BLOCK, 280])
def test_a_stream_can_be_joined_part_way(minute, block):
    encoder = speechmce.load_encoder()
    late = encoder.stream_from(block * BLOCK).push(minute[block * BLOCK :], last=True)
    past = encoder.context_frames[0]
    assert np.array_equal(late[past:], encoder.extract(minute)[block * 5 + past :])


def test_when_positions_run_out_it_goes_on_as_if_it_had_started_a_second_before(minute):
    encoder = speechmce.load_encoder().replace(silent_blocks=0)
    first = RESTART_BLOCK - CONTEXT_BLOCKS
    sound = minute[: 160 * BLOCK].copy()
    sound[(first - 1) * BLOCK : first * BLOCK] = 0  # As before the start of a stream.
    fresh, long = encoder.extract(sound[first * BLOCK :]), encoder.extract(sound)
    assert np.array_equal(long[RESTART_BLOCK * 5 :], fresh[CONTEXT_BLOCKS * 5 :])


def test_a_stream_starts_as_if_after_silence(minute):
    encoder, sound = speechmce.load_encoder(), minute[: 4 * BLOCK]
    abrupt, silence = encoder.replace(silent_blocks=0), encoder.silent_blocks * BLOCK
    expected = abrupt.extract(np.pad(sound, (silence, 0)))[silence // encoder.shift :]
    assert np.array_equal(encoder.extract(sound), expected)
    assert not np.allclose(abrupt.extract(sound), expected, atol=1e-3)


def test_the_graph_has_only_standard_operators():
    model = onnx.load_from_string(speechmce.load_encoder().graph)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}


def test_the_real_encoder_matches_transformers(real_encoder):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sound = np.resize(say("SEVEN", 0), 10 * BLOCK).astype(np.float32)
    weights, heads = read_weights(real_encoder.source)
    config = transformers.WhisperConfig(encoder_layers=2, attn_implementation="eager")
    model = transformers.models.whisper.modeling_whisper.WhisperEncoder(config).eval()
    model.load_state_dict({name: torch.tensor(own) for name, own in weights.items()}, strict=False)
    filters = transformers.WhisperFeatureExtractor().mel_filters
    log_mel = transformers.audio_utils.spectrogram(
        np.pad(sound, (800, 0)), np.hanning(401)[:-1], 400, 160, power=2.0,
        mel_filters=filters, mel_floor=1e-8, log_mel="log10",
    )  # fmt: skip
    with torch.no_grad():
        gelu, ages = torch.nn.functional.gelu, torch.arange(100) // 10
        rows = gelu(model.conv2(gelu(model.conv1(torch.tensor(log_mel + 4)[None] / 4))))
        rows = rows.mT[:, 1:101] + model.embed_positions.weight[:100]
        ages = ages[:, None] - ages
        for layer in model.layers:
            rows = layer(rows, torch.where((ages >= 0) & (ages <= 5), 0.0, -1e9)[None, None])
        expected = torch.nn.functional.layer_norm(rows[0], [384]).numpy()[2:]
    for quantised, most in (False, 0.002), (True, 0.12):
        graph = build_graph(weights, heads=heads, layers=2, shift_ms=20, quantised=quantised)
        frames = real_encoder.replace(graph=graph, shift_ms=20, silent_blocks=0).extract(sound)
        assert np.abs(frames[:98] - expected).mean() < most


def test_the_features_command_has_the_preset(cli, training_clips, tmp_path):
    clip = next(training_clips.rglob("*.wav"))
    assert cli("features", clip, "-o", tmp_path / "a.npy", "--preset", "encoder")[0] == 0
    expected = speechmce.load_encoder().extract(soundfile.read(clip, dtype="float32")[0])
    assert np.array_equal(np.load(tmp_path / "a.npy"), expected)


def test_offline_with_no_copy_the_error_names_the_way_out(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "SPEECHMCE_ENCODER": ""}
    done = subprocess.run(
        [sys.executable, "-c", "import speechmce; speechmce.load_encoder()"],
        env=os.environ | offline | {"SPEECHMCE_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "--front-end mfcc" in done.stderr.splitlines()[-1]


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(SpeechMCEError, match=r"config\.json is missing"):
        speechmce.load_encoder(tmp_path)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("no")
    with pytest.raises(SpeechMCEError, match="does not hold a Whisper model"):
        speechmce.load_encoder(tmp_path)
    with pytest.raises(SpeechMCEError, match="has no layer 9"):
        speechmce.load_encoder(layers=9)
