"""What unlabelled text and word vectors gain, with no option but the two files.

    python -m benchmarks.few_labels first|draws|small|cost [--fast] [CORPUS or CLASS...]

first   a training file's first rows are labelled, and the rest are the unlabelled text
draws   five random draws of a few hundred labels from each other corpus
small   each class of the headlines in turn is cut to 20 examples. --fast skips the search,
        which takes most of the time
cost    time and memory of the command, and the speed of its model
"""

import random
import statistics
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks.harness import default_model_file, run_command, seconds_of, table
from tests.corpora import SHARED, as_documents, shared_rows, write_rows
from textcls.documents import Document
from textcls.evaluation.results import evaluate
from textcls.model.file import read_model
from textcls.training import train

VECTORS = SHARED / "word_vectors" / "zh.vec.gz"
HEADLINES = "thucnews_titles"
HELPS = {"Neither": (0, 0), "+ unlabelled": (1, 0), "+ vectors": (0, 1), "+ both": (1, 1)}
FIRST = [(HEADLINES, 200), (HEADLINES, 2000), ("fewclue_tnews", 1185), ("newsgroups20", 400)]
DRAWN = {
    **{"sogou_reduced": 200, "fudan": 300, "waimai": 300},
    **{"fewclue_tnews": 300, "fewclue_iflytek": 400, "newsgroups20": 400},
}


def with_each_help(corpus, rows, labelled):
    """Yield the test set's evaluation under each help, or None where there are no vectors."""
    extra = [Document(row["text"]) for row in shared_rows(corpus, "unlabelled") or ()]
    test = as_documents(shared_rows(corpus, "test"))
    for text, vectors in HELPS.values():
        if vectors and corpus == "newsgroups20":
            yield None
        else:
            unlabelled = (rows[labelled:] + extra) * text
            model = train(
                rows[:labelled], unlabelled=unlabelled, vectors=VECTORS if vectors else None
            )
            yield evaluate(model, test)


def first(*corpora):
    def row(corpus, labelled):
        results = list(with_each_help(corpus, as_documents(shared_rows(corpus, "train")), labelled))
        last = [*filter(None, results)][-1]
        return [
            f"{corpus}, first {labelled:,}",
            *(f"{100 * each.best.accuracy:.1f}" if each else "" for each in results),
            f"{100 * last.model.profile.accuracy:.1f}",
            f"{max(each.calibration_error for each in results[1:] if each):.3f}",
        ]

    header = ["Labelled", *HELPS, "What `train` printed for the last", "Worst calibration error"]
    table(header, (row(*case) for case in FIRST if case[0] in corpora or not corpora))


def draws(*corpora):
    def row(corpus):
        rows, accuracies = as_documents(shared_rows(corpus, "train")), []
        for seed in range(5):
            results = with_each_help(
                corpus, random.Random(seed).sample(rows, len(rows)), DRAWN[corpus]
            )
            accuracies.append([100 * each.best.accuracy if each else np.nan for each in results])
        plain, *helped = np.mean(accuracies, axis=0)
        gains = ["" if np.isnan(each) else f"{each - plain:+.1f}" for each in helped]
        return [f"{corpus}, {DRAWN[corpus]}", f"{plain:.1f}", *gains]

    table(["Labelled", *HELPS], map(row, corpora or DRAWN))


def small(*arguments):
    classes = [each for each in arguments if each != "--fast"]
    preset = "fast" if "--fast" in arguments else "default"
    rows, test = (as_documents(shared_rows(HEADLINES, split)) for split in ("train", "test"))
    figures = []

    def row(label):
        own = [document for document in rows if document.label == label]
        labelled = [document for document in rows if document.label != label] + own[:20]
        model = train(labelled, unlabelled=own[20:], vectors=VECTORS, preset=preset)
        result = evaluate(model, test).best
        figures.append([result.classes[label].recall, result.classes[label].precision])
        return [label, *(f"{100 * share:.1f}" for share in (*figures[-1], result.accuracy))]

    header = ["Class of 20", "Its recall", "Its precision", "Accuracy"]
    table(header, map(row, classes or sorted({document.label for document in rows})))
    print("Mean recall {:.1%}, mean precision {:.1%}".format(*np.mean(figures, axis=0)))


def cost():
    rows, test = (shared_rows(HEADLINES, split) for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        data = write_rows(Path(folder, "labelled.jsonl"), rows[:200])
        text = write_rows(Path(folder, "text.jsonl"), [{"text": r["text"]} for r in rows[200:]])
        path = Path(folder, "few.model")
        spent = run_command("train", data, "-o", path, "--unlabelled", text, "--vectors", VECTORS)
        few, full = read_model(path), read_model(default_model_file(HEADLINES))
    texts = [row["text"] for row in test]
    ratios = [seconds_of(few.classify, texts) / seconds_of(full.classify, texts) for _ in range(41)]
    figures = [f"{spent.seconds:.0f} s", f"{spent.megabytes / 1024:.1f} GB"]
    header = ["Training", "Peak memory", "Time to score, over a model of all the labels"]
    table(header, [[*figures, f"{statistics.median(ratios):.2f}×"]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (first, draws, small, cost)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
