"""Letter-to-sound: pairing each letter with its phones, and searching an n-gram of those pairs.

A graphone is a letter with the phones, perhaps none, that it stands for in one word.
"""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.kernels.jit import kernel


@kernel
def align_letters(
    letters: Ints,
    letter_starts: Ints,
    chunks: Ints,
    phone_starts: Ints,
    weights: Floats,
    counts: Floats,
    best: Ints,
) -> None:
    """One forward-backward pass over a lexicon, or one Viterbi pass if `best` is not empty.

    chunks: (places, longest + 1). At each place in a pronunciation, including its end, the numbers
        of the runs of 0, 1, 2... phones that end there.
    weights, counts: (letters, runs). `counts` gains the expected uses of each graphone.
    best: gets the run of each letter. It is left alone for a word with no path.
    """
    longest, viterbi = chunks.shape[1] - 1, len(best) > 0
    rows = columns = 0
    for word in range(len(letter_starts) - 1):
        rows = max(rows, letter_starts[word + 1] - letter_starts[word])
        columns = max(columns, phone_starts[word + 1] - phone_starts[word])
    forward, backward = np.zeros((rows + 1, columns)), np.zeros((rows + 1, columns))
    taken = np.zeros((rows + 1, columns), np.int64)
    forward[0, 0] = 1.0
    for word in range(len(letter_starts) - 1):
        first, place = letter_starts[word], phone_starts[word]
        length, last = letter_starts[word + 1] - first, phone_starts[word + 1] - place - 1
        for i in range(1, length + 1):
            for j in range(last + 1):
                total = 0.0
                for size in range(min(longest, j) + 1):
                    step = forward[i - 1, j - size]
                    step *= weights[letters[first + i - 1], chunks[place + j, size]]
                    if not viterbi:
                        total += step
                    elif step > total * (1 + 1e-9):  # So that ties always fall the same way.
                        total, taken[i, j] = step, size
                forward[i, j], backward[i - 1, j], backward[i, j] = total, 0.0, 0.0
        if forward[length, last] < 1e-300:
            continue
        backward[length, last], j = 1 / forward[length, last], last
        for i in range(length, 0, -1):
            letter = letters[first + i - 1]
            if viterbi:
                best[first + i - 1] = chunks[place + j, taken[i, j]]
                j -= taken[i, j]
                continue
            for end in range(last + 1):
                for size in range(min(longest, end) + 1):
                    run = chunks[place + end, size]
                    onward = backward[i, end] * weights[letter, run]
                    backward[i - 1, end - size] += onward
                    counts[letter, run] += forward[i - 1, end - size] * onward


@kernel
def search_graphones(
    letters: Ints,
    choices: Ints,
    ngrams: Ints,
    logs: Floats,
    scores: Floats,
    paths: Ints,
) -> int:
    """Beam search for the best strings of graphones for one word. Returns how many it found.

    letters: the word's, and then 0, whose one graphone ends a word.
    choices: letter n has the graphones from choices[n] to choices[n + 1].
    ngrams: (3, n-grams), a tree in which 0 is the empty n-gram and 1 is the start of a word. The
        rows are the last graphone, the first child, and the n-gram without its oldest graphone.
    logs: (2, n-grams), the log probability and the log weight of backing off.
    scores, paths: (beam,) and (beam, letters). They get the results, best first.
    """
    graphones, children, shorter = ngrams[0], ngrams[1], ngrams[2]
    beam, count = len(scores), 1
    states, new_states = np.ones(beam, np.int64), np.zeros(beam, np.int64)
    new_scores, steps = np.zeros(beam), np.zeros((len(letters), beam, 2), np.int64)
    scores[0] = 0.0
    for place in range(len(letters)):
        kept = 0
        for source in range(count):
            for graphone in range(choices[letters[place]], choices[letters[place] + 1]):
                state, score, floor = states[source], scores[source], -np.inf
                if kept == beam:
                    floor = new_scores[beam - 1]
                while score > floor:
                    low, high = children[state], children[state + 1]
                    while low < high:
                        middle = (low + high) // 2
                        if graphones[middle] < graphone:
                            low = middle + 1
                        else:
                            high = middle
                    if low < children[state + 1] and graphones[low] == graphone:
                        state, score = low, score + logs[0, low]
                        break
                    state, score = shorter[state], score + logs[1, state]
                if score <= floor:
                    continue
                kept = min(kept + 1, beam)
                rank = kept - 1
                while rank > 0 and new_scores[rank - 1] < score:
                    new_scores[rank], new_states[rank] = new_scores[rank - 1], new_states[rank - 1]
                    steps[place, rank, 0] = steps[place, rank - 1, 0]
                    steps[place, rank, 1] = steps[place, rank - 1, 1]
                    rank -= 1
                new_scores[rank], new_states[rank] = score, state
                steps[place, rank, 0], steps[place, rank, 1] = source, graphone
        count = kept
        for rank in range(count):
            scores[rank], states[rank] = new_scores[rank], new_states[rank]
    for rank in range(count):
        source = rank
        for place in range(len(letters) - 1, -1, -1):
            source, paths[rank, place] = steps[place, source, 0], steps[place, source, 1]
    return count
