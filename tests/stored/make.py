"""Adds a small model of each kind that has none here, with the answers that it gives.

A model that is here is never made again: it stands for the files that users already have.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

import speechmce
from speechmce.archive.index_file import Codec, opened
from speechmce.corpora import demo
from speechmce.features.feature_set import FeatureSet
from speechmce.io.model_file import task_of
from speechmce.models.metric_hmm import MetricHMMSettings
from speechmce.patterns import TableClassifier, train_table
from speechmce.words.training import fit_baseline
from tests.support import WORDS, say, write_words
from tests.tiny_encoder import random_phone_network, write_tiny_encoder

HERE = Path(__file__).parent
SPEECH = HERE / "seven.flac"
INDEX = HERE / "tiny.index"
ROWS = np.random.RandomState(0).normal(size=(30, 3)) + np.arange(30)[:, None] % 3


def answers(model):
    """Labels and numbers that depend on all of a model."""
    task = task_of(model)
    if task == "table":
        classifier = TableClassifier.load(model)
        return [classifier.classify(ROWS[:3]), classifier.probabilities(ROWS[:3]).ravel().tolist()]
    if task == "spotter":
        found = speechmce.Spotter.load(model).spot(SPEECH, top=1)
    else:
        kind = speechmce.Recognizer if task == "words" else speechmce.Transcriber
        found = kind.load(model).recognize(SPEECH)
    labels = [heard.label + "?" * heard.near_miss for heard in found]
    return [labels, [value for heard in found for value in (heard.score, heard.start, heard.end)]]


def _makers(scratch):
    clips = write_words(scratch / "clips", range(4))
    table, lexicon = scratch / "table.csv", scratch / "words.dic"
    rows = (f"{n % 3},{','.join(map(str, row))}\n" for n, row in enumerate(ROWS))
    table.write_text("label,x,y,z\n" + "".join(rows))
    lexicon.write_text("".join(f"{word} {demo.LEXICON[word]}\n" for word in WORDS))
    negatives = write_words(scratch / "other", range(10), ["ONE", "TWO", "HELP", "NINE"])
    demo.synthesise(scratch / "demo", 3)
    narrow = ["front_end.cepstra=6", "front_end.deltas=1", "hmm.states=5"]
    live = ["front_end.cepstra=6"]

    def metric_hmm():
        front_end = words("hmm").front_end.replace(deltas=0)
        features = FeatureSet.extract(speechmce.read_data(clips).clips, front_end)
        return fit_baseline(features, MetricHMMSettings())

    def words(kind):
        return speechmce.train(clips, model=kind, front_end="mfcc", settings=narrow)

    def combined(_):
        encoder = write_tiny_encoder(scratch / "encoder")
        return speechmce.train(clips, encoder=encoder, settings=[*narrow, "encoder.states=2"])

    def keywords(kind):
        settings = [*live, "hmm.gaussians=1", "hmm.background=4", "neural.hidden=[16]", "rounds=1"]
        return speechmce.enroll(clips, negatives, keywords=["SEVEN"], model=kind, settings=settings)

    def chain(_):
        encoder = speechmce.load_encoder(write_tiny_encoder(scratch / "encoder"))
        options = {"front_end": encoder, "settings": ["background=never"], "fa_per_hour": 30}
        return speechmce.enroll(clips, negatives, keywords=["SEVEN"], **options)

    def phonemes(kind):
        settings = [*live, "network.hidden=[8]", "pbmec.prototypes=2", "rounds=1"]
        options = {"tier": "phones", "keywords": ["S", "N"], "model": kind, "settings": settings}
        return speechmce.enroll(scratch / "demo", front_end="mfcc", **options)

    def joined(_):
        options = {"tier": "phones", "keywords": ["S", "N"], "settings": ["network.hidden=[8]"]}
        return speechmce.enroll(
            scratch / "demo", encoder=write_tiny_encoder(scratch / "tiny"), **options
        )

    def strings(_):
        settings = ["units.gaussians=1", "units.dimensions=8", "units.reach=1"]
        return speechmce.train_strings(clips, lexicon=lexicon, settings=settings)

    return {
        "words": {
            "hmm": words,
            "dtw": words,
            "pbmec": words,
            "metric-hmm": lambda _: metric_hmm(),
            "combined": combined,
        },
        "strings": {"hmm": strings},
        "spotter": {
            "chain": chain,
            "neural": keywords,
            "hmm": keywords,
            "dtw": keywords,
            "network": phonemes,
            "pbmec": phonemes,
            "network-joined": joined,
        },
        "table": {
            "dmd": lambda _: train_table(table),
            "lvq": lambda _: train_table(table, model="lvq"),
            "network": lambda _: train_table(table, model="mlp", settings=["network.hidden=[4]"]),
        },
    }


def index_answers(index):
    """Where an example is found in an index, and a sample of both kinds of its frames."""
    (best,) = speechmce.search_by_example(SPEECH, index, top=1, front_end="encoder")
    with opened(index) as database:
        codec, (row,) = Codec.read(database), database.execute("SELECT * FROM chunks")
    frames = np.hstack([codec.margins(row[2]), codec.frames(row[3])])
    return [best.file.name, [best.start, best.end, *frames[::5, ::7].ravel().tolist()]]


def _make_index(scratch):
    """From a copy of the speech in no lasting place, so that the index names no real folder."""
    with (
        mock.patch.dict(os.environ, SPEECHMCE_ENCODER=str(write_tiny_encoder(scratch / "tiny"))),
        mock.patch("speechmce.archive.phone_network.english_network", random_phone_network),
    ):
        speechmce.index(shutil.copy(SPEECH, scratch / "said.flac"), scratch / INDEX.name)
        shutil.copy(scratch / INDEX.name, INDEX)
        INDEX.with_suffix(".json").write_text(json.dumps(index_answers(INDEX)) + "\n")


def main():
    if not SPEECH.exists():
        soundfile.write(SPEECH, np.pad(say("SEVEN", 1), 3000), 16_000)
    with tempfile.TemporaryDirectory() as scratch:
        for task, kinds in _makers(Path(scratch)).items():
            for kind, make in kinds.items():
                if not (model := HERE / f"{task}-{kind}.model").exists():
                    make(kind).save(model)
                    model.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
        if not INDEX.exists():
            _make_index(Path(scratch))


if __name__ == "__main__":
    main()
