"""Multi-label models and hierarchies, from Python."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

import textcls
from tests.corpora import as_documents, in_tree, sample_model, sample_rows, tagged_rows, train_fast
from tests.vectors import as_binary, sample_vectors
from textcls import TextClassifier
from textcls.config import to_config, with_policy
from textcls.evaluation.results import evaluate
from textcls.features.statistics import Statistics
from textcls.model.file import write_model
from textcls.model.idf_guard import Accepted, guarded_idf, make_probes
from textcls.model.rules import Rule
from textcls.training import retrain, train
from textcls.training.policies import adjust

ROWS, TEST = tagged_rows("train"), tagged_rows("test")
CODER = MultiLabelBinarizer().fit(row["label"] for row in ROWS)
Y, TEST_Y = (CODER.transform(row["label"] for row in rows) for rows in (ROWS, TEST))


def loaded(name, folder):
    write_model(sample_model(name), folder / "m")
    return textcls.load(folder / "m")


def f1_of(model):
    return evaluate(model, as_documents(TEST)).best.micro.f1


def test_it_learns_and_its_figures_are_scikit_learns(tmp_path):
    classifier = loaded("tagged", tmp_path)
    given, found = classifier.predict(TEST), evaluate(classifier.model_, as_documents(TEST)).best
    assert found.micro.f1 == pytest.approx(metrics.f1_score(TEST_Y, given, average="micro"))
    assert found.macro.f1 == pytest.approx(metrics.f1_score(TEST_Y, given, average="macro"))
    assert found.accuracy == metrics.accuracy_score(TEST_Y, given) == classifier.score(TEST, TEST_Y)
    assert found.micro.f1 > 0.8 and (given.sum(axis=1) == 2).mean() > 0.15
    assert classifier.model_.profile.f1 == pytest.approx(found.micro.f1, abs=0.06)
    assert classifier.predict_proba(TEST).sum() == pytest.approx(TEST_Y.sum(), rel=0.1)
    assert classifier.predict([]).shape == (0, 6)
    assert np.array_equal(pickle.loads(pickle.dumps(classifier)).predict(TEST), given)


def test_the_order_of_rows_does_not_matter():
    rows = [*ROWS[:60], ROWS[0] | {"label": []}]
    assert train_fast(rows).version == train_fast(random.sample(rows, len(rows))).version


@pytest.mark.filterwarnings("ignore:.*(learned badly|examples)")
@pytest.mark.parametrize("form", [np.asarray, csr_array, np.ndarray.tolist, pd.DataFrame])
def test_a_matrix_keeps_its_columns_even_an_empty_one(form):
    y = np.insert(Y[:60], 2, 0, axis=1)
    classifier = TextClassifier(preset="fast").fit(ROWS[:60], form(y))
    assert classifier.classes_.tolist() == [*range(7)]
    assert (classifier.predict(ROWS[:60]) == y).mean() > 0.95
    assert not classifier.predict_proba(TEST)[:, 2].any()


@pytest.mark.slow
def test_scikit_learn_cross_validates_it():
    scores = cross_val_score(TextClassifier(preset="fast"), ROWS, Y, cv=2, scoring="f1_micro")
    assert scores.min() > 0.7


def test_documents_without_a_tag_teach_that_none_applies():
    def kept(rows):
        return [r | {"label": [c for c in r["label"] if c in ("体育", "财经")]} for r in rows]

    found = evaluate(train_fast(kept(ROWS), multi_label=True), as_documents(kept(TEST)))
    assert found.best.micro.f1 > 0.85 and found.answered < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("stacker", [{"kind": "svm"}, {"kind": "adaboost"}, {"form": "full"}])
def test_every_base_model_and_stacker(stacker):
    kinds = "svm", "rocchio", "bayes", "neighbours", "network", "tree"
    kinds = kinds if "form" in stacker else kinds[:2]
    config = {"folds": 3, "models": [{"kind": kind} for kind in kinds], "stacker": stacker}
    config["terms"] = {"body": ["words", "characters"]}
    assert f1_of(train(as_documents(ROWS), config=to_config(config))) > 0.72


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*learned badly")
def test_unlabelled_text_and_vectors_help(tmp_path):
    (tmp_path / "v").write_bytes(as_binary(sample_vectors()))
    helps = {"unlabelled": as_documents(ROWS[60:]), "vectors": tmp_path / "v"}
    assert f1_of(train_fast(ROWS[:60], **helps)) > f1_of(train_fast(ROWS[:60])) + 0.03


def test_the_idf_guard_watches_every_label():
    model = sample_model("tagged")
    burst = model.tally(model.terms(as_documents([r for r in TEST if r["label"] == ["体育"]])))
    found = guarded_idf(model, Statistics(1000 * burst.total, 1000 * burst.counts))
    assert isinstance(found, Accepted) and found.step < 1
    probes = make_probes(model)
    before, after = (model.probabilities(probes, idf) for idf in (model.idf, found.idf))
    assert (model.policy.flags(before) != model.policy.flags(after)).any(axis=1).mean() < 0.003


def test_explain_suggest_and_check(tmp_path):
    classifier = loaded("tagged", tmp_path)
    [found] = classifier.explain(["主队进球赢得联赛冠军，球员比赛。央行下调贷款利率，银行股市上涨"])
    assert "利率" in dict(found.labels["财经"][:4]) and "利率" not in dict(found.labels["体育"])
    texts = [row["text"] for row in TEST]
    wrong = (classifier.predict(texts) != TEST_Y).any(axis=1)
    assert wrong[[each.position for each in classifier.suggest(texts, 20)]].mean() > wrong.mean()
    spoiled = Y.copy()
    spoiled[:10, 0] ^= 1
    doubted = textcls.check(ROWS, spoiled).mislabelled[:10]
    assert sum(row.line < 10 for row in doubted) >= 5


@pytest.mark.parametrize("name", ["tree", "tagged tree"])
def test_a_parent_is_at_least_as_likely_as_its_child(name, tmp_path):
    classifier = loaded(name, tmp_path)
    columns = dict(zip(classifier.classes_, classifier.predict_proba(TEST).T, strict=True))
    assert len(columns) == 8
    assert all((columns[label[0]] >= columns[label]).all() for label in columns)


def test_an_inner_node_can_be_a_label():
    rows = [r | {"label": r["label"].replace("A/体育", "A")} for r in in_tree(sample_rows("train"))]
    model = train_fast(rows, hierarchy="/")
    assert model.answers(model.classify(["主队进球赢得联赛冠军"])) == ["A"]
    top, leaves = evaluate(model, as_documents(rows)).levels
    assert top.documents == len(rows) > leaves.documents and "A" not in leaves.classes


@pytest.mark.filterwarnings("ignore:.*can't be met")
def test_retraining_keeps_the_kind_and_the_policy():
    model = sample_model("tagged tree")
    rules = [Rule("冠军", "B"), Rule("广告", "A/体育", forbids=True)]
    model = adjust(model, with_policy(model.config, {"A/体育": 0.9}), rules)
    new = retrain(model, as_documents(in_tree(sample_rows("test"))), preset="fast")
    assert new.multi_label and new.hierarchy == "/" and list(new.rules.listed(new.labels)) == rules
    assert new.config.class_precision == {"A/体育": 0.9}


def test_weights_count_as_repeats():
    rows, weights = sample_rows("train")[:60], np.arange(60) % 3
    copies = [row for row, weight in zip(rows, weights, strict=True) for _ in range(weight)]
    fits = [(rows, weights), (rows, weights / 10), (copies, None), (rows, None)]
    versions = [
        TextClassifier(preset="fast").fit(x, [r["label"] for r in x], w).model_.version
        for x, w in fits
    ]
    assert versions[0] == versions[1] == versions[2] != versions[3]
