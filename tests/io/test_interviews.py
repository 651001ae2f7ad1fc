import csv
import json

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from pympi.Elan import Eaf

from speechmce import SpeechMCEError, read_data
from speechmce.io.datasets.marked import marked_keywords
from speechmce.io.marks.textgrid import textgrid_text
from speechmce.io.marks.timelines import read_marks
from speechmce.io.outputs.alignments import Alignment, write_alignments
from speechmce.io.outputs.hypotheses import Hypothesis, write_hypotheses

RATE = 1000
ANN, BOB = ("Ann", 0.5, 3, "Go on, then."), ("Bob", 2.5, 4, "In 1984")
LATE = ("Ann", 0), ("Bob", 0.5)


@pytest.fixture
def talk(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(10 * RATE), RATE)
    return tmp_path / "talk.wav"


def turns(talk, suffix=None, text=None, **options):
    if suffix:
        talk.with_suffix(suffix).write_text(text, encoding="utf-8")
    clips = read_data(talk.parent, transcripts=True, **options).clips
    assert read_data(talk, transcripts=True, **options).clips == clips
    return [
        (None if speaker == str(talk) else speaker, start / RATE, (stop or 0) / RATE, label)
        for _, label, speaker, start, stop in clips
    ]


def grid(*rows):
    tiers = {}
    for name, *interval in rows:
        tiers.setdefault(name, []).append(tuple(interval))
    return textgrid_text(list(tiers.items()), 10)


def test_each_tier_of_speech_is_a_speaker(talk):
    others = ("Notes", 0, 9, "the door is open"), ("Bob", 5, 6, "[laughs]"), ("Ann", 7, 8, "sil")
    assert turns(talk, ".TextGrid", grid(ANN, BOB, *others)) == [ANN, BOB]
    assert turns(talk, tier="b*") == [BOB]
    assert turns(talk, tier="Ann, Bob") == [ANN, BOB]
    with pytest.raises(SpeechMCEError, match='no interval tier "Cy"'):
        turns(talk, tier="Cy")
    assert turns(talk, ".TextGrid", grid(("transcript", *ANN[1:]))) == [(None, *ANN[1:])]


def test_an_interview_needs_no_option_but_a_translation_is_no_speaker(talk):
    rows = [(name, n + late, n + late + 0.7, "go on") for n in range(6) for name, late in LATE]
    talk.with_suffix(".TextGrid").write_text(grid(*rows))
    assert len(read_data(talk).clips) == 12
    with pytest.raises(SpeechMCEError, match="--speaker-tier"):
        turns(talk, ".TextGrid", grid(*rows, *(("French", *row[1:]) for row in rows[::2])))


def test_tiers_of_words_and_tags_are_no_speakers(talk):
    marks = (
        ("words", 1, 2, "go"),
        ("words", 2, 3, "on"),
        ("pos", 1, 2, "verb imp"),
        ("x", 1, 2, "y"),
    )
    assert [turn[3] for turn in turns(talk, ".TextGrid", grid(*marks))] == ["go", "on"]
    assert turns(talk, ".TextGrid", grid(ANN, *marks)) == [ANN]


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        (
            ".srt",
            "1\n00:00:00,500 --> 00:00:03,000\n{\\an8}<i>Go on,</i>\n- then.\n\n"
            "2\n00:00:03,000 --> 00:00:04,000\n(door slams) ♪\n\n"
            "3\n00:00:09,000 --> 00:00:12,000\nNote: in\n1984",
            [(None, *ANN[1:]), (None, 9, 10, "Note: in 1984")],
        ),
        (
            ".en.vtt",
            "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:00.500 --> 00:03.000 line:0\n"
            "<v.loud Ann>Go <c.red>on,</c> then.</v>\n\nNOTE not spoken\nat all\n\na1/2-0\n"
            "00:02.500 --> 00:04.000\n<v Bob>In&nbsp;1984 <v Ann>R&amp;D\n",
            [ANN, BOB, ("Ann", 2.5, 4, "R&D")],
        ),
        (
            ".srt",
            "1\n0:00:00,5 --> 0:00:03,0\nAnn: Go on, then.\n2\n0:00:02,5 --> 0:00:04,0\n"
            "[Bob]: In 1984\n3\n0:00:05,0 --> 0:00:06,0\n27",
            [ANN, BOB, ("Bob", 5, 6, "27")],
        ),
        (
            ".vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\n \ngo<00:01.500><c> on</c>\n\n"
            "00:02.000 --> 00:02.010\ngo on\n \n\n00:02.010 --> 00:03.000\ngo on\nthen\n",
            [(None, 1, 2, "go on"), (None, 2.01, 3, "then")],
        ),
    ],
)
def test_subtitles_give_just_what_is_spoken(talk, suffix, text, expected):
    assert turns(talk, suffix, text) == expected


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".srt", "1\n00:00:01,000 --> 00:00:0x,000\ngo", "line 2"),
        (".srt", "1\n00:00:01,000 - 00:00:02,000\ngo", "line 2"),
        (".srt", "1\n00:00:11,000 --> 00:00:12,000\ngo", "lasts 10.00 s"),
        (".vtt", "go on", "no subtitles"),
        (".eaf", "<ANNOTATION_DOCUMENT", "Open it in ELAN"),
    ],
)
def test_a_damaged_transcript_is_named(talk, suffix, text, message):
    with pytest.raises(SpeechMCEError, match=message):
        turns(talk, suffix, text)


def test_transcripts_of_one_recording_must_agree_and_none_may_lack_one(talk):
    talk.with_suffix(".srt").write_text("1\n00:00:01,000 --> 00:00:02,000\ngo on then in 1984")
    assert turns(talk, ".TextGrid", grid(ANN, BOB)) == [ANN, BOB]
    with pytest.raises(SpeechMCEError, match="different words"):
        turns(talk, ".TextGrid", grid(ANN))
    talk.with_suffix(".TextGrid").unlink()
    soundfile.write(talk.with_stem("other"), np.zeros(RATE), RATE)
    with pytest.raises(SpeechMCEError, match=r"other\.wav has no transcript"):
        read_data(talk.parent, transcripts=True)
    talk.with_name("other.txt").write_text("stop it")
    assert len(read_data(talk.parent, transcripts=True).clips) == 2


def test_elan_gives_participants_and_leaves_out_translations(talk):
    document = Eaf()
    document.add_linguistic_type("under", "Symbolic_Association", timealignable=False)
    document.add_linked_file("talk.wav", time_origin=500)
    document.add_tier("A", part="Ann")
    document.add_annotation("A", 0, 2500, ANN[3])
    document.add_tier("French", "under", parent="A")
    document.add_ref_annotation("French", "A", 1000, "Continue donc")
    document.add_tier("ref@Bob")
    document.add_annotation("ref@Bob", 2000, 3500, "talk.002")
    document.add_tier("tx@Bob", "under", parent="ref@Bob")
    document.add_ref_annotation("tx@Bob", "ref@Bob", 3000, BOB[3])
    # ELAN gives no time to the borders between the parts of an annotation.
    document.add_linguistic_type("parts", "Time_Subdivision")
    document.add_tier("words", "parts", parent="A")
    slots = [document.generate_ts_id(time) for time in (0, None, 2500)]
    document.tiers["words"][0].update(a90=(*slots[:2], "go", None), a91=(*slots[1:], "on", None))
    document.to_file(talk.with_suffix(".eaf"))
    assert turns(talk) == [ANN, BOB]
    assert [mark[1:4] for mark in read_marks(talk.parent)] == [(0.5, 1.75, "go"), (1.75, 3, "on")]


@pytest.fixture
def aligned(talk):
    def marks(*rows):
        return [Hypothesis(talk, label, 1.0, start, end) for label, start, end in rows]

    return [
        Alignment(talk, marks(("go", 1, 3)), marks(("G", 1, 3)), 10, "Ann", 1, 3, 0.9),
        Alignment(talk, marks(("<on>", 2, 4)), marks(("N", 2, 4)), 10, "Bo B", 2, 5, 0.1, True),
    ]


def test_tiers_keep_the_speakers_apart(talk, aligned):
    names = ["Ann - words", "Ann - phones", "Bo B - words", "Bo B - phones", "Bo B - flagged"]
    for suffix in ".TextGrid", ".eaf":
        write_alignments(aligned, [talk], None, path := talk.with_suffix(suffix))
        assert [mark[1:4] for mark in read_marks(path)] == [(1, 3, "go"), (2, 4, "<on>")]
    assert list(textgrid.openTextgrid(str(talk.with_suffix(".TextGrid")), False).tierNames) == names
    document = Eaf(str(path))
    assert list(document.tiers) == names
    assert document.get_annotation_data_for_tier(names[4]) == [(2000, 5000, "confidence 0.10")]
    assert document.get_parameters_for_tier(names[0])["PARTICIPANT"] == "Ann"
    assert document.media_descriptors[0]["MEDIA_URL"] == talk.as_uri()
    assert [clip.speaker for clip in read_data(talk).clips] == ["Ann", "Bo B"]


def test_lines_keep_the_speakers_apart_and_may_be_written_again(talk, aligned):
    texts = {}
    for suffix in [".jsonl", ".csv", ".ctm", ".txt"] * 2:
        write_alignments(aligned, [talk], None, path := talk.with_name(f"out{suffix}"))
        texts[suffix] = path.read_text().splitlines()
    ann, bob = map(json.loads, texts[".jsonl"])
    assert (ann["speaker"], "flagged" in ann, bob["flagged"]) == ("Ann", False, True)
    rows = [(row["speaker"], row["flagged"]) for row in csv.DictReader(texts[".csv"])]
    assert rows == [("Ann", "0"), ("Bo B", "1")]
    assert texts[".ctm"][1] == "talk 1 2.000 2.000 <on> NA lex Bo_B"
    assert texts[".txt"][1].endswith("\t<on>\t1.000\tBo B")
    write_alignments([aligned[0]._replace(speaker=str(talk))], [talk], "jsonl", path)
    assert "speaker" not in json.loads(path.read_text())


def test_a_phrase_is_not_joined_across_speakers_or_tiers(talk):
    for names in ("Ann - words", "Bob - words"), ("words", "words 2"):
        rows = (0, 1, 2, "go"), (1, 2, 3, "on"), (1, 5, 6, "go"), (0, 5.5, 6, "oh"), (1, 6, 7, "on")
        talk.with_suffix(".TextGrid").write_text(grid(*((names[n], *own) for n, *own in rows)))
        (clip,) = marked_keywords(read_data(talk), ["go on"])
        assert (clip.start, clip.stop) == (5000, 7000)
        assert clip.speaker == ("Bob" if "Bob" in names[1] else str(talk))


@pytest.mark.parametrize("suffix", [".TextGrid", ".eaf", ".labels.txt", ".ctm", ".csv"])
def test_a_models_results_never_pass_for_the_truth(talk, suffix, caplog):
    path = talk.with_suffix(suffix)
    write_hypotheses([Hypothesis(talk, "go", 1.0, 1, 2)], None, path, {talk: 10}, files=[talk])
    for transcripts in False, True:
        with pytest.raises(SpeechMCEError, match=r"has no (label|transcript)"):
            read_data(talk.parent, transcripts=transcripts)
    assert "holds a model's results" in caplog.text
    assert len(read_data(talk.parent, marks=path).clips) == 1
