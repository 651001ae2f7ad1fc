"""The frames that enrolment learns from: copies of each keyword, and audio without any."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Bools, Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.features.augment import set_into_speech
from speechmce.features.extract import spliced
from speechmce.features.live import NATS_A_DECIBEL, LiveFrontEnd
from speechmce.features.signal import resample
from speechmce.frame_file import FrameFile
from speechmce.io.audio import audio_blocks, audio_sizes
from speechmce.io.clips import Clip
from speechmce.jobs import each, each_reporting_faults
from speechmce.kernels.frames import fill_deltas
from speechmce.sequences import Sequences
from speechmce.spotting.given import given_copies, given_pieces, given_word
from speechmce.spotting.noises import noises
from speechmce.spotting.settings import SpotterSettings
from speechmce.spotting.words import CONTEXT_SECONDS, Word, read_word

logger = logging.getLogger(__name__)

NO_KEYWORD, EVERY_FOLD = -1, -1
MARGIN = 8  # Frames that a token keeps on each side of its word.
LEAST_NEGATIVE_SECONDS = 10
_PIECE_SECONDS, _JOB_SECONDS = 10, 600
_BLOCK_FRAMES = 30_000  # Read from disk at a time.
_MOST_VARIED_HOURS = 3  # Negative audio past this is varied enough as it is.
_SNIPPETS = 400
_WOBBLE_SECONDS, _WIDEST_WOBBLE = 0.03, 1.8
_NO_PAUSE = 0.6  # The share of words in speech that follow it at once.
FEW_CLIPS, _LEAST_SPEED_SHARE = 10, 0.6
_SPARED_NOISE = 0.7  # The loudest share of the range of noise, which a lone clip would not get.
_USUAL_LENGTHS = 0.6, 1.5  # As shares of a keyword's median.


@dataclass(frozen=True)
class Material:
    """Tokens of keywords and pieces of other audio, in order of fold.

    starts, lengths: where each token lies in `file`.
    keywords: each token's keyword, or `NO_KEYWORD`.
    folds: each token's fold. Those in `EVERY_FOLD` are never held out.
    varied: whether a token is a changed copy.
    sources: the number of a keyword token's clip.
    """

    file: FrameFile
    starts: Ints
    lengths: Ints
    keywords: Ints
    folds: Ints
    varied: Bools
    sources: Ints

    def read(self, chosen: Bools | Ints) -> Sequences:
        lengths = self.lengths[chosen]
        return Sequences.from_stack(self.file.read(self.starts[chosen], lengths), lengths)

    def blocks(self, chosen: Bools) -> list[Ints]:
        """The chosen tokens, in groups that are small enough to read."""
        members = np.flatnonzero(chosen)
        groups = self.lengths[members].cumsum() // _BLOCK_FRAMES
        return np.split(members, np.flatnonzero(np.diff(groups)) + 1)

    def words(self, chosen: Bools) -> list[Sequences]:
        """For each keyword, its chosen tokens without margins, less those of odd length."""
        words = []
        for keyword in range(self.keywords.max() + 1):
            own = self.read(chosen & (self.keywords == keyword))
            lengths = own.lengths - 2 * MARGIN
            shares = lengths / np.sort(lengths)[len(lengths) // 2]
            usual = (shares >= _USUAL_LENGTHS[0]) & (shares <= _USUAL_LENGTHS[1])
            words.append(Sequences(own.frames, own.starts + MARGIN, lengths)[usual])
        return words

    def sample(self, chosen: Bools, frames: int, random: np.random.Generator) -> Floats:
        """Up to `frames` frames of the chosen tokens."""
        starts, lengths = self.starts[chosen], self.lengths[chosen]
        ends = lengths.cumsum()
        places = random.choice(ends[-1], min(frames, ends[-1]), replace=False)
        rows = places + (starts - ends + lengths)[np.searchsorted(ends, places, side="right")]
        return self.file.take(rows)


class _Token(NamedTuple):
    start: int
    length: int
    keyword: int
    fold: int
    varied: bool
    source: int = -1


def _varied(
    samples: Floats, copy: int, copies: int, settings: SpotterSettings, random: np.random.Generator
) -> tuple[Floats, float]:
    """The features of a changed copy, and its length as a share of the original's."""
    front_end, variation = settings.front_end, settings.variation
    augmentation = variation.augmentation.replace(copies=copies, padding_ms=0)
    changed = augmentation.apply(samples, front_end.rate, copy, random).astype(np.float32)
    bands = front_end.log_bands(changed)
    if copy:
        ripples = np.arange(1, 5)
        heights = random.normal(0, variation.colour_db * NATS_A_DECIBEL / ripples)
        bands += heights @ np.cos(np.outer(ripples, np.linspace(0, np.pi, bands.shape[1])))
    return front_end.features(bands), len(changed) / len(samples)


def wobble(
    tokens: Sequences, strengths: Floats, front_end: LiveFrontEnd, random: np.random.Generator
) -> None:
    """Add a slow random drift to tokens that lie end to end, as if others had said them.

    `strengths` gives each token's typical drift as a share of the features' deviations.
    """
    from scipy.ndimage import gaussian_filter1d

    statics, bare = front_end.statics, front_end.replace(context=0)
    drift = np.zeros((len(tokens.frames), bare.dimensions), np.float32)
    white = random.standard_normal((len(drift), statics), np.float32)
    slow = gaussian_filter1d(white, _WOBBLE_SECONDS / front_end.frame_seconds, axis=0, truncate=2.5)
    drift[:, :statics] = slow * (tokens.frames[:, :statics].std(axis=0) / slow.std())
    fill_deltas(drift, statics, front_end.bands.delta_reach)
    strengths = strengths * random.uniform(0, _WIDEST_WOBBLE, len(strengths))
    drift *= np.repeat(strengths, tokens.lengths)[:, None]
    tokens.frames[:] += spliced(drift, np.arange(len(drift)), front_end.offsets)


def _decoy(word: Word, random: np.random.Generator) -> Word:
    """Not the word, but in its voice and room: the word backwards, or only half of it."""
    samples, start, stop = word
    if random.random() < 0.5:
        return Word(samples[::-1], len(samples) - stop, len(samples) - start)
    half = (stop - start) // 2
    cut = start + half * (random.random() < 0.5)
    return Word(np.delete(samples, slice(cut, cut + half)), start, stop - half)


def _suited(settings: SpotterSettings, clips: int) -> SpotterSettings:
    """The settings for a keyword with this many clips.

    From a few clips buried in noise, a model would learn that noise is the word. Many clips
    need less change of speed, since they have voices enough.
    """
    variation, usual = settings.variation, settings.variation.augmentation
    low, high = sorted(usual.snr_db)
    own = usual.replace(
        snr_db=(low + (high - low) * _SPARED_NOISE / clips**0.5, high),
        speed=usual.speed * min(1, max(_LEAST_SPEED_SHARE, (FEW_CLIPS / clips) ** 0.25)),
    )
    return settings.replace(variation=variation.replace(augmentation=own))


def _word_copies(
    clip: Clip,
    copies: int,
    snippets: Sequence[Floats],
    settings: SpotterSettings,
    random: np.random.Generator,
) -> Iterator[tuple[Floats, bool]]:
    """The frames of the clip and then of its copies, each with whether it is a decoy."""
    front_end, shift = settings.front_end, settings.front_end.bands.shift
    if front_end.given:
        shares = settings.variation.augmentation.speed, settings.variation.decoys
        versions = given_copies(
            given_word(clip, front_end, MARGIN), MARGIN, copies, *shares, random
        )
        yield from ((front_end.features(frames), decoy) for frames, decoy in versions)
        return
    original = read_word(clip, front_end)

    def framed(word: Word, copy: int) -> Floats:
        samples, start, stop = word
        if copy and snippets and random.random() < settings.variation.in_speech:
            before, after = (snippets[i] for i in random.integers(len(snippets), size=2))
            after = after[: len(after) // 2 * (random.random() < 0.5)]
            first = start * (random.random() < _NO_PAUSE)
            rest = samples[first:], start - first, stop - first
            samples, start = set_into_speech(*rest, before, after, front_end.rate, random)
        # Room for a window or two, however tightly the clip was cut.
        samples = np.pad(samples, (0, 2 * front_end.bands.window_length))
        frames, stretch = _varied(samples, copy, copies, settings, random)
        begin = round(start * stretch / shift) - 1
        length = max(1, round((stop - word.start) * stretch / shift))
        return frames.take(np.arange(begin - MARGIN, begin + length + MARGIN), axis=0, mode="clip")

    for copy in range(1 + copies):
        yield framed(original, copy), False
        if copy and random.random() < settings.variation.decoys:
            yield framed(_decoy(original, random), copy), True


def _for_training_only(
    false_alarms: Sequence[Clip], settings: SpotterSettings, random: np.random.Generator
) -> Iterator[Floats]:
    """Negatives that are no fair sample of what a spotter hears, and so set no threshold."""
    front_end, copies = settings.front_end, settings.variation.augmentation.copies
    yield from noises(front_end, random)
    for clip in false_alarms:
        if front_end.given:
            yield from map(front_end.features, given_pieces(clip, front_end, _PIECE_SECONDS))
            continue
        for number, (block, rate) in enumerate(audio_blocks(clip.path, _PIECE_SECONDS)):
            samples = resample(block, rate, front_end.rate)
            if len(samples) >= 4 * front_end.bands.window_length:
                for copy in range(1 + copies):
                    yield _varied(samples, copy, copies, settings, random)[0]
            elif number == 0:
                logger.warning("%s is too short to hold a false alarm, and is left out.", clip)


def _stretches(negatives: Sequence[Clip], dimensions: int) -> tuple[list[Clip], float]:
    """The audio cut into jobs of bounded size, and its seconds in all."""
    sizes, stretches, seconds = audio_sizes(clip.path for clip in negatives), [], 0.0
    for clip in negatives:
        total, rate = sizes[clip.path]
        stop, step = (
            total if clip.stop is None else clip.stop,
            _JOB_SECONDS * rate // (1 + dimensions // 100),
        )
        starts = range(clip.start, stop, step)
        stretches += [clip._replace(start=at, stop=min(at + step, stop)) for at in starts]
        seconds += (stop - clip.start) / rate
    _check_enough(seconds)
    return stretches, seconds


def _check_enough(seconds: float) -> None:
    if seconds < LEAST_NEGATIVE_SECONDS:
        raise SpeechMCEError(
            f"The negative audio holds {seconds:.0f} s of sound, and no false-alarm rate can be "
            f"given from less than {LEAST_NEGATIVE_SECONDS} s. Pass speech without the keywords "
            "as --negatives: hours of it, if you can. `spot --example` needs none."
        )


def _negative_tokens(
    negatives: Sequence[Clip],
    file: FrameFile,
    settings: SpotterSettings,
    seed: int,
    jobs: int | None,
) -> tuple[list[_Token], list[Floats]]:
    """Pieces of the negative audio, and snippets of its samples to set words into.

    Folds are runs in the order of the files, so that one speaker's files mostly stay together.
    """
    front_end, (stretches, total) = settings.front_end, _stretches(negatives, file.dimensions)
    piece_seconds = min(_PIECE_SECONDS, total / (4 * settings.folds))
    snippet = round(CONTEXT_SECONDS * front_end.rate)

    def work(number: int) -> tuple[list[tuple[Floats, bool]], list[Floats], float]:
        clip, random = stretches[number], np.random.default_rng([seed, 0, number])
        if front_end.given:
            given = list(map(front_end.features, given_pieces(clip, front_end, piece_seconds)))
            return (
                [(own, False) for own in given],
                [],
                sum(map(len, given)) * front_end.frame_seconds,
            )
        pieces, snippets, sounding = [], [], 0.0
        for block, rate in audio_blocks(clip.path, piece_seconds, clip.start, clip.stop):
            samples = resample(block, rate, front_end.rate)
            # Digital silence is no evidence of a low false-alarm rate.
            if len(samples) < 4 * front_end.bands.window_length or np.ptp(block) == 0:
                continue
            sounding += len(block) / rate
            pieces.append((_varied(samples, 0, 1, settings, random)[0], False))
            if random.random() < 3600 * _MOST_VARIED_HOURS / total:
                frames, _ = _varied(samples, int(random.integers(1, 9)), 8, settings, random)
                pieces.append((frames, True))
            if len(samples) > snippet and random.random() < _SNIPPETS * piece_seconds / total:
                snippets.append(samples[random.integers(len(samples) - snippet) :][:snippet].copy())
        return pieces, snippets, sounding

    tokens, snippets, sounding = [], [], 0.0
    for pieces, own, seconds in each(work, range(len(stretches)), jobs, "negatives"):
        tokens += [_Token(file.append(f), len(f), NO_KEYWORD, 0, varied) for f, varied in pieces]
        snippets += own
        sounding += seconds
    _check_enough(sounding)
    lengths = np.array([0 if token.varied else token.length for token in tokens])
    folds = (lengths.cumsum() - 1) * settings.folds // lengths.sum()
    tokens = [token._replace(fold=fold) for token, fold in zip(tokens, folds, strict=True)]
    return tokens, snippets


def _clip_folds(clips: Sequence[Clip], folds: int) -> list[int]:
    """Each keyword's clips in runs, or its speakers if there are enough, to hold out in turn."""
    by_label: dict[str, list[int]] = {}
    for number, clip in enumerate(clips):
        by_label.setdefault(clip.label, []).append(number)
    membership = [0] * len(clips)
    for own in by_label.values():
        groups: list[object] = [clips[number].speaker for number in own]
        if None in groups or len(set(groups)) < folds:
            groups = list(own)
        places = {group: place for place, group in enumerate(dict.fromkeys(groups))}
        for number, group in zip(own, groups, strict=True):
            membership[number] = places[group] * folds // len(places)
    return membership


def gather(
    clips: Sequence[Clip],
    labels: Sequence[str],
    negatives: Sequence[Clip],
    false_alarms: Sequence[Clip],
    settings: SpotterSettings,
    seed: int = 0,
    jobs: int | None = None,
) -> Material:
    """Read and vary all audio. If any clips are faulty, all of those are named in one error."""
    front_end, variation = settings.front_end, settings.variation

    def check(clip: Clip) -> None:
        given_word(clip, front_end, 0) if front_end.given else read_word(clip, front_end)

    list(each_reporting_faults(check, clips, jobs, "checking"))
    file = FrameFile(front_end.dimensions)
    tokens, snippets = _negative_tokens(negatives, file, settings, seed, jobs)
    keywords = [labels.index(clip.label) for clip in clips]
    counts, folds = np.bincount(keywords), _clip_folds(clips, settings.folds)

    def work(number: int) -> list[tuple[Floats, bool]]:
        keyword, random = keywords[number], np.random.default_rng([seed, 1, number])
        copies = max(variation.augmentation.copies, min(variation.tokens // counts[keyword], 200))
        own = _suited(settings, int(counts[keyword]))
        return list(_word_copies(clips[number], copies, snippets, own, random))

    for number, versions in enumerate(each(work, range(len(clips)), jobs, "clips")):
        for place, (frames, decoy) in enumerate(versions):
            start, keyword = file.append(frames), NO_KEYWORD if decoy else keywords[number]
            tokens.append(_Token(start, len(frames), keyword, folds[number], place > 0, number))
    for frames in _for_training_only(false_alarms, settings, np.random.default_rng([seed, 2])):
        tokens.append(_Token(file.append(frames), len(frames), NO_KEYWORD, EVERY_FOLD, True))
    tokens.sort(key=lambda token: (token.fold, token.varied, token.keyword))
    return Material(file, *map(np.array, zip(*tokens, strict=True)))
