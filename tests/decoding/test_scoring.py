import pytest

from speechmce.io.marks.spans import Span
from speechmce.scoring.boundaries import boundary_agreement
from speechmce.scoring.classification import paired_test
from speechmce.scoring.word_errors import WordErrors


def test_word_errors_by_hand():
    result = WordErrors(["a b c d", "e f", "g", "h"], ["A x c", "e y f", "", "h"])
    assert result.mistakes == {("b", "x"): 1, ("d", ""): 1, ("", "y"): 1, ("g", ""): 1}
    counts = result.to_dict()
    keys = "errors", "total", "insertions", "deletions", "substitutions", "string_errors"
    assert [counts[key] for key in keys] == [4, 8, 1, 2, 1, 3]
    assert counts["interval_percent"][0] < 50 < counts["interval_percent"][1]
    assert result.only([False, True, False, True]).error_percent == pytest.approx(100 / 3)


def test_the_sign_test_counts_utterances_that_get_better_or_worse():
    said = ["a b"] * 7
    before = WordErrors(said, ["x x"] * 5 + ["a b", "a x"])
    after = WordErrors(said, ["a x"] * 5 + ["a x", "x b"])
    assert paired_test(before.token_errors, after.token_errors) == {
        "fixed": 5,
        "broken": 1,
        "p_value": pytest.approx(14 / 64),
    }


def test_boundaries_of_a_missing_recording_count_as_wrong():
    truth = [Span("one", 0.1, 0.5, "a"), Span("one", 0.5, 1.0, "b"), Span("two", 0.0, 1.0, "c")]
    found = [Span("one", 0.55, 1.2, "b"), Span("one", 0.11, 0.43, "a")]
    expected = {"boundaries": 6, "within_ms": {"20": 1, "50": 2, "100": 3}}
    assert boundary_agreement(truth, found) == expected


def test_one_utterance_still_has_an_interval():
    low, high = WordErrors(["a b c d e f g h i j"], ["a b c d e f g h x y"]).interval_percent
    assert (round(low), round(high)) == (6, 51)
