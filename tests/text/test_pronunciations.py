import itertools
import math
import unicodedata

import numpy as np
import pytest

from speechmce.io import guesses as guess_files
from speechmce.io import lexicon as lexicons
from speechmce.io.guesses import cached_letter_to_sound, guesses_path, save_guesses
from speechmce.io.lexicon import parse_lexicon, read_lexicon
from speechmce.io.outputs.guard import OutputGuard
from speechmce.kernels.graphones import align_letters, search_graphones
from speechmce.text.kneser_ney import ngram_tree
from speechmce.text.letter_to_sound import LetterToSound, held_out_errors
from speechmce.text.pronunciations import guess_pronunciations
from speechmce.text.readings import english_readings
from speechmce.text.transcripts import TranscriptSplitter


def italian(word):
    """A c is soft before e and i, an h is silent, and an x is two phones."""
    soft = word.replace("ce", "Ce").replace("ci", "Ci").replace("h", "").replace("x", "ks")
    return tuple({"C": "tʃ", "c": "k"}.get(letter, letter) for letter in soft)


def spelt(words):
    return {word: [tuple(word.upper())] for word in words.split()}


SYLLABLES = [a + b for a in ("c", "ch", "m", "t", "x", "r") for b in "aeio"]
WORDS = (
    np.random.default_rng(0)
    .permutation(["".join(parts) for parts in itertools.product(SYLLABLES, repeat=3)])[:300]
    .tolist()
)
ITALIAN = {word: [italian(word)] for word in WORDS[:100]}
ENGLISH = spelt("one two three seven twenty nineteen eighty four doctor drive") | {
    "a": [("UH",)], "a.": [("EY",)], "b": [("BEE",)],
}  # fmt: skip


def test_a_hundred_words_teach_a_regular_spelling():
    model = LetterToSound.learn(ITALIAN)
    assert sum(model.pronounce(word) != [italian(word)] for word in WORDS[100:]) <= 4
    assert model.pronounce("CÈ-Xa") == [("tʃ", "e", "k", "s", "a")]
    assert model.pronounce("cażb") == model.pronounce("ca" * 100) == model.pronounce("") == []
    assert model.pronounce("ce", phones={"k", "e"}) == [("k", "e")]


def test_a_letter_may_stand_for_a_whole_syllable():
    signs = {"山": "s a n", "川": "k a w a", "田": "t a", "中": "n a k a", "木": "k i"}
    pairs = {a + b: [tuple(f"{signs[a]} {signs[b]}".split())] for a in signs for b in signs}
    assert LetterToSound.learn(pairs).pronounce("中山田") == [tuple("nakasanta")]


def test_hangul_is_read_by_its_parts():
    lexicon = {word: [tuple(unicodedata.normalize("NFD", word))] for word in ("가나", "노도", "다")}
    assert LetterToSound.learn(lexicon).pronounce("고") == [
        tuple(unicodedata.normalize("NFD", "고"))
    ]


def test_held_out_words_are_not_learned_from():
    rng = np.random.default_rng(0)
    wrong, total = held_out_errors({word: [tuple(rng.choice(list("pqrs"), 6))] for word in WORDS})
    assert 15 < total < 45
    assert wrong >= total - 1


def test_expected_counts_equal_those_of_enumeration():
    letters, chunks = np.array([0, 1, 0]), np.array([[0, 0, 0], [0, 1, 0], [0, 2, 3], [0, 1, 4]])
    weights, expected = np.random.default_rng(0).random((2, 5)), np.zeros((2, 5))
    paths = {}
    for sizes in (own for own in itertools.product(range(3), repeat=3) if sum(own) == 3):
        runs = tuple(chunks[np.cumsum(sizes), sizes])
        paths[runs] = weights[letters, runs].prod()
    for runs, weight in paths.items():
        np.add.at(expected, (letters, runs), weight / sum(paths.values()))
    counts, best = np.zeros((2, 5)), np.zeros(3, int)
    for result in best[:0], best:
        align_letters(letters, np.array([0, 3]), chunks, np.array([0, 4]), weights, counts, result)
    assert counts == pytest.approx(expected)
    assert tuple(best) == max(paths, key=paths.get)


def test_the_search_finds_every_string_with_its_probability():
    ngrams, logs = ngram_tree(np.array([0, 1, 2, 2, 0, 2, 1, 0, 1, 2, 1, 1, 0, 1, 0]), 4)

    def following(state, token):
        children = range(ngrams[1, state], ngrams[1, state + 1])
        if child := next((one for one in children if ngrams[0, one] == token), 0):
            return child, logs[0, child]
        child, log = following(ngrams[2, state], token)
        return child, log + logs[1, state]

    for state in range(ngrams.shape[1] - 1):
        assert sum(math.exp(following(state, token)[1]) for token in range(3)) == pytest.approx(1)
    scores, paths = np.zeros(30), np.zeros((30, 4), int)
    letters, choices = np.array([1, 1, 1, 0]), np.array([0, 1, 3])
    assert search_graphones(letters, choices, ngrams, logs, scores, paths) == 8
    assert len(np.unique(paths[:8], axis=0)) == 8
    assert (np.diff(scores[:8]) <= 0).all()
    for path, score in zip(paths[:8], scores, strict=False):
        steps = itertools.accumulate(
            path, lambda at, token: following(at[0], token), initial=(1, 0)
        )
        assert sum(log for _, log in steps) == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize(
    ("token", "ways"),
    [
        ("1984", "nineteen eighty four|one thousand nine hundred and eighty four"),
        ("2005", "two thousand five|twenty oh five"),
        ("105", "a hundred and five|one oh five"),
        ("1,500", "fifteen hundred|one thousand five hundred"),
        ("007", "oh oh seven|zero zero seven"),
        ("-0.25", "minus point two five|minus zero point two five"),
        ("21st", "twenty first|the twenty first"),
        ("1960s", "nineteen sixties"),
        ("$5.05", "five dollars and five cents|five oh five"),
        ("£1", "a pound|one pound"),
        ("$2.5 billion", "two point five billion dollars"),
        ("$3m", "three million dollars"),
        ("15:45", "fifteen forty five|quarter to four"),
        ("9:00pm", "nine p. m.|nine o'clock p. m."),
        ("3/4", "three quarters"),
        ("50%", "fifty percent"),
        ("2kg", "two kilograms"),
        ("R&D", "r. and d."),
        ("MP3", "m. p. three"),
        ("F.B.I", "f. b. i."),
        ("NASA", "NASA|n. a. s. a."),
        ("XIV", "fourteen|the fourteenth"),
        ("St", "saint|street"),
    ],
)
def test_a_token_has_the_readings_that_people_give_it(token, ways):
    assert set(ways.split("|")) <= set(map(" ".join, english_readings(token)))


@pytest.mark.parametrize("token", ["word", "O'Neill's", "LONGWORD", "", "☃", "9" * 5000])
def test_other_tokens_have_none(token):
    assert english_readings(token) == []


def test_guesses_join_the_pronunciations_of_a_reading():
    guesses = guess_pronunciations(["One", "27", "Dr", "A.B", "tent", "[cough]", "☃"], ENGLISH)
    assert list(guesses) == ["27", "Dr", "A.B", "tent"]
    assert guesses["27"] == [tuple("TWENTYSEVEN"), tuple("TWOSEVEN")]
    assert guesses["Dr"] == [tuple("DOCTOR"), tuple("DRIVE")]
    assert guesses["A.B"] == [("EY", "BEE")]
    assert guess_pronunciations(["Dr"], ENGLISH, phones=set("DRIVE"))["Dr"][0] != tuple("DOCTOR")


def test_a_date_is_no_fraction():
    assert english_readings("11/27/57")[0] == ("eleven", "twenty", "seven", "fifty", "seven")


def test_a_transcript_keeps_each_number_whole():
    words = TranscriptSplitter(ENGLISH).split("Dr. B, at 3:30: $5 million (1,500.5%) in 1990-95.")
    assert words == ["Dr", "B", "at", "3:30", "$5 million", "1,500.5%", "in", "1990", "95"]


def test_english_readings_stay_out_of_other_languages():
    german = spelt("null eins zwei drei vier sieben zwanzig einundzwanzig one two three doktor")
    guesses = guess_pronunciations(["21", "Dr", "3:30", "50%"], german)
    assert guesses == {"21": [tuple("EINUNDZWANZIG")], "Dr": [("D", "R")]}
    borrowed = spelt(" ".join(a + b for a in WORDS[:40] for b in WORDS[:40]) + " one two three")
    assert guess_pronunciations(["2"], borrowed) == guess_pronunciations(["2"], ITALIAN) == {}


def test_guesses_are_read_back_and_corrections_are_never_replaced(tmp_path):
    guesses = {"#": [("h",), ("n",)], "1,5": [("w", "n")], "$3.5 million": [("t",)], "é": [("e",)]}
    path = guesses_path(tmp_path / "out")
    assert save_guesses({}, path, OutputGuard()) is None
    for _ in range(2):
        assert save_guesses(guesses, path, OutputGuard()) == tmp_path / "out" / "guesses.dict"
    assert read_lexicon(path) == guesses
    assert save_guesses({"a": [("a",)]}, path, OutputGuard(path)).name == "guesses-2.dict"
    path.write_text("mine m")
    assert save_guesses(guesses, path, OutputGuard(force=True)).name == "guesses-2.dict"
    assert path.read_text() == "mine m"


def test_the_cache_follows_the_lexicon_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHMCE_CACHE", str(tmp_path))
    monkeypatch.setattr(guess_files, "_LEAST_CACHED", 1)
    for phone in "pqrst":
        assert cached_letter_to_sound({"a": [(phone,)]}).pronounce("aa") == [(phone, phone)]
    assert len(list(tmp_path.iterdir())) == 3
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:200])
    assert cached_letter_to_sound({"a": [("t",)]}).pronounce("a") == [("t",)]


def test_a_plain_lexicon_reads_the_same_by_the_quick_way(monkeypatch):
    text = ";;; note\n'em AH0 M\nread R EH1 D # past\nread(2) R IY1 D\nread R EH0 D\n\n#a  EY1\n"
    quick = lexicons._plain_lexicon(text)
    monkeypatch.setattr(lexicons, "_plain_lexicon", lambda text: None)
    assert quick == parse_lexicon(text, "")
