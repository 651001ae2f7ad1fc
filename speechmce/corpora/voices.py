"""Synthetic sayings of a typed phrase, by three English voices of Piper.

The voices are ljspeech, john and cori from `rhasspy/piper-voices` on the Hugging Face hub, where
a card gives the data and licence of each. The package `piper-tts`, which runs them, is GPL.
"""

import json
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.encoder_weights import hub_file
from speechmce.features.resampling import resample
from speechmce.io.outputs.atomic import replacing
from speechmce.io.user_cache import cached_file

RATE = 16_000
LONGEST_TEXT = 100  # Characters.
VOICES = (
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
    "en/en_GB/cori/high/en_GB-cori-high",
)
_REPOSITORY, _REVISION = "rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413"
_ENDINGS = ".?!,"  # Each gives another intonation.
_DURATIONS = 0.9, 1.4  # As shares of a voice's own. People say a wake word slowly.


def _voice_file(name: str) -> Path:
    return hub_file(_REPOSITORY, name, _REVISION, f"The voice {name}", "record clips of the word")


def _synthesise(text: str, voice: str, count: int, seed: int) -> list[Floats]:
    import onnxruntime

    try:
        from piper import PiperConfig, PiperVoice, SynthesisConfig
    except ImportError:
        raise SpeechMCEError(
            'A typed keyword needs synthetic voices. Run `pip install ".[voices]"` in the '
            "checkout, which installs piper-tts under the GPL, or record clips of the word."
        ) from None
    onnxruntime.set_seed(seed)  # A voice draws its own noise, from the seed at its loading.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    speaker = PiperVoice(
        onnxruntime.InferenceSession(_voice_file(f"{voice}.onnx"), options),
        PiperConfig.from_dict(json.loads(_voice_file(f"{voice}.onnx.json").read_bytes())),
    )
    sayings = []
    for number, duration in enumerate(np.linspace(*_DURATIONS, count)):
        sentence = text.rstrip(_ENDINGS) + _ENDINGS[number % len(_ENDINGS)]
        manner = SynthesisConfig(length_scale=float(duration), volume=0.5)
        parts = [part.audio_float_array for part in speaker.synthesize(sentence, manner)]
        sayings.append(resample(np.concatenate(parts), speaker.config.sample_rate, RATE))
    return sayings


def say(text: str, count: int = 18, seed: int = 0) -> list[Floats]:
    """About `count` sayings at 16 kHz, in one run for each of `VOICES`. They are kept on disk."""
    if not any(map(str.isalnum, text)) or len(text) > LONGEST_TEXT:
        raise SpeechMCEError(
            f'"{text[:LONGEST_TEXT]}" cannot be a keyword. Type a word or a phrase of up to '
            f"{LONGEST_TEXT} characters."
        )

    def write(path: Path) -> None:
        each = -(-count // len(VOICES))
        sayings = [one for voice in VOICES for one in _synthesise(text, voice, each, seed)]
        with replacing(path) as file:
            np.savez(file, *sayings)

    key = text, count, seed, VOICES, _REVISION, _ENDINGS, _DURATIONS
    with np.load(cached_file("sayings.npz", key, write)) as stored:
        return list(stored.values())
