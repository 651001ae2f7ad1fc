import re
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError, Spotter
from speechmce.corpora import librispeech, synthesis, wakewords
from speechmce.spotting.calibration import Calibration
from speechmce.spotting.endpoints import word_span
from speechmce.spotting.training import thresholds, words
from speechmce.spotting.training.screening import count_occurrences
from speechmce.spotting.training.sources import keyword_clips as clips_and_gaps
from tests.spotting.support import (
    KEYWORDS,
    QUICK,
    RATE,
    assert_found,
    chatter,
    enroll_on_cepstra,
    recording,
)
from tests.support import say, write_words


def test_the_file_is_small_and_gives_the_same_spotter(spotter, spotter_file, talk):
    loaded = Spotter.load(spotter_file)
    assert loaded.spot(talk[0], top=2) == spotter.spot(talk[0], top=2)
    assert loaded.at(3).info() == spotter.at(3).info()
    assert spotter_file.stat().st_size < 200_000


def test_the_same_seed_gives_the_same_model_on_any_count_of_cores(
    spotter, keyword_clips, negatives
):
    again = enroll_on_cepstra(keyword_clips, negatives, fa_per_hour=10, settings=QUICK, jobs=1)
    assert again.info() == spotter.info()


@pytest.mark.parametrize("model", ["neural", "hmm", "dtw"])
def test_three_clips_of_one_keyword_are_enough(negatives, talk, tmp_path, model):
    clips = write_words(tmp_path, range(3), ["SEVEN"])
    spotter = enroll_on_cepstra(clips, negatives, fa_per_hour=30, model=model, settings=QUICK)
    spotter.save(tmp_path / "model")
    found = Spotter.load(tmp_path / "model").spot(talk[0])
    assert_found(found, [mark for mark in talk[1] if mark[0] == "SEVEN"])
    assert spotter.expectations()["SEVEN"]["clips"] == 3


def test_thresholds_come_from_audio_that_their_models_were_not_trained_on(
    keyword_clips, negatives, monkeypatch
):
    train, search, seen, checked = words.train_mspe, thresholds.mine, {}, []

    def noting_train(start, features, *rest):
        model = train(start, features, *rest)
        seen[model] = features.tokens.starts
        return model

    def checking_search(model, features, *rest, **options):
        assert len(set(features.copies > 0)) == 1
        checked.append(bool(np.isin(features.tokens.starts, seen[model]).any()))
        return search(model, features, *rest, **options)

    monkeypatch.setattr(words, "train_mspe", noting_train)
    monkeypatch.setattr(thresholds, "mine", checking_search)
    spotter = enroll_on_cepstra(keyword_clips, negatives, settings=[*QUICK, "rounds=1"], jobs=1)
    # All four models on their own audio, for the scale, then three on their held-out folds.
    # And the same again on the varied copies.
    assert checked == ([True] * 4 + [False] * 3) * 2
    seconds = sum(soundfile.info(path).duration for path in negatives.iterdir())
    assert 3600 * spotter.calibrations[0].hours == pytest.approx(seconds, rel=0.05)


def test_memory_does_not_grow_with_the_negative_audio(keyword_clips, negatives, tmp_path):
    speech, peaks = soundfile.read(negatives / "0.wav", dtype="int16")[0], []
    plain = ["noise=0", "reverberation=0", "speed=0", "copies=1"]
    brief = ["rounds=1", "mined=20", "folds=2", "variation.tokens=0", "hmm.background=2"]
    brief += [f"variation.augmentation.{setting}" for setting in plain]
    for minutes in 20, 40:
        soundfile.write(tmp_path / "long.wav", np.resize(speech[::4], minutes * 60 * 4000), 4000)
        tracemalloc.start()
        enroll_on_cepstra(keyword_clips, tmp_path / "long.wav", model="hmm", settings=brief, jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 10e6  # The further features take 35 MB.


def test_a_keyword_in_the_negatives_is_named_and_left_out(
    spotter, keyword_clips, negatives, talk, tmp_path, caplog
):
    others = shutil.copytree(negatives, tmp_path / "negatives")
    before = chatter([300])
    said = np.concatenate([before, say("SEVEN", 2), chatter([301]), say("SEVEN", 4), before])
    soundfile.write(others / "said.wav", said, RATE)
    screened = enroll_on_cepstra(keyword_clips, others, fa_per_hour=10, settings=QUICK)
    first, *others = screened.history["keywords_in_negatives"]
    assert all("said.wav" in place for place in others)
    name, seconds = re.fullmatch(r'.*/(.*) seems to hold "SEVEN" at (.*) s', first).groups()
    assert (name, float(seconds)) == ("said.wav", pytest.approx(len(before) / RATE, abs=0.15))
    assert first in caplog.text
    assert spotter.history["keywords_in_negatives"] == []
    assert_found(screened.spot(talk[0]), talk[1])


def test_several_peaks_like_the_clips_are_occurrences_where_one_would_be_chance():
    tail, clips = np.log(2000 / np.arange(1, 2001)), np.array([9.0, 9.1, 9.2, 13, 14])
    assert count_occurrences(np.r_[9.3, tail], clips) == 0
    assert count_occurrences(np.r_[9.6, 9.5, 9.4, 9.3, tail], clips) == 4
    assert count_occurrences(np.r_[10.5, tail], clips + 3) == 0
    assert count_occurrences(np.r_[10.5, tail], clips + 3, least=9) == 1


def test_true_false_alarms_are_seldom_taken_for_the_keyword():
    random, counts = np.random.default_rng(0), []
    for _ in range(300):
        peaks, clips = -np.sort(-random.exponential(size=2000)), random.normal(9, 3, 10)
        counts.append(count_occurrences(peaks, clips))
        assert count_occurrences(np.r_[40, 35, 30, peaks], clips) >= 3
    # The rule allows a chance of one in ten, and its tail is itself fitted to few peaks.
    assert np.mean(np.greater(counts, 0)) < 0.2


def test_a_spotter_that_would_miss_nearly_everything_is_not_made(negatives, tmp_path):
    for number, word in enumerate(["ONE", "TWO", "NINE", "FOUR", "HELP", "GO"]):
        (tmp_path / "any").mkdir(exist_ok=True)
        soundfile.write(tmp_path / "any" / f"{number}.wav", say(word, number), RATE)
    spotter = enroll_on_cepstra(tmp_path, negatives, model="hmm", settings=QUICK)
    with pytest.raises(SpeechMCEError, match='"any" is missed in 6 of 6'):
        spotter.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_fitted_tail_keeps_to_the_budget():
    random, rates = np.random.default_rng(0), []
    for _ in range(300):
        calibration = Calibration.of(random.exponential(size=2000), 2.0)
        rates.append([1000 * np.exp(-calibration.threshold(budget)) for budget in (1, 100)])
    np.testing.assert_allclose(np.median(rates, axis=0), [1, 100], rtol=0.2)


def test_going_on_counts_the_guard_against_noise_once(keyword_clips, negatives, monkeypatch):
    monkeypatch.setattr(thresholds, "_noise_guard", lambda plain, varied: 100.0)
    options = {"model": "hmm", "settings": [*QUICK, "rounds=0"]}
    first = enroll_on_cepstra(keyword_clips, negatives, **options)
    again = enroll_on_cepstra(keyword_clips, negatives, init=first, **options)
    assert first.thresholds.min() > 90
    np.testing.assert_allclose(again.thresholds, first.thresholds, atol=5)


def test_minutes_of_negatives_do_not_put_the_threshold_far_beyond_their_scores():
    random = np.random.default_rng(0)
    found = [Calibration.of(random.normal(size=300), 0.1).threshold(1) for _ in range(200)]
    assert np.median(found) == pytest.approx(3.4, abs=0.35)  # One in 3,000 lies above 3.4.


def test_a_margin_is_taken_only_where_many_clips_show_that_it_is_cheap():
    peaks = np.random.default_rng(0).exponential(size=2000)
    plain, strict = (Calibration.of(peaks, 2.0).threshold(budget) for budget in (1, 1 / 3))
    for clips, expected in [
        (np.full(200, 99.0), strict),
        (np.full(20, 99.0), plain),
        (plain + np.arange(-5, 195) / 100, plain + 0.01),
    ]:
        assert Calibration.of(peaks, 2.0, clips).safe_threshold(1) == pytest.approx(expected)


def test_a_looser_budget_lowers_thresholds_and_misses(spotter):
    budgets = [spotter.at(budget) for budget in (0.01, 1, 100, 3000)]
    assert (np.diff([own.thresholds for own in budgets], axis=0) < 0).all()
    misses = [own.expectations()["SEVEN"]["misses"] for own in budgets]
    assert misses == sorted(misses, reverse=True)
    assert misses[0] > misses[-1]


def test_a_clip_of_another_word_is_named(keyword_clips, negatives, tmp_path, caplog):
    clips = shutil.copytree(keyword_clips, tmp_path / "clips")
    soundfile.write(clips / "SEVEN" / "wrong.wav", say("FOUR", 3), RATE)
    spotter = enroll_on_cepstra(clips, negatives, settings=QUICK)
    assert spotter.history["outlying_clips"] == [str(clips / "SEVEN" / "wrong.wav")]
    assert "wrong.wav is unlike" in caplog.text


def test_the_word_is_found_among_clicks_noise_and_digital_silence():
    word, samples = say("SEVEN", 0), np.random.default_rng(0).normal(0, 1e-3, 3 * RATE)
    samples[RATE : RATE + len(word)] += word
    samples[[RATE // 2, 2 * RATE]] = 1
    span = np.subtract(word_span(np.pad(samples, RATE), RATE), 2 * RATE)
    np.testing.assert_allclose(span, [0, len(word)], atol=0.04 * RATE)


def test_recordings_with_time_marks_are_their_own_negatives(talk, tmp_path):
    samples, marks = recording(range(24))
    soundfile.write(tmp_path / "long.wav", samples, RATE)
    lines = (f"{start}\t{end}\t{label}\n" for label, start, end in marks)
    (tmp_path / "long.txt").write_text("".join(lines))
    clips, _, gaps = clips_and_gaps(tmp_path, keywords=["seven"])
    assert (len(clips), len(gaps)) == (12, 13)
    assert all(gap.stop < clip.start or clip.stop < gap.start for gap in gaps for clip in clips)
    assert_found(enroll_on_cepstra(tmp_path, fa_per_hour=10, settings=QUICK).spot(talk[0]), talk[1])
    (tmp_path / "long.txt").write_text("500\t900\tSEVEN\n")
    with pytest.raises(SpeechMCEError, match="runs from 500 to 900 s"):
        enroll_on_cepstra(tmp_path)


def test_retraining_lowers_a_collected_false_alarm(
    spotter, keyword_clips, negatives, talk, tmp_path
):
    random, phones = np.random.default_rng(1), ["SIL", "S", "EH", "V", "ER", "N", "SIL"]
    alike = synthesis.speak(phones, synthesis.Voice.draw(random), random)[0]
    soundfile.write(tmp_path / "alarm.wav", alike, RATE)

    def lead(own):
        found = [f.score for f in own.spot(tmp_path / "alarm.wav", top=1) if f.label == "SEVEN"]
        return max(found) - own.info()["thresholds"]["SEVEN"]

    longer = [*QUICK, "mined=20", "descent.epochs=6"]
    plain, taught = (
        enroll_on_cepstra(
            keyword_clips, negatives, init=spotter, false_alarms=given, settings=longer
        )
        for given in ([], tmp_path / "alarm.wav")
    )
    assert lead(taught) < min(lead(plain), lead(spotter))
    assert taught.fa_per_hour == spotter.fa_per_hour
    assert_found(taught.spot(talk[0]), talk[1])


def test_negatives_that_were_trained_on_do_not_lower_the_thresholds(
    spotter, keyword_clips, negatives
):
    again = enroll_on_cepstra(keyword_clips, negatives, init=spotter, settings=[*QUICK, "rounds=0"])
    assert (again.thresholds > spotter.thresholds - 1e-4).all()


def test_no_rate_is_given_from_no_negatives(keyword_clips, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(60 * RATE), RATE)
    for nothing in tmp_path, keyword_clips:
        with pytest.raises(SpeechMCEError, match="holds 0 s of sound"):
            enroll_on_cepstra(keyword_clips, nothing)


def test_faults_in_the_data_are_named(spotter, keyword_clips, negatives, tmp_path):
    clips = write_words(tmp_path, range(2), KEYWORDS[:1])
    with pytest.raises(SpeechMCEError, match='"REPEAT" has 2 of the 3 clips'):
        enroll_on_cepstra(clips, negatives)
    soundfile.write(clips / "REPEAT" / "silent.wav", np.zeros(RATE), RATE)
    soundfile.write(clips / "REPEAT" / "long.wav", np.ones(40 * RATE), RATE)
    with pytest.raises(SpeechMCEError, match=r"(?s)long.wav is too long.*silent.wav is silent"):
        enroll_on_cepstra(clips, negatives)
    with pytest.raises(SpeechMCEError, match='has no "SEVEN"'):
        enroll_on_cepstra(clips, negatives, init=spotter)
    with pytest.raises(SpeechMCEError, match="keeps its kind"):
        enroll_on_cepstra(keyword_clips, negatives, init=spotter, model="dtw")
    with pytest.raises(SpeechMCEError, match="above 0"):
        enroll_on_cepstra(keyword_clips, negatives, fa_per_hour=0)


def test_ten_real_clips_find_new_speakers_and_little_else(corpora):
    training_clips, _ = wakewords.split(corpora("wakewords") / "wakewords")
    speech, _ = librispeech.split(corpora("librispeech") / "librispeech")
    clips = [clip for clip in training_clips if clip.label == "computer"]
    paths = [clip.path for clip in speech]
    spotter = enroll_on_cepstra(clips[:10], paths[:400:6], fa_per_hour=10)
    assert len({found.file for found in spotter.spot([clip.path for clip in clips[10:70]])}) >= 42
    assert len(spotter.spot(paths[-30:])) <= 4
