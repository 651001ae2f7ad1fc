"""Transcripts with a time and a speaker for each turn: TextGrid, ELAN, SRT and WebVTT."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain, combinations, islice
from pathlib import Path

import numpy as np

from speechmce.config import nearest
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip
from speechmce.io.datasets.listing import DataSet, composed
from speechmce.io.marks.spans import SILENCES, Entry
from speechmce.io.marks.subtitles import read_subtitles
from speechmce.io.marks.textgrid import Tier, speaker_of, tier_entries, tier_kind
from speechmce.io.marks.timelines import TIER_READERS
from speechmce.text.transcripts import words_of
from speechmce.text.words import plain_words, word_key

SUBTITLES = ".srt", ".vtt"
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-\w{2,8})?$")  # As in talk.en.vtt.
# Words in the names of tiers that hold no speech. "ref", "ft" and "nt" are Toolbox's.
_ASIDE = re.compile(
    r"(?<![a-z])((note|comment|remark|translation|noise|event|topic|gesture|tone|code)s?"
    r"|gloss(es)?|flagged|ref|ft|nt)(?![a-z])"
)
# Names of tiers that say what a tier holds, and not who speaks.
_NO_NAME = re.compile(
    r"(utterance|utt|sentence|phrase|transcript(ion)?|text|tx|speech|default|silence|turn"
    r"|ortho(graphy)?|ort|label)?s?|(word|phone)s?( \d+)?"
)
_SAMPLED_FILES = 20
_LEAST_COMPARED = 5  # Turns.
_MOST_OVERLAP = 0.7  # Of the time in which either of two speakers talks.
_MOST_SPEAKERS = 200


def timed_transcripts_among(files: list[Path], audio: list[Path]) -> dict[Path, list[Path]]:
    """The files of tiers or subtitles that lie beside each recording, where it has any."""
    timed = {*SUBTITLES, *TIER_READERS}
    if not (files := [path for path in files if path.suffix.lower() in timed]):
        return {}
    names = {name: path for path in audio for name in (path.with_suffix(""), path)}
    found: dict[Path, list[Path]] = {}
    for path in sorted(files):
        stem, suffix = path.with_suffix(""), path.suffix.lower()
        if suffix in SUBTITLES and stem not in names and stem.stem:
            stem = stem.with_name(_LANGUAGE.sub("", stem.name))
        if stem in names:
            found.setdefault(names[stem], []).append(path)
    return found


def _named_tiers(path: Path, tiers: list[Tier], wanted: str) -> list[Tier]:
    names = [tier.name for tier in tiers]
    patterns = [wanted] if wanted in names else [part.strip() for part in wanted.split(",")]
    chosen = [
        tier
        for tier in tiers
        if any(one in (tier.name, tier_kind(tier.name)) for one in patterns)
        or any(fnmatchcase(tier.name.casefold(), one.casefold()) for one in patterns)
    ]
    if not chosen:
        raise SpeechMCEError(f'{path} has no interval tier "{wanted}". {nearest(wanted, names)}')
    return chosen


def _keys(tier: Tier) -> list[str]:
    return [word_key(word) for *_, text in tier.intervals for word in plain_words(text)]


def _repeats(tier: Tier, words: set[str]) -> bool:
    """Whether `tier` holds sentences, most of whose words are among `words`."""
    keys, labels = _keys(tier), sum(bool(text.strip()) for *_, text in tier.intervals)
    return len(keys) > labels and 2 * sum(key in words for key in keys) > len(keys)


def _coincide(one: Tier, other: Tier) -> bool:
    """Two people do not talk at the same times throughout, as a text and its translation do."""
    spans = [[span for *span, text in tier.intervals if text.strip()] for tier in (one, other)]
    if min(map(len, spans)) < _LEAST_COMPARED:
        return False
    starts, ends = np.array(sorted(spans[0] + spans[1])).T
    either = np.diff(np.maximum.accumulate(ends), prepend=starts[0]).clip(max=ends - starts).sum()
    return bool((ends - starts).sum() - either > _MOST_OVERLAP * either)


def _spoken_tiers(path: Path, tiers: list[Tier]) -> list[Tier]:
    """Those of whole turns, or else those of words. A dependent tier only annotates its parent."""
    asides = {tier.name for tier in tiers if _ASIDE.search(tier.name.casefold())}
    numbering = {name for name in asides if name.casefold().startswith("ref")}
    filled = [tier for tier in tiers if any(text.strip() for *_, text in tier.intervals)]
    spoken = [tier for tier in filled if tier.name not in asides]
    spoken = [tier for tier in spoken if tier.parent is None or tier.parent in numbering]
    turns = [tier for tier in spoken if tier_kind(tier.name) not in ("words", "phones")]
    if words := [tier for tier in spoken if tier_kind(tier.name) == "words"]:
        # Beside words, a tier is more likely of syllables or tags, unless it repeats those words.
        known = {word for tier in words for word in _keys(tier)}
        turns = [tier for tier in turns if _repeats(tier, known)]
    chosen = turns or words
    listed = ", ".join(tier.name for tier in filled)
    if len(turns) > _MOST_SPEAKERS:
        raise SpeechMCEError(f"{path} has over {_MOST_SPEAKERS} speakers. Use --speaker-tier.")
    if any(_speaker(a) == _speaker(b) or _coincide(a, b) for a, b in combinations(turns, 2)):
        raise SpeechMCEError(
            f"{path} seems to have several tiers for one speaker, among {listed}. Name those that "
            "hold the speech with --speaker-tier."
        )
    if filled and not chosen:
        raise SpeechMCEError(f"{path} has only the tiers {listed}. Name one with --speaker-tier.")
    return chosen


def _speaker(tier: Tier) -> str | None:
    name = speaker_of(tier) or tier.name.rpartition("@")[2].strip()
    return None if _NO_NAME.fullmatch(name.casefold()) else composed(name)


def read_turns(path: Path, tier: str | None = None) -> list[Entry]:
    """The turns that have words.

    tier: the names of the tiers to read, with commas between. `*` stands for any letters.
    """
    if (suffix := path.suffix.lower()) in SUBTITLES:
        if tier:
            raise SpeechMCEError(f'{path} holds subtitles, and has no tier "{tier}". Leave it out.')
        turns = read_subtitles(path)
    else:
        tiers = [one for one in TIER_READERS[suffix](path) if not one.points]
        chosen = _named_tiers(path, tiers, tier) if tier else _spoken_tiers(path, tiers)
        turns = tier_entries(path, [one._replace(speaker=_speaker(one)) for one in chosen])
    spoken = (turn for turn in turns if turn.span.label.lower() not in SILENCES)
    return sorted((turn for turn in spoken if plain_words(turn.span.label)), key=lambda t: t.span)


def _are_sentences(turns: list[Entry]) -> bool:
    return any(len(words_of(turn.span.label)) > 1 for turn in turns)


def hold_turns(timed: dict[Path, list[Path]], tier: str | None) -> bool:
    """Whether these files are transcripts. If each label is one word, they are time marks."""
    paths = list(chain(*timed.values()))
    if any(path.suffix.lower() in SUBTITLES for path in paths):
        return True
    for path in islice(paths, _SAMPLED_FILES):
        turns = None
        with suppress(SpeechMCEError):
            turns = read_turns(path, tier)
        if turns is None or _are_sentences(turns) or len({turn.speaker for turn in turns}) > 1:
            return True
    return False


def are_interviews(timed: dict[Path, list[Path]]) -> bool:
    """Whether files of tiers hold several speakers' sentences, and no tier of words."""
    paths = (path for path in chain(*timed.values()) if path.suffix.lower() in TIER_READERS)
    for path in islice(paths, _SAMPLED_FILES):
        with suppress(SpeechMCEError):
            if any(
                tier_kind(one.name) == "words" for one in TIER_READERS[path.suffix.lower()](path)
            ):
                return False
            turns = read_turns(path)
            if _are_sentences(turns) and len({turn.speaker for turn in turns}) > 1:
                return True
    return False


def _agreed(paths: list[Path], tier: str | None) -> tuple[Path, list[Entry]]:
    """Of a recording's transcripts, which must have the same words, the one with most speakers.

    An earlier alignment beside them has only single words, and is passed over.
    """
    read = {path: read_turns(path, tier) for path in paths}
    read = {path: turns for path, turns in read.items() if _are_sentences(turns)} or read
    best = max(read, key=lambda path: len({turn.speaker for turn in read[path]} - {None}))
    words = {
        path: sorted(word_key(word) for turn in turns for word in plain_words(turn.span.label))
        for path, turns in read.items()
    }
    if other := next((path for path in read if words[path] != words[best]), None):
        raise SpeechMCEError(
            f"{best} and {other} give different words for one recording. "
            "Move the one that is not its transcript out of the folder."
        )
    return best, read[best]


def add_turns(data: DataSet, recording: Clip, paths: list[Path], tier: str | None) -> None:
    """Add a clip to `data` for each turn. One that names no speaker has that of `recording`."""
    path, turns = _agreed(paths, tier)
    if not turns:
        raise SpeechMCEError(f"{path} has no words. Write them, or remove it and its recording.")
    if not (size := data.size(recording.path)):
        return
    # A recording stands for its unknown speaker, so that no split divides it.
    unnamed = recording.speaker or str(recording.path.absolute())
    for span, place, _, speaker, *_ in turns:
        clip = Clip(recording.path, " ".join(words_of(span.label)), speaker or unnamed)
        # The last subtitle often stays on the screen after the sound has ended.
        lingers = path.suffix.lower() in SUBTITLES and span.start < size[0] / size[1] < span.end
        if cut := data.span(place, clip, span.start, size[0] / size[1] if lingers else span.end):
            data.clips.append(cut)
