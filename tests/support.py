"""Data that the tests make for themselves."""

import numpy as np
import soundfile
import soxr

from speechmce.corpora import demo, synthesis
from speechmce.io.clips import Clip
from speechmce.sequences import Sequences

WORDS = ("GO", "SEVEN", "STOP")
FILLERS = ["ONE", "TWO", "FOUR", "NINE", "HELP", "ENTER"]


def tracks(count=60, classes=3, dimensions=5, lengths=(6, 20), apart=1.0, seed=0):
    """Noisy tokens along a track for each class, and their classes."""
    random = np.random.default_rng(seed)
    shared = np.random.default_rng(0).normal(size=(1 + classes, 4, dimensions))
    targets, tokens = np.arange(count) % classes, []
    for target in targets:
        steps = np.sort(random.integers(4, size=random.integers(*lengths)))
        track = shared[0] + apart * shared[1 + target]
        tokens.append(track[steps] + random.normal(size=(len(steps), dimensions)))
    return Sequences.of(tokens), targets


def say(word, voice, rate=synthesis.RATE):
    """A word in a quiet room, with no silence around it."""
    random = np.random.default_rng(voice)
    speaker = synthesis.Voice.draw(random)._replace(noise=0.003)
    samples, _ = synthesis.speak(demo.LEXICON[word].split(), speaker, random)
    return soxr.resample(samples, synthesis.RATE, rate).astype(np.float32)


def write_words(folder, voices, words=WORDS, rate=synthesis.RATE, change=lambda samples: samples):
    for word in words:
        (folder / word).mkdir(parents=True, exist_ok=True)
        for voice in voices:
            soundfile.write(folder / word / f"{voice}.wav", change(say(word, voice, rate)), rate)
    return folder


def write_speech(folder, voices, words):
    folder.mkdir()
    for voice in voices:
        random = np.random.default_rng(voice)
        said = random.permutation(words).tolist()
        phones = [phone for word in said for phone in demo.LEXICON[word].split()]
        samples, _ = synthesis.speak(["SIL", *phones, "SIL"], synthesis.Voice.draw(random), random)
        soundfile.write(folder / f"{voice}.wav", samples, synthesis.RATE)
        (folder / f"{voice}.txt").write_text(" ".join(said))
    return folder


def write_background(folder):
    """As `default_clips` gives it: speech with transcripts, and other sounds."""
    paths = sorted(write_speech(folder / "speech", range(500, 524), FILLERS).glob("*.wav"))
    random, sounds = np.random.default_rng(0), [folder / f"{number}.wav" for number in range(3)]
    for path in sounds:
        soundfile.write(path, random.normal(0, 0.05, 20_000), synthesis.RATE)
    speech = [Clip(path, path.with_suffix(".txt").read_text()) for path in paths]
    # Words amid silence, which a random encoder would otherwise take for any keyword amid silence.
    alone = write_words(folder, range(540, 546), FILLERS, change=lambda said: np.pad(said, 8000))
    speech += [Clip(path, word) for word in FILLERS for path in sorted((alone / word).iterdir())]
    return speech, list(map(Clip, sounds))
