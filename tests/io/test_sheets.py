"""CSV files as other programs and people write them."""

import pytest

from speechmce import SpeechMCEError, read_data
from speechmce.io.csv_table import CSVTable
from speechmce.io.marks.timelines import read_marks
from speechmce.patterns.files import read_table
from tests.io.test_datasets import listed, write
from tests.io.test_marks import read


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("start_sec,end_sec", "0.5,1.25"),
        ("start_ms,end_ms", "500,1250"),
        ("Start (sec),End (sec)", "0.5,1.25"),
        ("xmin,xmax", "0.5,1.25"),
        ("from,to", "0.5,1.25"),
        ("start,length", "0.5,0.75"),
        ("tbeg,dur", "0.5,0.75"),
        ("onset_s,offset_s", "0.5,1.25"),
        ("startTime,endTime", "00:00:00.500,0:01.25"),
        ("Begin Time - msec,Begin Time - ss.msec,Duration - ss.msec", "500,0.5,0.75"),
    ],
)
def test_times_under_their_usual_headings(heading, times, tmp_path):
    write(tmp_path, {"a.wav": 2, "list.csv": f"file,label,{heading}\na.wav,go,{times}\n"})
    assert listed(tmp_path, "list.csv") == listed(tmp_path) == [("a.wav", "go", 4000, 10000)]
    assert read_marks(tmp_path / "list.csv")[0][1:3] == (0.5, 1.25)


@pytest.mark.parametrize(
    ("heading", "message"),
    [
        ("start_frame,end_frame", '"start_frame" and "end_frame" may hold times'),
        ("start,end_sample", '"end_sample" may hold times'),
        ("t0,t1", "may hold times"),
        ("Anfang,Ende", '"Anfang" and "Ende" may hold times'),
        ("start_ms,end", '"end" gives no unit'),
        ("start,xmin", "different times"),
    ],
)
def test_times_that_are_not_understood_are_refused(heading, message, tmp_path):
    write(tmp_path, {"a.wav": 3, "list.csv": f"file,label,{heading}\na.wav,go,0,1\na.wav,no,1,2\n"})
    with pytest.raises(SpeechMCEError, match=message):
        read_data(tmp_path / "list.csv")


def test_what_is_left_out_of_a_manifest_is_named(tmp_path, caplog):
    text = "file,label,sample_rate,near_miss\na.wav,go,8000,0\na.wav,no,8000,1.0\nTotal,,16000,1\n"
    assert listed(write(tmp_path, {"a.wav": 1, "l.csv": text}), "l.csv") == [
        ("a.wav", "go", 0, None)
    ]
    for words in "not used: sample_rate", "1 near misses", 'line 4: the row "Total"':
        assert words in caplog.text


def test_a_quote_in_a_sentence_does_not_join_rows(tmp_path):
    rows = ["client_id|path|sentence", 's1|a.wav|"Go on.', "s1|b.wav|No, no", 's2|c.wav|Stop it"']
    text = "\n".join(rows).replace("|", "\t")
    write(tmp_path, {"a.wav": 1, "b.wav": 1, "c.wav": 1, "l.tsv": text})
    clips = read_data(tmp_path / "l.tsv").clips
    assert [c[1:3] for c in clips] == [('"Go on.', "s1"), ("No, no", "s1"), ('Stop it"', "s2")]
    write(tmp_path, {"l.csv": "\n".join(rows).replace("|", ";")})
    with pytest.raises(SpeechMCEError, match=r"line 2: a quote opens.*line 4"):
        read_data(tmp_path / "l.csv")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\ty\n305.0\t2,292\n325.6\t981\n", None),
        ("x;y\n305,0;2.292\n325,6;981\n", None),
        ("x;y\n305;2.292\n325;1.981\n", None),
        ("x\ty\n305\t2.292\n325\t981\n", None),
        ("x\ty\n305\t2,292\n325\t1,981\n", None),
        ("x;y\n305,0;2,292\n325,6;981\n", [2.292, 981]),
        ("x;y\n305.0;2.292\n325.6;981\n", [2.292, 981]),
        ("x;y\n305;2.292,5\n325;1.981\n", [2292.5, 1981]),
        ("x\ty\n305\t1,002,292\n325\t1,981\n", [1_002_292, 1981]),
        ("x,y\n305,2.292\n325,981\n", [2.292, 981]),
    ],
)
def test_a_mark_between_thousands_is_never_a_decimal_mark(text, values, tmp_path):
    sheet = CSVTable.read(write(tmp_path, {"t.csv": text}) / "t.csv")
    if values:
        assert sheet.numbers(["y"])[:, 0].tolist() == values
    else:
        with pytest.raises(SpeechMCEError, match=r"line 2.*could be 2\.292 or 2292"):
            sheet.numbers(["y"])


def test_totals_are_no_class(tmp_path, caplog):
    write(tmp_path, {"t.csv": "label,x\na,1\nb,2\nTotal,3\nMean:,1.5\n"})
    assert read_table(tmp_path / "t.csv").labels.tolist() == ["a", "b"]
    assert 'line 4: the row "Total" is left out' in caplog.text
    write(tmp_path, {"t.csv": "label,x\ntotal,1\nb,2\ntotal,3\n"})
    assert len(read_table(tmp_path / "t.csv")) == 3
    assert read(tmp_path, "a.csv", "label,start,end\nin,0,1\ntotal,1,2\n")[1][3] == "total"


def test_flags_of_near_misses(tmp_path):
    rows = "".join(f"a;go;0;1;{flag}\n" for flag in ("0.0", "1.0", "1,0", "TRUE", "yes", "", "no"))
    write(tmp_path, {"a.csv": f"file;label;start;end;near_miss\n{rows}"})
    assert [span.near_miss for span in read_marks(tmp_path / "a.csv")] == [0, 1, 1, 1, 1, 0, 0]
    with pytest.raises(SpeechMCEError, match='line 2: "maybe"'):
        read(tmp_path, "a.csv", "label,start,end,near miss\ngo,0,1,maybe\n")


@pytest.mark.parametrize("text", ["start\tend\tlabel\n0.5\t1\tgo\n", "Word,To,From\rgo,1,0.5\r"])
def test_a_text_file_with_a_header_holds_marks(text, tmp_path):
    assert listed(write(tmp_path, {"a.wav": 2, "a.txt": text})) == [("a.wav", "go", 4000, 8000)]


def test_praats_table_gives_one_tier(tmp_path):
    text = "tmin\ttier\ttext\ttmax\n0\twords\tgo\t1\n0\tphones\tg\t0.5\n"
    assert read(tmp_path, "a.tsv", text) == [("a", 0, 1, "go")]
    assert read(tmp_path, "a.tsv", text, tier="phones") == [("a", 0, 0.5, "g")]


def test_a_slip_in_one_row_is_no_class(tmp_path):
    rows = "".join(f"{label},1\n" for label in ["hid", "hid", "hid", "hId", "hId", "Hid."])
    labels = read_table(write(tmp_path, {"t.csv": f"label,x\n{rows}"}) / "t.csv").labels
    assert labels.tolist() == ["hid", "hid", "hid", "hId", "hId", "hid"]
