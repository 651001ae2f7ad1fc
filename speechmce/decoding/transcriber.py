"""A trained recogniser and aligner of connected words."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.decoding import search
from speechmce.decoding.graphs import Graph, language_graph
from speechmce.decoding.vocabulary import SILENCE, Vocabulary
from speechmce.errors import SpeechMCEError
from speechmce.features import FrontEnd, Moments, extract, normalise
from speechmce.features.clip_features import ClipFeatures, read_clip
from speechmce.io.arpa import LanguageModel, read_arpa
from speechmce.io.audio import PathLike, find_audio
from speechmce.io.clips import Clip, Data
from speechmce.io.hypotheses import Hypothesis
from speechmce.io.lexicon import Lexicon, read_lexicon
from speechmce.io.model_file import FORMAT, reading_model, write_model
from speechmce.io.transcripts import read_utterances
from speechmce.jobs import each, each_reporting_faults
from speechmce.models import HMM, kinds
from speechmce.scoring.word_errors import WordErrors

LONGEST_RECORDING = 4 * 3600.0  # Seconds.
MOST_STRINGS = 100


class Alignment(NamedTuple):
    """Where each word and phone of one recording lies. A score is a log-likelihood per frame."""

    words: list[Hypothesis]
    phones: list[Hypothesis]
    duration: float


@dataclass(frozen=True, eq=False)
class Transcriber:
    """Everything from audio to a string of words.

    model: a class for each of the vocabulary's units.
    language_weight, word_penalty: see `language_graph`.
    """

    front_end: FrontEnd
    moments: Moments
    model: HMM
    vocabulary: Vocabulary
    language: LanguageModel
    language_weight: float = 12.0
    word_penalty: float = 0.0
    history: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {self.model.dimensions, *(len(moment) for moment in self.moments)}
        bounds = search.STATES * np.arange(len(self.vocabulary.units) + 1)
        if sizes != {self.front_end.dimensions} or not (
            np.array_equal(self.model.bounds, bounds) and self.model.jumps.tolist() == [0, 1]
        ):
            raise SpeechMCEError("The model does not match its front end or its units.")

    @cached_property
    def graph(self) -> Graph:
        weights = self.language_weight, self.word_penalty
        return language_graph(self.language, self.vocabulary, *weights)

    def using(self, lexicon: PathLike | None = None, language: PathLike | None = None) -> Self:
        """With more pronunciations, or with an ARPA model in place of its own."""
        changed = self
        if lexicon is not None:
            changed = replace(
                self, vocabulary=self.vocabulary.extended(read_lexicon(Path(lexicon)))
            )
        if language is not None:
            changed = replace(changed, language=read_arpa(Path(language)))
            if not changed.graph.words:
                raise SpeechMCEError(
                    f"{language} has no word that the model can pronounce. Add a lexicon for it."
                )
        return changed

    def _frames(self, clip: Clip) -> tuple[Floats, float]:
        """A recording's normalised features, and its duration."""
        samples, rate = read_clip(clip, self.front_end, LONGEST_RECORDING), self.front_end.rate
        token = extract(samples, rate, self.front_end)
        return normalise([token], self.front_end, prior=self.moments).frames, len(samples) / rate

    def transcribe(self, frames: Floats) -> str:
        """The best string for one utterance's normalised features."""
        paths = search.Scored(self.model, frames).best_paths(self.graph)
        return " ".join(paths[0].words) if paths else ""

    def recognize_each(
        self, audio: PathLike | Iterable[PathLike], *, best: int = 1, jobs: int | None = None
    ) -> Iterator[Hypothesis]:
        """Like `recognize`, but yields all results before it reports any faulty files."""
        if not 1 <= best <= MOST_STRINGS:
            raise SpeechMCEError(f"Ask for 1 to {MOST_STRINGS} strings, not {best}.")
        graph, width = self.graph, search.BEAM * (1 if best == 1 else 2)

        def strings(path: Path) -> list[Hypothesis]:
            frames, duration = self._frames(Clip(path))
            return [
                Hypothesis(path, " ".join(found.words), found.score / len(frames), 0.0, duration)
                for found in search.Scored(self.model, frames).best_paths(graph, best, width)
            ]

        for found in each_reporting_faults(strings, find_audio(audio), jobs, "recognize"):
            yield from found

    def recognize(
        self, audio: PathLike | Iterable[PathLike], *, best: int = 1, jobs: int | None = None
    ) -> list[Hypothesis]:
        """The `best` strings for each file, best first. Fewer come if the rest are far behind."""
        return list(self.recognize_each(audio, best=best, jobs=jobs))

    def evaluate_features(self, features: ClipFeatures, jobs: int | None = None) -> WordErrors:
        guesses = each(self.transcribe, list(features.normalised(self.moments)), jobs)
        return WordErrors([clip.label for clip in features.token_clips()], list(guesses))

    def evaluate(self, data: Data, *, jobs: int | None = None) -> WordErrors:
        """Count the word errors on recordings with transcripts."""
        clips = read_utterances(data)
        features = ClipFeatures.extract(clips, self.front_end, jobs=jobs, longest=LONGEST_RECORDING)
        return self.evaluate_features(features, jobs)

    def align_frames(self, clip: Clip, frames: Floats, duration: float) -> Alignment:
        """Align one utterance's normalised features with its transcript."""
        path = search.force_align(self.model, self.vocabulary, clip, frames).in_phones(
            self.vocabulary
        )
        front_end = self.front_end
        # A boundary lies midway between the centres of two frames.
        offset = (front_end.window_length - front_end.shift) / 2
        times = ((path.bounds * front_end.shift + offset) / front_end.rate).tolist()
        times[0], times[-1] = 0.0, duration
        totals = path.totals

        def marked(label: str, first: int, last: int) -> Hypothesis:
            score = (totals[last + 1] - totals[first]) / (
                path.bounds[last + 1] - path.bounds[first]
            )
            return Hypothesis(clip.path, label, float(score), times[first], times[last + 1])

        phones = [
            marked(self.vocabulary.units[unit], i, i)
            for i, unit in enumerate(path.units.tolist())
            if unit != SILENCE and self.vocabulary.has_phones
        ]
        return Alignment([marked(*span) for span in path.spans], phones, duration)

    def align_each(self, data: Data, *, jobs: int | None = None) -> Iterator[Alignment]:
        """Like `align`, but yields all that it can before it reports missing words and failures."""
        clips = read_utterances(data)
        faults = self.vocabulary.missing_words(clips)
        usable = [clip for clip in clips if self.vocabulary.can_say(clip.label)]

        def aligned(clip: Clip) -> Alignment:
            return self.align_frames(clip, *self._frames(clip))

        return each_reporting_faults(aligned, usable, jobs, "align", faults)

    def align(self, data: Data, *, jobs: int | None = None) -> list[Alignment]:
        """Word and phone marks for recordings with transcripts."""
        return list(self.align_each(data, jobs=jobs))

    def info(self) -> dict[str, Any]:
        """The model file's metadata."""
        return {
            "format": FORMAT,
            "task": "strings",
            "kind": "hmm",
            "labels": [word for word in self.language.unigrams if self.vocabulary.spellings(word)],
            "has_phones": self.vocabulary.has_phones,
            "lexicon_words": len(self.vocabulary.lexicon),
            "parameters": sum(values.size for values in self.model.parameters().values()),
            "language_weight": self.language_weight,
            "word_penalty": self.word_penalty,
            "front_end": msgspec.to_builtins(self.front_end),
            "history": self.history,
        }

    def save(self, path: PathLike) -> None:
        arrays = {f"model/{name}": array for name, array in kinds.to_arrays(self.model).items()}
        # These can run to megabytes, so they stay out of the metadata that `info` prints.
        tables = json.dumps([self.vocabulary.lexicon, self.vocabulary.units, self.language])
        arrays |= {
            "moments": np.stack(self.moments),
            "tables": np.frombuffer(tables.encode(), np.uint8),
        }
        write_model(Path(path), self.info(), arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with reading_model(Path(path)) as (metadata, arrays):
            moments = Moments(*arrays.pop("moments"))
            layout = tuple[Lexicon, list[str], LanguageModel]
            lexicon, units, language = msgspec.json.decode(
                arrays.pop("tables").tobytes(), type=layout
            )
            fields = {name.removeprefix("model/"): array for name, array in arrays.items()}
            model = kinds.from_arrays("hmm", fields)
            assert isinstance(model, HMM)
            return cls(
                msgspec.convert(metadata["front_end"], FrontEnd),
                moments,
                model,
                Vocabulary(lexicon, units, bool(metadata["has_phones"])),
                language,
                float(metadata["language_weight"]),
                float(metadata["word_penalty"]),
                msgspec.convert(metadata["history"], dict),
            )
