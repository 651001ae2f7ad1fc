import json
import shutil

import pytest

from speechmce import Transcriber, run_recipe
from speechmce.corpora import an4, demo
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.stages import strings as string_stages
from tests.decoding.conftest import QUICK


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    exp = tmp_path_factory.mktemp("connected")
    return exp, run_recipe(
        "connected", exp=exp, settings=[*QUICK, "units.gaussians=1", "mce.words=6"], jobs=1
    )


def test_results_follow_the_contract(finished):
    exp, results = finished
    assert json.loads((exp / "results.json").read_text()) == results
    hmm, refined = results["systems"]["hmm"], results["systems"]["hmm-mce"]
    assert hmm["total"] == refined["total"] == refined["alone"]["total"] == 440
    assert (hmm["digits"]["strings"], hmm["digits"]["total"]) == (10, 40)
    assert refined["errors"] < 0.15 * refined["total"]
    assert {"insertions", "deletions", "substitutions", "fixed", "p_value"} < refined.keys()
    assert results["marks"]["within_ms"]["50"] > 0.9 * results["marks"]["boundaries"]


def test_the_report_stands_alone_and_no_model_sees_its_test_speakers(finished):
    page = (finished[0] / "report.html").read_text()
    assert all(text in page for text in ("synthetic speech", '<img src="data:', "voice3"))
    names = "hmm/validation", "hmm/final", "hmm-mce/final"
    models = [Transcriber.load(finished[0] / f"{name}.model") for name in names]
    assert [model.history["speakers"] for model in models] == [24, 30, 30]


@pytest.mark.parametrize("has_marks", [True, False])
def test_a_corpus_without_marks_is_aligned_and_left_as_it_was(tmp_path, has_marks):
    demo.synthesise(corpus := tmp_path / "demo", speakers=4, jobs=1)
    skipped = shutil.ignore_patterns(*["marks"] * (not has_marks))
    folder = shutil.copytree(corpus, tmp_path / "corpora/an4", ignore=skipped)
    before = sorted(folder.rglob("*"))
    (tmp_path / "exp").mkdir()
    exp = Experiment("eset", tmp_path / "exp", "an4", tmp_path / "corpora", jobs=1)
    marked = string_stages.marked_corpus(exp, "an4").folder
    assert sorted(folder.rglob("*")) == before
    for tier, label in ("words", "B"), ("phones", "AA"):
        ours, given = (an4.word_clips(home, [label], 0, tier) for home in (marked, corpus))
        assert [clip.path.name for clip in ours] == [clip.path.name for clip in given]
        assert all(clip.path.is_relative_to(folder) for clip in ours)
        gaps = sorted(abs(one.start - other.start) for one, other in zip(ours, given, strict=True))
        assert gaps[len(gaps) * 3 // 4] <= (0 if has_marks else 800)


def test_the_english_recipe_makes_a_model_with_no_dictionary(corpus, tmp_path, monkeypatch):
    def small_demo(folder, jobs):
        shutil.copytree(corpus, folder, dirs_exist_ok=True)

    monkeypatch.setattr(demo, "synthesise", small_demo)
    quick = ["units.gaussians=1", "units.rounds=4", "descent.epochs=1"]
    refined = run_recipe("english", exp=tmp_path, settings=quick, jobs=1)["systems"]["hmm-mce"]
    assert refined["every_word_timed"] == refined["utterances"]
    assert refined["wrong_flagged"] > refined["right_flagged"] + refined["utterances"] / 3
    shipped = Transcriber.load(tmp_path / "built-in/english.model", dictionary=False)
    assert shipped.vocabulary.lexicon == {}
