"""An n-gram model of numbered tokens, with modified Kneser-Ney smoothing (Chen and Goodman)."""

import numpy as np

from speechmce.arrays import Floats, Ints

# For n-grams counted 0, 1, 2 and more times. Estimates from the counts of counts need more data
# than a small lexicon has, and are no better on a large one.
DISCOUNTS = np.array([0.0, 0.9, 1.5, 2.0])


def ngram_tree(tokens: Ints, order: int) -> tuple[Ints, Floats]:
    """The n-grams and their logs, laid out as `kernels.graphones.search_graphones` takes them.

    tokens: strings of the numbers from 1 up, all of which occur. A 0 comes before and after each.
    """
    kinds = int(tokens.max()) + 1
    # From the 1-grams up: the context, last token, shorter form and count of each n-gram.
    parents, lasts = [np.zeros(kinds, int)], [np.arange(kinds)]
    shorter, counts = [np.zeros(kinds, int)], [np.bincount(tokens[1:])]
    firsts = [1, 1 + kinds]
    places, ending = np.arange(len(tokens)), tokens + 1  # The n-gram that ends at each place.
    for length in range(2, order + 1):
        longer = np.flatnonzero(places[1:] == places[:-1] + 1) + 1
        if length > 2:  # No n-gram runs on into the next string.
            longer = longer[tokens[places[longer] - 1] != 0]
        places = places[longer]
        keys, numbers = np.unique(ending[longer - 1] * kinds + tokens[places], return_inverse=True)
        suffixes = np.zeros(len(keys), int)
        suffixes[numbers] = ending[longer]
        # Below the top order an n-gram counts the tokens seen before it, unless it starts a string.
        contexts = np.bincount(suffixes - firsts[-2], minlength=len(counts[-1]))
        counts[-1] = np.where(contexts > 0, contexts, counts[-1])
        parents.append(keys // kinds)
        lasts.append(keys % kinds)
        shorter.append(suffixes)
        counts.append(np.bincount(numbers))
        ending = numbers + firsts[-1]
        firsts.append(firsts[-1] + len(keys))
    total = firsts[-1]
    probabilities, backoffs = np.full(total + 1, 1 / kinds), np.ones(total + 1)
    for parent, suffix, count, first in zip(parents, shorter, counts, firsts, strict=False):
        discount = DISCOUNTS[np.minimum(count, len(DISCOUNTS) - 1)]
        seen = np.bincount(parent, count)[parent]
        backoffs[parent] = freed = np.bincount(parent, discount)[parent] / seen
        smoothed = (count - discount) / seen + freed * probabilities[suffix]
        probabilities[first : first + len(smoothed)] = smoothed
    ngrams = np.zeros((3, total + 1), np.int32)
    ngrams[0, 1:-1], ngrams[2, 1:-1] = np.concatenate(lasts), np.concatenate(shorter)
    ngrams[1] = 1 + np.r_[0, np.cumsum(np.bincount(np.concatenate(parents), minlength=total))]
    return ngrams, np.log(np.stack([probabilities, backoffs]).astype(np.float32))
