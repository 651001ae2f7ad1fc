"""English phone models in place of another lexicon's: a cross-language seed for training."""

import unicodedata
from dataclasses import replace

from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import UNKNOWN_SPEECH, Vocabulary
from speechmce.io.model_file import BUILT_IN_MODELS

# For each English phone, the letters of IPA, SAMPA and the Latin alphabet that sound most like it.
_LETTERS = {
    "AA": "aɑɒ", "AE": "æ{", "AH": "əʌɐ@", "AO": "ɔ", "B": "bβɓ", "CH": "ʧʨ", "D": "dɖɗɟɾ",
    "DH": "ð", "EH": "eɛ", "ER": "øœɜɝɚ", "F": "fɸ", "G": "gɡɣ", "HH": "hxχɦħʔ", "IH": "ɪɨʏɯ",
    "IY": "iy", "JH": "ʤʥ", "K": "kcq", "L": "lɫʎɭ", "M": "mɱ", "N": "nɲɳ", "NG": "ŋ", "OW": "o",
    "P": "p", "R": "rɹʁʀɻ", "S": "s", "SH": "ʃʂɕ", "T": "tʈ", "TH": "θ", "UH": "ʊ", "UW": "uʉ",
    "V": "vʋ", "W": "wɥ", "Y": "jʝ", "Z": "z", "ZH": "ʒʐʑ",
}  # fmt: skip
_NEAREST = {letter: phone for phone, letters in _LETTERS.items() for letter in letters}


def borrowed_english(vocabulary: Vocabulary) -> Transcriber:
    """The built-in model, with each word of `vocabulary` said in the nearest English phones.

    Where there are no phones, a word's letters stand for them. That is enough to find its place.
    """
    english = Transcriber.load(BUILT_IN_MODELS["english"], dictionary=False)

    def nearest(symbol: str) -> str | None:
        if vocabulary.has_phones and symbol.upper() in english.vocabulary.numbers:
            return symbol.upper()
        letters = unicodedata.normalize("NFD", symbol.lower())
        return next((_NEAREST[letter] for letter in letters if letter in _NEAREST), None)

    def said(symbols: str | tuple[str, ...]) -> tuple[str, ...]:
        phones = () if symbols == (UNKNOWN_SPEECH,) else tuple(filter(None, map(nearest, symbols)))
        return phones or (UNKNOWN_SPEECH,)

    lexicon = {
        word: list(map(said, ways)) if vocabulary.has_phones else [said(word)]
        for word, ways in vocabulary.lexicon.items()
    }
    return replace(english, vocabulary=replace(english.vocabulary, lexicon=lexicon))
