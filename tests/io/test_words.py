"""One rule for words, in transcripts, labels and scores."""

import pytest

from speechmce.decoding.vocabulary import SILENCE_NAME, Vocabulary
from speechmce.scoring.word_errors import WordErrors
from speechmce.text.words import WordIndex, word_key
from speechmce.words.pronunciations import pronunciations_of

WORDS = "one two ka 'em em u.s. e-mail isn't café laughter laughs iki [cough] 1,000"
LEXICON = {word: [("x",)] for word in [*WORDS.split(), "NEW YORK"]}
LEXICON |= {"ka:": [("x", "x")], "<unk>": [("spn",)]}
VOCABULARY = Vocabulary(LEXICON, [SILENCE_NAME, "x"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ka: ka “Ka:,” ka.", "ka:|ka|Ka:|ka"),
        ("\"'em\" 'one' U.S., (two)", "'em|one|U.S.|two"),
        ("one-two one,two one...two one—two one/two one_two", "|".join(["one|two"] * 6)),
        ("e-mail,one e\u2011mail - 1,000.", "e-mail|one|e-mail|1,000"),
        ("Isn\u2019t CAFE\u0301 o\u00adne İki", "Isn't|CAFÉ|one|İki"),
        ("one [laughter] <noise> {breath}, (laughs) [door slams] ++UM++ <unk> two", "one|two"),
        ("<s> one[Cough]two [cough]. laughter </s>", "one|[Cough]|two|[cough]|laughter"),
        ("New\nYork, new-york one", "New York|new york|one"),
        ("one-ka: ka:-two one:two", "one|ka:|ka:|two|one|two"),
        ("[laughter] ...", ""),
    ],
)
def test_a_word_is_looked_up_as_written_and_then_in_parts(text, words):
    assert "|".join(VOCABULARY.words_in(text)) == words
    assert all(map(VOCABULARY.pronunciations, VOCABULARY.words_in(text)))


def test_an_unknown_word_is_kept_to_be_reported():
    assert VOCABULARY.words_in("one-yak, & -5") == ["one", "yak", "&", "-5"]


def test_labels_that_differ_only_in_how_they_are_typed_share_a_key():
    assert {word_key(text) for text in ("Why not?", "why_not", "WHY-NOT", " why,  not")} == {
        "why not"
    }
    labels = "c", "c#", "c++", "?", "@", "1", "-1", "laughter", "[laughter]"
    assert len(set(map(word_key, labels))) == len(labels)
    index = WordIndex(["US", "us", "a:", "a"])
    assert [index.find(word) for word in ("US", "Us", "A:", "a,")] == ["US", "us", "a:", "a"]


def test_word_errors_follow_the_rule():
    result = WordErrors(["Twenty-seven, [laughter] CAFE\u0301."], ["twenty seven café <noise>"])
    assert (result.errors, result.total) == (0, 3)
    assert VOCABULARY.punctuated_words == {"ka:"}
    assert WordErrors(["ka: 'em"], ["ka em"], VOCABULARY.punctuated_words).mistakes == {
        ("ka:", "ka"): 1
    }


def test_labels_are_pronounced_by_the_rule():
    assert pronunciations_of(["Ka:", "one_two!", "yak"], LEXICON) == {
        "Ka:": ("x x",),
        "one_two!": ("x x",),
        "yak": (),
    }
