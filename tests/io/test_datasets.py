import json
import shutil
import sys

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError, read_data
from tests.support import WORDS, say


def write(root, files):
    """Text as it is given, and for a number, that many seconds of noise."""
    for seed, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (root / name).write_text(content, encoding="utf-8", newline="")
        else:
            seconds, channels = content if isinstance(content, tuple) else (content, 1)
            noise = np.random.default_rng(seed).normal(0, 0.1, (int(8000 * seconds), channels))
            soundfile.write(root / name, noise, 8000, format="WAV")
    return root


def listed(root, source=".", **options):
    clips = read_data(root / source, **options).clips
    return [(str(clip.path.relative_to(root)), clip.label, clip.start, clip.stop) for clip in clips]


@pytest.mark.parametrize("option", ["marks", "tier", "label"])
def test_an_option_for_another_layout_is_not_passed_over(option, tmp_path, caplog):
    write(tmp_path, {"a.wav": 1, "wav.scp": "a a.wav", "text": "a go"})
    with pytest.raises(SpeechMCEError, match=f"so --{option} has no effect"):
        read_data(tmp_path, **{option: "x"})
    read_data(tmp_path, **{option: "x"}, shared_options=True)
    assert f"Kaldi data directory, so --{option} has no effect" in caplog.text


def test_label_folders(tmp_path):
    files = {"cafe\u0301/1.wav": 1, "はい/an na/1.wav": 1, "はい/._1.wav": "", "README.txt": "x"}
    clips = read_data(write(tmp_path, files | {"はい/an na/.DS_Store": ""})).clips
    assert [clip[1:3] for clip in clips] == [("caf\u00e9", None), ("はい", "an na")]


def test_results_left_in_label_folders_are_not_labels(tmp_path):
    files = {"a/1.wav": 1, "a/2.wav": 1, "b/1.wav": 1, "a/1.labels.txt": "0\t1\tb\n"}
    write(tmp_path, files | {"out.csv": "file,label,score\na/1.wav,b,1\n"})
    assert [label for _, label, *_ in listed(tmp_path)] == ["a", "a", "b"]


def test_marks_beside_recordings_with_equal_stems(tmp_path):
    write(tmp_path, {
        "ann/a.wav": 2, "ann/a.txt": "0.5\t1.0\tgo\n1.0\t1.5\tsil\n",
        "bo/a.WAV": 2, "bo/a.WRD": "4000 12000 no\n", "bo/a.PHN": "4000 4100 n\n",
        "bo/a.TXT": "0 16000 No.\n",
    })  # fmt: skip
    assert listed(tmp_path) == [("ann/a.wav", "go", 4000, 8000), ("bo/a.WAV", "no", 4000, 12000)]
    assert [clip.speaker for clip in read_data(tmp_path).clips] == ["ann", "bo"]
    # A brief phone is widened to 60 ms.
    assert listed(tmp_path, "bo", tier="phones") == [("bo/a.WAV", "n", 3810, 4290)]
    assert listed(tmp_path, "bo", transcripts=True) == [("bo/a.WAV", "No.", 0, None)]


def test_a_ctm_names_channels(tmp_path):
    write(tmp_path, {"a.wav": (2, 2), "all.ctm": "a A 0 1 go\na B 1 1 no\n"})
    assert listed(tmp_path) == [("a.wav#1", "go", 0, 8000), ("a.wav#2", "no", 8000, 16000)]


def test_transcripts_of_digits_are_not_marks(tmp_path):
    write(tmp_path, {"a.wav": 1, "a.txt": "1 2 3\n", "b.wav": 1, "b.lab": "Go, now!"})
    assert listed(tmp_path) == [("a.wav", "1 2 3", 0, None), ("b.wav", "Go, now!", 0, None)]
    assert read_data(tmp_path).holds_strings


@pytest.mark.parametrize(
    "text",
    [
        "file,label,start,end\nx/a.wav,go,0.5,1.25\ny/é b.wav,no,,\n",
        "\ufeffMy clips;;;\r\n;;;\r\n Path ;LABEL;Start;End\r\nx\\a.wav;go;0,5;1,25\r\n;;;\r\n"
        "y\\e\u0301 b.wav;no;;\r\n",
        'sep=,\nlabel,audio,offset,duration\ngo,a,"0,5","0,75"\nno,é b.wav,,\n',
    ],
)
def test_a_manifest_as_spreadsheets_save_it(text, tmp_path):
    write(tmp_path, {"x/a.wav": 2, "y/é b.wav": 1, "list.csv": text})
    expected = [("x/a.wav", "go", 4000, 10000), ("y/é b.wav", "no", 0, None)]
    assert listed(tmp_path, "list.csv") == listed(tmp_path) == expected


def test_a_missing_file_is_not_taken_for_its_namesake(tmp_path):
    write(tmp_path, {"no/1.wav": 1, "list.csv": "file,label\nyes/1.wav,yes\n"})
    with pytest.raises(SpeechMCEError, match=r'line 2: there is no file "yes/1\.wav"'):
        read_data(tmp_path / "list.csv")


KALDI = {
    "audio/a.wav": 2,
    "audio/b c.wav": (2, 2),
    "data/wav.scp": "rb audio/b c.wav\nra\taudio/a.wav\n",
    "data/segments": "u3 rb 0 1 1\nu1 ra 0.5 -1\nu2 ra 1 2.4\n",
    "data/text": "u2 no\nu3 go\nu1 go  on\n",
    "data/utt2spk": "u3 bo\nu1 ann\nu2 ann\n",
}


def test_a_kaldi_directory_in_any_order(tmp_path):
    assert listed(write(tmp_path, KALDI), "data") == [
        ("audio/a.wav", "go on", 4000, 16000),
        ("audio/a.wav", "no", 8000, 16000),
        ("audio/b c.wav#2", "go", 0, 8000),
    ]


def test_commands_run_only_when_asked(tmp_path):
    sound, sign = write(tmp_path, {"a.wav": 1}) / "a.wav", tmp_path / "ran"
    code = (
        f"import sys; open(r'{sign}', 'w'); sys.stdout.buffer.write(open(r'{sound}', 'rb').read())"
    )
    write(tmp_path, {"d/wav.scp": f'u "{sys.executable}" -c "{code}" |\n', "d/text": "u go\n"})
    with pytest.raises(SpeechMCEError, match=r"wav\.scp, line 1.*--run-commands"):
        read_data(tmp_path / "d")
    assert not sign.exists()
    (clip,) = read_data(tmp_path / "d", run_commands=True).clips
    assert clip.path.read_bytes() == sound.read_bytes()


def test_check_lists_every_fault_with_its_line(cli, tmp_path):
    extra = "".join(f"v{n} go\n" for n in range(30))
    write(tmp_path, KALDI | {
        "data/segments": "u1 ra 1 9.2\nu2 ra x 1\nu3 rb 0 1\nu4 rc 0 1\nu5 rb 0 0.01\n",
        "data/text": "u1 a\nu2 b\nu3 c\nu4 d\nu5 e\nu3 f\n" + extra,
        "data/utt2spk": "u1 s\nu2 s\nu3 s\nu4 s\nu5 t\n",
    })  # fmt: skip
    status, out, _ = cli("check", tmp_path / "data")
    assert (status, out.splitlines()[-1]) == (1, "35 faults.")
    for place in "segments, line 1:", "segments, line 2:", "segments, line 4:", "text, line 6:":
        assert place in out
    assert "too short" in out
    assert 'line 36: "v29"' in out


def test_check_sums_up_and_reads_the_audio(cli, tmp_path):
    write(tmp_path, {"go/ann/1.wav": 1.8, "go/bo/1.wav": 1, "Go/ann/1.wav": 0.8})
    status, out, _ = cli("check", tmp_path, "--json")
    found = json.loads(out)
    assert (status, found["labels"], found["speakers"]) == (0, {"Go": 1, "go": 2}, 2)
    assert (found["hours"], len(found["notes"])) == (pytest.approx(0.001), 1)
    soundfile.write(tmp_path / "go/bo/1.wav", np.full(8000, np.nan), 8000, "FLOAT")
    (tmp_path / "go/bo/2.wav").write_bytes((tmp_path / "go/ann/1.wav").read_bytes()[:9000])
    nan, cut = speechmce.check(tmp_path)["faults"]
    assert ("NaN" in nan, "truncated" in cut) == (True, True)


def test_training_refuses_a_split_that_leaks(cli, training_clips, unseen_clips, tmp_path):
    shutil.copytree(unseen_clips, tmp_path / "test")
    shutil.copy(training_clips / "GO/0.wav", tmp_path / "test/GO/renamed.wav")
    arguments = (
        "train",
        training_clips,
        "--front-end=mfcc",
        "-o",
        tmp_path / "m",
        "--test",
        tmp_path / "test",
    )
    status, _, err = cli(*arguments)
    assert (status, "share recordings" in err, (tmp_path / "m").exists()) == (1, True, False)
    assert "0 errors in 25 clips" in cli(*arguments, "--allow-overlap")[1]


def test_a_manifest_has_its_own_split(cli, training_clips, unseen_clips, tmp_path):
    parts = {"train": training_clips, "test": unseen_clips}
    rows = [
        f"{path},{path.parent.name},{path.stem},{split}\n"
        for split, root in parts.items()
        for path in root.glob("*/*.wav")
    ]
    (manifest := tmp_path / "list.csv").write_text("file,label,speaker,split\n" + "".join(rows))
    assert "in 24 clips" in cli("train", manifest, "--front-end=mfcc", "-o", tmp_path / "m")[1]
    recognizer = speechmce.Recognizer.load(tmp_path / "m")
    assert (recognizer.history["speakers"], recognizer.evaluate(manifest).total) == (3, 24)
    manifest.write_text(manifest.read_text().replace(",100,", ",0,"))
    with pytest.raises(SpeechMCEError, match="share speakers: 0"):
        speechmce.train(manifest)


def test_training_from_one_marked_recording(unseen_clips, tmp_path):
    takes = [(word, np.pad(say(word, voice), 2000)) for voice in range(3) for word in WORDS]
    ends = np.cumsum([len(samples) for _, samples in takes]) / 16_000
    soundfile.write(tmp_path / "all.flac", np.concatenate([s for _, s in takes]), 16_000)
    lines = (f"{b - len(s) / 16_000}\t{b}\t{w}\n" for (w, s), b in zip(takes, ends, strict=True))
    (tmp_path / "all.txt").write_text("".join(lines))
    assert speechmce.train(tmp_path, front_end="mfcc").evaluate(unseen_clips).errors == 0
