"""Served scores equal those of the scikit-learn models, within float32 error."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestCentroid, NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tests.corpora import as_documents, sample_rows
from textcls.config import SVM, Bayes, Config, Neighbours, Network, Rocchio, Stacker, Tree, changed
from textcls.features.rows import Vectors
from textcls.learners import adaboost, svm, tree
from textcls.learners.bases import fit_base
from textcls.learners.ensemble import fit_stacker
from textcls.learners.examples import Examples
from textcls.learners.forest import LEAF
from textcls.learners.linear import linear
from textcls.learners.stacker import Scored
from textcls.text.dictionary import standard_lexicon
from textcls.training.corpus import Corpus, count_terms
from textcls.training.space import fit_space


def assert_close(served, expected, tolerance=2e-5):
    np.testing.assert_allclose(served, expected, atol=tolerance, rtol=1e-5)


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True)


@pytest.fixture(scope="module", params=[2, 6])
def split(request):
    """Training examples and held-out vectors, in two classes and in six."""
    rows = sample_rows("train")
    names = sorted({row["label"] for row in rows})[: request.param]
    corpus = Corpus.of(as_documents([row for row in rows if row["label"] in names]))
    config = changed(Config(), {"weighting": "tfc", "terms.body": ["words", "characters"]})
    counted = count_terms(corpus, config, standard_lexicon())
    held_out, training = np.split(np.arange(len(corpus.labels)), [40])
    space = fit_space(config, corpus, counted, training)
    examples = Examples(space.weigh(space.training), corpus.labels[training], len(names))
    return examples, space.weigh(space.rows_of(counted, held_out)), space


@pytest.fixture
def fits(monkeypatch):
    """Record what is fitted by a method of a scikit-learn class."""

    def record(kind, method, keep=lambda estimator: estimator):
        seen, original = [], getattr(kind, method)

        def recording(self, *arguments, **options):
            result = original(self, *arguments, **options)
            seen.append(keep(self))
            return result

        monkeypatch.setattr(kind, method, recording)
        return seen

    return record


def test_tf_idf(split):
    examples, _, space = split
    rows = space.training
    counts = Vectors(rows.offsets, rows.ids, rows.counts, examples.vectors.terms).csr()
    expected = TfidfTransformer().fit_transform(counts)
    assert_close(examples.vectors.csr().toarray(), expected.toarray())


@pytest.mark.filterwarnings("ignore")
def test_rocchio(split):
    examples, test, _ = split
    centroids = NearestCentroid().fit(examples.vectors.csr(), examples.labels).centroids_
    served = fit_base(Rocchio(), examples).scores(test)
    assert_close(served, cosine_similarity(test.csr(), centroids))


def test_bayes(split):
    examples, test, _ = split
    sizes = np.bincount(examples.labels) + 1
    model = MultinomialNB(
        alpha=0.2 * examples.vectors.values.mean(), class_prior=sizes / sizes.sum()
    )
    model.fit(examples.vectors.csr().astype(float), examples.labels)
    served = fit_base(Bayes(smoothing=0.2), examples).scores(test)
    assert_close(centred(served), centred(model.predict_joint_log_proba(test.csr())))


@pytest.mark.parametrize("prior", ["none", "discrimination", "ratio"])
@pytest.mark.parametrize(("final", "tolerance"), [(True, 0.005), (False, 0.06)])
def test_svm(split, prior, final, tolerance):
    examples, test, _ = split
    options = SVM(c=2, prior=prior)
    scales = np.sqrt(svm.prior_variances(options, examples))[:, 1]
    exact = LinearSVC(C=2, tol=1e-8, intercept_scaling=svm.INTERCEPT_SCALING, max_iter=10**5)
    exact.fit(examples.vectors.csr().toarray() * scales, examples.labels == 1)
    served = fit_base(options, replace(examples, final=final)).scores(test)[:, 1]
    assert_close(served, exact.decision_function(test.csr().toarray() * scales), tolerance)


@pytest.mark.parametrize("threshold", [0, 0.1])
def test_neighbours(split, threshold):
    examples, test, _ = split
    search = NearestNeighbors(n_neighbors=5, metric="cosine").fit(examples.vectors.csr())
    distances, nearest = search.kneighbors(test.csr())
    similarities = np.where(1 - distances >= threshold, 1 - distances, 0)
    votes = similarities[:, :, None] * np.eye(examples.classes)[examples.labels[nearest]]
    index = fit_base(Neighbours(k=5, threshold=threshold, postings=1000), examples)
    assert_close(index.scores(test), votes.sum(axis=1))


def test_network(split, fits):
    examples, test, _ = split
    fitted = fits(MLPClassifier, "partial_fit")
    network = fit_base(Network(hidden=20, terms=500), examples)
    expected = fitted[-1].predict_log_proba(test.csr()[:, network.inputs])
    assert_close(centred(network.scores(test)), centred(expected), 1e-3)


def test_tree(split, fits, monkeypatch):
    examples, test, _ = split
    monkeypatch.setattr(tree, "prune", lambda *_: None)
    fitted, forest_of = fits(DecisionTreeClassifier, "fit"), tree.forest_of
    # Each leaf reports its own number.
    numbered = lambda trees, outputs: forest_of(trees, np.arange(len(outputs))[:, None])  # noqa: E731
    monkeypatch.setattr(tree, "forest_of", numbered)
    leaves = fit_base(Tree(terms=300), examples).scores(test)[:, 0]
    inputs, _ = examples.most_telling(300)
    assert leaves.tolist() == fitted[0].apply(test.csr()[:, inputs]).tolist()


@pytest.mark.parametrize(
    ("held_out", "pruned"), [([[0, 3], [3, 0]], True), ([[3, 0], [0, 3]], False)]
)
def test_a_split_that_errs_on_held_out_data_is_pruned(held_out, pruned):
    splits = np.array([[0, 1, 2], [LEAF] * 3, [LEAF] * 3], np.int32)
    tree.prune(splits, np.array([[5.0, 4], [5, 0], [0, 4]]), np.array([[3.0, 3], *held_out]))
    assert (splits[0, 0] == LEAF) == pruned


@pytest.fixture(params=[2, 5])
def scored(request):
    random, classes = np.random.default_rng(0), request.param
    labels = random.integers(classes, size=400)
    scores = random.normal(3, 1, (2, 400, classes)) + np.eye(classes)[labels]
    return Scored(scores.astype(np.float32), random.random((400, 2), np.float32), labels)


def test_svm_stacker(scored, monkeypatch):
    seen, fit = [], LinearSVC.fit
    monkeypatch.setattr(
        LinearSVC, "fit", lambda m, x, y: seen.append(fit(m, x, y).decision_function(x))
    )
    served = fit_stacker(Stacker(kind="svm"), scored).combine(scored.scores, scored.features)
    assert_close(served, np.column_stack(seen))


def test_adaboost_stacker(scored, fits):
    fitted = fits(AdaBoostClassifier, "fit")
    stacker = fit_stacker(Stacker(kind="adaboost", rounds=10), scored)
    pooled = stacker.pooled.combine(scored.scores, scored.features)
    questions = adaboost._questions(scored.scores, pooled, scored.features)
    expected = fitted[0].decision_function(questions.reshape(pooled.size, -1))
    served = stacker.combine(scored.scores, scored.features) - adaboost._TIE_BREAK * pooled
    assert_close(served.ravel(), expected)


@pytest.mark.parametrize("columns", [1, 3, 16, 17, 119])
def test_rows_of_any_width_are_summed_to_the_matrix_end(columns):
    random = np.random.default_rng(columns)
    model = linear(random.random((9, columns)), random.random(columns))
    vectors = Vectors(np.array([0, 0, 9]), np.arange(9, dtype=np.uint32), np.ones(9, np.float32), 9)
    assert_close(model.scores(vectors), [model.bias, model.weights.sum(axis=0) + model.bias])


@pytest.mark.parametrize(("sizes", "expected"), [((22, 18), 0.5), ((360, 40), 0.9)])
def test_a_stacker_believes_uneven_classes_only_beyond_chance(sizes, expected):
    labels = np.repeat([0, 1], sizes)
    blank = Scored(np.zeros((1, len(labels), 2), "f4"), np.zeros((len(labels), 2), "f4"), labels)
    odds = np.exp(fit_stacker(Stacker(), blank).bias)
    assert odds[0] / odds.sum() == pytest.approx(expected, abs=0.03)
