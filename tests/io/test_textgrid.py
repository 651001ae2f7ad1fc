import pytest

from speechmce import SpeechMCEError
from speechmce.io.marks.textgrid import read_tiers, textgrid_text
from tests.io.test_marks import grid, read


def test_two_tiers_of_one_name_are_both_read(tmp_path):
    marks = read(tmp_path, "a.TextGrid", grid(("words", "go", ""), ("words", "", "on")))
    assert marks == [("a", 0.5, 1, "go"), ("a", 1, 1.75, "on")]


@pytest.mark.parametrize(
    ("written", "start"), [("6.25e-05", 0.000063), ("5E-1", 0.5), ("-0", 0), ("-0.25", 0)]
)
def test_numbers_as_praat_writes_them(written, start, tmp_path):
    text = textgrid_text([("words", [(0.125, 1, "go")])], 2).replace("0.125", written)
    assert read(tmp_path, "a.TextGrid", text) == [("a", start, 1, "go")]


@pytest.mark.parametrize(
    "label", ["intervals [2]:", "item [1]:", 'text = "a"', '"', "! 5", "a\nxmin = 3", '"TextTier"']
)
def test_a_label_that_looks_like_the_format_reads_back(label, tmp_path):
    text = textgrid_text([(label, [(0.5, 1, label), (1, 2, "next")])], 3)
    assert read(tmp_path, "a.TextGrid", text) == [("a", 0.5, 1, label), ("a", 1, 2, "next")]


def test_written_intervals_cover_their_tier_and_have_a_length(tmp_path):
    (path := tmp_path / "a.TextGrid").write_text(
        textgrid_text([("w", [(1, 1, "a")]), ("v", [])], 2)
    )
    first, second = read_tiers(path)
    assert first.intervals == [(0, 1, ""), (1, 1.000001, "a"), (1.000001, 2, "")]
    assert second.intervals == [(0, 2, "")]


def test_the_chronological_form_with_comments(tmp_path):
    text = (
        '"Praat chronological TextGrid text file"\n0 2 ! Time domain.\n2 ! 2 tiers\n'
        '"TextTier" "bell" 0 2\n"IntervalTier" "Mary" 0 2\n\n! bell:\n1 0.9\n "ding"\n2 0 2\n "é"\n'
    )
    assert read(tmp_path, "a.TextGrid", text, "utf-16") == [("a", 0, 2, "é")]
    with pytest.raises(SpeechMCEError, match='"bell" holds points'):
        read(tmp_path, "a.TextGrid", text, tier="bell")


def test_intervals_beyond_the_count_are_not_dropped(tmp_path):
    with pytest.raises(SpeechMCEError, match="counts of tiers and intervals"):
        read(tmp_path, "a.TextGrid", grid(("words", "a", "b")).replace("1.75\n3\n", "1.75\n2\n"))
