"""k nearest neighbours, served from an inverted index."""

import msgspec
import numpy as np

from textcls.config import Neighbours
from textcls.features.rows import Vectors
from textcls.kernels.arrays import F32, I64, U32, are_indices, are_offsets, offsets_of, require
from textcls.kernels.compiling import kernel
from textcls.learners.examples import Examples


class Index(msgspec.Struct, frozen=True, tag=True):
    """Term `t` has the postings from `offsets[t]` to `offsets[t + 1]`."""

    offsets: I64
    documents: U32
    values: F32
    labels: I64
    classes: int
    k: int
    threshold: float

    def check(self, terms: int, classes: int) -> None:
        require(
            are_offsets(self.offsets, len(self.documents))
            and len(self.offsets) == terms + 1
            and are_indices(self.documents, len(self.labels))
            and self.values.shape == self.documents.shape
            and are_indices(self.labels, classes)
            and self.classes == classes
            and 0 < self.k <= 1000,
            "neighbour index",
        )

    def scores(self, vectors: Vectors) -> F32:
        """Sum, for each class, the similarities of its documents among the k nearest."""
        return _vote(*vectors[:3], *msgspec.structs.astuple(self))


def fit_neighbours(options: Neighbours, examples: Examples) -> Index:
    """Keep each term's heaviest postings, which bounds the cost of a query."""
    examples = examples.with_one_label_each()
    by_term = examples.vectors.csr().tocsc()
    lengths = np.diff(by_term.indptr)
    kept = np.ones(by_term.nnz, np.bool_)
    for term in np.flatnonzero(lengths > options.postings):
        start, end = by_term.indptr[term : term + 2]
        heaviest_first = np.argsort(-by_term.data[start:end], kind="stable")
        kept[start + heaviest_first[options.postings :]] = False
    return Index(
        offsets_of(np.minimum(lengths, options.postings)),
        by_term.indices[kept].astype(np.uint32),
        by_term.data[kept],
        examples.labels,
        examples.classes,
        options.k,
        options.threshold,
    )


@kernel
def _vote(
    query_offsets: I64,
    ids: U32,
    weights: F32,
    offsets: I64,
    documents: U32,
    values: F32,
    labels: I64,
    classes: int,
    k: int,
    threshold: float,
) -> F32:
    scores = np.zeros((len(query_offsets) - 1, classes), np.float32)
    similarities = np.zeros(len(labels), np.float32)
    met, is_met = np.empty(len(labels) + 1, np.uint32), np.zeros(len(labels), np.uint8)
    nearest, nearest_labels = np.empty(k, np.float32), np.zeros(k, np.int64)
    for query in range(len(scores)):
        count = np.uint64(0)
        for i in range(query_offsets[query], query_offsets[query + 1]):
            weight = weights[i]
            for posting in range(np.uint64(offsets[ids[i]]), np.uint64(offsets[ids[i] + 1])):
                document = met[count] = documents[posting]
                count += np.uint64(is_met[document] == 0)
                is_met[document] = 1
                similarities[document] += weight * values[posting]
        nearest[:] = 0
        for document in met[:count]:
            similarity = similarities[document]
            similarities[document], is_met[document] = 0, 0
            if similarity > nearest[k - 1] and similarity >= threshold:
                rank = k - 1
                while rank and nearest[rank - 1] < similarity:
                    nearest[rank], nearest_labels[rank] = (
                        nearest[rank - 1],
                        nearest_labels[rank - 1],
                    )
                    rank -= 1
                nearest[rank], nearest_labels[rank] = similarity, labels[document]
        for rank in range(k):
            scores[query, nearest_labels[rank]] += nearest[rank]
    return scores
