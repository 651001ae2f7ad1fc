"""Search by example: subsequence DTW from a spoken query, with no training."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.spotting.endpoints import read_word
from speechmce.spotting.scan import Found, scan
from speechmce.spotting.scorers.templates import FRAMES_A_STATE, as_keywords
from speechmce.spotting.spotter import Spotter

DEFAULT_MATCHES = 10
_UNREACHABLE = 2.0  # A score is a mean of cosines, so every match is a near miss.
_LEAST_SCORE = 0.35  # Silence, clicks and noise score less.
_WAIT_MS = 300
_TELLING_CEPSTRA = 9  # Higher ones tell more of the voice than of the word.
_LEVEL_WEIGHT = 0.7  # Any burst of noise rises and falls as a word does.


def example_spotter(examples: PathLike | Iterable[PathLike]) -> Spotter:
    """A template for each file, labelled by its stem. Its matches come out as near misses."""
    paths = sorted(find_audio(examples), key=lambda path: path.stem)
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
    labels, owners = np.unique([path.stem for path in paths], return_inverse=True)
    return Spotter(
        front_end,
        as_keywords(projection, templates, owners),
        labels.tolist(),
        np.full(len(labels), _UNREACHABLE),
        front_end.frames_in(_WAIT_MS),
    )


def matches(near_misses: Iterable[Found]) -> Iterator[Found]:
    """From a scan by `example_spotter`: those that resemble the example, each only once."""
    given: dict[tuple[Path, str], list[Hypothesis]] = {}
    for found in near_misses:
        heard = found.hypothesis._replace(near_miss=False)
        better = given.setdefault((heard.file, heard.label), [])
        shared = (min(heard.end, other.end) - max(heard.start, other.start) for other in better)
        if heard.score >= _LEAST_SCORE and max(shared, default=0) <= (heard.end - heard.start) / 4:
            better.append(heard)
            yield found._replace(hypothesis=heard)


def search_by_example(
    examples: PathLike | Iterable[PathLike],
    audio: PathLike | Iterable[PathLike],
    *,
    top: int = DEFAULT_MATCHES,
    jobs: int | None = None,
) -> list[Hypothesis]:
    """The best matches of each example, the most alike first.

    Args:
        examples: Clips to search for. Each is labelled by its file's stem.
        audio: Files and folders to search.
        top: The most matches to give for each example.
        jobs: Cores to use. The default is all.
    """
    near_misses = scan(example_spotter(examples), audio, top=top, jobs=jobs)
    return [found.hypothesis for found in matches(near_misses)]
