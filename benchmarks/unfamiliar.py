"""How much text a model abstains on as unfamiliar, and what the check costs.

python -m benchmarks.unfamiliar [CORPUS...]
"""

import random
import statistics
import sys
from dataclasses import replace

from benchmarks.harness import seconds_of, table
from tests.corpora import SINGLE_LABEL, as_documents, shared_rows, train_fast
from textcls.model.predictions import Abstention


def unfamiliar(model, documents):
    return f"{(model.classify(documents).abstention == Abstention.UNFAMILIAR).mean():.2%}"


def cost(model, documents):
    """The median of interleaved runs with and without the check."""
    plain = replace(model, familiarity=None)
    plain.warm_up()
    ratios = [
        seconds_of(model.classify, documents) / seconds_of(plain.classify, documents)
        for _ in range(21)
    ]
    return f"{statistics.median(ratios) - 1:+.1%}"


def measure(corpus):
    chance, train = random.Random(0), shared_rows(corpus, "train")
    chance.shuffle(train)
    test = as_documents(shared_rows(corpus, "test"))
    other = shared_rows("sogou_reduced" if corpus == "newsgroups20" else "newsgroups20", "test")
    texts = [(document.title + document.text)[:3000] for document in test[:2000]]
    shuffled = ["".join(chance.sample(text, len(text))) for text in texts]
    han = ["".join(chr(chance.randrange(0x4E00, 0x9FA6)) for _ in text) for text in texts]
    for size in sorted({200, min(5000, len(train)), len(train)}):
        model = train_fast(train[:size])
        shares = [unfamiliar(model, each) for each in (test, as_documents(other), shuffled, han)]
        yield [
            corpus,
            f"{size:,}",
            *shares,
            cost(model, test),
        ]


if __name__ == "__main__":
    header = ["Corpus", "Rows", "Own test set", "Other language", "Shuffled", "Random Han", "Cost"]
    table(header, [row for corpus in sys.argv[1:] or SINGLE_LABEL for row in measure(corpus)])
