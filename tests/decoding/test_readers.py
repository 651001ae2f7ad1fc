import math

import pytest

from speechmce import SpeechMCEError
from speechmce.decoding.vocabulary import MOST_WORDS, Vocabulary
from speechmce.io.arpa import LanguageModel, read_arpa
from speechmce.io.lexicon import read_lexicon

BIGRAM = """A description, which names \\1-grams: as some toolkits do.

\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-1 </s>
-99 <s> -0.5
-2 <UNK>
-0.5\tgo\t-0.25
-1e0 stop

\\2-grams:
-0.1 <s> go
-0.2 go stop

\\end\\
"""


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "file").write_bytes(text.encode())
        return tmp_path / "file"

    return write


def test_lexicon_has_variants_and_no_comments_or_stress(written):
    text = (
        "\ufeff;;; CMUdict\r\nREAD  R EH1 D\r\nREAD(2)\tR IY1 D # a verb\r\n\r\nREAD R EH0 D\r\n"
        "#HASH HH AE1 SH\ncafe\u0301 k a f e\n妈 m a1"
    )
    assert read_lexicon(written(text)) == {
        "READ": [("R", "EH", "D"), ("R", "IY", "D")],
        "#HASH": [("HH", "AE", "SH")],
        "café": [("k", "a", "f", "e")],
        "妈": [("m", "a1")],
    }


def test_every_bad_line_of_a_lexicon_is_named(written):
    with pytest.raises(SpeechMCEError, match=r'line 2: "STOP"(.|\n)*line 3: "NO 1.5 N OW"'):
        read_lexicon(written("GO G OW\nSTOP\nNO 1.5 N OW\n"))
    with pytest.raises(SpeechMCEError, match="has no words"):
        read_lexicon(written(";;; nothing\n"))


GO, YES = {"go": [("g", "ow")]}, {"yes": [("y", "eh", "s")]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Montreal Forced Aligner
        ("go\t0.99\t0.05\t1.0\t1.2\tg ow\nyes\ty eh s", GO | YES),
        ("go\t1\tg ow\nlos angeles\tl o s", GO | {"los angeles": [("l", "o", "s")]}),
        ("go\tg ow\nformula 1\tf o", GO | {"formula 1": [("f", "o")]}),
        ("go\tg ow\nvitamin g\t0.5\tv g", GO | {"vitamin g": [("v", "g")]}),
        ('"go"\t"0.5"\t"g ow"', GO),
        ('go\t"g o\nno\t"n o', {"go": [('"g', "o")], "no": [('"n', "o")]}),
        ("\tgo g ow\n\tyes y eh s", GO | YES),
        ("go\tg ow\n\t# a note\n\tyes\ty eh s", GO | YES),
        # Kaldi
        ("go 1.0\tg ow\nyes 1e-05\ty eh s #1", GO | YES),
        ("go 1 g ow\nyes 0.5 0.2 1 1.03 y eh s", GO | YES),
        ("go\tg\tow\nyes y\teh s\ny y", GO | YES | {"y": [("y",)]}),
        ("[noise] [noise]\n<unk> SPN", {"[noise]": [("[noise]",)], "<unk>": [("SPN",)]}),
        # HTK
        ("go [go] 0.5 g ow sp\ngo [go] g ow sil\nyes [] y eh s\n!NULL []", GO | YES),
        ('\\\'em m\n"a b" [a b] b', {"'em": [("m",)], "a b": [("b",)]}),
        ("caf\\303\\251 k", {"café": [("k",)]}),
        # CMUdict's quotes are letters, and SAMPA's digits are vowels.
        ("'EM M\n\"QUOTE K", {"'EM": [("M",)], '"QUOTE': [("K",)]}),
        ("oeuf 9 f\ny 1 t\nty t 1", {"oeuf": [("9", "f")], "y": [("1", "t")], "ty": [("t", "1")]}),
        ("oeuf 1.0 9 f", {"oeuf": [("9", "f")]}),
    ],
)
def test_lexicons_are_read_as_their_owners_write_them(written, text, expected):
    assert read_lexicon(written(text)) == expected


@pytest.mark.parametrize("text", ["go 0.5", "go g ow 0.5", "go\tg ow\tverb", "caf\\351 k"])
def test_what_is_not_a_phone_never_becomes_one(written, text):
    with pytest.raises(SpeechMCEError, match="line 1"):
        read_lexicon(written(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("go,g ow", "commas"),
        ("go;0.5;g ow", "commas"),
        ("g ow\tgo", "Swap"),
        ("go\t1.0\tg ow\n\t0.5\tg ah", "line 2: the word's cell is empty"),
        ("go\tg ow\n\tg ah", "line 2: the word's cell is empty"),
        ("go\tg ow\t\n\tg ah\t", "line 2: the word's cell is empty"),
        ("go\t1\tg ow\n\t1\tg ah", "line 2: the word's cell is empty"),
        ('go\tg ow\n"new york\ncity"\tn uw', "line 2: .* line break"),
        ('go\tg ow\nyes\t"y eh\ns ah"', "line 2: .* line break"),
    ],
)
def test_a_table_in_another_layout_is_refused(written, text, message):
    with pytest.raises(SpeechMCEError, match=message):
        read_lexicon(written(text))


@pytest.mark.parametrize("entries", ["go g ow\nyes y eh s", "go\t0.5\tg ow\nyes\t1\ty eh s"])
@pytest.mark.parametrize(
    "title", ["Harbour report\t\n\t", "word\tphones", "My words\nSecond draft", "Wörter (Entwurf)"]
)
def test_a_title_is_not_an_entry(written, title, entries):
    with pytest.raises(SpeechMCEError, match=f'begins with "{title[:4]}.*title'):
        read_lexicon(written(f"{title}\n{entries}"))
    commented = "".join(f";;; {line}\n" for line in title.split("\n"))
    assert read_lexicon(written(commented + entries)) == GO | YES


@pytest.mark.parametrize(
    "text",
    [
        "stop stop\ngo go",
        "<unk> garbage\ngo g ow",
        "装 zh uang",
        "装 zh uang\n妈 m a\n想 x iang",
        ";;;\n装 zh uang\n妈 m a",
        "fire f aɪəɹ\ngo g oʊ",
    ],
)
def test_a_first_entry_with_long_phones_is_no_title(written, text):
    word, *phones = text.removeprefix(";;;\n").split("\n")[0].split()
    assert read_lexicon(written(text))[word] == [tuple(phones)]


@pytest.mark.parametrize("read", [read_lexicon, read_arpa])
def test_colour_codes_are_never_read_as_letters(written, read):
    with pytest.raises(SpeechMCEError, match="line 2 has a terminal's colour codes"):
        read(written(";;; Guesses\n\x1b[32m;;; Correct the phones\x1b[0m\ngo\tg ow\n"))


def test_several_lexicons_are_all_kept(tmp_path):
    (tmp_path / "a").write_text("GO g ow\nUS y uw\n")
    (tmp_path / "b").write_text("go g ah\nyes y eh s\nUS y uw\nus ah s\n")
    assert read_lexicon([tmp_path / "a", str(tmp_path / "b")]) == YES | {
        "GO": [("g", "ow"), ("g", "ah")],
        "US": [("y", "uw")],
        "us": [("ah", "s")],
    }


def test_a_listed_bigram_is_never_beaten_by_backing_off(written):
    model = read_arpa(written(BIGRAM.replace("-0.2 go stop", "-6 go stop")))
    assert model.log_probability(["go", "stop"]) == pytest.approx(-7.1 * math.log(10))


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("<s>", "<S>"), ("</s>", "!EXIT"), ("-99", "-inf")]
)
def test_a_bigram_model_backs_off(written, old, new):
    model = read_arpa(written(BIGRAM.replace(old, new)))
    assert model.words == ["go", "stop"]
    strings = {"go stop": -0.1 - 0.2 - 1, "stop go": (-0.5 - 1) - 0.5 + (-0.25 - 1)}
    for text, log10 in strings.items():
        assert model.log_probability(text.split()) == pytest.approx(log10 * math.log(10))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\end\\", "", "not a whole ARPA model"),
        ("\\data\\", "", "not a whole ARPA model"),
        ("\\end\\", "\\3-grams:\n-1 go go go\n\\end\\", "has 3-grams"),
        ("-0.2 go stop", "-0.2 go", "line 16"),
        ("-0.2 go", "nan go", "line 16"),
        ("-1e0", "0.5", "line 12"),
        ("go stop", "go home", 'line 16: "home" is not among the 1-grams'),
        ("-0.2 go stop", "-0.2 <s> go", 'line 16: "<s> go" has two probabilities'),
    ],
)
def test_a_bad_language_model_is_refused(written, old, new, message):
    with pytest.raises(SpeechMCEError, match=message):
        read_arpa(written(BIGRAM.replace(old, new)))


def test_a_language_must_have_words_that_can_be_said_and_not_too_many(caplog):
    words = [f"w{number}" for number in range(MOST_WORDS + 1)]
    vocabulary = Vocabulary({word: [("x",)] for word in words}, ["<sil>", "x"])
    for listed, message in (["yak"], "no word that"), (words, "the search takes"):
        with pytest.raises(SpeechMCEError, match=message):
            vocabulary.check_language(LanguageModel.word_loop(listed), "my.lm")
    vocabulary.check_language(LanguageModel.word_loop(["w1", "yak"]), "my.lm")
    assert "left out: yak" in caplog.text


def test_a_lexicon_past_the_limit_is_refused(tmp_path):
    (tmp_path / "huge.dic").write_text("A AH\n" * 2_000_001)
    with pytest.raises(SpeechMCEError, match=r"huge\.dic is over the limit"):
        read_lexicon(tmp_path / "huge.dic")
