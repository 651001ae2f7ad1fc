"""A trained recogniser and aligner of connected words."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.corpora import cmudict
from speechmce.decoding.aligner import BOUNDARY_LAGS, LONGEST_RECORDING, Aligner
from speechmce.decoding.graphs import Graph, language_graph
from speechmce.decoding.search import BEAM, Scored, SomeStates, UnitPath, states_of
from speechmce.decoding.speakers import LEAST_ADAPTED, adapted, each_speaker
from speechmce.decoding.time_marks import time_marks
from speechmce.decoding.transforms import model_frames
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError
from speechmce.features import Extractor, Moments
from speechmce.features.feature_set import FeatureSet
from speechmce.features.reading import clip_token
from speechmce.io.arpa import LanguageModel, read_arpa
from speechmce.io.clips import Clip, Data
from speechmce.io.codec import StoredModel, checked
from speechmce.io.datasets import read_utterances
from speechmce.io.guesses import save_guesses
from speechmce.io.lexicon import Lexicon, LexiconPaths, read_lexicon
from speechmce.io.outputs.alignments import Alignment
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.jobs import each, each_reporting_faults
from speechmce.kernels.search import STATES
from speechmce.models import HMM
from speechmce.scoring.word_errors import WordErrors
from speechmce.sequences import Sequences, Tokens

MOST_STRINGS = 100
_EXTRAS = "extras/"


@dataclass(frozen=True, eq=False)
class Transcriber(StoredModel):
    """Everything from audio to a string of words.

    projection: from normalised features to the model's; see `transforms.project`.
    model: any `AcousticModel` of the vocabulary's units. Only an `HMM` is adapted to speakers.
    language_weight, word_penalty: see `language_graph`.
    extras: arrays that other tasks keep in the same file, such as those of typed search.
    """

    task = "strings"
    _special = "projection", "vocabulary", "language", "extras"

    front_end: Extractor
    moments: Moments
    projection: Floats
    model: Any
    vocabulary: Vocabulary
    language: LanguageModel
    language_weight: float = 10.0
    word_penalty: float = 0.0
    history: dict[str, Any] = field(default_factory=dict)
    extras: Arrays = field(default_factory=dict)

    @classmethod
    def load(cls, path: PathLike, *, dictionary: bool = True) -> Self:
        """Read a file that `save` wrote, or the built-in model "english".

        That model holds no dictionary, so CMUdict is found or fetched for it, unless `dictionary`
        is false. It then knows only the words that `using` gives it.
        """
        loaded = super().load(path)
        if loaded.vocabulary.lexicon or not (dictionary and "dictionary" in loaded.history):
            return loaded
        return replace(loaded, vocabulary=replace(loaded.vocabulary, lexicon=cmudict.lexicon()))

    def __post_init__(self) -> None:
        model, states = self.model, STATES * len(self.vocabulary.units)
        gaussians_fit = not isinstance(model, HMM) or (
            self.projection.shape[2:] == (model.dimensions,)
            and np.array_equal(model.bounds, np.arange(0, states + 1, STATES))
            and np.array_equal(model.ties, np.arange(states))
            and model.jumps.tolist() == [0, 1]
        )
        if not (
            gaussians_fit
            and model.log_transitions.shape == (states, 2)
            and {len(moment) for moment in self.moments} == {self.front_end.dimensions}
            and self.projection.shape[1:-1] == (self.front_end.statics,)
            and len(self.projection) % 2 == 1
        ):
            raise SpeechMCEError("The model does not match its front end or its units.")

    @cached_property
    def graph(self) -> Graph:
        weights = self.language_weight, self.word_penalty
        return language_graph(self.language, self.vocabulary, *weights)

    def aligner(self, clips: Iterable[Clip]) -> Aligner:
        """An aligner of `clips`, whose vocabulary has guesses for their unknown words.

        It has just the context-independent phones. These give the best boundaries, since a unit
        for one context learns to take in some of its neighbours.
        """
        model, vocabulary = self.model, self.vocabulary.covering(clips)
        if vocabulary.has_contexts:
            model = SomeStates(model, states_of(np.unique(vocabulary.shared)))
            vocabulary = replace(vocabulary, units=vocabulary.phones)
        lags = self.extras.get(BOUNDARY_LAGS)
        return Aligner(self.front_end, self.moments, self.projection, model, vocabulary, lags)

    def using(self, lexicon: LexiconPaths | None = None, lm: PathLike | None = None) -> Self:
        """With the words of more lexicons, or with an ARPA model in place of its own."""
        changed = self
        if lexicon is not None:
            vocabulary = self.vocabulary.extended(read_lexicon(lexicon))
            changed = replace(self, vocabulary=vocabulary)
        if lm is not None:
            changed = replace(changed, language=read_arpa(Path(lm)))
            changed.vocabulary.check_language(changed.language, lm)
        return changed

    def frames(self, tokens: Tokens) -> list[Floats]:
        """What the model scores, given the front end's features of one speaker's utterances."""
        return model_frames(tokens, self.front_end, self.moments, self.projection)

    def _best_path(self, frames: Floats) -> UnitPath | None:
        return next(iter(Scored(self.model, frames).best_paths(self.graph)), None)

    def adapted_frames(self, tokens: Tokens) -> list[Floats]:
        """`frames`, adapted to the speaker along a first guess at the words if there are enough."""
        utterances = self.frames(tokens)
        if sum(map(len, utterances)) < LEAST_ADAPTED or not isinstance(self.model, HMM):
            return utterances
        return adapted(self.model, [(frames, self._best_path(frames)) for frames in utterances])

    def transcribe(self, frames: Floats) -> str:
        """The best string for one utterance's `frames`."""
        path = self._best_path(frames)
        return " ".join(path.words) if path else ""

    def _paths(self, file: Path, best: int) -> tuple[list[UnitPath], float]:
        token, seconds = clip_token(Clip(file), self.front_end, LONGEST_RECORDING)
        scored = Scored(self.model, self.adapted_frames([token])[0])
        paths = scored.best_paths(self.graph, best, BEAM * (1 if best == 1 else 2))
        if not paths:
            raise SpeechMCEError(f"{file} is too short for any string. Use a longer recording.")
        return paths, seconds

    def _strings(self, best: int, file: Path) -> list[Hypothesis]:
        paths, seconds = self._paths(file, best)
        return [
            Hypothesis(file, " ".join(path.words), path.score / int(path.bounds[-1]), 0.0, seconds)
            for path in paths
        ]

    def recognize_each(
        self, audio: PathLike | Iterable[PathLike], *, best: int = 1, jobs: int | None = None
    ) -> Iterator[Hypothesis]:
        """Like `recognize`, but yields all results before it reports any faulty files."""
        if not 1 <= best <= MOST_STRINGS:
            raise SpeechMCEError(f"Ask for 1 to {MOST_STRINGS} strings, not {best}.")
        work = partial(self._strings, best)
        for found in each_reporting_faults(work, find_audio(audio), jobs, "recognize"):
            yield from found

    def recognize(
        self, audio: PathLike | Iterable[PathLike], *, best: int = 1, jobs: int | None = None
    ) -> list[Hypothesis]:
        """The `best` strings for each file, best first. Fewer come if the rest are far behind."""
        return list(self.recognize_each(audio, best=best, jobs=jobs))

    def _recognized_marks(self, file: Path) -> Alignment:
        (path,), seconds = self._paths(file, 1)
        return time_marks(path, Clip(file), seconds, self.vocabulary, self.front_end)

    def recognize_marks(
        self, audio: PathLike | Iterable[PathLike], *, jobs: int | None = None
    ) -> Iterator[Alignment]:
        """The best string of each file, with the times of its words and phones."""
        return each_reporting_faults(self._recognized_marks, find_audio(audio), jobs, "recognize")

    def adapted_features(self, features: FeatureSet, jobs: int | None = None) -> Sequences:
        """`adapted_frames` for each token, whoever its speaker is."""
        tokens, speakers = features.tokens, [clip.speaker for clip in features.token_clips()]
        return each_speaker(
            lambda own: self.adapted_frames(tokens[own]), speakers, tokens.lengths, jobs
        )

    def evaluate_features(self, features: FeatureSet, jobs: int | None = None) -> WordErrors:
        guesses = each(
            self.transcribe, list(self.adapted_features(features, jobs)), jobs, "evaluate"
        )
        return self.word_errors(features.token_clips(), list(guesses))

    def word_errors(self, clips: Iterable[Clip], guesses: Sequence[str]) -> WordErrors:
        """The errors in `guesses`, with the clips' transcripts read as training reads them."""
        said = [" ".join(self.vocabulary.words_in(clip.label)) for clip in clips]
        return WordErrors(said, guesses, self.vocabulary.punctuated_words)

    def evaluate(self, data: Data, *, jobs: int | None = None) -> WordErrors:
        """Count the word errors on recordings with transcripts, adapting to known speakers."""
        clips = read_utterances(data, testing=True)
        features = FeatureSet.extract(clips, self.front_end, jobs=jobs, longest=LONGEST_RECORDING)
        return self.evaluate_features(features, jobs)

    def align_each(self, data: Data, *, jobs: int | None = None) -> Iterator[Alignment]:
        """Like `align`, but yields all that it can before it reports any faulty files."""
        clips = read_utterances(data)
        aligner = self.aligner(clips)
        save_guesses(aligner.vocabulary.guesses, None, OutputGuard())
        yield from aligner.align_each(clips, jobs=jobs)

    def align(self, data: Data, *, jobs: int | None = None) -> list[Alignment]:
        """Time the words and phones of each transcript, and say how well it fits the speech.

        Args:
            data: Recordings with transcripts, or `Clip`s that are labelled with their words.
            jobs: Cores to use. The default is all.
        """
        return list(self.align_each(data, jobs=jobs))

    def _encode(self) -> tuple[dict[str, Any], Arrays]:
        metadata = {
            "labels": [
                word for word in self.language.words if self.vocabulary.pronunciations(word)
            ],
            "has_phones": self.vocabulary.has_phones,
            "lexicon_words": len(self.vocabulary.lexicon),
        }
        # These can run to megabytes, so they stay out of the metadata that `info` prints.
        tables = json.dumps([self.vocabulary.lexicon, self.vocabulary.units, self.language])
        return metadata, {
            "projection": self.projection,
            "tables": np.frombuffer(tables.encode(), np.uint8),
            **{_EXTRAS + name: values for name, values in self.extras.items()},
        }

    @classmethod
    def _decode(cls, metadata: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        layout = tuple[Lexicon, list[str], LanguageModel]
        lexicon, units, language = msgspec.json.decode(arrays["tables"].tobytes(), type=layout)
        return {
            "projection": checked(arrays, "projection", Floats),
            "vocabulary": Vocabulary(lexicon, units, bool(metadata["has_phones"])),
            "language": language,
            "extras": {
                name.removeprefix(_EXTRAS): values
                for name, values in arrays.items()
                if name.startswith(_EXTRAS)
            },
        }
