"""Every command and its Python twin, on a small input and a large one.

A command is timed as a whole process, beside a script that uses the peer. Its twin is timed warm,
beside the same script's function. Where no peer does the job, the yardstick is the audio's length.
"""

import json
import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import speechmce
from benchmarks.front_end import PLAIN
from benchmarks.harness import Process, Row, Work, timed
from benchmarks.support import peers, workspace
from benchmarks.support.workspace import KEYWORDS, seconds_of
from speechmce import Recognizer, Spotter, Transcriber
from speechmce.io.model_file import task_of

_PLAIN_OPTIONS = "--set", "preemphasis=0", "--set", "remove_dc=false", "--set", "lifter=0"
_ALONE = "--jobs", 1


def _pair(size: str, command: list[object], twin: Work, peer: tuple | float) -> Iterator[Row]:
    """`peer` is its name, then the arguments of its job in `peers`. Or it is seconds of audio."""
    ours: dict[str, Work] = {"command": Process("speechmce", *command), "Python": twin}
    theirs: dict[str, Work | float] = dict.fromkeys(ours, 0.0)
    if isinstance(peer, tuple):
        name, *arguments = map(str, peer)
        theirs["command"] = Process(peers.__name__, command[0], *arguments)
        theirs["Python"] = job = partial(getattr(peers, str(command[0])), *arguments)
        job()
    else:
        name, theirs = "real time", dict.fromkeys(ours, peer)
    twin()
    for way in ours:
        yield timed(f"{command[0]}, {size}, {way}", name, 1, ours[way], theirs[way])


def _features(size: str, home: Path, speech: Path) -> Iterator[Row]:
    command = ["features", speech, "-o", home / "command", *_PLAIN_OPTIONS, *_ALONE]
    twin = partial(speechmce.extract_files, speech, home / "twin", PLAIN.replace(deltas=2), jobs=1)
    yield from _pair(size, command, twin, ("librosa", speech, home / "peer"))
    for path in (home / "twin").glob("*.npy"):
        np.testing.assert_array_equal(np.load(home / "command" / path.name), np.load(path))
        np.testing.assert_allclose(np.load(home / "peer" / path.name), np.load(path), atol=0.5)


def _words(size: str, home: Path, clips: Path, unseen: Path) -> Iterator[Row]:
    model, theirs, peer = home / "words.model", home / "peer.model", "librosa + hmmlearn"
    default, command = (
        partial(speechmce.train, clips, jobs=1),
        ["train", clips, "-o", model, *_ALONE],
    )
    yield from _pair(size, command, default, seconds_of(clips))
    command = ["recognize", model, unseen, *_ALONE]
    yield from _pair(
        size, command, lambda: Recognizer.load(model).recognize(unseen, jobs=1), seconds_of(unseen)
    )

    # The peer does the job of cepstra alone.
    on_cepstra, plain = partial(default, front_end="mfcc"), f"mfcc, {size}"
    trained, command = on_cepstra(), ["train", clips, "-o", model, "--front-end", "mfcc", *_ALONE]
    job = peer, clips, theirs, trained.history["augmented_copies"]
    yield from _pair(plain, command, on_cepstra, job)
    for name in "recognize", "evaluate":

        def twin(name: str = name) -> object:
            return getattr(Recognizer.load(model), name)(unseen, jobs=1)

        yield from _pair(plain, [name, model, unseen, *_ALONE], twin, (peer, theirs, unseen))
    printed = json.loads(Process("speechmce", "evaluate", model, unseen, "--json")())
    assert printed["errors"] == trained.evaluate(unseen).errors
    assert printed["errors"] <= peers.evaluate(str(theirs), str(unseen))
    seconds = seconds_of(unseen)
    yield from _pair(
        size, ["check", unseen, *_ALONE], lambda: speechmce.check(unseen, jobs=1), seconds
    )
    yield from _pair(size, ["info", model], lambda: task_of(model), seconds_of(clips))


def _align(size: str, model: Path, lexicon: Path, speech: Path) -> Iterator[Row]:
    def twin() -> list[str]:
        found = Transcriber.load(model).align(speech, jobs=1)
        return [word.label for one in found for word in one.words]

    command = ["align", model, speech, "--format", "ctm", *_ALONE]
    assert [line.split()[4] for line in Process("speechmce", *command)().splitlines()] == twin()
    yield from _pair(size, command, twin, ("PocketSphinx", lexicon, speech))


def _spotting(
    size: str, home: Path, lexicon: Path, clips: Path, negatives: Path, unseen: Path
) -> Iterator[Row]:
    model, found, listed = home / "spotter.model", home / "found.jsonl", home / "keywords"
    command = ["enroll", clips, "-o", model, *_ALONE, "--negatives", negatives]
    twin = partial(speechmce.enroll, clips, negatives, jobs=1)
    yield from _pair(size, command, twin, seconds_of(clips) + seconds_of(negatives))

    listed.write_text("".join(f"{word} /1e-20/\n" for word in KEYWORDS))
    command = ["spot", model, unseen, "--format", "jsonl", "-o", found, *_ALONE]
    peer = "PocketSphinx", lexicon, listed, unseen
    yield from _pair(size, command, lambda: Spotter.load(model).spot(unseen, jobs=1), peer)
    labels = [json.loads(line)["label"] for line in found.read_text().splitlines()]
    assert labels == [heard.label for heard in Spotter.load(model).spot(unseen)]

    command = ["score", unseen, found, "--json", "--audio", unseen]
    scoring = partial(speechmce.score, unseen, found, audio=unseen)
    assert json.loads(Process("speechmce", *command)())["misses"] == scoring()["misses"]
    yield from _pair(size, command, scoring, seconds_of(unseen))


def _index(size: str, home: Path, speech: Path) -> Iterator[Row]:
    """An index that is there would only be brought up to date, so each run starts without one."""
    out = home / "speech.index"

    class Afresh(Process):
        def __call__(self) -> str:
            printed = super().__call__()
            out.unlink()
            return printed

    def twin() -> None:
        assert speechmce.index(speech, out, jobs=1).encoded
        out.unlink()

    twin()
    command = Afresh("speechmce", "index", speech, "-o", out, *_ALONE)
    yield timed(f"index, {size}, Python", "real time", 1, twin, seconds_of(speech))
    yield timed(f"index, {size}, command", "real time", 1, command, seconds_of(speech))


def _recipe(home: Path) -> Iterator[Row]:
    speechmce.run_recipe("eset", exp=home, stop_stage="corpus")
    command = ["run", "eset", "--exp", home, "--stage", "tokens", *_ALONE]
    twin = partial(speechmce.run_recipe, "eset", exp=home, stage="tokens", jobs=1)
    yield from _pair("eset on demo", command, twin, seconds_of(home / "corpus"))


def rows() -> Iterator[Row]:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        lexicon, aligner = workspace.write_lexicon(root / "words.dic"), root / "strings.model"
        transcribed = workspace.write_speech(root / "transcribed", range(60))
        speechmce.train_strings(transcribed, lexicon=lexicon).save(aligner)
        for size, (voices, tested, utterances) in {
            "small": (3, 1, 1),
            "large": (50, 125, 100),
        }.items():
            home = root / size
            clips = workspace.write_clips(home / "clips", range(voices))
            unseen = workspace.write_clips(home / "unseen", range(1000, 1000 + tested))
            speech = workspace.write_speech(home / "speech", range(2000, 2000 + utterances))
            yield from _features(size, home, speech)
            yield from _words(size, home, clips, unseen)
            yield from _align(size, aligner, lexicon, speech)
            yield from _index(size, home, speech)
            negatives = transcribed if size == "small" else speech
            yield from _spotting(size, home, lexicon, clips, negatives, unseen)
        yield from _recipe(root / "exp")
        clip = next(unseen.rglob("*.wav"))
        ours = Process("speechmce", "recognize", home / "words.model", clip)
        theirs = Process(peers.__name__, "first_mfcc", clip)
        theirs()
        yield timed(
            "Start to first result, recognize, mfcc", "librosa's first MFCC", 2, ours, theirs
        )
