"""One name for each class, however its labels are spelled."""

import logging
from collections import Counter

from speechmce.io.datasets.listing import DataSet
from speechmce.io.marks.spans import label_key
from speechmce.text.transcripts import words_of
from speechmce.text.words import is_noise, punctuation_around

logger = logging.getLogger(__name__)


def _bare(transcript: str) -> str:
    """Without noises, and without the punctuation around its words."""
    words = [word for word in words_of(transcript) if not is_noise(word)]
    bare = " ".join(word[slice(*punctuation_around(word))] for word in words)
    return bare if bare and label_key(bare) == label_key(" ".join(words)) else transcript


def merge_spellings(data: DataSet) -> None:
    """Give "Yes." and "yes" the commoner spelling, and leave out clips that have no words."""
    counts = Counter(clip.label for clip in data.clips + data.tested)
    if empty := counts.pop("", 0):
        first = next(clip for clip in data.clips + data.tested if not clip.label)
        logger.warning("%d clips have no words and are left out, such as %s.", empty, first)
    bare = {label: _bare(label) if data.transcribed else label for label in counts}
    # Case is meant in a label of one letter, as in the vowels i and I.
    keys = {
        label: label_key(name) if data.transcribed or name[1:] else name
        for label, name in bare.items()
    }
    spellings: dict[str, Counter[str]] = {}
    for label, count in counts.items():
        spellings.setdefault(keys[label], Counter())[bare[label]] += count
    names = {key: max(uses, key=lambda s: (uses[s], -len(s), s)) for key, uses in spellings.items()}
    if not data.transcribed and (merged := [uses for uses in spellings.values() if len(uses) > 1]):
        listed = "; ".join(" and ".join(f'"{name}"' for name in uses) for uses in merged[:5])
        logger.warning("%s: spellings of a label are taken as one, as in %s.", data.source, listed)
    for clips in data.clips, data.tested:
        clips[:] = [clip._replace(label=names[keys[clip.label]]) for clip in clips if clip.label]
