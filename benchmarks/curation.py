"""What `suggest` saves in labels, and how many flipped labels `check` finds beside cleanlab.

    python -m benchmarks.curation suggest [--random]
    python -m benchmarks.curation check [--peer PYTHON]

PYTHON is an interpreter that has cleanlab, which is no dependency of ours.
"""

import argparse
import json
import random
import subprocess
import time

import jieba
import numpy as np
from msgspec.structs import replace

from benchmarks.harness import table, verdict
from tests.corpora import SHARED, as_documents, shared_rows
from textcls.curation.findings import check_documents
from textcls.curation.suggestions import suggest_documents
from textcls.training import train

FIRST, ROUNDS, TARGET = 200, (600, 1000, 1100, 1100), 0.907
CHECKED = {"thucnews_titles": 10_000, "waimai": 5_000, "newsgroups20": 2_000}
FLIPPED = 0.05

# cleanlab gets the best of two strengths of regularisation and of its three rankings.
_CLEANLAB = """
import json, sys
import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
texts, labels = json.load(sys.stdin)
X = TfidfVectorizer(token_pattern=r"\\w+", sublinear_tf=True).fit_transform(texts)
y, rankings = np.unique(labels, return_inverse=True)[1], []
for alpha in (1, 0.1):
    model = LogisticRegression(alpha=alpha, max_iter=300)
    found = cross_val_predict(model, X, y, method="predict_proba")
    for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy"):
        rankings.append(np.argsort(get_label_quality_scores(y, found, method=method)).tolist())
print(json.dumps(rankings))
"""


def measure_suggest(at_random):
    documents, test = (as_documents(shared_rows("thucnews_titles", s)) for s in ("train", "test"))
    have, rows = set(range(FIRST)), []
    for count in (*ROUNDS, 0):
        labelled = [documents[row] for row in sorted(have)]
        free = [row for row in range(len(documents)) if row not in have]
        pool = [replace(documents[row], label=None) for row in free]
        model = train(labelled, unlabelled=pool, vectors=SHARED / "word_vectors" / "zh.vec.gz")
        given = np.array(model.labels)[model.classify(test).best]
        accuracy = np.mean(given == [document.label for document in test])
        rows.append([f"{len(have):,}", f"{accuracy:.2%}"])
        print(*rows[-1], flush=True)
        if at_random:
            have.update(random.Random(0).sample(free, count))
        elif count:
            chosen = suggest_documents(model, pool, count, labelled=labelled)
            have.update(free[each.position] for each in chosen)
    table(["Labels", "Accuracy"], rows)
    print(verdict(f"{TARGET:.1%}", accuracy >= TARGET))


def measure_check(peer):
    rows = []
    for corpus, count in CHECKED.items():
        rng = random.Random(7)
        documents = as_documents(rng.sample(shared_rows(corpus, "train"), count))
        classes = sorted({document.label for document in documents})
        flipped = set(rng.sample(range(count), int(FLIPPED * count)))
        for row in sorted(flipped):
            documents[row].label = rng.choice([c for c in classes if c != documents[row].label])
        started = time.perf_counter()
        ours = [row.line for row in check_documents(documents).mislabelled]
        seconds = time.perf_counter() - started
        rankings = [ours, *(cleanlab_rankings(peer, documents) if peer else ())]
        found, *theirs = (len(flipped.intersection(r[: len(flipped)])) for r in rankings)
        figures = count, len(flipped), found, max(theirs, default=0), round(seconds)
        rows.append([corpus, *(f"{figure:,}" if figure else "-" for figure in figures)])
    table(["Corpus", "Rows", "Flipped", "check", "cleanlab", "check's seconds"], rows)


def cleanlab_rankings(python, documents):
    texts = [f"{document.title} {document.text}" for document in documents]
    words = [text if text.isascii() else " ".join(jieba.cut(text)) for text in texts]
    data = json.dumps([words, [document.label for document in documents]])
    return json.loads(subprocess.check_output([python, "-c", _CLEANLAB], input=data, text=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["suggest", "check"])
    parser.add_argument("--random", action="store_true", help="pick rows at random, to compare")
    parser.add_argument("--peer", metavar="PYTHON")
    arguments = parser.parse_args()
    if arguments.what == "suggest":
        measure_suggest(arguments.random)
    else:
        measure_check(arguments.peer)


if __name__ == "__main__":
    main()
