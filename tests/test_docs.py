"""Runs the manual's `sh` and `python` blocks, page by page, and follows its links."""

import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce.corpora import demo
from tests.support import FILLERS, WORDS, say, write_speech

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, languages="sh|python"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory, training_clips, unseen_clips):
    """The files that the examples name."""
    home = tmp_path_factory.mktemp("reader")
    shutil.copytree(training_clips, home / "clips")
    shutil.copytree(unseen_clips, home / "new-clips")
    shutil.copy(unseen_clips / "SEVEN/100.wav", home / "query.wav")
    write_speech(home / "negatives", range(200, 220), FILLERS)
    write_speech(home / "speech", range(300, 312), [*WORDS, *FILLERS])
    write_speech(home / "new-speech", range(400, 402), [*WORDS, *FILLERS])
    (home / "new.arpa").write_text(
        "\\data\\\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 ONE\n-2 TWO\n\\end\\\n"
    )
    for seed, name in enumerate(["table.csv", "new-table.csv"]):
        rows = np.random.default_rng(seed).normal(size=(60, 2)) + np.arange(60)[:, None] % 3
        lines = (f"{n % 3},{x},{y}\n" for n, (x, y) in enumerate(rows))
        (home / name).write_text("label,x,y\n" + "".join(lines))
    (home / "words.dic").write_text("".join(f"{w} {p}\n" for w, p in demo.LEXICON.items()))
    (home / "recordings").mkdir()
    takes = [(word, np.pad(say(word, voice), 4000)) for voice in range(20, 24) for word in WORDS]
    soundfile.write(home / "recordings/a.wav", np.concatenate([s for _, s in takes]), 16_000)
    ends = np.cumsum([len(samples) for _, samples in takes]) / 16_000
    marks = zip(takes, ends, strict=True)
    lines = (f"{end - len(s) / 16_000 + 0.25}\t{end - 0.25}\t{word}\n" for (word, s), end in marks)
    (home / "recordings/a.txt").write_text("".join(lines))
    return home


@pytest.mark.parametrize("page", list(filter(blocks, MANUAL)), ids=lambda page: page.name)
@pytest.mark.usefixtures("small_cmudict")
def test_the_examples_run(page, readers_files, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "home"))
    names = {}
    for language, text in blocks(page):
        if language == "python" and "def run(exp" in text:
            Path("mine").mkdir()
            Path("mine/run.py").write_text(text)
            Path("mine/conf.toml").touch()
            assert speechmce.run_recipe("./mine")["systems"]
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                status, _, messages = cli(*arguments)
                assert (program, status) == ("speechmce", 0), (line, messages)


@pytest.mark.parametrize(
    "page",
    [*MANUAL, *ROOT.glob("recipes/*/*.md"), ROOT / "corpora/README.md", ROOT / "exp/README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_functions_that_the_method_names_exist():
    text = (ROOT / "docs/method.md").read_text("utf-8")
    names = re.findall(r"`((?:mce|models|kernels|spotting|decoding)\.\w+\.[\w.]+)`", text)
    assert len(names) > 20
    for name in names:
        pkgutil.resolve_name(f"speechmce.{name}")
