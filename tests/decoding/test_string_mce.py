from collections import Counter

import numpy as np
import pytest

from speechmce.corpora import sphinx
from speechmce.decoding import string_mce
from speechmce.decoding.string_mce import Strings, string_examples
from speechmce.decoding.training import training_frames
from speechmce.features.feature_set import FeatureSet


@pytest.fixture(scope="module")
def aligned(transcriber, corpus):
    clips = sphinx.utterances(corpus, "test")[:6]
    clips[0] = clips[0]._replace(label=clips[0].label + " E")  # So that one string is wrong.
    return training_frames(transcriber, FeatureSet.extract(clips, transcriber.front_end), 1)


def strings_of(transcriber, rivals):
    return Strings(transcriber.model, transcriber.graph, rivals)


@pytest.mark.parametrize("name", ["means", "log_deviations"])
@pytest.mark.parametrize("rivals", [1, 3])
def test_gradient_matches_finite_differences(transcriber, aligned, name, rivals, monkeypatch):
    # A rival that crosses the edge of the beam makes a step in the scores.
    monkeypatch.setattr(string_mce, "BEAM", 1e4)
    strings, random = strings_of(transcriber, rivals), np.random.default_rng(0)
    utterances = string_examples(transcriber, aligned, 2).patterns
    scores, gradient = strings.differentiate(utterances)
    weights, start = random.normal(size=scores.shape), strings.parameters()
    slopes = gradient(weights)[name]
    direction = random.normal(size=slopes.shape) + np.sign(slopes)

    def total(step):
        moved = strings.with_parameters(start | {name: start[name] + step * direction})
        return np.sum(weights * moved.scores(utterances))

    assert (total(1e-4) - total(-1e-4)) / 2e-4 == pytest.approx(
        np.sum(slopes * direction), rel=0.01
    )


def test_the_transcript_wins_just_where_recognition_is_right(transcriber, aligned):
    utterances = string_examples(transcriber, aligned, 99).patterns
    scores = strings_of(transcriber, 3).scores(utterances)
    heard = map(transcriber.transcribe, aligned.utterances)
    right = [text == clip.label for text, clip in zip(heard, aligned.clips, strict=True)]
    assert (scores.argmax(axis=1) == 0).tolist() == right
    assert set(right) == {True, False}


def test_strings_divide_the_frames_and_the_words_between_them(transcriber, aligned):
    strings = string_examples(transcriber, aligned, 2).patterns
    np.testing.assert_array_equal(strings.frames.stacked(), aligned.utterances.stacked())
    said = [strings.reference(words).graph.words for words in strings.words]
    assert set(map(len, said)) == {1, 2}
    assert " ".join(map(" ".join, said)) == " ".join(clip.label for clip in aligned.clips)


def test_a_large_vocabulary_has_only_its_commonest_words_as_rivals(
    transcriber, aligned, monkeypatch
):
    monkeypatch.setattr(string_mce, "_COMPETING_WORDS", 5)
    counts = Counter(word for clip in aligned.clips for word in clip.label.split())
    kept = string_mce.competitor_graph(transcriber, aligned).words
    assert sorted(counts[word] for word in kept) == sorted(counts.values())[-5:]
