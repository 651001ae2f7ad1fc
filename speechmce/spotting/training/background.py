"""Negative audio as an encoder's whitened frames: the default background, and the user's own."""

import itertools
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.corpora import esc10, librispeech
from speechmce.corpora.locate import locate
from speechmce.errors import SpeechMCEError
from speechmce.features.encoder import Encoder
from speechmce.features.resampling import resample
from speechmce.frame_file import map_file
from speechmce.io.audio import audio_sizes, read_audio
from speechmce.io.clips import Clip
from speechmce.io.marks.spans import label_key
from speechmce.io.outputs.atomic import replacing
from speechmce.io.user_cache import cached_file
from speechmce.jobs import chunks, each, each_reporting_faults
from speechmce.spotting.calibration import check_negative_seconds
from speechmce.spotting.training.chain_settings import ChainVariation
from speechmce.spotting.training.variation import Surroundings, non_speech_samples, varied
from speechmce.spotting.vector_chains import Whitening

logger = logging.getLogger(__name__)

_VERSION = 2  # Raise it when the background's frames would change, so that they are made again.
_SEGMENT_SECONDS, _SEGMENTS_A_JOB = 20, 8
_MOST_SPEED = 0.16  # Negative audio has voices enough, and its copies should sound natural.
_MOST_COPIED_HOURS = 3  # Negative audio past this is varied enough as it is.
_SAMPLED, _SNIPPETS = 96, 120  # Segments, for the whitening and as speech around a word.
_RIDGE = 0.05  # Of the mean eigenvalue. Without it, the faintest directions would be mostly noise.


class Segment(NamedTuple):
    """A run of frames, from `seconds` into a file. `text` is its transcript, if that is known."""

    path: str
    seconds: float
    text: str
    copy: bool
    frames: int


class Negatives(NamedTuple):
    """Segments end to end. The `frames` are unit vectors, in steps of `step_of` their width.

    given: whether this is the user's audio, and not the default background.
    """

    frames: Ints
    segments: list[Segment]
    given: bool = False


class Background(NamedTuple):
    """What `enroll` takes from negative audio."""

    whitening: Whitening
    surroundings: Surroundings
    parts: list[Negatives]


def step_of(dimensions: int) -> float:
    """8 bits then span six deviations of a whitened value, and round far finer than it varies."""
    return 6 / 127 / dimensions**0.5


def default_clips(corpora: Path | None) -> tuple[list[Clip], list[Clip]]:
    """LibriSpeech's ten training readers, with their transcripts, and ESC-10's folds 1 to 3."""
    try:
        speech = librispeech.split(locate("librispeech", corpora))[0]
        return speech, esc10.split(locate("esc10", corpora))[0]
    except SpeechMCEError as error:
        raise SpeechMCEError(
            f"The default background could not be had. {error} To do without it, give your own "
            "--negatives with --set background=never, or with --front-end mfcc."
        ) from error


def says(transcript: str, label: str) -> bool:
    return f" {label_key(label.replace('_', ' '))} " in f" {label_key(transcript)} "


def clips_without(labels: Sequence[str], corpora: Path | None) -> list[Clip]:
    """The default background as audio, less the utterances that hold a keyword."""
    speech, sounds = default_clips(corpora)
    free = [clip for clip in speech if not any(says(clip.label, label) for label in labels)]
    return [Clip(clip.path) for clip in free + sounds]


def _cut(clips: Sequence[Clip], seconds: float = _SEGMENT_SECONDS) -> list[Clip]:
    sizes, parts = audio_sizes(clip.path for clip in clips), []
    for clip in clips:
        total, rate = sizes[clip.path]
        stop, step = min(clip.stop or total, total), round(seconds * rate)
        starts = range(clip.start, stop - rate // 10, step)
        parts += [clip._replace(start=start, stop=min(start + step, stop)) for start in starts]
    return parts


def _read(clip: Clip, encoder: Encoder) -> tuple[Floats, float]:
    """Its samples, and the second at which they start."""
    samples, rate = read_audio(clip.path, clip.start, clip.stop)
    return resample(samples, rate, encoder.rate), clip.start / rate


def _evenly(items: Sequence[Clip], most: int) -> list[Clip]:
    return [items[n] for n in np.unique(np.linspace(0, len(items) - 1, most).astype(int))]


def encode_together(sounds: Iterable[Floats], encoder: Encoder) -> tuple[Floats, Ints]:
    """The frames of sounds played one after another, and how many each has.

    In one stream they fall at all of the encoder's positions, as they will when it listens.
    """
    whole = [np.pad(samples, (0, -len(samples) % encoder.shift)) for samples in sounds]
    lengths = np.array([len(samples) // encoder.shift for samples in whole], int)
    return encoder.extract(np.concatenate([np.zeros(0), *whole], dtype=np.float32)), lengths


class _Encoding(NamedTuple):
    """`copied` is the share of segments that get an augmented copy."""

    encoder: Encoder
    variation: ChainVariation
    surroundings: Surroundings
    copied: float = 1.0

    def encode(self, job: tuple[int, Sequence[Clip]]) -> tuple[Floats, list[Segment]]:
        random, plain, copies = np.random.default_rng(job[0]), [], []
        usual = self.variation.augmentation
        variation = self.variation.replace(
            augmentation=usual.replace(speed=min(usual.speed, _MOST_SPEED))
        )
        for clip in job[1]:
            samples, seconds = _read(clip, self.encoder)
            if np.ptp(samples) == 0:  # Digital silence would only dilute the rate.
                continue
            plain.append((samples, str(clip.path), seconds, clip.label, False))
            if random.random() < self.copied:
                copy = int(random.integers(1, 1 + max(1, self.variation.augmentation.copies)))
                changed = varied(samples, copy, variation, self.surroundings, random)
                copies.append((changed, *plain[-1][1:4], True))
        frames, lengths = encode_together((row[0] for row in plain + copies), self.encoder)
        rows = zip(plain + copies, lengths.tolist(), strict=True)
        return frames, [Segment(*row[1:], length) for row, length in rows]

    def each(
        self, segments: Sequence[Clip], jobs: int | None, title: str
    ) -> Iterator[tuple[Floats, list[Segment]]]:
        groups = list(enumerate(chunks(segments, _SEGMENTS_A_JOB)))
        return each_reporting_faults(self.encode, groups, jobs, title, 1)


def _surroundings(speech: Sequence[Clip], sounds: Sequence[Clip], encoder: Encoder) -> Surroundings:
    def joined(clips: Sequence[Clip]) -> tuple[Ints, Ints]:
        heard = [own for own, _ in each(lambda clip: _read(clip, encoder), clips, None, local=True)]
        heard = [own / np.abs(own).max() for own in heard if own.std() > 1e-3]
        whole = np.concatenate([np.zeros(0), *heard], dtype=np.float32)
        return (32767 * whole).astype(np.int16), np.cumsum([0, *map(len, heard)])

    return Surroundings(joined(_evenly(_cut(speech, 1.5), _SNIPPETS))[0], *joined(sounds))


def _whitening(encoding: _Encoding, segments: Sequence[Clip], jobs: int | None) -> Whitening:
    sample = [frames for frames, _ in encoding.each(_evenly(segments, _SAMPLED), jobs, "whitening")]
    frames = np.concatenate(sample)
    check_negative_seconds(len(frames) * encoding.encoder.frame_seconds)
    values, directions = np.linalg.eigh(np.cov(frames.T))
    matrix = directions / np.sqrt(values.clip(0) + _RIDGE * values.mean())
    return Whitening(frames.mean(axis=0), matrix.astype(np.float32))


def _write(
    file: BinaryIO, encoded: Iterable[tuple[Floats, list[Segment]]], whitening: Whitening
) -> list[Segment]:
    segments = []
    for frames, own in encoded:
        steps = np.rint(whitening(frames) / step_of(frames.shape[1]))
        file.write(steps.clip(-127, 127).astype(np.int8).data)
        segments += own
    file.flush()
    return segments


def _non_speech(encoder: Encoder) -> tuple[Floats, list[Segment]]:
    frames, _ = encode_together(non_speech_samples(encoder.rate, np.random.default_rng(0)), encoder)
    return frames, [Segment("", 0, "", True, len(frames))]


def _temporary(encoded: Iterable[tuple[Floats, list[Segment]]], whitening: Whitening) -> Negatives:
    with tempfile.TemporaryFile() as file:
        segments, width = _write(file, encoded, whitening), len(whitening.mean)
        frames = np.memmap(file, np.int8, "r") if segments else np.zeros(0, np.int8)
    return Negatives(np.asarray(frames).reshape(-1, width), segments, given=True)


def default_background(encoder: Encoder, corpora: Path | None, jobs: int | None) -> Background:
    """It is encoded once for each encoder, and kept in the user's cache."""

    def write(index: Path) -> None:
        speech, sounds = default_clips(corpora)
        logger.info("Encoding the background. This happens once, and takes a minute or two.")
        surroundings, segments = _surroundings(speech, sounds, encoder), _cut(speech + sounds)
        encoding = _Encoding(encoder, ChainVariation(), surroundings)
        whitening = _whitening(encoding, segments, jobs)
        encoded = encoding.each(segments, jobs, "background")
        with replacing(index.with_suffix(".frames")) as file:
            rows = _write(file, itertools.chain(encoded, [_non_speech(encoder)]), whitening)
        with replacing(index) as file:
            text = np.frombuffer(json.dumps(rows).encode(), np.uint8)
            np.savez(file, text, *whitening, *surroundings)

    index = cached_file("background.npz", (encoder.graph, encoder.silent_blocks, _VERSION), write)
    if not index.with_suffix(".frames").is_file():
        write(index)
    with np.load(index) as stored:
        text, mean, matrix, *surroundings = stored.values()
    segments = [Segment(*row) for row in json.loads(text.tobytes())]
    shape = sum(segment.frames for segment in segments), len(mean)
    frames = map_file(index.with_suffix(".frames"), np.dtype(np.int8), shape)
    parts = [Negatives(frames, segments)]
    return Background(Whitening(mean, matrix), Surroundings(*surroundings), parts)


def hours_of(clips: Sequence[Clip]) -> float:
    sizes = audio_sizes(clip.path for clip in clips)
    return sum(clip.seconds(sizes[clip.path]) for clip in clips) / 3600


def with_own(
    default: Background | None,
    clips: Sequence[Clip],
    encoder: Encoder,
    variation: ChainVariation,
    jobs: int | None,
) -> Background:
    """`default` with the user's negative audio, or that audio alone."""
    hours = hours_of(clips)
    if default is None:
        check_negative_seconds(3600 * hours)
    elif not clips:
        return default
    # Little audio is cut finer, so that every fold has some.
    segments = _cut(clips, float(np.clip(3600 * hours / 12, 1, _SEGMENT_SECONDS)))
    surroundings = default.surroundings if default else _surroundings(clips, [], encoder)
    encoding = _Encoding(encoder, variation, surroundings)
    whitening = default.whitening if default else _whitening(encoding, segments, jobs)
    encoding = encoding._replace(copied=_MOST_COPIED_HOURS / hours)
    more = [] if default else [_non_speech(encoder)]
    own = _temporary(itertools.chain(encoding.each(segments, jobs, "negatives"), more), whitening)
    return Background(whitening, surroundings, [*(default.parts if default else []), own])


def encode_false_alarms(
    clips: Sequence[Clip], background: Background, encoder: Encoder, variation: ChainVariation
) -> Floats:
    """The whitened frames of audio that fired a spotter wrongly, and of several copies of it."""
    segments = _cut(clips) * max(1, variation.augmentation.copies)
    encoded = _Encoding(encoder, variation, background.surroundings).each(segments, None, "")
    parts = [background.whitening(frames) for frames, _ in encoded]
    return np.concatenate([np.empty((0, encoder.dimensions), np.float32), *parts])
