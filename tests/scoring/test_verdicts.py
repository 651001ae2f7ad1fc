"""The page of detections in a real browser, and the file of verdicts that it saves."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError, read_data, score
from speechmce.io.datasets.reviews import false_alarm_clips
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.pipeline.reports.detections import writing_page

RATE = 8000
LABEL = '=</script>"go", é'
VERDICTS = """file,label,score,start,end,near_miss,verdict
talk.wav,go,3,1,2,0,accepted
talk.wav,go,2,2.1,3,0,rejected
talk.wav,stop,2,1.5,2,0,Rejected
talk.wav,go,1,5,6,0,
talk.wav,go,0,8,9,1,yes
"""


@pytest.fixture
def talk(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(10 * RATE), RATE)
    (tmp_path / "verdicts.csv").write_text(VERDICTS)
    return tmp_path / "talk.wav"


def counts(result):
    return result["hits"], result["misses"], result["false_alarms"]


def test_verdicts_are_a_reference_for_what_was_judged(talk, caplog):
    verdicts = talk.with_name("verdicts.csv")
    assert counts(score(verdicts, verdicts, audio=talk)) == (1, 1, 2)
    assert "1 detections were not judged" in caplog.text
    heard = [Hypothesis(talk, "go", 1, start, start + 1) for start in (1, 5, 8)]
    assert counts(score(verdicts, heard, hours=1)) == (2, 0, 0)


def test_verdicts_on_detections_replace_the_spotters_decisions(talk):
    talk.with_suffix(".ctm").write_text("talk 1 1 1 go\ntalk 1 8 1 go")
    result = score(talk.with_suffix(".ctm"), talk.with_name("verdicts.csv"), audio=talk)
    assert counts(result) == (2, 0, 1)


def test_rejected_audio_keeps_clear_of_accepted_audio(talk):
    verdicts = talk.with_name("verdicts.csv")
    whole, cut = false_alarm_clips([verdicts, talk])
    assert (whole.stop, cut.path, cut.start, cut.stop) == (None, talk, 2 * RATE, 3.25 * RATE)
    for data in read_data(verdicts), read_data(talk, marks=verdicts):
        assert [clip.start / RATE for clip in data.clips] == [1, 8]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("verdict", "x", "no column"), ("yes", "maybe", "line 6"), ("talk.wav", "-", "--clips")],
)
def test_other_tables_give_no_false_alarms(talk, old, new, message):
    talk.with_name("verdicts.csv").write_text(VERDICTS.replace(old, new))
    with pytest.raises(SpeechMCEError, match=message):
        false_alarm_clips(talk.with_name("verdicts.csv"))


@pytest.fixture
def page():
    if not (chromium := next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)):
        pytest.skip("There is no Chromium on the PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()


def test_detections_are_sorted_heard_and_judged_by_keyboard(talk, page):
    sound, errors = np.sin(np.arange(3 * RATE)) / 9, []
    found = [
        SimpleNamespace(hypothesis=Hypothesis(talk, LABEL, value, start, start + 1, value < 1))
        for start, value in [(1, 2.0), (3, 10.0), (5, 3.0), (8, 0.5)]
    ]
    for one in found:
        vars(one).update(samples=sound, rate=RATE, begins=one.hypothesis.start - 1)
    spotter = SimpleNamespace(labels=[LABEL], thresholds=np.ones(1), fa_per_hour=1)
    list(writing_page(found, spotter, talk.with_name("page.html")))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(talk.with_name("page.html").as_uri())
    page.select_option("#order", "highest")
    page.keyboard.press("ArrowRight")
    page.wait_for_function("document.querySelector('.current audio').currentTime > 0")
    assert "0:00:03.00" in page.inner_text(".current")
    for key in "r", "a", "r", "ArrowLeft", "u":
        page.keyboard.press(key)
    page.click("figure >> nth=3 >> text=Accept")
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(saved := talk.with_name(download.value.suggested_filename))
    page.reload()
    assert page.inner_text("#tally") == "2 accepted, 1 rejected, 1 unjudged"
    assert not errors
    assert [clip.start / RATE for clip in false_alarm_clips(saved)] == [2.75]
    result = score(saved, [one.hypothesis for one in found], audio=talk)
    assert (counts(result), list(result["keywords"])) == ((1, 1, 1), [LABEL])
