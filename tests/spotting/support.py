"""Synthetic speech with and without keywords."""

import numpy as np

from speechmce.corpora import demo, synthesis

RATE = synthesis.RATE
KEYWORDS = "REPEAT", "SEVEN"
QUICK = ["variation.tokens=200", "rounds=2", "mined=100"]
_OTHER_WORDS = [word for word in demo.LEXICON if word not in KEYWORDS]


def _speak(words, voice):
    random = np.random.default_rng(voice)
    phones = [phone for word in words for phone in demo.LEXICON[word].split()]
    speaker = synthesis.Voice.draw(random)._replace(noise=0.003)
    return synthesis.speak([*phones, "SIL"], speaker, random)


def chatter(voices):
    scripts = (np.random.default_rng(voice).choice(_OTHER_WORDS, 8) for voice in voices)
    return np.concatenate([_speak(*pair)[0] for pair in zip(scripts, voices, strict=True)])


def recording(voices):
    """Each voice says a keyword between other words. Returns the samples and the marks."""
    parts, marks = [], []
    for voice in voices:
        keyword = KEYWORDS[voice % 2]
        samples, ends = _speak(["GO", "FIVE", keyword, "NINE", "A"], voice)
        offset, phones = sum(map(len, parts)), len(demo.LEXICON[keyword].split())
        marks.append((keyword, (offset + ends[4]) / RATE, (offset + ends[4 + phones]) / RATE))
        parts.append(samples)
    return np.concatenate(parts).astype(np.float32), marks


def assert_found(detections, marks):
    assert [found.label for found in detections] == [label for label, _, _ in marks]
    times = [(found.start, found.end) for found in detections]
    np.testing.assert_allclose(times, [mark[1:] for mark in marks], atol=0.15)
