import json

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.patterns import read_table, train_table
from tests.patterns.support import cloud_table, csv_text

CLEAN = "speaker,f1,f2,label\nann,1.5,-2,a\nbob,,4e2,é\n"
SAVED = {
    "as it is": CLEAN,
    "by Excel": "\ufeff" + CLEAN.replace("\n", ",,\r\n") + ",,,,,\r\n",
    "with decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "with tabs": CLEAN.replace(",", "\t"),
    "under a title": "Vowels of 2024\n\n" + CLEAN,
    "by pandas": ",speaker,f1,f2,label\n0,ann,1.5,-2,a\n1,bob,,400.0,é\n",
    "by hand": 'Speaker , f1, f2, Label\n\nann, 1.5, −2, "a"\n bob, NA, 400, e\u0301 ',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv")
    np.testing.assert_array_equal(table.values, [[1.5, -2], [np.nan, 400]])
    assert [*table.labels, *table.speakers, *table.columns] == ["a", "é", "ann", "bob", "f1", "f2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no patterns"),
        (CLEAN.replace("label", "vowel"), "--label, from: speaker, f1, f2, vowel"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has 5 cells"),
        (CLEAN.replace("1.5", '"1,500"'), 'line 2: "1,500" in column "f1"'),
        (CLEAN.replace(",,", ",1|500,").replace(",", ";").replace("|", ","), "1,500"),
        (CLEAN.replace("4e2", "inf"), 'line 3: "inf" in column "f2"'),
        (CLEAN.replace("f2", "F1"), '2 columns "f1"'),
        (CLEAN.replace("é", ""), 'line 3: column "label" is empty'),
        (CLEAN.replace("é", "a"), "1 class,"),
        ("x,label\n" + "".join(f"{n},{n}\n" for n in range(1001)), "1001 classes"),
    ],
    ids=range(10),
)
def test_a_faulty_table_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    with pytest.raises(SpeechMCEError, match=f"t.csv.*{message}"):
        train_table(tmp_path / "t.csv")


@pytest.fixture
def trained(cli, tmp_path):
    table, model = tmp_path / "t.csv", tmp_path / "t.model"
    table.write_text(csv_text(cloud_table()).replace("label", "vowel"), encoding="utf-8")
    status, out, err = cli("train", table, "-o", model, "--label", "vowel", "--ignore", "x6")
    assert (status, out) == (0, "")
    assert "300 rows of 5 features" in err
    return model, table


def test_recognize_and_evaluate_agree_and_match_columns_by_name(cli, trained):
    model, table = trained
    result = json.loads(cli("evaluate", model, table, "--json")[1])
    assert result["errors"] < 0.2 * result["total"] == 60
    lines = [line.split(",") for line in table.read_text(encoding="utf-8").splitlines()]
    table.write_text("\n".join(",".join(cells[-2::-1]) for cells in lines), encoding="utf-8")
    rows = list(
        map(json.loads, cli("recognize", model, table, "--format", "jsonl")[1].splitlines())
    )
    assert sum(row["label"] != lines[row["line"] - 1][-1] for row in rows) == result["errors"]
    assert ",'=o," in cli("recognize", model, table, "--format", "csv")[1]
    assert "task: table" in cli("info", model)[1]


def test_mistakes_get_a_message_and_lose_nothing(cli, trained, tmp_path):
    model, table = trained
    before, other = table.read_bytes(), tmp_path / "other.csv"
    other.write_bytes(before.replace(b"x2", b"y2"))
    for message, *arguments in [
        ("would be lost", "recognize", model, table, "-o", table),
        ("would be lost", "train", table, "-o", table),
        ("no times", "recognize", model, table, "--format", "ctm"),
        ('no column "x2"', "recognize", model, other),
        ("Give it a CSV", "evaluate", model, tmp_path),
        ('no model "hmm" for a table', "train", table, "-o", model, "--model", "hmm"),
        ("--init does not apply", "train", table, "-o", tmp_path / "new", "--init", model),
        ("--allow-overlap does not", "train", table, "-o", tmp_path / "new", "--allow-overlap"),
        ("--channel does not apply", "recognize", model, table, "--channel", 1),
        ("Only a network's", "train", table, "-o", tmp_path / "new", "--set", "hardening.push=1"),
    ]:
        status, out, err = cli(*arguments)
        assert (status, out) == (1, "")
        assert message in err
    assert table.read_bytes() == before
