"""No command loses a file, and no option is dropped."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import speechmce
from speechmce import SpeechMCEError
from speechmce.cli.main import COMMANDS
from speechmce.cli.main import command as command_named
from speechmce.io.outputs.alignments import Alignment, write_alignments
from speechmce.io.outputs.hypotheses import Hypothesis, write_hypotheses

MINE = "The work of a week.\n"


@pytest.fixture
def home(tmp_path, monkeypatch, training_clips, words_model):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(training_clips, "clips")
    shutil.copy(words_model, "model")
    Path("ref.ctm").write_text("a 1 0.100 0.300 go\n")
    Path("found.ctm").write_text("a 1 0.100 0.300 go 0.5000\n")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(cli, home):
    """Runs a command that must fail and change no file. Returns its message."""

    def run(command):
        before = contents(home)
        status, out, err = cli(*command.split())
        assert (status, out, contents(home)) == (1, "", before)
        return err

    return run


SEARCH = "spot --front-end mfcc --example clips/GO/0.wav clips/GO/1.wav"


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("train clips -o mine", "mine"),
        ("enroll clips -o mine", "mine"),
        ("recognize model clips -o mine.csv", "mine.csv"),
        ("recognize model clips/GO --format textgrid -o clips/GO", "clips/GO/2.TextGrid"),
        ("recognize model clips/GO --format audacity -o clips/GO", "clips/GO/2.labels.txt"),
        (f"{SEARCH} --format textgrid -o clips/GO", "clips/GO/1.TextGrid"),
        (f"{SEARCH} --report mine.html", "mine.html"),
        ("score ref.ctm found.ctm --hours 1 --plot mine.svg", "mine.svg"),
        ("features clips/GO -o clips/GO", "clips/GO/2.npy"),
        ("features clips/GO -o feats.ark", "feats.scp"),
    ],
)
def test_a_users_file_is_replaced_only_by_force(cli, refused, command, target):
    Path(target).write_text(MINE)
    assert f"{target} already exists" in refused(command)
    if not command.startswith(("train", "enroll")):
        assert cli(*command.split(), "--force")[0] == 0
        assert Path(target).read_bytes() != MINE.encode()
        edited_by_people = "--format" in command
        assert cli(*command.split())[0] == edited_by_people


def test_every_command_that_names_an_output_can_be_forced():
    for command in map(command_named, COMMANDS):
        names = {param.name for param in command.params}
        assert bool(names & {"out", "report", "plot"}) == ("force" in names), command.name


@pytest.mark.parametrize(
    "command",
    [
        "recognize model clips --channel 1 --format text -o clips/GO/0.wav",
        "recognize model clips --format text -o absent/../clips/GO/0.wav",
        "recognize model clips -o link",
        "recognize model clips -o hard-link",
        "recognize model clips -o ./model",
        "train clips --init model -o model",
        "train clips -o link",
        "enroll clips/ --negatives link -o hard-link",
        f"{SEARCH} --report clips/GO/0.wav",
    ],
)
def test_not_even_force_replaces_an_input(refused, command):
    Path("link").symlink_to("clips/GO/0.wav")
    Path("hard-link").hardlink_to("clips/GO/0.wav")
    assert "also an input" in refused(f"{command} --force")


def test_a_file_that_was_read_for_a_data_set_is_an_input(refused):
    for number in range(3):
        Path(f"clips/GO/{number}.txt").write_text(f"0.0\t0.2\tword{number}\n")
    assert "also an input" in refused("train clips/GO -o clips/GO/1.txt --force")


def test_the_archive_behind_a_script_file_is_an_input(cli, refused):
    cli("features", "clips/GO", "-o", "feats.ark")
    shutil.copy("feats.scp", "some.scp")
    assert "also an input" in refused("features some.scp -o feats.ark")


def test_a_forgotten_output_name_costs_no_recording(refused):
    assert "as .wav" in refused("recognize model -o clips/GO/0.wav clips/GO/1.wav")
    assert "already exists" in refused(f"{SEARCH} --report clips/GO/2.wav")


@pytest.mark.parametrize("other", ["--report x", "--report ./y/../x", "--clips x", "--clips x/in"])
def test_two_outputs_cannot_share_a_name(refused, other):
    assert "two outputs" in refused(f"{SEARCH} -o x {other}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "file,label\nclips/GO/0.wav,GO\n"),
        ("a.csv", "file,label,score,start,end\na.wav,GO,1,0,1,checked by ear\n"),
        ("a.jsonl", '{"file": "a.wav", "label": "GO", "start": 0, "end": 1}\n'),
        ("a.txt", "0.100000\t0.400000\tGO\n"),
        ("a.ctm", "a 1 0.100 0.300 go\n"),
    ],
)
def test_manifests_references_and_annotated_results_are_not_ours(refused, name, text):
    Path(name).write_text(text)
    assert "--force" in refused(f"recognize model clips -o {name}")


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.csv", "file,"), ("a.JSONL", "{"), ("a.ctm", "GO/0 1 "), ("a", "clips/GO/0.wav\tGO")],
)
def test_the_suffix_picks_the_format_and_a_rerun_keeps_the_mode(cli, home, name, start):
    assert cli("recognize", "model", "clips", "-o", name)[0] == 0
    Path(name).chmod(0o600)
    assert cli("recognize", "model", "clips", "-o", name)[0] == 0
    assert Path(name).read_text().startswith(start)
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


def test_a_textgrid_can_be_named_for_one_recording(cli, refused):
    assert cli("recognize", "model", "clips/GO/0.wav", "-o", "a.TextGrid")[0] == 0
    assert 'text = "GO"' in Path("a.TextGrid").read_text()
    assert "one recording" in refused("recognize model clips -o b.TextGrid")


def test_a_read_only_file_is_kept(refused):
    Path("found.ctm").chmod(0o444)
    assert "read-only" in refused("recognize model clips -o found.ctm --force")


def test_python_has_the_same_guard(home):
    recognizer, mine = speechmce.Recognizer.load("model"), home / "mine.npy"
    heard = Hypothesis(Path("a.wav"), "GO", 1, 0, 1)
    aligned = Alignment(heard.file, [heard], [], 1)
    for write in (
        lambda **force: recognizer.save(mine, **force),
        lambda **force: speechmce.extract_files("clips/GO/0.wav", mine, **force),
        lambda **force: write_hypotheses([heard], "csv", mine, files=[heard.file], **force),
        lambda **force: write_alignments([aligned], [heard.file], "ctm", mine, **force),
    ):
        np.save(mine, np.ones((2, 3), np.float32))
        os.utime(mine, (1, 1))
        with pytest.raises(SpeechMCEError, match="force=True"):
            write()
        assert np.load(mine).sum() == 6
        write(force=True)
        write()
    with mine.open("a") as file:
        file.write("a 1 2.000 0.500 STOP\n")
    with pytest.raises(SpeechMCEError, match="force=True"):
        write()


def test_ctm_keeps_namesakes_and_channels_apart(capsys):
    files = [Path(name) for name in ("d1/rec.wav", "d2/rec.wav", "call.wav#1", "call.wav#2")]
    heard = [Hypothesis(file, "go", 1, 0, 1) for file in files]
    write_hypotheses(heard, "ctm", None, dict.fromkeys(files, 1), files=files)
    names = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert names == [["d1/rec", "1"], ["d2/rec", "1"], ["call", "1"], ["call", "2"]]


def test_every_option_of_one_value_is_refused_if_repeated(cli):
    tried = 0
    for name in COMMANDS:
        for param in command_named(name).params:
            if param.opts[0].startswith("-") and not (param.multiple or param.is_flag):
                status, _, err = cli(name, param.opts[0], "1", f"{param.opts[-1]}=2")
                assert (status, f"{param.opts[-1]} is given 2 times" in err) == (1, True)
                tried += 1
    assert tried > 50


def test_every_lexicon_is_used(cli, home):
    Path("a.dic").write_text("GO G OW\nSTOP S T AA P\n")
    Path("b.dic").write_text("SEVEN S EH V AH N\n")
    assert cli("check", "clips", "--lexicon", "b.dic")[0] == 1
    assert cli("check", "clips", "--lexicon", "a.dic", "--lexicon", "b.dic")[0] == 0


def test_a_setting_cannot_have_two_values(refused):
    assert '"hmm.states"' in refused("train clips -o m --set hmm.states=5 --set hmm.states=6")


def test_a_table_takes_no_jobs(cli, refused):
    Path("t.csv").write_text("label,x\n" + "".join(f"{'ab'[n % 2]},{n}\n" for n in range(20)))
    assert cli("train", "t.csv", "-o", "m", "--model", "mahalanobis")[0] == 0
    for command in "train t.csv -o m", "evaluate m t.csv", "recognize m t.csv":
        assert "--jobs does not apply" in refused(f"{command} --jobs 2")
