import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.corpora import as_documents, sample_rows, shared_rows, train_fast
from textcls.config import Config, changed, read_config, write_config
from textcls.documents import Document
from textcls.errors import ConfigError
from textcls.evaluation.results import calibration_error
from textcls.model.file import decode_model, encode_model
from textcls.text.dictionary import standard_lexicon
from textcls.training import folds, train
from textcls.training.corpus import Corpus, count_terms
from textcls.training.space import fit_space

KINDS = "rocchio", "bayes", "svm", "neighbours", "network", "tree"
TRAIN, TEST = (as_documents(sample_rows(split)) for split in ("train", "test"))


def accuracy(model, documents):
    best = model.classify(documents).best
    return np.mean([model.labels[b] == d.label for b, d in zip(best, documents, strict=True)])


@pytest.mark.parametrize(
    ("kinds", "stacker"),
    [
        *(([kind], {}) for kind in KINDS),
        (KINDS, {"form": "full"}),
        (KINDS, {"kind": "svm"}),
        (KINDS, {"kind": "adaboost", "rounds": 20}),
        (KINDS[:3], {"form": "best_base"}),
    ],
    ids=str,
)
def test_every_model_and_stacker_learns_and_survives_a_file(kinds, stacker):
    models = [{"kind": kind, **({"terms": 1000} if kind == "network" else {})} for kind in kinds]
    changes = {"terms.body": ["words", "characters"], "folds": 2}
    model = train(TRAIN, config=changed(Config(), changes | {"models": models, "stacker": stacker}))
    assert accuracy(model, TEST) > (0.4 if kinds == ["tree"] else 0.8)

    loaded = decode_model(encode_model(model))
    probabilities = model.classify(TEST).probabilities
    assert loaded.version == model.version
    assert np.array_equal(loaded.classify(TEST).probabilities, probabilities)
    assert np.array_equal(loaded.classify(TEST[7:8]).probabilities, probabilities[7:8])

    rows, ensemble = model.terms(TEST), model.ensemble
    vectors, features = model.weighting(rows, model.idf), ensemble.features(rows)
    unfolded = ensemble.stacker.combine(ensemble.base_scores(vectors), features)
    np.testing.assert_allclose(ensemble.scores(vectors, features), unfolded, atol=1e-4)


def accuracy_on_shuffled_labels():
    """Three copies of each text share one random label of two, so chance is a half."""
    generator = random.Random(0)
    documents = []
    for document in TRAIN:
        label = generator.choice("ab")
        documents += [Document(document.text + end, label=label) for end in ("", " ", "\u200b")]
    changes = {"selection.method": "chi_square", "selection.keep": 300, "factors.discrimination": 1}
    config, corpus = changed(Config(), changes), Corpus.of(documents)
    counted = count_terms(corpus, config, standard_lexicon())
    with ThreadPoolExecutor(1) as pool:
        scored = folds.score_out_of_fold(config, corpus, counted, config.models, pool)
        return folds.validate_stacker(config.stacker, scored, pool).accuracy


def test_nothing_leaks_into_the_stacker():
    assert 0.42 < accuracy_on_shuffled_labels() < 0.57


def test_the_leak_check_catches_selection_outside_the_fold(monkeypatch):
    def leaking(config, corpus, counted, inside):
        space = fit_space(config, corpus, counted, np.arange(len(corpus.labels)))
        return type(space)(**vars(space) | {"training": counted.rows.take(inside, space.numbers)})

    monkeypatch.setattr(folds, "fit_space", leaking)
    assert accuracy_on_shuffled_labels() > 0.6


def test_the_leak_check_catches_copies_in_different_folds(monkeypatch):
    monkeypatch.setattr(Corpus, "folds", lambda self, n, _: np.arange(len(self.labels)) % n)
    assert accuracy_on_shuffled_labels() > 0.6


def test_the_search_is_repeatable_and_its_config_rebuilds_the_model(tmp_path, monkeypatch):
    stages = set()
    model = train(TRAIN, progress=lambda stage, *_: stages.add(stage))
    assert stages == {"Searching", "Fitting"}
    assert accuracy(model, TEST) > 0.85
    monkeypatch.setattr("textcls.training.folds._MOST_THREADS", 1)
    assert train(TRAIN[::-1]).version == model.version

    write_config(model.config, tmp_path / "chosen.toml")
    again = train(TRAIN, config=read_config(tmp_path / "chosen.toml"))
    assert np.array_equal(again.classify(TEST).probabilities, model.classify(TEST).probabilities)


@pytest.mark.parametrize("preset", ["default", "best"])
def test_the_search_finds_the_view_that_the_data_needs(preset):
    # The class is the order of two words that stand in the middle of random ones.
    generator = random.Random(0)

    def document(label):
        noise = [f"w{generator.randrange(300)}" for _ in range(70)]
        return Document(" ".join([*noise[:35], label, *noise[35:]]), label=label)

    documents = [document(generator.choice(["red blue", "blue red"])) for _ in range(260)]
    model = train(documents[:200], preset=preset)
    assert "pairs" in model.config.terms.body
    assert accuracy(model, documents[200:]) > 0.95
    assert accuracy(train(documents[:200], preset="fast"), documents[200:]) < 0.7


def test_a_search_keeps_the_dictionary_of_its_config(tmp_path):
    (tmp_path / "synonyms.txt").write_text("球队,甲乙丙", "utf-8")
    changes = {"search": True, "dictionaries.synonyms": [tmp_path / "synonyms.txt"]}
    model = train(TRAIN, config=changed(Config(), changes), preset="fast")
    assert "characters" in model.config.terms.body and not model.config.search
    assert model.labels[model.classify(["甲乙丙"]).best[0]] == "体育"


def test_length_far_outside_the_training_range_does_not_decide_the_label():
    # Sport is told by being a little longer, and finance by its words.
    generator = random.Random(0)

    def document(label):
        words = [f"w{generator.randrange(50)}" for _ in range(12 if label == "sport" else 9)]
        marked = generator.random() < 0.3
        return Document(" ".join([*words, *[label] * marked]), label=label)

    documents = [document(label) for label in ("sport", "finance") * 1000]
    model = train(documents, config=changed(Config(), {"stacker.form": "full"}))
    assert accuracy(model, [Document("finance " * 5000, label="finance")]) == 1


def test_an_unknown_preset_names_the_choices():
    with pytest.raises(ConfigError, match="'quick'; choose from fast, default, best"):
        train(TRAIN, preset="quick")


def test_precision_and_calibration_hold_on_new_documents():
    rows = shared_rows("waimai", "train")
    if rows is None:
        pytest.skip("the public corpora are not on this machine")
    model = train(as_documents(rows), preset="fast", min_precision=0.95)
    test = as_documents(shared_rows("waimai", "test"))
    predictions = model.classify(test)
    right = predictions.best == [model.labels.index(document.label) for document in test]
    given = predictions.abstention == 0
    assert right.mean() < 0.92
    assert right[given].mean() > 0.94
    assert given.mean() == pytest.approx(model.profile.coverage, abs=0.04)
    assert calibration_error(predictions.confidence, right) < 0.03


@pytest.mark.parametrize(("corpus", "least"), [("thucnews_titles", 0.92), ("sogou_reduced", 0.915)])
def test_accuracy_on_public_corpora(corpus, least):
    rows = shared_rows(corpus, "train")
    if rows is None:
        pytest.skip("the public corpora are not on this machine")
    assert accuracy(train_fast(rows), as_documents(shared_rows(corpus, "test"))) >= least
