import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

import textcls
from tests.corpora import sample_rows
from tests.vectors import as_text, sample_vectors
from textcls import Document, TextClassifier
from textcls.documents import MAX_CHARACTERS
from textcls.errors import InputError

ROWS = sample_rows("train")
TEXTS, LABELS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]


def test_clone_and_cross_validation():
    classifier = TextClassifier({"weighting": "tfc"}, min_precision=0.8)
    assert clone(classifier).get_params() == classifier.get_params()
    assert cross_val_score(classifier, TEXTS, LABELS, cv=2).min() > 0.6
    assert cross_val_score(classifier, ROWS, LABELS, cv=2, scoring="neg_log_loss").min() > -1


def test_grid_search():
    poor, good = {"selection": {"method": "frequency", "keep": 5}}, {}
    search = GridSearchCV(TextClassifier(), {"config": [poor, good]}, cv=2)
    assert search.fit(np.array(TEXTS), np.array(LABELS)).best_params_ == {"config": good}
    assert search.predict(["球队赢得了联赛冠军"]).tolist() == ["体育"]


def test_numbers_stay_numbers_in_numeric_order():
    numbers = np.array([10 if label == "体育" else 9 for label in LABELS])
    classifier = TextClassifier(preset="fast").fit(TEXTS, numbers)
    assert classifier.classes_.tolist() == [9, 10]
    predicted = classifier.predict(TEXTS)
    assert (predicted == numbers).mean() > 0.95
    assert (classifier.classes_[classifier.predict_proba(TEXTS).argmax(axis=1)] == predicted).all()


def test_save_load_and_pickle(model_file, tmp_path):
    classifier = textcls.load(model_file)
    classifier.save(tmp_path / "again.model")
    assert (tmp_path / "again.model").read_bytes() == model_file.read_bytes()
    copy = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(copy.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    assert classifier.predict([]).tolist() == []


def test_strings_mappings_and_documents_mix(model_file):
    text = "央行宣布降息"
    scores = textcls.load(model_file).predict_proba([text, {"title": text}, Document(text)])
    assert np.array_equal(scores, scores[[0, 0, 0]])


def test_misuse_is_named(model_file):
    with pytest.raises(NotFittedError):
        TextClassifier().predict(["文本"])
    with pytest.raises(InputError, match="a list of documents"):
        textcls.load(model_file).predict("文本")
    with pytest.raises(InputError, match="2 documents but 1 labels"):
        TextClassifier().fit(["甲", "乙"], ["a"])


def test_text_past_the_limit_is_not_read_and_is_flagged(model):
    full = "球" * MAX_CHARACTERS
    predictions = model.classify([full, full + "股票", Document(full, "球")])
    assert predictions.truncated.tolist() == [False, True, True]
    assert np.array_equal(predictions.probabilities[0], predictions.probabilities[1])


def test_another_idf_changes_the_scores_and_a_wrong_one_is_refused(model):
    flat = model.classify(TEXTS, idf=np.ones_like(model.idf))
    assert not np.allclose(flat.probabilities, model.classify(TEXTS).probabilities, atol=1e-3)
    with pytest.raises(ValueError, match="IDF"):
        model.classify(TEXTS, idf=model.idf[:-1])


def test_columns_keep_their_order_through_a_file(tmp_path):
    numbers = [{"体育": 10, "财经": 2}.get(label, 1) for label in LABELS]
    classifier = TextClassifier(preset="fast").fit(TEXTS, np.array(numbers)[:, None])
    classifier.save(tmp_path / "numbers.model")
    loaded = textcls.load(tmp_path / "numbers.model")
    assert loaded.classes_.tolist() == ["1", "2", "10"]
    assert np.array_equal(loaded.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    assert (
        loaded.score(TEXTS, [f" {n} " for n in numbers]) == classifier.score(TEXTS, numbers) > 0.9
    )


@pytest.mark.slow
def test_missing_labels_and_unlabelled_documents_are_learned_from_alike(tmp_path):
    (tmp_path / "words.vec").write_bytes(as_text(sample_vectors()))
    classifier = TextClassifier(preset="fast", vectors=tmp_path / "words.vec")
    apart = clone(classifier).fit(TEXTS[:90], LABELS[:90], unlabelled=TEXTS[90:]).model_
    together = classifier.fit(TEXTS, LABELS[:90] + [None] * len(TEXTS[90:])).model_
    assert apart.version == together.version
    assert apart.config.uses_unlabelled and apart.config.uses_vectors


@pytest.mark.parametrize(
    "name",
    [
        *("no_attributes_set_in_init", "parameters_default_constructible", "set_params"),
        *("get_params_invariance", "estimator_repr", "estimator_cloneable", "valid_tag_types"),
        *("mixin_order", "do_not_raise_errors_in_init_or_set_params", "estimators_unfitted"),
        "requires_y_none",
    ],
)
def test_the_checks_of_scikit_learn_that_need_no_numeric_input(name):
    getattr(estimator_checks, f"check_{name}")("TextClassifier", TextClassifier(preset="fast"))
