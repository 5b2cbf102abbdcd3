"""Accuracy, calibration and training cost on the public corpora.

    python -m benchmarks.accuracy [--preset default|fast|best] [--peers] [CORPUS...]

A corpus is a name under ../shared/data, or any folder with train.jsonl.gz and test.jsonl.gz.
"""

import argparse
import math

import numpy as np

from benchmarks import peers
from benchmarks.harness import MODELS, run_command, table
from tests.corpora import SHARED, SINGLE_LABEL, as_documents, shared_rows
from textcls.evaluation.results import calibration_error
from textcls.model.file import read_model


def ours(corpus, preset):
    MODELS.mkdir(parents=True, exist_ok=True)
    name = (SHARED / corpus).name
    path = MODELS / (f"{name}.model" if preset == "default" else f"{name}.{preset}.model")
    cost = run_command("train", SHARED / corpus / "train.jsonl.gz", "-o", path, "--preset", preset)
    model, test = read_model(path), as_documents(shared_rows(corpus, "test"))
    predictions = model.classify(test)
    right = np.array(model.labels)[predictions.best] == [document.label for document in test]
    error = math.sqrt(right.var() / len(right))
    return [
        name,
        f"{right.mean() * 100:.2f} ± {error * 100:.2f}",
        f"{calibration_error(predictions.confidence, right):.3f}",
        f"{cost.seconds:.0f} s",
        f"{cost.megabytes / 1024:.1f} GB",
    ]


def theirs(corpus):
    """fastText's figure is the best of its set-ups on the test set, which favours it."""
    from sklearn.svm import LinearSVC

    train, test = shared_rows(corpus, "train"), shared_rows(corpus, "test")
    texts = [peers.whole_text(row).lower() for row in train + test]
    labels, truth = [row["label"] for row in train], np.array([row["label"] for row in test])
    words = [" ".join(" ".join(peers.jieba_words(text)).split()) for text in texts]
    svm = peers.scikit_learn(LinearSVC(), str.split).fit(words[: len(train)], labels)
    characters = [peers.fasttext_line(text) for text in texts]
    best = 0.0
    for lines, grams in ((words, 1), (words, 2), (characters, 2)):
        for epochs in (5, 25):
            model = peers.train_fasttext(
                lines[: len(train)], labels, wordNgrams=grams, epoch=epochs
            )
            found = [
                label[0].removeprefix("__label__")
                for label in model.predict(lines[len(train) :])[0]
            ]
            best = max(best, (truth == found).mean())
    return [f"{best * 100:.2f}", f"{(svm.predict(words[len(train) :]) == truth).mean() * 100:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    corpora = options.corpora or SINGLE_LABEL
    header = ["Corpus", "Accuracy, %", "Calibration error", "Training", "Peak memory"]
    rows = (ours(c, options.preset) + (theirs(c) if options.peers else []) for c in corpora)
    table(header + ["fastText", "Word SVM"] * options.peers, rows)


if __name__ == "__main__":
    main()
