import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce.corpora import demo
from speechmce.io.clips import load_clips
from speechmce.io.marks.timelines import read_marks
from tests.spotting.support import QUICK, RATE, assert_found
from tests.support import say

SETTINGS = ["--front-end", "mfcc", *(part for setting in QUICK for part in ("--set", setting))]


def test_enroll_prints_what_to_expect_and_says_when_negatives_are_few(
    cli, keyword_clips, negatives, tmp_path
):
    model, files = tmp_path / "spotter.model", sorted(negatives.iterdir())
    status, out, err = cli("enroll", keyword_clips, "--negatives", *files, "-o", model, *SETTINGS)
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[2:]] == ["REPEAT", "SEVEN"]
    assert "a rate of 1 false alarms an hour, you need at least 3 hours" in err
    info = json.loads(cli("info", model, "--json")[1])
    assert (info["task"], info["history"]["negative_files"]) == ("spotter", 3)
    assert info["expected"]["SEVEN"]["fa_interval"][1] > 30


@pytest.mark.parametrize("form", ["jsonl", "csv", "ctm", "textgrid", "audacity"])
def test_every_format_can_be_scored(cli, spotter_file, talk, tmp_path, form):
    path, marks = talk
    reference, out = tmp_path / "reference.ctm", tmp_path / f"found.{form}"
    reference.write_text("".join(f"talk 1 {a} {b - a} {label}\n" for label, a, b in marks))
    assert cli("spot", spotter_file, path, "--format", form, "-o", out, "--top", 2)[:2] == (0, "")
    spans = sorted(read_marks(out), key=lambda span: span.start)
    assert_found([span for span in spans if not span.near_miss], marks)
    assert len(spans) == 8
    result = json.loads(cli("score", reference, out, "--audio", path, "--json")[1])
    assert (result["occurrences"], result["misses"], result["false_alarms"]) == (4, 0, 0)


def test_text_has_times_and_the_budget_moves_the_operating_point(cli, spotter_file, talk):
    rows = [line.split("\t") for line in cli("spot", spotter_file, talk[0])[1].splitlines()]
    assert [row[3] for row in rows] == [label for label, _, _ in talk[1]]
    assert float(rows[0][1]) == pytest.approx(talk[1][0][1], abs=0.15)
    assert len(cli("spot", spotter_file, talk[0], "--fa-per-hour", 5000)[1].splitlines()) > 4


def test_a_recording_with_no_detection_still_gets_its_textgrid(cli, spotter_file, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(2 * RATE), RATE)
    cli("spot", spotter_file, tmp_path / "quiet.wav", "--format", "textgrid", "-o", tmp_path)
    assert "xmax = 2" in (tmp_path / "quiet.TextGrid").read_text()
    assert read_marks(tmp_path / "quiet.TextGrid") == []


def test_near_misses_are_the_same_on_any_count_of_cores(spotter, negatives):
    one, two = (spotter.spot(negatives, top=5, jobs=jobs) for jobs in (1, 2))
    assert one == two
    assert sum(found.near_miss for found in one) == 10


@pytest.mark.skipif(os.name == "nt", reason="It sends SIGINT.")
def test_a_pipe_is_answered_while_it_is_open_and_ends_on_ctrl_c(spotter_file, talk, tmp_path):
    command = [sys.executable, "-m", "speechmce", "spot", spotter_file, "-", "--format", "jsonl"]
    command += ["--report", tmp_path / "page.html"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(soundfile.read(talk[0], dtype="int16")[0].tobytes() + b"\0")
        process.stdin.flush()
        heard = [json.loads(process.stdout.readline()) for _ in talk[1]]
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert [found["label"] for found in heard] == [label for label, _, _ in talk[1]]
    assert (tmp_path / "page.html").read_text().count("<audio") == 4


def test_clips_and_the_page_hold_each_detection_and_names_stay_text(cli, spotter, talk, tmp_path):
    label = "=<b>../x"
    vars(hostile := spotter.at(10))["labels"] = [label, "SEVEN"]
    hostile.save(tmp_path / "model")
    arguments = "spot", tmp_path / "model", talk[0], "--clips", tmp_path / "clips"
    _, out, _ = cli(*arguments, "--report", tmp_path / "page.html", "--format", "csv")
    assert next(csv.DictReader(io.StringIO(out)))["label"] == "'" + label
    page = (tmp_path / "page.html").read_text()
    assert label not in page
    assert page.count("<audio") == 4
    cli(*arguments)
    saved = sorted((tmp_path / "clips").glob("*/*.wav"))
    assert [found.label for found in hostile.spot(saved)] == [label] * 2 + ["SEVEN"] * 2


def test_an_example_ranks_its_matches_first(cli, talk, tmp_path):
    soundfile.write(tmp_path / "seven.wav", np.pad(say("SEVEN", 101, 44_100), 20_000), 44_100)
    arguments = "--example", tmp_path / "seven.wav", "--front-end", "mfcc", "--format", "jsonl"
    _, out, _ = cli("spot", talk[0], *arguments)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert rows[0]["start"] == pytest.approx(talk[1][1][1], abs=0.15)
    assert rows[0]["label"] == "seven"


def test_a_faulty_file_does_not_cost_the_others_their_results(cli, spotter_file, talk, tmp_path):
    (tmp_path / "broken.wav").write_text("not audio")
    shutil.copy(talk[0], tmp_path)
    status, out, err = cli("spot", spotter_file, tmp_path)
    assert (status, len(out.splitlines())) == (1, 4)
    assert "broken.wav cannot be read" in err


def test_mistakes_get_a_cure(cli, spotter_file, words_model, talk, negatives, tmp_path):
    (tmp_path / "cut.model").write_bytes(spotter_file.read_bytes()[:5000])
    for arguments, cure in [
        ([words_model, talk[0]], "is a recogniser"),
        ([tmp_path / "cut.model", talk[0]], "is damaged"),
        ([spotter_file], "then the audio"),
        ([spotter_file, "-", talk[0]], "Give it alone"),
        ([spotter_file, negatives, "--format", "textgrid"], "Give a folder with -o"),
        ([spotter_file, talk[0], "--fa-per-hour", "nan"], "above 0"),
        (["--example", talk[0], talk[0], "--fa-per-hour", 1], "Make one with `enroll`"),
    ]:
        status, _, err = cli("spot", *arguments)
        assert (status, cure in err) == (1, True), err


def test_the_recipe_runs_on_the_demo_corpus(tmp_path, monkeypatch):
    synthesise = demo.synthesise
    monkeypatch.setattr(demo, "synthesise", lambda folder, jobs: synthesise(folder, 12, jobs))
    quick = f"enroll={[*QUICK, 'rounds=1', 'folds=2', 'variation.tokens=60']}"
    speechmce.run_recipe("spot_words", exp=tmp_path, settings=[quick])
    systems = json.loads((tmp_path / "results.json").read_text())["systems"]
    assert list(systems) == ["ml", "mspe", "ml-10", "mspe-10"]
    for system in systems.values():
        keywords = system["keywords"].values()
        assert system["occurrences"] == len(load_clips(tmp_path / "split/test-words"))
        assert system["fom"] > 20
        assert system["fa_per_hour"] == pytest.approx(
            np.mean([own["false_alarms"] / own["hours"] for own in keywords])
        )
    assert "data:image/svg" in (tmp_path / "report.html").read_text()
