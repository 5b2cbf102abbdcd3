"""Multi-label models, hierarchies and targets, on the public corpora's test sets.

    python -m benchmarks.tags [accuracy|speed|hierarchy|targets]...

The models are the default ones. fastText is one against all, with the threshold of 0.5.
"""

import sys
import warnings

import numpy as np

import textcls
from benchmarks import peers
from benchmarks.harness import default_model_file, table, use_one_core, verdict
from benchmarks.library import race
from tests.corpora import MULTI_LABEL, SHARED, as_documents, shared_rows
from textcls.config import with_policy
from textcls.evaluation.results import calibration_error, evaluate
from textcls.features.labels import flag_labels
from textcls.model.file import read_model
from textcls.training import train
from textcls.training.policies import adjust


def scored(model, corpus):
    with warnings.catch_warnings(action="ignore"):  # of labels that training lacks
        return evaluate(model, as_documents(shared_rows(corpus, "test")))


def adjusted(model, **targets):
    """Return the model with these targets, and what it says that it can't meet."""
    with warnings.catch_warnings(record=True, action="always") as said:
        return adjust(model, with_policy(model.config, **targets)), [str(s.message) for s in said]


def accuracy():
    rows = []
    for corpus in MULTI_LABEL:
        model = read_model(default_model_file(corpus))
        found = scored(model, corpus)
        truths = flag_labels([document.label for document in found.documents], model.labels)
        probabilities = found.predictions.probabilities
        likely = probabilities >= 0.1
        error = calibration_error(probabilities[likely], truths[likely])
        scores = found.best.micro.f1, found.best.macro.f1, model.profile.f1
        rows.append([corpus, *(f"{100 * f1:.2f}" for f1 in scores), f"{error:.3f}"])
    table(["Corpus", "Micro-F1", "Macro-F1", "In cross-validation", "Calibration error"], rows)


def speed():
    rows, models = [], [(c, default_model_file(c), peers.fasttext_file(c)) for c in MULTI_LABEL]
    use_one_core()
    for corpus, ours, theirs in models:
        texts = [row["text"] for row in shared_rows(corpus, "test")]
        line = peers.fasttext_splitter(corpus)
        fasttext = peers.fastest_fasttext(theirs, line, texts, k=-1, threshold=0.5)
        mine, other = race([(textcls.load(ours).predict, None), (fasttext, None)], texts)
        ratio = f"{other / mine:.1f}× ({verdict('2.5×', other >= 2.5 * mine)})"
        rows.append([corpus, f"{mine:.1f}", f"{other:.1f}", ratio])
    table(["Corpus", "textcls, µs", "fastText, µs", "Ratio"], rows)


def hierarchy():
    flat = read_model(default_model_file("duee"))
    documents = as_documents(shared_rows("duee", "train"))
    with warnings.catch_warnings(action="ignore"):
        tree = train(documents, config=flat.config, hierarchy="/")
    rows = []
    for name, model in ("flat", flat), ("--hierarchy /", tree):
        strict = adjusted(model, min_precision=0.98)[0]
        found = scored(strict, "duee")
        truths = flag_labels([document.label for document in found.documents], strict.labels)
        given = flag_labels(strict.answers(found.predictions), strict.labels)
        precision = strict.policy.hierarchy.with_ancestors(truths)[given].mean()
        rows.append([name, f"{found.answered:.1%}", f"{precision:.1%}"])
    table(["duee at a precision of 0.98", "Documents answered", "Precision"], rows)


def targets():
    """Set each target for one class at a time, and count those that fall short on the test set."""
    rows = []
    for corpus in "thucnews_titles", "sogou_reduced", "waimai", "duee", "goemotions":
        model = read_model(default_model_file(corpus))
        for measure, target in ("precision", 0.95), ("recall", 0.95), ("recall", 0.99):
            figures, refused = [], 0
            for label in model.labels[:: max(1, len(model.labels) // 10)]:
                new, unmet = adjusted(model, **{f"min_{measure}": {label: target}})
                own = scored(new, corpus).with_abstention.classes.get(label)
                count = own and (own.predicted if measure == "precision" else own.support)
                refused += bool(unmet)
                if count and not unmet:
                    error = np.sqrt(target * (1 - target) / count)
                    figures.append(
                        (getattr(own, measure), getattr(own, measure) < target - 2 * error)
                    )
            mean = f"{np.mean([figure for figure, _ in figures]):.1%}" if figures else ""
            short = sum(is_short for _, is_short in figures)
            rows.append(
                [corpus, f"{measure} {target}", *map(str, (refused, len(figures), short)), mean]
            )
    table(["Corpus", "Target", "Refused", "Accepted", "Short by two errors", "Mean"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, hierarchy, targets, speed)}
    if not SHARED.exists() or not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        parts[name]()
