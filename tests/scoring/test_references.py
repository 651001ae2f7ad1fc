"""Which marks a detection can hit: spellings, channels and NIST's rules."""

import pytest

from speechmce import score
from tests.io.test_datasets import write
from tests.io.test_marks import grid

CALL = "call A 10.0 0.3 why\ncall B 10.1 0.3 mhm\ncall A 10.4 0.3 not\n"


def counts(root, files, keyword, **options):
    truth, found, *_ = (write(root, files) / name for name in files)
    result = score(truth, found, keywords=[keyword], **(options or {"hours": 1}))
    return result["occurrences"], result["hits"], result["false_alarms"]


def test_punctuation_and_case_do_not_hide_a_word(tmp_path):
    files = {"a.txt": "1\t2\tyes,\n4\t5\tyes.\n7\t8\tYes\n"}
    files["f.ctm"] = "a 1 1 1 yes\na 1 4 1 yes\na 1 7 1 yes\n"
    assert counts(tmp_path, files, "yes") == (3, 3, 0)


def test_a_long_vowel_is_not_the_short_one(tmp_path):
    files = {"a.txt": "1\t2\ta\n4\t5\ta:\n", "f.ctm": "a 1 4 1 a\n"}
    assert counts(tmp_path, files, "a") == (1, 0, 1)


@pytest.mark.parametrize(
    ("name", "found", "hits"),
    [
        ("f.ctm", "call A 10 0.7 why_not", 1),
        ("f.ctm", "call 1 10 0.7 why_not", 1),
        ("f.ctm", "call 0 10 0.7 why_not", 1),
        ("f.ctm", "call B 10 0.7 why_not", 0),
        ("f.ctm", "call 2 10 0.7 why_not", 0),
        ("f.csv", "file,label,start,end\nx/call.wav,why not,10,10.7", 1),
        ("f.csv", "file,label,start,end\nx/call.wav#1,why not,10,10.7", 1),
        ("f.csv", "file,label,start,end\nx/call.wav#2,why not,10,10.7", 0),
        ("f.jsonl", '{"file":"call","channel":2,"label":"why not","start":10,"end":11}', 0),
        ("call#2.labels.txt", "10\t10.7\twhy not", 0),
    ],
)
def test_channels_are_apart(name, found, hits, tmp_path):
    files = {"r.ctm": CALL, name: found, "x/call.wav": (12, 2)}
    assert counts(tmp_path, files, "why not") == (1, hits, 1 - hits)
    assert counts(tmp_path, files, "why not", audio=tmp_path / "x") == (1, hits, 1 - hits)


def test_a_phrase_is_on_one_tier(tmp_path):
    files = {"a.TextGrid": grid(("words", "why", ""), ("words", "", "not")), "f.ctm": ""}
    assert counts(tmp_path, files, "why not") == (0, 0, 0)


def test_fragments_and_filled_pauses_are_skipped(tmp_path):
    words = "why lex ann", "uh fp ann", "mhm lex bo", "not lex ann", "why frag ann"
    lines = (f"LEXEME a 1 {0.4 * n} 0.4 {word} <NA>\n" for n, word in enumerate(words))
    files = {"r.rttm": "".join(lines), "f.ctm": ""}
    found = [counts(tmp_path, files, keyword)[0] for keyword in ("why not", "why", "uh")]
    assert found == [1, 1, 0]


@pytest.mark.parametrize(
    ("excerpts", "seconds", "found"),
    [
        ([(1, 0, 60, "cts"), (2, 0, 60, "cts")], 60, 1),
        ([(1, 0, 40, "cts"), (2, 20, 40, "cts")], 60, 1),
        ([(1, 0, 60, "splitcts")], 30, 1),
        ([(2, 0, 60, "cts")], 60, 0),
        ([(1, 10.2, 50, "bnews")], 50, 0),
    ],
)
def test_nists_excerpts(excerpts, seconds, found, tmp_path):
    form = '<excerpt audio_filename="call.sph" channel="{}" tbeg="{}" dur="{}" source_type="{}"/>'
    ecf = f"<ecf>{''.join(form.format(*excerpt) for excerpt in excerpts)}</ecf>"
    write(tmp_path, {"r.ctm": CALL, "e.xml": ecf})
    result = score(tmp_path / "r.ctm", [], ecf=tmp_path / "e.xml", keywords=["why"])
    assert (3600 * result["hours"], result["occurrences"]) == pytest.approx((seconds, found))


def test_marks_that_name_no_recording_are_of_the_only_one(tmp_path):
    files = {"truth.txt": "1\t2\tgo\n", "f.ctm": "a 1 1 1 go\n"}
    assert counts(tmp_path, files, "go") == (1, 1, 0)
    assert counts(tmp_path, files | {"truth.wav": 3}, "go") == (1, 0, 1)


@pytest.mark.parametrize(("normalise", "occurrences"), [("", 1), ("lowercase", 2)])
def test_nists_list_says_whether_case_counts(tmp_path, normalise, occurrences):
    terms = f'<kwlist compareNormalize="{normalise}"><kw kwid="1"><kwtext>US</kwtext></kw></kwlist>'
    (tmp_path / "k.xml").write_text(terms)
    (tmp_path / "f.xml").write_text('<kwslist kwlist_filename="k.xml"/>')
    (tmp_path / "t.ctm").write_text("a 1 1 1 US\na 1 5 1 us")
    assert score(tmp_path / "t.ctm", tmp_path / "f.xml", hours=1)["occurrences"] == occurrences
