"""Training the models of words: the conventional start, then MSPE on mined false alarms."""

import numpy as np

from speechmce import mce
from speechmce.arrays import Floats, Ints
from speechmce.features.feature_set import NO_CLASS, FeatureSet
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.mspe import Blocks, BlockSpotter, descend
from speechmce.spotting.training import initialise
from speechmce.spotting.training.augmentation import FEW_CLIPS, MARGIN_MS, add_drift
from speechmce.spotting.training.mining import mine
from speechmce.spotting.training.settings import SpotterSettings
from speechmce.spotting.training.word_data import is_background

# For each kind, how it is fitted, and from at most how many frames of other sound.
STARTS = {
    "dtw": (initialise.fit_templates, 30_000),
    "hmm": (initialise.fit_gaussians, 30_000),
    "neural": (initialise.fit_hybrid, 500_000),
}
_MOST_BACKGROUND_VALUES, _HARD_NEGATIVE_SHARE = 30_000_000, 0.2
_USUAL_LENGTHS = 0.6, 1.5  # As shares of a keyword's median.
_MANY_CLIPS = 60


def _sample(features: FeatureSet, count: float, random: np.random.Generator) -> Floats:
    """Up to `count` random frames. They are read in order, which is quicker from a disk."""
    starts, lengths = features.tokens.starts, features.tokens.lengths
    ends = lengths.cumsum()
    places = np.sort(random.choice(lengths.sum(), min(round(count), lengths.sum()), replace=False))
    return features.frames_at(
        places + (starts - ends + lengths)[ends.searchsorted(places, "right")]
    )


def fit_start(features: FeatureSet, settings: SpotterSettings, seed: int) -> Keywords:
    """The conventional model, from each keyword's tokens without margins or odd lengths."""
    (fit, count), random = STARTS[settings.model], np.random.default_rng(seed)
    count = min(count, _MOST_BACKGROUND_VALUES // features.tokens.dimensions)
    background, margin = is_background(features), features.front_end.frames_in(MARGIN_MS)
    hard = features[~background & (features.targets == NO_CLASS)]
    others = np.concatenate([
        _sample(features[background], count * (1 - _HARD_NEGATIVE_SHARE), random),
        _sample(hard, count * _HARD_NEGATIVE_SHARE, random),
    ])  # fmt: skip
    random.shuffle(others)
    words = []
    for keyword in range(features.targets.max() + 1):
        tokens = features.tokens[features.targets == keyword]
        tokens = features.segments(tokens.starts + margin, tokens.starts + tokens.lengths - margin)
        shares = tokens.lengths / np.sort(tokens.lengths)[len(tokens) // 2]
        words.append(tokens[(shares >= _USUAL_LENGTHS[0]) & (shares <= _USUAL_LENGTHS[1])])
    return fit(words, others, getattr(settings, settings.model), seed)  # type: ignore[operator]


def best_scores(keywords: Keywords, blocks: Blocks, xi: float = np.inf) -> Floats:
    return BlockSpotter(keywords, np.zeros(keywords.count), xi).scores(blocks)[:, 1]


def _halfway(keywords: Keywords, data: mce.Examples, xi: float) -> Floats:
    """Thresholds to start from: between each keyword's median token and median false alarm."""
    scores, thresholds = best_scores(keywords, data.patterns, xi), []
    for keyword in range(keywords.count):
        sides = (scores[(data.patterns.keywords == keyword) & (data.targets == t)] for t in (0, 1))
        thresholds.append(np.mean([np.median(side) for side in sides if len(side)] or [0]))
    return np.array(thresholds)


def train_mspe(
    start: Keywords, features: FeatureSet, clips: Ints, settings: SpotterSettings, seed: int
) -> Keywords:
    """MSPE on the keywords' tokens and on mined false alarms. `clips` counts each keyword's."""
    front_end, random = features.front_end, np.random.default_rng(seed)
    drifts = settings.variation.wobble * np.sqrt(np.minimum(FEW_CLIPS / clips, 1))
    wait, margin = front_end.frames_in(settings.wait_ms), front_end.frames_in(MARGIN_MS / 2)
    spans = [features.marks]  # Rows of start, stop and keyword. The false alarms follow.

    def examples(keywords: Keywords, done: int) -> tuple[mce.Examples, Floats]:
        # Earlier false alarms stay, or a model drifts back to making them.
        for keyword, found in enumerate(mine(keywords, features, wait, most=settings.mined)):
            spans.append(np.insert(np.add(found.spans, [-margin, margin]), 2, keyword, axis=1))
        starts, stops, owners = np.concatenate(spans).T
        segments = features.segments(starts, stops)
        blocks = Blocks(Sequences.from_stack(segments.stacked(), segments.lengths), owners)
        add_drift(blocks.frames, drifts[owners], front_end, random)
        data = mce.Examples(blocks, (np.arange(len(owners)) < len(features.marks)).astype(int))
        return data, _halfway(keywords, data, settings.xi)

    # Long steps would fit the voices of a few clips too closely.
    step = settings.descent.step * min(1, np.sqrt(np.median(clips) / _MANY_CLIPS))
    model, descent = (
        BlockSpotter(start, np.zeros(start.count), settings.xi),
        settings.descent.replace(step=step),
    )
    return descend(model, examples, settings.mspe, descent, settings.rounds, seed).keywords
