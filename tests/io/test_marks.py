from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from speechmce import SpeechMCEError
from speechmce.io.marks.timelines import read_marks
from speechmce.io.outputs.hypotheses import Hypothesis, write_hypotheses


def grid(*tiers):
    """A short TextGrid. Each tier is a name and two labels, for 0.5 to 1 s and 1 to 1.75 s."""
    body = "".join(
        f'"IntervalTier"\n"{name}"\n0\n1.75\n3\n0\n0.5\n""\n0.5\n1\n"{a}"\n1\n1.75\n"{b}"\n'
        for name, a, b in tiers
    )
    head = (
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1.75\n<exists>\n{len(tiers)}\n'
    )
    return head + body


SAMPLES = {
    "a.ctm": ";; note\na 1 0.5 0.5 go 0.9 lex x\na 1 1.0 0.75 été\n",
    "rivals.ctm": "a 1 0.5 .5 go\na 1 * * <ALT_BEGIN>\na 1 1 .75 été\na 1 * * <ALT>\na 1 1 .7 x\n"
    "a 1 * * <ALT_END>\n",
    "a.rttm": "SPEAKER a 1 0 2 <NA> <NA> ann <NA>\nLEXEME a 1 0.5 0.5 go lex ann <NA>\n"
    "LEXEME a 1 1 0.75 été lex ann <NA> <NA>\n",
    "a.txt": "0.5\t1\tgo\n\\\t100\t200\n1,000000\t1,750000\tété\n2\t3\t\n",
    "a.lab": "5000000 10000000 sil-go+x -12.5\n10000000 17500000 \\303\\251t\\303\\251\n",
    "seconds/a.lab": "0.5 1.0 go\n1.0 1.75 été\n",
    "a.mlf": '#!MLF!#\n"*/a.lab"\n5000000 10000000 go\n10000000 17500000 "été"\n///\n0 1 x\n.\n',
    "a.wrd": "8000 16000 go\n16000 28000 été\n",
    "a.csv": "file,label,start,end\na.wav,go,0.5,1\na.wav,été,1,1.75\n",
    "sheet/a.csv": "Marks;;\n;;\nStart;Duration;WORD\n0,5;0,5;go\n;;\n1;0,75;été\n",
    "a.jsonl": '{"file": "a", "label": "go", "start": 0.5, "end": 1}\n'
    '{"file": "a", "label": "été", "start": 1, "end": 1.75}\n',
    "a.TextGrid": grid(("phones", "g", "e"), ("ann - words", "go", "été")),
}


def read(folder, name, text, encoding="utf-8", **options):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode(encoding))
    spans = read_marks(folder / name, **options)
    return [(Path(s.recording).stem, round(s.start, 6), round(s.end, 6), s.label) for s in spans]


@pytest.mark.parametrize(
    "resave",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda t: t.replace("é", "e\u0301")],
)
@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_in_its_own_unit(name, resave, tmp_path):
    expected = [("a", 0.5, 1, "go"), ("a", 1, 1.75, "été")]
    assert read(tmp_path, name, resave(SAMPLES[name])) == expected


def test_festival_gives_only_ends(tmp_path):
    marks = read(tmp_path, "a.lab", "separator ;\nnfields 1\n#\n0.5 125 pau\n1.25 125 g ; x 1\n")
    assert marks == [("a", 0, 0.5, "pau"), ("a", 0.5, 1.25, "g")]


def test_a_tier_is_chosen(tmp_path):
    text = grid(("phone", "g", "e"), ("notes", "x", "y"))
    assert read(tmp_path, "a.TextGrid", text, "utf-16", tier="phones")[0][3] == "g"
    assert read(tmp_path, "a.TextGrid", text, tier="notes")[0][3] == "x"
    with pytest.raises(SpeechMCEError, match=r"phone, notes.*--tier"):
        read(tmp_path, "a.TextGrid", text)
    with pytest.raises(SpeechMCEError, match='Did you mean "notes"'):
        read(tmp_path, "a.TextGrid", text, tier="nots")


def test_a_folder_gives_one_tier(tmp_path):
    (tmp_path / "a.phn").write_text("0 800 g\n")
    (tmp_path / "a.wrd").write_text("0 1600 go\n")
    (tmp_path / "phones.ctm").write_text("b 1 0 1 n\n")
    (tmp_path / "words.ctm").write_text("b 1 0 1 no\n")
    assert [span.label for span in read_marks(tmp_path)] == ["go", "no"]
    assert [span.label for span in read_marks(tmp_path, "phones")] == ["g", "n"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ctm", "u 1 0,5 1 A\nu 1 0 1 B\nu 1 2 nan C\nu 1\n", "3 faults.*line 1.*line 3.*line 4"),
        ("a.lab", "0 8000 go\n", r"line 1.*100 ns.*\.phn"),
        ("a.mlf", '#!MLF!#\n"*/a.lab"\n0 5000000 go\n', "truncated"),
        ("a.wrd", "0.5 1.0 go\n", "line 1.*samples"),
        ("a.csv", "file,label,start,end\na,go,2,1\n", "line 2.*end after the start"),
        ("a.csv", "file,label,start,end\na,go,0,5,1,5\n", "line 2 has 6 cells"),
        ("a.csv", "file,label,start,end\na,go,n/a,1\n", "line 2.*time"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.TextGrid", grid(("words", "a", "b")).rpartition("1\n1.75")[0], "truncated"),
        (
            "a.TextGrid",
            grid(("words", "a", "b")).replace("<exists>\n1", "<exists>\n2"),
            "truncated",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_placed(name, text, message, tmp_path):
    with pytest.raises(SpeechMCEError, match=f"(?s){message}"):
        read(tmp_path, name, text)


WORD = st.text(st.sampled_from("aZ9é語\"',;=+<>&\\#[]!"), min_size=1, max_size=6)
SPANS = st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 900), WORD), min_size=1, max_size=6)
SUFFIXES = {
    "jsonl": ".jsonl", "csv": ".csv", "ctm": ".ctm", "audacity": ".labels.txt",
    "textgrid": ".TextGrid",
}  # fmt: skip


@pytest.mark.parametrize("form", SUFFIXES)
@given(spans=SPANS)
def test_what_is_written_reads_back(form, spans, tmp_path_factory):
    folder, audio = tmp_path_factory.mktemp("marks"), Path("ré.wav")
    heard = [Hypothesis(audio, word, 0.5, a / 1000, (a + n) / 1000) for a, n, word in spans]
    path = folder / f"ré{SUFFIXES[form]}"
    out = folder if form in ("audacity", "textgrid") else path
    write_hypotheses(heard, form, out, {audio: 10}, files=[audio])
    found = [(round(1000 * s.start), round(1000 * s.end), s.label) for s in read_marks(path)]
    assert sorted(found) == sorted((a, a + n, word) for a, n, word in spans)
    for tier in textgrid.openTextgrid(str(path), True).tiers if form == "textgrid" else ():
        assert [entry.start for entry in tier.entries] == [0, *(e.end for e in tier.entries[:-1])]


@pytest.mark.parametrize("state", ["", "s2 -9.5 "])
def test_htk_has_a_level_for_each_tier(state, tmp_path):
    rows = "g+ow -300.1 GO", "g-ow -500.2", "sp -1", "ey -7 A-ONE -8", "ey-n"
    lines = "".join(f"{n}000000 {n + 1}000000 {state}{row}\n" for n, row in enumerate(rows))
    text = f'#!MLF!#\n"*/a.rec"\n{lines}.\n'
    words = [("a", 0, 0.2, "GO"), ("a", 0.3, 0.5, "A-ONE")]
    assert read(tmp_path, "a.mlf", text) == read(tmp_path, "a.mlf", text, tier="words") == words
    assert read_marks(tmp_path / "a.mlf")[1].score == -8
    phones = read(tmp_path, "a.mlf", text, tier="phones")
    assert [phone[3] for phone in phones] == ["g", "ow", "sp", "ey", "n"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("sil sil-g g-ow sil", "sil g ow sil"),
        ("twenty-seven ax-h C++", "twenty-seven ax-h C++"),
        (r"\'em 'a' \"b 7", "'em a \"b 7"),
    ],
)
def test_htk_names(names, labels, tmp_path):
    text = "".join(f"{n}000000 {n + 1}000000 {name}\n" for n, name in enumerate(names.split()))
    assert [mark[3] for mark in read(tmp_path, "a.lab", text)] == labels.split()


@pytest.mark.parametrize("label", ["=1", "'=1", "''-", "'em"])
def test_a_label_that_looks_like_a_guarded_formula_reads_back(tmp_path, label):
    audio, path = tmp_path / "a.wav", tmp_path / "found.csv"
    write_hypotheses([Hypothesis(audio, label, 1, 0, 1)], None, path, {audio: 1}, files=[audio])
    assert ",=" not in path.read_text()
    assert [mark.label for mark in read_marks(path)] == [label]


def test_a_missing_score_among_scores_is_named(tmp_path, caplog):
    mark = '{"file": "a", "label": "go", "start": 0, "end": 1, "score": %s}\n'
    (path := tmp_path / "found.jsonl").write_text(mark % "null" * 2)
    assert (len(read_marks(path)), caplog.text) == (2, "")
    path.write_text(mark % -2 + mark % "null")
    assert [found.score for found in read_marks(path)] == [-2, 0]
    assert "line 2: a missing score counts as 0" in caplog.text
