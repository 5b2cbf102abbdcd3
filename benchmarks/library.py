"""The library beside fastText and scikit-learn, from raw text to label, on one core.

    python -m benchmarks.library [batches|single|frames|stack|training]...

Times are medians of interleaved runs. The models are the default ones.
"""

import statistics
import sys
import warnings

import numpy as np

import textcls
from benchmarks import peers
from benchmarks.harness import default_model_file, seconds_of, table, use_one_core, verdict
from tests.corpora import shared_rows
from textcls.config import Config, changed

HEADLINES, ARTICLES = "thucnews_titles", "sogou_reduced"
# Against fastText, and against scikit-learn.
TARGETS = {HEADLINES: (3, 25), ARTICLES: (5, 50)}
OTHERS = "waimai", "fudan", "fewclue_tnews", "fewclue_iflytek", "newsgroups20"
EVERY_FACTOR = {
    **{"part_of_speech": "content", "title": 3, "heading": 2, "first_paragraph": 2},
    **{"first_sentence": 1.5, "question": 0.5, "summary": 2, "entropy": True, "word_length": 0.5},
    **{"discrimination": 0.25, "diameter": 1, "first_location": 1, "deviation": 1},
}


def examples(corpus, split, most=None):
    rows = shared_rows(corpus, split)[:most]
    return [peers.whole_text(row) for row in rows], np.array([row["label"] for row in rows])


def race(contenders, texts, rounds=7):
    """Return each contender's µs a document. Each is a function, and the most texts to give it."""
    times = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for (predict, most), runs in zip(contenders, times, strict=True):
            runs.append(seconds_of(predict, texts[:most]) / len(texts[:most]) * 1e6)
    return [statistics.median(runs[1:]) for runs in times]


def ratio(theirs, ours, target=None):
    times = f"{theirs / ours:.1f}×"
    return f"{times} ({verdict(f'{target}×', theirs / ours >= target)})" if target else times


def fasttext_predictor(corpus):
    return peers.fastest_fasttext(
        peers.fasttext_file(corpus), peers.fasttext_splitter(corpus), examples(corpus, "test")[0]
    )


def batches():
    from sklearn.svm import LinearSVC

    rows = []
    for corpus in (*TARGETS, *OTHERS):
        texts, truth = examples(corpus, "test")
        ours, fasttext = textcls.load(default_model_file(corpus)), fasttext_predictor(corpus)
        contenders = [(ours.predict, None), (fasttext, None)]
        if corpus in TARGETS:
            svm = peers.scikit_learn(LinearSVC()).fit(*examples(corpus, "train", len(texts)))
            contenders.append((svm.predict, len(texts) // 10))
        mine, *others = race(contenders, texts)
        found = [labels[0].removeprefix("__label__") for labels in fasttext(texts)]
        targets = TARGETS.get(corpus, [3])
        cells = [
            f"{t:,.1f} µs, {ratio(t, mine, aim)}" for t, aim in zip(others, targets, strict=True)
        ]
        accuracies = f"{(ours.predict(texts) == truth).mean():.1%}, {(truth == found).mean():.1%}"
        rows.append([corpus, f"{mine:.1f} µs", *[*cells, ""][:2], accuracies])
    table(
        ["Corpus", "textcls", "fastText", "jieba + scikit-learn", "Accuracy: textcls, fastText"],
        rows,
    )


def single():
    rows = []
    for corpus in TARGETS:
        ours, fasttext = textcls.load(default_model_file(corpus)), fasttext_predictor(corpus)

        def in_batches(predict, size):
            return lambda texts: [predict(texts[i : i + size]) for i in range(0, len(texts), size)]

        calls = [in_batches(f, size) for size in (1, 100) for f in (ours.predict, fasttext)]
        times = race(
            [*((call, 2000) for call in calls), (ours.explain, 200)], examples(corpus, "test")[0]
        )
        rows.append([corpus, *(f"{time:,.1f} µs" for time in times)])
    sizes = [f"{who}, batches of {size}" for size in (1, 100) for who in ("textcls", "fastText")]
    table(["Corpus", *sizes, "`explain`"], rows)


def frames():
    import pandas
    import polars
    import pyarrow

    rows = []
    for corpus in TARGETS:
        texts, ours = examples(corpus, "test")[0], textcls.load(default_model_file(corpus))
        columns = {"id": range(len(texts)), "text": texts}
        inputs = texts, pyarrow.array(texts), polars.DataFrame(columns), pandas.DataFrame(columns)
        calls = [(lambda _, given=given, ours=ours: ours.predict(given), None) for given in inputs]
        rows.append([corpus, *(f"{time:,.1f} µs" for time in race(calls, texts))])
    table(["Corpus", "A list", "An Arrow column", "A Polars table", "A pandas table"], rows)


def stack_of(kinds):
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.feature_selection import SelectKBest, chi2
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import normalize

    class Rocchio(ClassifierMixin, BaseEstimator):
        """NearestCentroid gives scores only by making each document dense."""

        def fit(self, vectors, labels):
            self.classes_ = np.unique(labels)
            self.centroids_ = normalize((labels == self.classes_[:, None]) @ vectors).T.copy()
            return self

        def decision_function(self, vectors):
            return vectors @ self.centroids_

        def predict(self, vectors):
            return self.classes_[self.decision_function(vectors).argmax(axis=1)]

    network = neural_network.MLPClassifier((64,), max_iter=4)
    estimators = {
        "rocchio": Rocchio(),
        "bayes": naive_bayes.MultinomialNB(alpha=0.02),
        "svm": svm.LinearSVC(),
        "neighbours": neighbors.KNeighborsClassifier(20, metric="cosine"),
        "network": make_pipeline(SelectKBest(chi2, k=20_000), network),
        "tree": make_pipeline(
            SelectKBest(chi2, k=2_000), tree.DecisionTreeClassifier(max_depth=100)
        ),
    }
    chosen = [(kind, estimators[kind]) for kind in kinds]
    return peers.scikit_learn(
        ensemble.StackingClassifier(chosen, linear_model.LogisticRegression())
    )


def config_of(kinds, changes):
    models = [{"kind": kind} for kind in kinds]
    return changed(Config(), {"models": models, "stacker.form": "full"} | changes)


def stack():
    """Both sides train on 3,000 articles: the peer would take too long on more."""
    kinds = "rocchio", "bayes", "svm", "neighbours", "network", "tree"
    training = examples(ARTICLES, "train", 3_000)
    ours = textcls.TextClassifier(config_of(kinds, {"factors": EVERY_FACTOR, "folds": 2}))
    theirs = stack_of(kinds).set_params(stackingclassifier__cv=2)
    contenders = [(model.fit(*training).predict, 500) for model in (ours, theirs)]
    mine, other = race(contenders, examples(ARTICLES, "test")[0], rounds=3)
    row = [
        "Six base models, every factor",
        f"{mine:,.0f} µs",
        f"{other:,.0f} µs",
        ratio(other, mine, 20),
    ]
    table(["Articles", "textcls", "jieba + scikit-learn", "Ratio"], [row])


def training():
    kinds, (texts, labels) = ("rocchio", "bayes", "svm"), examples(HEADLINES, "train")
    models = textcls.TextClassifier(config_of(kinds, {})), stack_of(kinds)
    contenders = [(lambda texts, model=model: model.fit(texts, labels), None) for model in models]
    mine, other = (time * len(texts) / 1e6 for time in race(contenders, texts, rounds=3))
    row = [
        "Words; Rocchio, Bayes, SVM; 5 folds",
        f"{mine:.1f} s",
        f"{other:.1f} s",
        ratio(other, mine, 3),
    ]
    table(["Training on headlines", "textcls", "jieba + StackingClassifier", "Ratio"], [row])


def main():
    from threadpoolctl import threadpool_limits

    parts = {part.__name__: part for part in (batches, single, frames, stack, training)}
    chosen = sys.argv[1:] or parts
    for corpus in (*TARGETS, *OTHERS) if "batches" in chosen else ():
        default_model_file(corpus)  # on every core
        peers.fasttext_file(corpus)
    use_one_core()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
