import shutil

import pytest

import speechmce
from speechmce.corpora import demo, sphinx

QUICK = ["augmentation.copies=0", "units.gaussians=2", "units.rounds=5", "mce.descent.epochs=1"]


@pytest.fixture(scope="package")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    demo.synthesise(folder, speakers=16, jobs=1)
    return folder


@pytest.fixture(scope="package")
def transcribed(corpus, tmp_path_factory):
    """The corpus as a user has it: a folder for each part, with a .txt beside each recording."""
    root = tmp_path_factory.mktemp("transcribed")
    for part in "train", "test":
        (root / part).mkdir()
        for clip in sphinx.utterances(corpus, part):
            shutil.copy(clip.path, root / part)
            (root / part / f"{clip.path.stem}.txt").write_text(clip.label.capitalize() + ".\n")
    return root


@pytest.fixture(scope="package")
def transcriber(corpus):
    clips = sphinx.utterances(corpus, "train")
    return speechmce.train_strings(clips, lexicon=corpus / "etc/demo.dic", settings=QUICK, jobs=1)


@pytest.fixture(scope="package")
def model(transcriber, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "strings.model"
    transcriber.save(path)
    return path
