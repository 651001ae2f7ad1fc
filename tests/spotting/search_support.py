"""Small models for typed search. They never hear SEVEN, and their lexicon lacks it."""

from dataclasses import replace
from functools import cache

import numpy as np
import soundfile

import speechmce
from speechmce.archive.phone_network import PhoneMargins
from speechmce.corpora import demo
from speechmce.features import Augmentation
from speechmce.io.clips import Clip
from speechmce.search import network_training
from speechmce.search.training import network_extras
from tests.spotting.support import RATE, speak_words

QUICK_STRINGS = [
    "augmentation.copies=0",
    "units.gaussians=2",
    "units.rounds=4",
    "mce.descent.epochs=0",
]


_WORDS = ["GO", "FIVE", "REPEAT", "NINE", "A", "ONE", "HELP", "STOP"]


@cache
def clips_in(root):
    clips = []
    for voice in range(500, 550):
        words = np.random.default_rng(voice).choice(_WORDS, 6)
        soundfile.write(root / f"{voice}.wav", speak_words(words, voice)[0], RATE)
        clips.append(Clip(root / f"{voice}.wav", " ".join(words), str(voice)))
    return clips


def train_hmms(root):
    lines = (f"{word} {demo.LEXICON[word]}\n" for word in _WORDS)
    clips = clips_in(root)
    (root / "words.dic").write_text("".join(lines))
    speechmce.train_strings(clips, lexicon=root / "words.dic", settings=QUICK_STRINGS).save(
        root / "model"
    )
    return root / "model"


def add_network(model):
    transcriber, encoder = speechmce.Transcriber.load(model), speechmce.load_encoder()
    marks, phones = transcriber.align(clips_in(model.parent)), transcriber.vocabulary.phones
    training, unseen = marks[:-15], marks[-15:]
    frames, targets = network_training.labelled_frames(training, encoder, phones, Augmentation())
    settings = network_training.PhoneNetworkSettings(hidden=48, epochs=80, step=0.01, dropout=0)
    network = network_training.fit_phone_network(encoder, frames, targets, len(phones), settings)
    extras = network_extras(transcriber, PhoneMargins(encoder, network), training, unseen, words=6)
    path = model.with_name("network.model")
    replace(transcriber, extras=transcriber.extras | extras).save(path)
    return path
