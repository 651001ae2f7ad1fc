"""Folders that offer two sources of labels, or two spellings of one."""

import pytest

from speechmce import SpeechMCEError, read_data, score
from tests.io.test_datasets import listed, write
from tests.io.test_marks import grid

CLIPS = {"go/1.wav": 2, "no/2.wav": 2}


def labels(root, **options):
    return [clip.label for clip in read_data(root, **options).clips]


@pytest.mark.parametrize(
    "guesses",
    [
        {"go/1.labels.txt": "0\t1\tgo\n", "no/2.labels.txt": "0\t1\tgo\n"},
        {"go/1.labels.txt": "0\t1\tgo\n", "no/2.labels.txt": ""},
        {"go/1.TextGrid": grid(("words", "no", "")), "no/2.TextGrid": grid(("words", "no", ""))},
        {"out.ctm": "1 1 0 1 NO\n2 1 0 1 GO\n"},
    ],
)
def test_guesses_do_not_outrank_label_folders(guesses, tmp_path):
    write(tmp_path, CLIPS | guesses)
    message = f"sub-folders and time marks such as .*{next(iter(guesses))}"
    with pytest.raises(SpeechMCEError, match=message):
        read_data(tmp_path)
    with pytest.raises(SpeechMCEError, match=message):
        score(tmp_path, [], hours=1)
    assert labels(tmp_path, marks="none") == ["go", "no"]
    assert labels(tmp_path, marks=tmp_path) != ["go", "no"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (CLIPS | {"go/1.txt": "go", "no/2.txt": "go"}, "sub-folders and its transcripts"),
        (CLIPS | {"l.csv": "file,label\ngo/1.wav,no\n"}, r"sub-folders and .*l\.csv"),
        ({"a.wav": 2, "a.txt": "go", "a.labels.txt": "0\t1\tno\n"}, "transcripts and time marks"),
        ({"a.wav": 2, "a.txt": "go", "a.lab": "no"}, r"a\.lab and .*a\.txt give different"),
        ({"a.wav": 2, "a.txt": "0\t1\tgo", "a.TextGrid": grid(("w", "no", ""))}, "both mark a.wav"),
        ({"a.wav": 2, "a.txt": "0\t1\tgo", "found.ctm": "a 1 1 1 go"}, "both mark a.wav"),
    ],
)
def test_sources_that_differ_are_refused(files, message, tmp_path):
    with pytest.raises(SpeechMCEError, match=message):
        read_data(write(tmp_path, files))


def test_sources_that_agree_count_once(tmp_path):
    files = {"go/1.txt": "0.5\t1\tgo\n", "all.ctm": "1 1 0.5 0.5 GO\n2 1 0 1 no\n"}
    assert [clip[2:] for clip in listed(write(tmp_path, CLIPS | files))] == [
        (4000, 8000),
        (0, 8000),
    ]


@pytest.mark.parametrize(
    "truth",
    [
        {"a.wav": 9, "a.txt": "1\t2\tgo\n"},
        {"go/a.wav": 2},
        {"a.wav": 9, "truth.csv": "file,label,start,end\na.wav,go,1,2\n"},
    ],
)
def test_detections_do_not_join_the_reference(truth, tmp_path):
    write(tmp_path, truth | {"found.ctm": "a 1 1 1 go 2\na 1 6 1 go 1\n"})
    result = score(tmp_path, tmp_path / "found.ctm", hours=1)
    assert (result["occurrences"], result["hits"], result["false_alarms"]) == (1, 1, 1)


def test_detections_alone_are_no_reference(tmp_path):
    write(tmp_path, {"a.wav": 2, "a.labels.txt": "0\t1\tgo\n"})
    with pytest.raises(SpeechMCEError, match="no time marks but the detections"):
        score(tmp_path, tmp_path, audio=tmp_path)


def test_spellings_of_a_transcript_are_one_class(tmp_path):
    texts = "Yes.", "yes", "yes [cough]", "No!", "ka:", "ka"
    files = {f"{n}{end}": 1 if end == ".wav" else text
             for n, text in enumerate(texts) for end in (".wav", ".txt")}  # fmt: skip
    assert labels(write(tmp_path, files)) == ["yes", "yes", "yes", "No", "ka:", "ka"]
    assert labels(tmp_path, transcripts=True) == list(texts)


def test_spellings_of_a_mark_are_one_class_unless_it_is_a_phone(tmp_path):
    marks = "".join(f"{n}\t{n + 1}\t{label}\n" for n, label in enumerate(["aI", "ai", "i", "I"]))
    assert labels(write(tmp_path, {"a.wav": 4, "a.txt": marks})) == ["ai", "ai", "i", "I"]
    assert labels(tmp_path, tier="phones") == ["aI", "ai", "i", "I"]


def test_folders_that_differ_only_in_spelling_are_named(tmp_path, caplog):
    assert labels(write(tmp_path, {"Yes!/1.wav": 1, "yes/1.wav": 1})) == ["Yes!", "yes"]
    assert '"Yes!" and "yes" are taken as two labels' in caplog.text


def test_an_utterance_with_no_words_is_no_class(tmp_path, caplog):
    write(tmp_path, {"a.wav": 1, "b.wav": 1, "wav.scp": "a a.wav\nb b.wav", "text": "a go\nb"})
    assert labels(tmp_path) == ["go"]
    assert "b.wav" in caplog.text


def test_a_chosen_channel_takes_only_its_own_marks(tmp_path):
    write(tmp_path, {"a.wav": (2, 2), "b.wav": (2, 2), "m.ctm": "a A 0 1 x\na B 1 1 y\nb A 0 1 z"})
    assert [clip[:2] for clip in listed(tmp_path, channel=2)] == [("a.wav#2", "y")]
    assert listed(tmp_path)[-1][0] == "b.wav#1"
