"""Choose the rows most worth labelling, in one pass over any number of them.

A shortlist keeps the rows whose two likeliest labels are closest, one of each group of
near-duplicates. From it rows are picked one by one, favouring those with terms that other
shortlisted rows share and no labelled or picked row has: one label then settles many doubts.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
lazy from sklearn.preprocessing import normalize

from textcls.curation.duplicates import first_copies, signatures
from textcls.documents import Document, Truth
from textcls.errors import ConfigError, InputError
from textcls.kernels.arrays import F64, I64
from textcls.model.fitted import Model
from textcls.model.predictions import Abstention, Predictions

_BATCH = 1024
_SHORTLISTED = 5  # rows for each one that is asked for
_VARIETY = 0.15  # the power of a row's new terms in its worth, where its doubt has 1
_REWORDED = 0.5  # a row with more of its weight than this in one picked row's terms says the same
_JUNK = frozendict(
    {
        Abstention.EMPTY: "empty",
        Abstention.NO_KNOWN_TERMS: "no term that the model knows",
        Abstention.UNFAMILIAR: "unlike the model's training text",
    }
)


class Suggestion(NamedTuple):
    position: int  # among the documents, counted from 0
    document: Document
    predicted: Truth
    confidence: float
    doubt: float  # from 0 to 1


def suggest_documents(
    model: Model,
    documents: Iterable[Document],
    count: int,
    *,
    labelled: Iterable[Document] = (),
    left_out: Counter[str] | None = None,
) -> list[Suggestion]:
    """Return up to `count`, best first. `left_out` gains the rows that were unfit, by reason.

    Documents with a label are left out, and so are their near-duplicates and those of `labelled`.
    """
    if count < 1:
        raise ConfigError(f"count must be at least 1, not {count}")
    shortlist = _Shortlist(model, _SHORTLISTED * count, Counter() if left_out is None else left_out)
    for batch in batched(labelled, _BATCH, strict=False):
        shortlist.exclude(batch)
    for rows in batched(enumerate(documents), _BATCH, strict=False):
        shortlist.offer(rows)
    if not (candidates := shortlist.trim()):
        raise InputError("no row is left to label: each is labelled already, empty or unfamiliar")
    return [candidates[row] for row in _pick(model, candidates, shortlist.taught, count)]


def doubts(model: Model, found: Predictions) -> F64:
    """Return, from 0 to 1, how near each document is to another answer."""
    probabilities = found.probabilities.astype(np.float64)
    if model.multi_label:
        return np.asarray(1 - abs(2 * probabilities - 1).min(axis=1))
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.asarray(1 - (first - second))


class _Shortlist:
    def __init__(self, model: Model, size: int, left_out: Counter[str]) -> None:
        self._model, self._size, self._left_out = model, size, left_out
        self.taught = np.zeros(len(model.vocabulary), np.int64)  # labelled rows with each term
        self._labelled = [signatures([])]
        self._rows: list[Suggestion] = []
        self._signed = signatures([])  # of the rows that the last trim kept, which come first
        self._least_doubt = -1.0

    def exclude(self, documents: Sequence[Document]) -> None:
        self._labelled.append(signatures(documents))
        self.taught += np.bincount(self._model.terms(documents).ids, minlength=len(self.taught))

    def offer(self, rows: Sequence[tuple[int, Document]]) -> None:
        if done := [document for _, document in rows if document.label is not None]:
            self.exclude(done)
            self._left_out["labelled already"] += len(done)
            rows = [row for row in rows if row[1].label is None]
        found = self._model.classify([document for _, document in rows])
        doubt, answers = doubts(self._model, found), self._model.answers(found, abstain=False)
        wanted = doubt > self._least_doubt
        for abstention, why in _JUNK.items():
            junk = found.abstention == abstention
            self._left_out[why] += int(junk.sum())
            wanted &= ~junk
        for row in np.flatnonzero(wanted).tolist():
            label, confidence = answers[row] or (), round(float(found.confidence[row]), 4)
            self._rows.append(Suggestion(*rows[row], label, confidence, float(doubt[row])))
        # A trim also sorts the labelled rows' signatures, so more of those make it rarer.
        if len(self._rows) > 2 * self._size + _BATCH + sum(map(len, self._labelled)) // 16:
            self.trim()

    def trim(self) -> list[Suggestion]:
        """Keep the most doubtful of each group of near-duplicates that has no labelled member."""
        rows = self._rows
        new = signatures([row.document for row in rows[len(self._signed) :]])
        order = np.argsort([-row.doubt for row in rows], kind="stable")
        signed = np.concatenate([self._signed, new])[order]
        everything = np.concatenate([*self._labelled, signed])
        is_first = first_copies(everything) == np.arange(len(everything))
        kept = np.flatnonzero(is_first[len(everything) - len(rows) :])[: self._size]
        self._rows, self._signed = [rows[row] for row in order[kept]], signed[kept]
        self._least_doubt = self._rows[-1].doubt if len(kept) == self._size else -1.0
        return self._rows


def _pick(model: Model, rows: Sequence[Suggestion], taught: I64, count: int) -> Iterator[int]:
    terms = model.terms([row.document for row in rows])
    vectors = abs(normalize(model.weighting(terms, model.idf).csr()))
    totals: F64 = vectors.sum(axis=0, dtype=np.float64)

    last_pick = np.full(len(taught), -1)  # with each term

    def span(row: int) -> slice:
        return slice(vectors.indptr[row], vectors.indptr[row + 1])

    def worth(row: int) -> float:
        ids, weights = vectors.indices[span(row)], vectors.data[span(row)]
        shared = (weights * (totals[ids] - weights) / (1 + taught[ids]) ** 2).sum()
        picks, which = np.unique(last_pick[ids], return_inverse=True)
        repeated = np.bincount(which, weights**2)[picks >= 0].max(initial=0)
        novelty = 1 - repeated if repeated > _REWORDED else 1
        return float(rows[row].doubt * novelty * (shared + 1e-3) ** _VARIETY)

    # Picks lower the others' worth, so only the row that seems to lead needs an update.
    heap = sorted((-worth(row), row) for row in range(len(rows)))
    while heap and count:
        stale, row = heapq.heappop(heap)
        if (fresh := -worth(row)) > stale:
            heapq.heappush(heap, (fresh, row))
        else:
            ids = vectors.indices[span(row)]
            taught[ids] += 1
            last_pick[ids] = row
            count -= 1
            yield row
