"""Synthetic speech with and without keywords."""

import functools

import numpy as np
import pytest

import speechmce
from speechmce.corpora import demo, synthesis
from speechmce.spotting.mspe import MSPE, Sigmoid

RATE = synthesis.RATE
KEYWORDS = "REPEAT", "SEVEN"
QUICK = ["variation.tokens=200", "rounds=2", "mined=100", "descent.epochs=1"]
_OTHER_WORDS = [word for word in demo.LEXICON if word not in KEYWORDS]
enroll_on_cepstra = functools.partial(speechmce.enroll, front_end="mfcc")


def speak_words(words, voice):
    random = np.random.default_rng(voice)
    phones = [phone for word in words for phone in demo.LEXICON[word].split()]
    speaker = synthesis.Voice.draw(random)._replace(noise=0.003)
    return synthesis.speak([*phones, "SIL"], speaker, random)


def chatter(voices):
    scripts = (np.random.default_rng(voice).choice(_OTHER_WORDS, 8) for voice in voices)
    return np.concatenate([speak_words(*pair)[0] for pair in zip(scripts, voices, strict=True)])


def recording(voices):
    """Each voice says a keyword between other words. Returns the samples and the marks."""
    parts, marks = [], []
    for voice in voices:
        keyword = KEYWORDS[voice % 2]
        samples, ends = speak_words(["GO", "FIVE", keyword, "NINE", "A"], voice)
        offset, phones = sum(map(len, parts)), len(demo.LEXICON[keyword].split())
        marks.append((keyword, (offset + ends[4]) / RATE, (offset + ends[4 + phones]) / RATE))
        parts.append(samples)
    return np.concatenate(parts).astype(np.float32), marks


def assert_found(detections, marks):
    assert [found.label for found in detections] == [label for label, _, _ in marks]
    times = [(found.start, found.end) for found in detections]
    np.testing.assert_allclose(times, [mark[1:] for mark in marks], atol=0.15)


def disturbances():
    random, times = np.random.default_rng(5), np.arange(20 * RATE) / RATE
    white = random.normal(size=len(times))
    clicks, bursts = random.random(len(times)) < 3 / RATE, white * (times % 0.7 < 0.3)
    hum, sweep = np.sin(2 * np.pi * 60 * times), np.sin(2 * np.pi * 1500 * (times % 1) ** 2)
    sounds = [0 * white, white, 1e-3 * white, np.cumsum(white) / 100, clicks, bursts, hum, sweep]
    return [(0.2 * sound).astype(np.float32) for sound in sounds]


def assert_gradient(model, data):
    """Of the MSPE loss, against finite differences."""
    random = np.random.default_rng(0)
    criterion = MSPE(miss=Sigmoid(2.0, 1.5, 0.2), false_alarm=Sigmoid(0.7, 0.8, -0.1))
    scores, gradient = model.differentiate(data.patterns)
    loss = criterion.scaled_to(scores, data.targets)
    slopes, values = gradient(loss(scores, data.targets)[1]), model.parameters()
    assert slopes.keys() == values.keys()
    for name, slope in slopes.items():
        step = 5e-4 * (np.sign(slope) + 0.5 * random.normal(size=slope.shape))
        moved = (model.with_parameters(values | {name: values[name] + s}) for s in (step, -step))
        up, down = (loss(own.scores(data.patterns), data.targets)[0].sum() for own in moved)
        assert (up - down) / 2 == pytest.approx((slope * step).sum(), rel=0.02), name
