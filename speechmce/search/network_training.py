"""Training the phone network by cross-entropy, on recordings with word and phone marks."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from speechmce import mce
from speechmce.archive.phone_network import EDGE, HEADS, REACH, TAPS, PhoneNetwork, probe_of
from speechmce.arrays import Floats, Ints
from speechmce.config import Count, Positive, Settings, Share
from speechmce.features.augment import Augmentation
from speechmce.features.encoder import Encoder
from speechmce.features.resampling import resample
from speechmce.io.audio import read_audio
from speechmce.io.outputs.alignments import Alignment
from speechmce.jobs import chunks, each
from speechmce.mce.conventional import CrossEntropy
from speechmce.mce.trainer import run_epoch
from speechmce.mce.updates import Updater

logger = logging.getLogger(__name__)

_RECORDINGS_A_STREAM = 16
_GAINS_DB = -20, 5
_RIDGE = 0.05  # Of the mean variance.
_WHITENING_FRAMES = 100_000
_CHUNK, _BATCH = 32, 24  # Frames in a chunk, and chunks in an update.
_WARM_UP = 0.05  # The share of the updates over which the step rises.
_DECAY = 0.1  # Of the weights, for each unit of step.


class PhoneNetworkSettings(Settings, frozen=True):
    """hidden: the units in each hidden layer. dropout: the share of inputs set to zero."""

    hidden: Count = 256
    epochs: Count = 4
    step: Positive = 0.002
    dropout: Share = 0.15
    augmentation: Augmentation = Augmentation(
        copies=2, speed=0.12, reverberation=0.3, noise=0.5, snr_db=(8, 35), telephone=0.1
    )


def phones_in_context(marks: Alignment, phones: Sequence[str]) -> Ints:
    """For each phone mark, the classes of the phone before, itself, and the one after."""
    numbers = {phone: number for number, phone in enumerate(phones)}
    own = np.array([numbers[mark.label] for mark in marks.phones], int)
    middles = [(mark.start + mark.end) / 2 for mark in marks.phones]
    words = np.searchsorted([word.start for word in marks.words], middles)
    begins, ends = np.diff(words, prepend=-1) != 0, np.diff(words, append=-1) != 0
    before, after = np.where(begins, EDGE, np.roll(own, 1)), np.where(ends, EDGE, np.roll(own, -1))
    return np.column_stack([before, own, after])


def frame_targets(marks: Alignment, phones: Sequence[str], count: int, seconds: float) -> Ints:
    """`phones_in_context` for `count` frames, each of which covers `seconds` of the marks."""
    targets, middles = np.zeros((count, HEADS), np.int16), (np.arange(count) + 0.5) * seconds
    for mark, classes in zip(marks.phones, phones_in_context(marks, phones), strict=True):
        targets[slice(*np.searchsorted(middles, [mark.start, mark.end]))] = classes
    return targets


def _encode_stream(
    encoder: Encoder,
    phones: Sequence[str],
    augmentation: Augmentation,
    job: tuple[int, Sequence[tuple[Alignment, int]]],
) -> tuple[Floats, Ints]:
    """Copies of recordings end to end, since a frame depends on its position in a stream."""
    random, parts, targets = np.random.default_rng(job[0]), [], []
    for marks, copy in job[1]:
        samples = resample(*read_audio(marks.file), encoder.rate)
        varied = augmentation.apply(samples, encoder.rate, copy, random)
        count, speed = len(varied) // encoder.shift, len(samples) / len(varied)
        gain = 10 ** (random.uniform(*_GAINS_DB) / 20) if copy else 1
        parts.append(varied[: count * encoder.shift] * gain)
        targets.append(frame_targets(marks, phones, count, speed * encoder.frame_seconds))
    frames = encoder.extract(np.concatenate(parts, dtype=np.float32))
    return frames.astype(np.float16), np.concatenate(targets)[: len(frames)]


def labelled_frames(
    recordings: Sequence[Alignment],
    encoder: Encoder,
    phones: Sequence[str],
    augmentation: Augmentation,
    *,
    seed: int = 0,
    jobs: int | None = None,
) -> tuple[Floats, Ints]:
    """The frames of all copies of the recordings, and their (frames, heads) targets.

    The three heads are the phone before, the frame's own phone and the phone after.
    `phones` names the classes, with silence first. A recording with no marks is all silence.
    """
    random = np.random.default_rng(seed)
    copies = [(marks, copy) for marks in recordings for copy in range(1 + augmentation.copies)]
    streams = chunks([copies[n] for n in random.permutation(len(copies))], _RECORDINGS_A_STREAM)
    seeded = [(int(random.integers(2**32)), stream) for stream in streams]
    work = partial(_encode_stream, encoder, phones, augmentation)
    frames, targets = zip(*each(work, seeded, jobs, "encoding"), strict=True)
    return np.concatenate(frames), np.concatenate(targets)


def _first_network(
    frames: Floats, probe: Floats, classes: int, hidden: int, random: np.random.Generator
) -> PhoneNetwork:
    sample = frames[:: 1 + len(frames) // _WHITENING_FRAMES].astype(np.float32)
    variances, directions = np.linalg.eigh(np.cov(sample.T))
    turn = (directions / np.sqrt(variances + _RIDGE * variances.mean()))[:, ::-1]
    widths = [frames.shape[1], *[hidden] * (len(TAPS) - 1), HEADS * classes]
    layers = []
    for taps, inputs, outputs in zip(TAPS, widths, widths[1:], strict=False):
        weights = random.standard_normal((len(taps) * inputs + 1, outputs), np.float32)
        layers.append(weights * len(weights) ** -0.5)
    whitening = np.vstack([turn, -sample.mean(axis=0) @ turn]).astype(np.float32)
    return PhoneNetwork(whitening, tuple(layers), probe)


def fit_phone_network(
    encoder: Encoder,
    frames: Floats,
    targets: Ints,
    classes: int,
    settings: PhoneNetworkSettings,
    *,
    seed: int = 0,
) -> PhoneNetwork:
    """From `labelled_frames`. To save memory, `frames` is whitened in place."""
    random = np.random.default_rng(seed)
    network = _first_network(frames, probe_of(encoder), classes, settings.hidden, random)
    for block in np.array_split(frames, 1 + len(frames) // _WHITENING_FRAMES):
        block[:] = network.whitened(block.astype(np.float32))

    def chunks_at(_: object, starts: mce.Examples) -> mce.Examples:
        rows = starts.patterns[:, None] + np.arange(_CHUNK + 2 * REACH)
        inputs = frames[rows].astype(np.float32)
        kept = random.integers(256, size=inputs.shape, dtype=np.uint8) >= 256 * settings.dropout
        inputs *= kept * np.float32(1 / (1 - settings.dropout))
        return mce.Examples(inputs, targets[rows[:, REACH:-REACH]].ravel())

    zeros = {name: np.float32(0) for name in network.parameters()}
    update = Updater(adaptive=True, stiffness=_DECAY, start=zeros)  # type: ignore[arg-type]
    for epoch in range(settings.epochs):
        starts = np.arange(random.integers(_CHUNK), len(frames) - _CHUNK - 2 * REACH, _CHUNK)
        batches = np.array_split(random.permutation(len(starts)), -(-len(starts) // _BATCH))
        done = (epoch + np.arange(len(batches)) / len(batches)) / settings.epochs
        steps = (settings.step * np.minimum(done / _WARM_UP, 1 - done)).tolist()
        data, loss = mce.Examples(starts, starts), CrossEntropy()
        network, _, errors = run_epoch(
            network, data, batches, loss, steps, update=update, perturb=chunks_at
        )
        share = errors / (_CHUNK * HEADS)
        logger.info("Epoch %d: %.1f%% of the phones are misheard.", epoch + 1, 100 * share)
    return network
