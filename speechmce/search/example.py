"""Search by example: subsequence DTW from a spoken query, with no training."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.archive import phone_network
from speechmce.archive.indexing import update_index
from speechmce.archive.phone_network import PhoneMargins
from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.extractor import Extractor
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.audio import audio_size
from speechmce.io.audio.pipe import PIPE_RATE
from speechmce.io.clips import Clip
from speechmce.io.index_signature import is_index
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.outputs.live import is_live
from speechmce.io.paths import PathLike, find_audio
from speechmce.search.front_ends import FrontEndName, uses_encoder
from speechmce.search.posteriorgrams import expanded, posteriorgram_keywords
from speechmce.spotting.endpoints import read_word
from speechmce.spotting.found import Found
from speechmce.spotting.index_scan import IndexScan
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.scan import Scan, scan
from speechmce.spotting.scorers.templates import FRAMES_A_STATE, as_keywords
from speechmce.spotting.spotter import Spotter

DEFAULT_MATCHES = 10
_UNREACHABLE = 2.0  # A score is a mean of cosines, so every match is a near miss.
_LEAST_SCORES = {True: 0.55, False: 0.35}  # With the encoder or not. Silence and noise score less.
_WAIT_MS = 300
_TELLING_CEPSTRA = 9  # Higher ones tell more of the voice than of the word.
_LEVEL_WEIGHT = 0.7  # Any burst of noise rises and falls as a word does.
_EXPANSIONS, _ADDED_MATCHES = 2, 5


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
    if uses_encoder(front_end or "encoder", encoder):
        extractor = PhoneMargins.of(phone_network.english_network(), encoder)
        keywords = posteriorgram_keywords(paths, owners, extractor)
    else:
        extractor, keywords = _cepstral_keywords(paths, owners)
    thresholds = np.full(len(labels), _UNREACHABLE)
    return Spotter(extractor, keywords, labels.tolist(), thresholds, extractor.frames_in(_WAIT_MS))


def _matches(near_misses: Iterable[Found], spotter: Spotter) -> Iterator[Found]:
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


def _expand(search: IndexScan, first: Spotter) -> Spotter:
    """Rounds of query expansion. The best matches add other voices and contexts to the example."""
    latest = first
    for _ in range(_EXPANSIONS):
        best: dict[str, list[tuple[float, Floats]]] = {label: [] for label in first.labels}
        for heard, *_ in _matches(search.best_in_indexes(latest, _ADDED_MATCHES), latest):
            best[heard.label].append((heard.score, search.margins_at(heard)))
        keywords: list[Any] = [first.keywords, latest.keywords, list(best.values())]
        latest = replace(first, keywords=expanded(*keywords))
    return latest


class ExampleScan:
    """Like `Scan`, but it gives only the best matches of an `example_spotter`.

    The encoder's search takes several passes, so audio goes into a temporary index first. A pipe
    can be heard only once, and gets one pass.
    """

    def __init__(
        self,
        spotter: Spotter,
        audio: PathLike | Iterable[PathLike],
        *,
        top: int,
        excerpts: bool = False,
        pipe_rate: int = PIPE_RATE,
        jobs: int | None = None,
    ) -> None:
        self._spotter, self._sources = spotter, list(dict.fromkeys(find_audio(audio)))
        self._options: dict[str, Any] = {"top": top, "excerpts": excerpts, "jobs": jobs}
        self._scan = scan(spotter, self._sources, pipe_rate=pipe_rate, **self._options)
        self.paths, self.seconds = self._scan.paths, self._scan.seconds

    def _in_passes(self, front_end: PhoneMargins, scratch: Path) -> Iterator[Found]:
        indexes, faults = list(filter(is_index, self._sources)), list[SpeechMCEError]()
        audio = self._scan.unindexed if isinstance(self._scan, IndexScan) else self.paths
        if audio:
            summary, faults = update_index([], audio, scratch, front_end, self._options["jobs"])
            indexes[:0] = [scratch] * (summary.recordings > 0)
        scan_audio = partial(Scan, pipe_rate=PIPE_RATE, **self._options)
        options: dict[str, Any] = self._options | {"local": bool(audio), "warn": False}
        search = IndexScan(self._spotter, indexes, [], scan_audio=scan_audio, **options)
        search.unindexed, search.spotter = [], _expand(search, self._spotter)
        as_given = {Path(os.path.abspath(path)): path for path in audio}  # noqa: PTH100
        self.seconds |= {as_given.get(path, path): own for path, own in search.seconds.items()}
        for found in search:
            file = as_given.get(found.hypothesis.file, found.hypothesis.file)
            yield found._replace(hypothesis=found.hypothesis._replace(file=file))
        raise_together(faults)

    def __iter__(self) -> Iterator[Found]:
        front_end = self._spotter.front_end
        if not isinstance(front_end, PhoneMargins) or any(map(is_live, self._sources)):
            yield from _matches(self._scan, self._spotter)
            return
        with tempfile.TemporaryDirectory() as folder:
            passes = self._in_passes(front_end, Path(folder, "scratch.index"))
            yield from _matches(passes, self._spotter)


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
    return [found.hypothesis for found in ExampleScan(spotter, audio, top=top, jobs=jobs)]
