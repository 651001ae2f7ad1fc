"""demo: synthetic voices that spell letters and say digits, with exact time marks.

It needs no network, and is laid out as AN4 is. It shows that a recipe works, and says nothing
about real speech.
"""

from pathlib import Path

import numpy as np
import soundfile

from speechmce.corpora.synthesis import RATE, Voice, speak
from speechmce.io.arpa import END, START
from speechmce.io.marks.spans import Span, ctm_line
from speechmce.jobs import each

SPEAKERS = 40
_WORDS_AN_UTTERANCE = 6
_PAUSE_CHANCE = 0.5

_E_SET = {
    "B": "B IY", "C": "S IY", "D": "D IY", "E": "IY", "G": "JH IY", "P": "P IY", "T": "T IY",
    "V": "V IY", "Z": "Z IY",
}  # fmt: skip
LEXICON = _E_SET | {
    "A": "EY", "H": "EY CH", "K": "K EY", "L": "EH L", "M": "EH M", "R": "AA R", "U": "Y UW",
    "ZERO": "Z IH R OW", "ONE": "W AH N", "TWO": "T UW", "THREE": "TH R IY", "FOUR": "F AO R",
    "FIVE": "F AY V", "SIX": "S IH K S", "SEVEN": "S EH V AH N", "EIGHT": "EY T",
    "NINE": "N AY N", "GO": "G OW", "HELP": "HH EH L P", "STOP": "S T AA P",
    "ENTER": "EH N T ER", "REPEAT": "R IH P IY T",
}  # fmt: skip
_DIGITS = ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"]


def _utterance(
    path: Path, words: list[str], voice: Voice, random: np.random.Generator
) -> tuple[list[Span], list[Span]]:
    """Write one recording, and return its word and phone marks."""
    phones, spans = ["SIL"], []
    for word in words:
        first = len(phones)
        phones += LEXICON[word].split()
        spans.append((first, len(phones)))
        phones += ["SIL"] * (random.random() < _PAUSE_CHANCE)
    phones.append("SIL")
    samples, ends = speak(phones, voice, random)
    soundfile.write(path, samples, RATE, "PCM_16")
    times = [0, *(end / RATE for end in ends)]
    word_marks = [
        Span(path.stem, times[first], times[last], word)
        for word, (first, last) in zip(words, spans, strict=True)
    ]
    phone_marks = [Span(path.stem, times[i], times[i + 1], phone) for i, phone in enumerate(phones)]
    return word_marks, [mark for mark in phone_marks if mark.label != "SIL"]


def _write_etc(folder: Path, utterances: list[list[Span]]) -> None:
    """The lexicon, a word loop, and the transcripts. The last quarter of them is the test set."""
    folder.mkdir(exist_ok=True)
    (folder / "demo.dic").write_text("".join(f"{word} {own}\n" for word, own in LEXICON.items()))
    words = [*LEXICON, END]
    unigrams = "".join(f"{-np.log10(len(words)):.4f} {word}\n" for word in words)
    (folder / "demo.lm").write_text(
        f"\\data\\\nngram 1={1 + len(words)}\n\n\\1-grams:\n-99 {START}\n{unigrams}\n\\end\\\n"
    )
    voices = [marks[0].recording.partition("-")[0] for marks in utterances]
    first_test = voices.index(voices[len(voices) * 3 // 4])
    for part, own in ("train", utterances[:first_test]), ("test", utterances[first_test:]):
        lines = (f"{' '.join(m.label for m in marks)} ({marks[0].recording})\n" for marks in own)
        (folder / f"demo_{part}.transcription").write_text("".join(lines))


def synthesise(folder: Path, speakers: int = SPEAKERS, jobs: int | None = None) -> None:
    """Write the corpus. Each voice says every word once, the E-set twice, and then a number."""

    def record(number: int) -> list[tuple[list[Span], list[Span]]]:
        random, name = np.random.default_rng(number), f"voice{number:02}"
        voice, home = Voice.draw(random), folder / "wav" / "demo" / name
        home.mkdir(parents=True, exist_ok=True)
        script = random.permutation([*LEXICON, *_E_SET])
        scripts = np.array_split(script, len(script) // _WORDS_AN_UTTERANCE)
        scripts.append(np.roll(_DIGITS, number)[:: 1 + number % 3][:4])
        return [
            _utterance(home / f"{name}-{take}.wav", words.tolist(), voice, random)
            for take, words in enumerate(scripts)
        ]

    takes = [take for takes in each(record, range(speakers), jobs, "voices") for take in takes]
    _write_etc(folder / "etc", [words for words, _ in takes])
    (folder / "marks").mkdir(exist_ok=True)
    for tier, name in enumerate(["words", "phones"]):
        lines = (ctm_line(mark) for take in takes for mark in take[tier])
        (folder / "marks" / f"{name}.ctm").write_text("".join(lines))
