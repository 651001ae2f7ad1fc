import base64
import io
import json
import re
import shutil
from pathlib import Path

import filelock
import pytest
import soundfile

from speechmce import Recognizer, SpeechMCEError, run_recipe
from speechmce.corpora import demo

RECIPE = Path(__file__).parents[2] / "recipes" / "eset"
SMALL = ["folds=2", "augmentation.copies=1", "augmentation.noise=0.5", "descent.epochs=2"]
SMALL += ["squared_descent.epochs=3", "hmm.gaussians=1", 'metrics=["shared"]']


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    exp = tmp_path_factory.mktemp("eset")
    return exp, run_recipe("eset", exp=exp, settings=SMALL, jobs=2)


def test_results_follow_the_contract(finished):
    exp, results = finished
    assert json.loads((exp / "results.json").read_text()) == results
    assert (results["recipe"], results["corpus"], results["synthetic"]) == ("eset", "demo", True)
    systems = results["systems"]
    assert list(systems) == [
        "dtw", "dtw-mce", "hmm", "hmm-mce", "pbmec", "pbmec-mce", "hybrid-squared", "hybrid-mce",
        "hmm-dmd-shared", "best",
    ]  # fmt: skip
    assert {system["total"] for system in systems.values()} == {720}
    for name in "dtw", "hmm", "pbmec":
        assert systems[f"{name}-mce"]["errors"] < systems[name]["errors"]
    assert systems["hybrid-mce"]["errors"] < systems["dtw"]["errors"]
    assert systems["hmm-dmd-shared"]["errors"] < systems["hmm"]["errors"]
    assert systems["best"]["errors"] <= systems["hmm-mce"]["errors"]


def test_report_stands_alone(finished):
    page = (finished[0] / "report.html").read_text()
    assert "synthetic speech" in page
    assert "The same perceptron, trained by MCE. Its baseline is dtw." in page
    assert "<th>Paper</th>" in page
    captions = re.findall(r"<figcaption>(.) was taken for (.) ", page)
    assert captions
    assert all(said != heard for said, heard in captions)
    sound = re.search(r'<audio [^>]*base64,([^"]*)', page)[1]
    assert 0.1 < soundfile.info(io.BytesIO(base64.b64decode(sound))).duration < 1
    assert (page.count('<img src="data:'), page.count('<table class="matrix">')) == (6, 10)
    assert not re.search(r"https?://|<script|<link", page)


def test_no_model_sees_its_test_or_validation_speakers(finished):
    names = "hmm/validation0", "hmm/fold0", "hmm-mce/fold0"
    models = [Recognizer.load(finished[0] / f"{name}.model") for name in names]
    assert [model.history["speakers"] for model in models] == [16, 20, 20]


def test_a_resumed_run_on_one_core_gives_the_same_models(finished, tmp_path):
    copy = shutil.copytree(RECIPE, tmp_path / "mine")
    options = {"exp": tmp_path / "exp", "settings": SMALL, "jobs": 1}
    assert run_recipe(copy, stop_stage="dtw", **options) is None
    assert not (tmp_path / "exp/dtw-mce").exists()
    assert run_recipe(copy, **options)["systems"] == finished[1]["systems"]
    for model in "dtw-mce/fold1.model", "hmm-mce/fold1.model", "pbmec-mce/fold1.model":
        assert (tmp_path / "exp" / model).read_bytes() == (finished[0] / model).read_bytes()


def test_command_prints_the_table_without_redoing_work(finished, cli):
    options = [word for setting in SMALL for word in ("--set", setting)]
    status, out, err = cli("run", "eset", "--exp", finished[0], *options)
    assert (status, err.count("up to date")) == (0, 15)
    assert re.search(r"synthetic(.|\n)*hmm-mce +\d+ +720 .* to .*%", out)


def test_a_second_run_on_one_folder_is_refused(finished):
    with (
        filelock.FileLock(finished[0] / ".speechmce.lock"),
        pytest.raises(SpeechMCEError, match="Another run"),
    ):
        run_recipe("eset", exp=finished[0])


def test_a_changed_corpus_is_noticed(tmp_path):
    demo.synthesise(tmp_path / "an4", speakers=1)
    marks, counts = tmp_path / "an4/marks/words.ctm", []
    for extra in "", "voice00-0 1 0.1 0.2 B\n":
        marks.write_text(marks.read_text() + extra)
        run_recipe("eset", corpus="an4", corpora=tmp_path, exp=tmp_path / "exp", stop_stage=2)
        counts.append(len(json.loads((tmp_path / "exp/tokens/clips.json").read_text())))
    assert counts == [18, 19]


def test_a_word_of_one_speaker_is_named(tmp_path):
    demo.synthesise(tmp_path / "an4", speakers=2)
    with (tmp_path / "an4/marks/words.ctm").open("a") as marks:
        marks.write("voice00-0 1 0.1 0.2 RARE\n")
    options = {"corpus": "an4", "corpora": tmp_path, "exp": tmp_path / "exp"}
    with pytest.raises(SpeechMCEError, match="one fold's speakers say RARE,"):
        run_recipe("eset", settings=["folds=2", 'words=["B", "RARE"]'], **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eest"], 'Did you mean "eset"'),
        (["eset", "--corpus", "an5"], 'Did you mean "an4"'),
        (["eset", "--set", "hmm.state=3"], 'Did you mean "hmm.states"'),
        (["eset", "--stop-stage", "22"], "14 report"),
        (["eset", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_mistakes_are_caught_before_any_work(cli, tmp_path, arguments, message):
    status, out, err = cli("run", *arguments, "--exp", tmp_path / "exp")
    assert (status, out) == (1, "")
    assert message in err
    assert not (tmp_path / "exp").exists()


def test_error_on_an4_does_not_regress(corpora, skip_stages, tmp_path):
    skip_stages("distortions|hybrid-.*")
    options = {"corpora": corpora("an4"), "exp": tmp_path}
    cepstral = ['combine=["dtw", "hmm", "pbmec"]']  # The encoder would double the time.
    systems = run_recipe("eset", corpus="an4", settings=cepstral, **options)["systems"]
    assert systems["best"]["errors"] <= systems["hmm-mce"]["errors"]
    assert systems["hmm-mce"]["total"] == 1227
    assert systems["hmm-mce"]["error_percent"] <= 4.5
    assert systems["dtw-mce"]["error_percent"] <= 5.5
    assert systems["pbmec-mce"]["errors"] <= 2 / 3 * systems["pbmec"]["errors"]
    assert max(systems[name]["p_value"] for name in ("hmm-mce", "dtw-mce")) < 0.01
