import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from speechmce import SpeechMCEError, score
from speechmce.io.marks.spans import Span
from speechmce.io.marks.timelines import occurrences, read_marks
from speechmce.scoring.intervals import poisson_interval
from speechmce.scoring.spotting import Outcome, match, summarise


def spans(*rows, label="go"):
    return [Span("a", start, end, label, *rest) for start, end, *rest in rows]


def test_the_overall_interval_is_that_of_the_mean_rate():
    marks = spans(*((n, n + 0.5) for n in range(0, 1000, 2)))
    found = [mark._replace(score=1.0) for mark in marks]
    result = summarise({"go": Outcome.of(marks, found, 1), "rare": Outcome.of(marks[:20], [], 1)})
    low, high = result["miss_interval"]
    assert (result["miss_percent"], round(low), round(high)) == (50, 39, 61)


def test_a_timeline_worked_by_hand():
    # reference   [10 11]       [20 21]             [30 31]   [40 41]
    # detections  .9 and .6     .8, 0.5 s late      .7, 0.6 s late; .5 at 40, decided against
    marks = spans((10, 11), (20, 21), (30, 31), (40, 41))
    found = spans(
        (10, 11, 0.6), (10, 11, 0.9), (21, 22, 0.8), (31.1, 32.1, 0.7), (40, 41, 0.5, True)
    )
    result = summarise({"go": Outcome.of(marks, found, 0.25)})
    assert (result["misses"], result["false_alarms"]) == (2, 2)
    assert (result["miss_percent"], result["fa_per_hour"]) == (50, 8)
    assert result["atwv"] == pytest.approx(0.5 - 999.9 * 2 / 896)
    assert (result["mtwv"], result["mtwv_threshold"]) == (0.5, 0.8)
    # 10T = 2.5, so N = 2 and a = 0.5: (50 + 50 + 0.5 * 75) / 2.5.
    assert result["fom"] == pytest.approx(55)
    assert [tuple(point.values()) for point in result["det"]] == [(0.8, 50, 0), (0.5, 25, 8)]
    assert summarise({"go": Outcome.of(marks, found, 0.25, collar=0.02)})["misses"] == 3


def test_rates_are_means_over_keywords_and_absent_ones_have_no_value():
    result = summarise({
        "go": Outcome.of(spans((1, 2)), spans((1, 2, 1)), 2),
        "no": Outcome.of(spans((1, 2), (4, 5), (7, 8)), [], 2),
        "up": Outcome.of([], spans((1, 2, 1), (3, 4, 1), (5, 6, 1)), 2),
    })  # fmt: skip
    assert (result["miss_percent"], result["fa_per_hour"], result["atwv"]) == (50, 0.5, 0.5)
    assert result["keywords"]["up"]["miss_percent"] is None
    assert result["keywords"]["no"]["fom"] == 0


def test_intervals_match_the_tables():
    assert poisson_interval(0, 2) == pytest.approx([0, 1.498], abs=1e-3)
    assert poisson_interval(10, 1) == pytest.approx([4.795, 18.390], abs=1e-3)


@given(st.lists(st.integers(0, 12), max_size=4), st.lists(st.integers(0, 12), max_size=5))
def test_matching_has_the_most_hits_and_then_the_best(starts, middles):
    def can_all_hit(chosen):
        return any(
            all(
                start - 1 <= middles[i] <= start + 3 for i, start in zip(chosen, order, strict=True)
            )
            for order in itertools.permutations(starts, len(chosen))
        )

    sizes = range(len(middles), -1, -1)
    options = (own for size in sizes for own in itertools.combinations(range(len(middles)), size))
    hits = match(spans(*((s, s + 2) for s in starts)), spans(*((m, m) for m in middles)), 1)
    assert tuple(np.flatnonzero(hits)) == next(filter(can_all_hit, options))


def test_a_phrase_is_its_words_in_a_row():
    words = [Span("a", t, t + 1, w) for t, w in [(0, "Why"), (1.4, "not"), (5, "why"), (7, "not")]]
    found = occurrences([*words, Span("a", 9, 10, "WHY_NOT")], ["why not"])
    assert sorted(span[1:4] for span in found) == [(0, 2.4, "why not"), (9, 10, "why not")]


def test_the_scorer_reproduces_nist(cli):
    folder = Path(os.environ.get("SPEECHMCE_CORPORA", "corpora")).parent / "formats" / "nist-kws"
    if not folder.is_dir():
        pytest.skip("NIST's sample is not in formats/, beside $SPEECHMCE_CORPORA")
    files = folder / "test5.rttm", folder / "test5.kwslist.xml"
    result = json.loads(cli("score", *files, "--ecf", folder / "test5.short.ecf.xml", "--json")[1])
    assert (result["occurrences"], result["hits"], result["false_alarms"]) == (25, 17, 0)
    assert (round(result["atwv"], 4), round(result["mtwv"], 4)) == (0.6333, 0.6333)
    assert result["mtwv_threshold"] == 0.345


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ctm", ";; note\na 1 1.5 0.5 go 0.9 lex\n"),
        ("a.rttm", "SPEAKER a 1 0 9 <NA> <NA> x <NA>\nLEXEME a 1 1.5 0.5 go lex x <NA>\n"),
        ("a.txt", "1.5\t2\tgo\r\n\\\t100\t200\r\n"),
        ("a.csv", "\ufeffMy marks\n\nLabel; File; Start; End\ngo;a.wav;1.5;2\n;;;\n"),
        ("a.jsonl", '{"file": "x/a.wav", "label": "go", "start": 1.5, "end": 2}\n'),
    ],
)
def test_each_format_is_read_and_scored(cli, tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert [span[1:4] for span in read_marks(tmp_path / name)] == [(1.5, 2, "go")]
    (tmp_path / "found.ctm").write_text("a 1 1.6 0.4 GO 3\nb 1 1.6 0.4 GO 2\n")
    plot = tmp_path / "det.svg"
    _, out, _ = cli("score", tmp_path / name, tmp_path / "found.ctm", "--hours", 2, "--plot", plot)
    assert out.splitlines()[1].split()[:3] == ["go", "0/1", "0.0%"]
    assert "1 in 2 h" in out
    assert "within 0.5 s" in out
    assert "<svg" in plot.read_text()
    _, _, err = cli("score", tmp_path / name, tmp_path / "found.ctm", "--hours", 2, "--kwlist", "k")
    assert "--kwlist does not apply" in err


def test_folders_of_clips_are_a_reference_even_with_equal_stems(tmp_path):
    for label in "go", "no":
        (tmp_path / label).mkdir()
        soundfile.write(tmp_path / label / "1.wav", np.zeros(16000), 16000)
    found = tmp_path / "found.csv"
    found.write_text("file,label,start,end\ngo/1.wav,go,0,1\nno/1.wav,go,0,1\n")
    result = score(tmp_path, found, audio=tmp_path)
    assert (result["hits"], result["misses"], result["false_alarms"]) == (1, 1, 1)
    assert result["hours"] == 2 / 3600
    found.write_text("file,label,start,end\n1,go,0,1\n")
    with pytest.raises(SpeechMCEError, match='"1" could be'):
        score(tmp_path, found, audio=tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("a.ctm", "a 1 1 1 go\na 1 1,5 1 go\n", "line 2"),
        ("a.ctm", "a 1 1 1 go nan\n", "line 1"),
        ("a.csv", "file,label,start,end\na,go,1,5,2,5\n", "line 2"),
        ("a.csv", "a,go,1,2\n", "header row"),
        ("a.jsonl", "[1]\n", "line 1"),
        ("a.txt", "2\t1\tgo\n", "line 1"),
        ("a.TextGrid", "nonsense", "TextGrid"),
        ("a.xml", "<kwslist>", "not a NIST"),
        ("a.doc", "", "known format"),
    ],
)
def test_a_faulty_file_is_named_with_its_cure(tmp_path, name, text, cure):
    (tmp_path / name).write_text(text)
    (tmp_path / "reference.ctm").write_text("a 1 1 1 go\n")
    with pytest.raises(SpeechMCEError, match=f"{name}.*{cure}"):
        score(tmp_path / "reference.ctm", tmp_path / name, hours=1)


@pytest.mark.parametrize("length", [{}, {"hours": 0}, {"hours": 1, "audio": "a.wav"}])
def test_a_rate_needs_one_length(tmp_path, length):
    (tmp_path / "a.ctm").write_text("a 1 1 1 go\n")
    with pytest.raises(SpeechMCEError, match="hours"):
        score(tmp_path / "a.ctm", tmp_path / "a.ctm", **length)
