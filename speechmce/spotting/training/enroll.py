"""`enroll`: from clips, negative audio and a false-alarm budget to a spotter."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import nearest, overridden, plain, refuse_changed, with_recorded
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.encoder import Encoder
from speechmce.features.encoder_weights import load_encoder
from speechmce.features.extractor import WIDE_BAND, Extractor
from speechmce.features.joined import Joined
from speechmce.features.precomputed import precomputed_front_end
from speechmce.features.quality import training_rate
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip, Data
from speechmce.io.datasets.listing import DataSet
from speechmce.io.datasets.reviews import false_alarm_clips
from speechmce.io.marks.spans import label_key
from speechmce.io.paths import PathLike, find_audio
from speechmce.spotting.calibration import Calibration, check_budget
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.training import background, enroll_chains
from speechmce.spotting.training.chain_settings import ChainSettings
from speechmce.spotting.training.phoneme_data import phoneme_features
from speechmce.spotting.training.phoneme_settings import PhonemeSettings, with_encoder
from speechmce.spotting.training.phonemes import train_phonemes
from speechmce.spotting.training.screening import Occurrence
from speechmce.spotting.training.settings import PHONEME_KINDS, SpotterSettings
from speechmce.spotting.training.sources import keyword_clips
from speechmce.spotting.training.thresholds import optimism_bias, train_keywords
from speechmce.spotting.training.word_data import word_features
from speechmce.spotting.vector_chains import KIND as CHAIN
from speechmce.spotting.vector_chains import VectorChains

logger = logging.getLogger(__name__)

Audio: TypeAlias = PathLike | Iterable[PathLike]

LEAST_CLIPS, MOST_KEYWORDS = 3, 100
FRONT_ENDS = "encoder", "mfcc"
_KEEPS_FRONT_END = "A model that goes on training keeps its front end. Leave it out."
_ORDINARY_AN_HOUR = 100  # A clip that scores as other audio does this often is unlike its word.
_MOST_NAMED = 20
_LONGEST_PHONEME = 0.15  # Seconds, for the median of the marks.

_Settings = TypeVar("_Settings", SpotterSettings, PhonemeSettings)


class _Task(NamedTuple):
    """clips: of the keywords. rest: the other clips or segments of the data."""

    clips: list[Clip]
    labels: list[str]
    rest: list[Clip]
    negatives: list[Clip]
    false_alarms: list[Clip]
    earlier: Spotter | None
    seed: int
    jobs: int | None


class _Result(NamedTuple):
    keywords: Keywords | VectorChains
    thresholds: Floats
    calibrations: Sequence[Calibration]
    outlying: Sequence[Clip] = ()
    in_negatives: Sequence[str] = ()
    history: Mapping[str, Any] = {}


def _labels(counts: Counter[str], least: int, earlier: Spotter | None) -> list[str]:
    if not 0 < len(counts) <= MOST_KEYWORDS:
        raise SpeechMCEError(
            f"The data has {len(counts)} labels, and a spotter takes 1 to {MOST_KEYWORDS}. "
            "Choose them with --keyword."
        )
    raise_together([
        SpeechMCEError(
            f'"{label}" has {count} of the {least} clips that this model needs. Record '
            "more, or choose the keywords with --keyword."
        )
        for label, count in counts.items()
        if count < least
    ])  # fmt: skip
    if earlier is not None and set(earlier.labels) != set(counts):
        raise SpeechMCEError(
            f"The model spots {', '.join(earlier.labels)}, and the data has {', '.join(counts)}. "
            "Give clips of the same keywords, or leave out --init."
        )
    return list(earlier.labels) if earlier else sorted(counts)


def _without_clips(paths: list[Path], clips: Sequence[Clip]) -> list[Clip]:
    """The negative files. One that holds a keyword would be learnt as a false alarm."""
    taken = {os.path.realpath(path) for path in {clip.path for clip in clips}}
    distinct = {os.path.realpath(path): path for path in paths}
    if shared := taken & distinct.keys():
        logger.warning("%d negative files hold the keywords' clips, and are left out.", len(shared))
    return [Clip(path) for real, path in distinct.items() if real not in taken]


def _usual_model(clips: Sequence[Clip], front_end: Extractor | str | None) -> str:
    marks = [clip for clip in clips if clip.stop is not None]
    sizes = audio_sizes(clip.path for clip in marks)
    seconds = [clip.seconds(sizes[clip.path]) for clip in marks]
    if marks and np.median(seconds) < _LONGEST_PHONEME:
        return "network"
    if front_end is None:
        return "neural" if clips and precomputed_front_end(clips[0].path) else CHAIN
    return CHAIN if front_end == "encoder" or isinstance(front_end, Encoder) else "neural"


def _chosen_front_end(
    front_end: Extractor | str | None, encoder: PathLike | None, model: str, task: _Task
) -> Extractor | None:
    """None stands for the model's usual cepstra, or for the front end of the earlier spotter."""
    if isinstance(front_end, str) and front_end not in FRONT_ENDS:
        raise SpeechMCEError(
            f'There is no front end "{front_end}". {nearest(front_end, FRONT_ENDS)}'
        )
    if task.earlier is not None and isinstance(front_end, str):
        if (front_end == "encoder") != isinstance(task.earlier.front_end, Encoder | Joined):
            raise SpeechMCEError(_KEEPS_FRONT_END)
        front_end = None
    if front_end in (None, "encoder") and model == "network" and task.earlier is None:
        cepstra = _usual_front_end(PhonemeSettings().front_end, task)
        if front_end or encoder or (cepstra.takes_audio and cepstra.rate == WIDE_BAND):
            return with_encoder(cepstra, encoder)
        if cepstra.takes_audio:
            logger.warning("The audio's band is too narrow for the encoder, so cepstra are used.")
    if front_end is None and model == CHAIN and task.earlier is None:
        front_end = "encoder"
    if encoder is not None and front_end != "encoder":
        raise SpeechMCEError("--encoder does not apply to this front end or model. Leave it out.")
    if front_end == "encoder":
        return load_encoder(encoder)
    return None if isinstance(front_end, str) else front_end


def _encoder_for(task: _Task, front_end: Extractor | None) -> Encoder:
    if task.earlier is not None:
        if front_end not in (None, task.earlier.front_end):
            raise SpeechMCEError(_KEEPS_FRONT_END)
        front_end = task.earlier.front_end
    if not isinstance(front_end, Encoder) or (
        task.clips and precomputed_front_end(task.clips[0].path)
    ):
        raise SpeechMCEError(
            f'The model "{CHAIN}" needs audio and the encoder. Leave out --model and --front-end.'
        )
    return front_end


def _usual_front_end(cepstra: Extractor, task: _Task) -> Extractor:
    assert isinstance(cepstra, SlidingCepstra)
    if precomputed := precomputed_front_end(task.clips[0].path):
        return cepstra.for_precomputed(precomputed)
    others = (clip._replace(label="") for clip in (*task.rest, *task.negatives))
    return cepstra.at_most(training_rate([*task.clips, *others]))


def _settings(
    defaults: _Settings, task: _Task, front_end: Extractor | None, changes: Iterable[str]
) -> _Settings:
    if (earlier := task.earlier) is None:
        front_end = front_end or _usual_front_end(defaults.front_end, task)
        return overridden(defaults.replace(front_end=front_end), changes)
    if front_end not in (None, earlier.front_end):
        raise SpeechMCEError(_KEEPS_FRONT_END)
    wait_ms = 1000 * earlier.wait_frames * earlier.front_end.frame_seconds
    kind, usual = earlier.info()["kind"], defaults.replace(front_end=earlier.front_end)
    if kind == usual.model:
        usual = with_recorded(usual, kind, earlier.history.get("settings", {}).get(kind))
    chosen = overridden(usual.replace(wait_ms=wait_ms), changes)
    if chosen.model != kind:
        raise SpeechMCEError(
            "A model that goes on training keeps its kind. Leave out --init to change it."
        )
    reason = "a model that goes on training keeps its front end and its shape"
    refuse_changed(usual, chosen, ["front_end", kind], reason)
    return chosen


def _start(earlier: Spotter | None) -> Keywords | None:
    return earlier.keywords if earlier and isinstance(earlier.keywords, Keywords) else None


def _train_words(task: _Task, settings: SpotterSettings, budget: float) -> _Result:
    clips, labels, rest, negatives, false_alarms, earlier, seed, jobs = task
    features = word_features(
        clips, labels, negatives + rest, false_alarms, settings, seed=seed, jobs=jobs
    )
    start = _start(earlier)
    rises: Floats | float = 0.0
    if start is not None and earlier is not None and earlier.calibrations:
        rises = optimism_bias(start, earlier.calibrations, features, settings, budget, jobs)
    keywords, calibrations, outliers, occurrences = train_keywords(
        features, settings, start=start, least_rises=rises, seed=seed, jobs=jobs
    )
    places = _name_faults(outliers, occurrences, labels)
    return _Result(keywords, np.zeros(len(labels)), calibrations, outliers, places)


def _train_chains(
    task: _Task,
    typed: Sequence[str],
    encoder: Encoder,
    settings: ChainSettings,
    budget: float,
    corpora: Path | None,
) -> _Result:
    clips, labels, rest, negatives, false_alarms, _, seed, jobs = task
    others = [clip._replace(label="") for clip in negatives + rest]
    sources = enroll_chains.Sources(clips, typed, labels, others, false_alarms, corpora)
    done = enroll_chains.enroll_chains(sources, encoder, settings, budget, seed, jobs)
    calibrations, outliers = [own.calibration for own in done.trained], list[Clip]()
    for own, held_out in zip(calibrations, done.held_out, strict=True):
        if held_out and np.median(own.clips) > (ordinary := own.threshold(_ORDINARY_AN_HOUR)):
            outliers += compress(held_out, own.clips < ordinary)
    places = _name_faults(
        outliers, [one for own in done.trained for one in own.occurrences], labels
    )
    learned = dict(zip(labels, (own.learned_threshold for own in done.trained), strict=True))
    history = {"typed": list(typed), "background": done.used_background}
    history |= {"learned_thresholds": learned} if settings.rounds else {}
    return _Result(done.keywords, np.zeros(len(labels)), calibrations, outliers, places, history)


def _name_faults(
    outliers: Sequence[Clip], occurrences: Sequence[Occurrence], labels: Sequence[str]
) -> list[str]:
    """Warn of odd clips and of keywords in the negatives. Returns the places of the latter."""
    _warn(
        [f'{clip} is unlike the other clips of "{clip.label}". Listen to it.' for clip in outliers]
    )
    places = [
        f'{path} seems to hold "{labels[k]}" at {time:.2f} s' for k, path, time in occurrences
    ]
    cure = "That part is left out. If it is another word, cut it out and give it as --false-alarms."
    _warn([f"{place}. {cure}" for place in places])
    return places


def _warn(messages: Sequence[str]) -> None:
    for message in messages[:_MOST_NAMED]:
        logger.warning("%s", message)
    if more := messages[_MOST_NAMED:]:
        logger.warning("There are %d more, which `speechmce info --json` lists.", len(more))


def _train_phonemes(task: _Task, settings: PhonemeSettings) -> _Result:
    clips, labels, rest, negatives, false_alarms, earlier, seed, jobs = task
    paths = [clip.path for clip in negatives], [clip.path for clip in false_alarms]
    features = phoneme_features(clips + rest, labels, *paths, settings, seed=seed, jobs=jobs)
    return _Result(*train_phonemes(features, labels, settings, start=_start(earlier), seed=seed))


def _typed_labels(words: Sequence[str], clips: Sequence[Clip]) -> tuple[list[str], list[Clip]]:
    """Each typed keyword once, and the clips, of which those of such a keyword take its label."""
    typed = {label_key(word.replace("_", " ")): " ".join(word.split()) for word in reversed(words)}
    labels = (typed.get(label_key(clip.label.replace("_", " ")), clip.label) for clip in clips)
    return sorted(typed.values()), [c._replace(label=n) for c, n in zip(clips, labels, strict=True)]


def _speakers(clips: Sequence[Clip], labels: Sequence[str]) -> dict[str, int | None]:
    """How many people said each keyword, where that is known."""
    own = {label: {clip.speaker for clip in clips if clip.label == label} for label in labels}
    return {label: None if None in names else len(names) for label, names in own.items()}


def enroll(
    data: Data | DataSet | None = None,
    negatives: Audio = (),
    *,
    words: Sequence[str] = (),
    fa_per_hour: float | None = None,
    keywords: Sequence[str] = (),
    marks: PathLike | None = None,
    tier: str | None = None,
    model: str | None = None,
    front_end: Extractor | str | None = None,
    encoder: PathLike | None = None,
    corpora: PathLike | None = None,
    init: PathLike | Spotter | None = None,
    false_alarms: Audio = (),
    settings: Iterable[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Spotter:
    """Train a spotter. Its `expectations()` say how it did on audio that was held out.

    Args:
        data: A folder of clips for each keyword, recordings with time marks, or what `read_data`
            takes or gives. With `words`, there need be none.
        negatives: Audio without the keywords, like that which the spotter will hear. It is added
            to the default background, or takes its place if there is enough.
        words: Keywords for synthetic voices to say. Clips with the same label are used too.
        fa_per_hour: The budget for each keyword: by default that of `init`, or 1 for words.
            Without one, phonemes get the thresholds of the fewest misses plus false alarms.
        keywords: The labels to spot. The rest of `data` is negative audio.
        marks: A file or folder of time marks, if they do not lie beside the recordings.
        tier: A TextGrid's tier, or "words" or "phones".
        model: For words, "chain" on the encoder, and otherwise "neural", "hmm" or "dtw". For
            phonemes, "network" or "pbmec". The default suits the front end and the marks' length.
        front_end: "encoder", "mfcc", or your own. The default is the encoder, unless `model`
            names one that was made for cepstra.
        encoder: The encoder's name on the Hugging Face hub, or its folder.
        corpora: Where the background's corpora are kept. The default is `$SPEECHMCE_CORPORA`.
        init: A spotter to go on training.
        false_alarms: Audio that fired a spotter wrongly, or the verdicts saved from a page of
            detections. It is trained on, and sets no threshold.
        settings: Changes to the model's settings, such as "rounds=4".
        seed: For the augmentation and the order of training.
        jobs: Cores to use. The default is all.

    Example:
        >>> enroll("clips", keywords=["SEVEN"], settings=["variation.tokens=20"]).labels
        ['SEVEN']
    """
    earlier = init if init is None or isinstance(init, Spotter) else Spotter.load(init)
    budget = earlier.fa_per_hour if earlier and fa_per_hour is None else fa_per_hour
    if budget is not None:
        check_budget(budget)
    words = [words] if isinstance(words, str) else words
    words = words or (earlier.history.get("typed", ()) if earlier else ())
    if data is None and not words:
        raise SpeechMCEError("There is nothing to enroll. Give a folder of clips, or --word TEXT.")
    if data is None and (keywords or marks or tier):
        raise SpeechMCEError("--keyword, --marks and --tier choose among clips. Leave them out.")
    wanted = keywords or (earlier.labels if earlier and not words else ())
    clips, other_marks, rest = (
        ([], [], []) if data is None else keyword_clips(data, marks, wanted, tier)
    )
    typed, clips = _typed_labels(words, clips)
    model = model or (earlier.info()["kind"] if earlier else _usual_model(clips, front_end))
    if typed and model != CHAIN:
        raise SpeechMCEError("--word needs the encoder. Leave out --front-end and --model.")
    counts = Counter(clip.label for clip in clips)
    labels = _labels(counts + Counter(typed), 1 if model == CHAIN else LEAST_CLIPS, earlier)
    given = find_audio(negatives)
    others, mistakes = _without_clips(given, clips), false_alarm_clips(false_alarms)
    whole = _without_clips([clip.path for clip in mistakes if clip.stop is None], clips)
    mistakes = whole + [clip for clip in mistakes if clip.stop is not None]
    task = _Task(clips, labels, rest, others, mistakes, earlier, seed, jobs)
    home = Path(corpora) if corpora else None
    extractor = _chosen_front_end(front_end, encoder, model, task)
    chosen: ChainSettings | SpotterSettings | PhonemeSettings
    if model == CHAIN:
        extractor = _encoder_for(task, extractor)
        chosen, budget = overridden(ChainSettings(), settings), budget or 1.0
        result = _train_chains(task, typed, extractor, chosen, budget, home)
    elif model in PHONEME_KINDS:
        chosen = _settings(PhonemeSettings.of(model), task, extractor, settings)
        result, extractor = (
            _train_phonemes(task._replace(rest=other_marks), chosen),
            chosen.front_end,
        )
    else:
        chosen, budget = (
            _settings(SpotterSettings.of(model), task, extractor, settings),
            budget or 1.0,
        )
        if not given and not rest and chosen.front_end.takes_audio:
            task = task._replace(negatives=background.clips_without(labels, home))
        result, extractor = _train_words(task, chosen, budget), chosen.front_end
    history = {
        "clips": dict(counts),
        "speakers_of": _speakers(clips, labels),
        "outlying_clips": [str(clip) for clip in result.outlying],
        "keywords_in_negatives": list(result.in_negatives),
        "negative_files": len({clip.path for clip in others + rest}),
        "false_alarm_files": len(mistakes),
        "continued": earlier is not None,
        "seed": seed,
        "settings": plain(chosen),
        **result.history,
    }
    wait = extractor.frames_in(chosen.wait_ms)
    spotter = Spotter(
        extractor,
        result.keywords,
        labels,
        result.thresholds,
        wait,
        result.calibrations,
        history=history,
    )
    return spotter if budget is None else spotter.at(budget)
