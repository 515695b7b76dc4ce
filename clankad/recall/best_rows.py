"""Picks the rows with the highest scores, and keeps copies of one text from crowding out the others."""

import numpy as np

from clankad.recall.catalog import Indexes, Rows, Scores

SAMPLE_EVERY = 17  # A prime, because speakers take turns.
COPIES_IN_SHORTLIST = 4


def best(scores: Scores, most: int) -> Indexes:
    """Returns the indexes of the highest scores above 0, best first, and the newest first among equals."""
    least = np.partition(scores, -most)[-most] if len(scores) > most else 0
    top = np.flatnonzero(scores >= least if least > 0 else scores > 0)[::-1]
    return top[np.argsort(-scores[top], kind="stable")][:most]


def best_distinct(rows: Rows, scores: Scores, most: int) -> Indexes:
    """Returns the indexes of the highest scores, with all repeats of a text placed after the other matches."""
    top = best(scores, len(scores))
    firsts = np.sort(np.unique(rows["wording"][top], return_index=True)[1])
    return np.concatenate([top[firsts], np.delete(top, firsts)])[:most]


def shortlist(rows: Rows, scores: Scores, size: int, distinct: int) -> Indexes:
    """Returns about `size` of the best among very many rows, with at least `distinct` different texts if there are."""
    sample, wanted = scores[::SAMPLE_EVERY], size
    while True:
        place = wanted // SAMPLE_EVERY + 1
        least = np.partition(sample, -place)[-place] if place < len(sample) else 0
        top = np.flatnonzero(scores >= least if least > 0 else scores > 0)
        wordings = np.sort(rows["wording"][top])
        if least <= 0 or np.count_nonzero(np.diff(wordings)) >= distinct:
            break
        wanted *= 8
    if len(top) <= 2 * size:
        return top
    # The bits of a positive float sort as the number does, so one sort puts each text's copies together, best last.
    keys = rows["wording"][top].astype(np.uint64) << np.uint64(32) | scores[top].view(np.uint32)
    top, beyond = top[np.argsort(keys)], np.zeros(COPIES_IN_SHORTLIST, np.bool_)
    is_surplus = np.append(wordings[COPIES_IN_SHORTLIST:] == wordings[:-COPIES_IN_SHORTLIST], beyond)
    top = np.sort(top[~is_surplus])
    return top[best(scores[top], size)]
