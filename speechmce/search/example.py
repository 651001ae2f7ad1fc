"""Search by example: subsequence DTW from a spoken query, with no training."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.archive import phone_network
from speechmce.archive.phone_network import PhoneMargins
from speechmce.arrays import Floats, Ints
from speechmce.features.extractor import Extractor
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.search.front_ends import FrontEndName, uses_encoder
from speechmce.spotting.endpoints import Word, read_word
from speechmce.spotting.found import Found
from speechmce.spotting.keywords import Keywords, duration_penalties
from speechmce.spotting.scan import scan
from speechmce.spotting.scorers.templates import FRAMES_A_STATE, as_keywords
from speechmce.spotting.spotter import Spotter

DEFAULT_MATCHES = 10
_UNREACHABLE = 2.0  # A score is a mean of cosines, so every match is a near miss.
_LEAST_SCORES = {True: 0.55, False: 0.35}  # With the encoder or not. Silence and noise score less.
_WAIT_MS = 300
_TELLING_CEPSTRA = 9  # Higher ones tell more of the voice than of the word.
_LEVEL_WEIGHT = 0.7  # Any burst of noise rises and falls as a word does.
_TEMPERATURE = 4.0  # It flattens the posteriors, so that phones which sound alike overlap.
_CONTEXT_FRAMES = 15
_FRAMES_A_STATE, _LONGEST_DURATION, _DURATION_PENALTY = 1.5, 4, 0.05


def _posteriorgram(margins: Floats) -> Floats:
    """Flattened posteriors, less each frame's mean, at length 1."""
    frames = np.exp(margins / np.float32(_TEMPERATURE))
    frames -= frames.mean(axis=1, keepdims=True)
    frames /= np.sqrt(np.vecdot(frames, frames) + np.float32(1e-9))[:, None]
    return frames


@dataclass(frozen=True, eq=False)
class PosteriorgramScorer:
    """A state is a frame of a template, and scores its cosine with a frame's phone posteriors."""

    template: Floats

    @property
    def dimensions(self) -> int:
        return self.template.shape[1]

    def scores(self, frames: Floats) -> Floats:
        return self.template @ _posteriorgram(frames).T


def _template(word: Word, front_end: PhoneMargins) -> Floats:
    """The mean over several contexts, since the encoder's frames depend on what surrounds them."""
    said, length = word.samples[word.start : word.stop], _CONTEXT_FRAMES * front_end.shift
    count, hiss = max(1, round(len(said) / front_end.shift)), np.random.default_rng(0).normal
    forwards, backwards = np.resize(said, length), np.resize(said[::-1], length)
    contexts = [
        tuple(hiss(0, said.std() / 100, (2, length))),
        (backwards[::-1], forwards),  # The word itself, again and again.
        (forwards[::-1], backwards),  # Likewise, but played backwards.
    ]
    signals = (np.concatenate([before, said, after], dtype="f4") for before, after in contexts)
    heard = [front_end.extract(signal)[_CONTEXT_FRAMES:][:count] for signal in signals]
    frames = np.mean([_posteriorgram(margins) for margins in heard], axis=0)
    # Each state is the mean of an equal share of the frames.
    states = max(1, round(count / _FRAMES_A_STATE))
    template = frames.repeat(states, axis=0).reshape(states, count, -1).mean(axis=1)
    return template / np.linalg.norm(template, axis=1, keepdims=True)


def _encoder_keywords(paths: Sequence[Path], owners: Ints, front_end: PhoneMargins) -> Keywords:
    templates = [_template(read_word(Clip(path), front_end), front_end) for path in paths]
    scorer: Any = PosteriorgramScorer(np.concatenate(templates))
    bounds = np.cumsum([0, *map(len, templates)])
    durations = duration_penalties(
        bounds[-1], _FRAMES_A_STATE, _LONGEST_DURATION, _DURATION_PENALTY
    )
    return Keywords(scorer, bounds, owners, durations)


def _cepstral_keywords(paths: Sequence[Path], owners: Ints) -> tuple[Extractor, Keywords]:
    front_end = SlidingCepstra(range_db=40).at_most(min(audio_size(path)[1] for path in paths))
    front_end = front_end.replace(bands=front_end.bands.replace(deltas=1))
    tokens, shift = [], front_end.bands.shift
    for path in paths:
        samples, start, stop = read_word(Clip(path), front_end)
        frames = front_end.extract(samples)
        tokens.append(frames[min(start // shift, len(frames) - 1) : stop // shift])
    # With no other speech to measure, the examples' own moments set the origin and the units.
    frames = np.concatenate(tokens, dtype=float)
    weights = np.exp(-np.arange(front_end.statics) / _TELLING_CEPSTRA)
    weights[0] = _LEVEL_WEIGHT
    scales = np.tile(weights, 2) / np.sqrt(frames.var(axis=0) + 1e-3)
    projection = np.column_stack([np.diag(scales), -scales * frames.mean(axis=0)])
    templates = []
    for token in tokens:
        starts = np.arange(0, len(token), FRAMES_A_STATE)
        templates.append(np.add.reduceat(token * scales + projection[:, -1], starts))
    return front_end, as_keywords(projection, templates, owners)


def example_spotter(
    examples: PathLike | Iterable[PathLike],
    *,
    front_end: FrontEndName | None = None,
    encoder: PathLike | None = None,
) -> Spotter:
    """A template for each file, labelled by its stem. Its matches come out as near misses."""
    paths = sorted(find_audio(examples), key=lambda path: path.stem)
    labels, owners = np.unique([path.stem for path in paths], return_inverse=True)
    extractor: Extractor
    if uses_encoder(front_end or "mfcc", encoder):
        extractor = PhoneMargins.of(phone_network.english_network(), encoder)
        keywords = _encoder_keywords(paths, owners, extractor)
    else:
        extractor, keywords = _cepstral_keywords(paths, owners)
    thresholds = np.full(len(labels), _UNREACHABLE)
    return Spotter(extractor, keywords, labels.tolist(), thresholds, extractor.frames_in(_WAIT_MS))


def matches(near_misses: Iterable[Found], spotter: Spotter) -> Iterator[Found]:
    """From a scan by an `example_spotter`: those that resemble the example, each only once."""
    least = _LEAST_SCORES[isinstance(spotter.front_end, PhoneMargins)]
    given: dict[tuple[Path, str], list[Hypothesis]] = {}
    for found in near_misses:
        heard = found.hypothesis._replace(near_miss=False)
        better = given.setdefault((heard.file, heard.label), [])
        shared = (min(heard.end, other.end) - max(heard.start, other.start) for other in better)
        if heard.score >= least and max(shared, default=0) <= (heard.end - heard.start) / 4:
            better.append(heard)
            yield found._replace(hypothesis=heard)


def search_by_example(
    examples: PathLike | Iterable[PathLike],
    audio: PathLike | Iterable[PathLike],
    *,
    top: int = DEFAULT_MATCHES,
    front_end: FrontEndName | None = None,
    encoder: PathLike | None = None,
    jobs: int | None = None,
) -> list[Hypothesis]:
    """The best matches of each example, the most alike first.

    Args:
        examples: Clips to search for, in any language. Each is labelled by its file's stem.
        audio: Files, folders and indexes to search.
        top: The most matches to give for each example.
        front_end: "encoder", the default, or "mfcc", which needs no download but finds little
            except the example's own speaker.
        encoder: A folder with whisper-tiny's weights, in place of the copy from the hub.
        jobs: Cores to use. The default is all.

    Example:
        >>> best, = search_by_example("query.wav", "new-clips", top=1, front_end="mfcc")
        >>> best.label, best.file.parent.name
        ('query', 'SEVEN')
    """
    spotter = example_spotter(examples, front_end=front_end, encoder=encoder)
    near_misses = scan(spotter, audio, top=top, jobs=jobs)
    return [found.hypothesis for found in matches(near_misses, spotter)]
