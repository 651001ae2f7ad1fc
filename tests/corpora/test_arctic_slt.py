import shutil

import pytest

from speechmce import SpeechMCEError
from speechmce.corpora import arctic_slt
from speechmce.corpora.locate import locate
from tests.corpora.test_wakewords import record, server  # noqa: F401


def test_it_is_downloaded_and_checked(server, tmp_path, monkeypatch):  # noqa: F811
    home = tmp_path / "source" / "cmu_us_slt_arctic"
    record(home / "wav" / "arctic_a0001.wav")
    (home / "lab").mkdir()
    (home / "lab" / "arctic_a0001.lab").write_text("#\n0.02 125 pau\n0.08 125 s\n")
    shutil.make_archive(tmp_path / "slt", "bztar", tmp_path / "source")
    monkeypatch.setattr(arctic_slt, "URL", f"{server}/slt.tar.bz2")
    with pytest.raises(SpeechMCEError, match="it has 1 sentences"):
        locate("arctic-slt", tmp_path / "corpora")
    monkeypatch.setattr(arctic_slt, "SENTENCES", 1)
    (marks,) = arctic_slt.phones(locate("arctic-slt", tmp_path / "corpora")).values()
    assert marks[-1][1:4] == (0.02, 0.08, "s")


def test_the_benchmark_has_its_tokens(corpora):
    consonants = {*"ptkbdgmnszwry", "ng", "sh", "hh", "jh", "ch"}
    phones = arctic_slt.phones(corpora("arctic-slt") / "arctic-slt")
    tested = [span for path in phones if arctic_slt.is_for_testing(path) for span in phones[path]]
    assert sum(span.label in consonants for span in tested) == 8317
