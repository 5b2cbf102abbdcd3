"""Unlabelled text and word vectors gain where they can, and do no harm where they can't."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.corpora import as_documents, sample_rows
from tests.vectors import as_text, sample_vectors
from textcls.config import changed, read_config, write_config
from textcls.documents import Document
from textcls.errors import ConfigError, InputError
from textcls.evaluation.results import evaluate
from textcls.model.file import decode_model, encode_model
from textcls.training import corpus, cross_validate, folds, train
from textcls.training.corpus import Corpus

pytestmark = pytest.mark.filterwarnings("ignore:learned badly")
TRAIN, TEST = (as_documents(sample_rows(split)) for split in ("train", "test"))


def topics(count, seed, classes="abcd", noise=0.5):
    """Each class has 400 words of its own, and all share 400 more."""
    chance = random.Random(seed)

    def document(label):
        stems = ("w" if chance.random() < noise else label for _ in range(12))
        return Document(" ".join(f"{s}{chance.randrange(400)}" for s in stems), label=label)

    return [document(classes[row % len(classes)]) for row in range(count)]


def accuracy(model, documents):
    return evaluate(model, documents).best.accuracy


def fit(documents, **options):
    return train(documents, preset="fast", **options)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "words.vec"
    path.write_bytes(as_text(sample_vectors()))
    return path


def test_unlabelled_text_teaches_words_that_no_example_holds():
    labelled, test = topics(60, 0), topics(1000, 2)
    plain, helped = fit(labelled), fit(labelled, unlabelled=topics(3000, 1))
    assert accuracy(plain, test) < 0.8 and accuracy(helped, test) > 0.95
    assert helped.ensemble.is_linear and helped.profile.documents == 60
    assert any(note.startswith("With unlabelled text: accuracy") for note in helped.profile.notes)


def test_the_labels_of_unlabelled_text_and_its_order_play_no_part():
    labelled, text = topics(60, 0), topics(500, 1)
    stripped = [Document(document.text) for document in reversed(text)]
    assert fit(labelled, unlabelled=text).version == fit(labelled, unlabelled=stripped).version


def accuracy_on_random_labels():
    chance = random.Random(0)
    labelled = [Document(d.text, label=chance.choice("xy")) for d in topics(200, 0, noise=1)]
    # Near copies carry a held-out row's label back to it, if its fold's guesses ever saw it.
    echoes = [Document(f"{d.text} z{n}") for d in labelled for n in range(3)]
    return fit(labelled, unlabelled=echoes).profile.accuracy


def test_guessed_labels_never_count_as_truth():
    assert accuracy_on_random_labels() < 0.62


def test_that_check_catches_guesses_made_from_outside_the_fold(monkeypatch):
    def leaking(labelled, everything):
        return replace(labelled, vectors=everything, labels=np.append(labelled.labels, truth))

    def sample(documents, left_out):
        labels = {d.text: d.label for d in kept}
        documents = list(documents)
        truth.extend(int(labels[d.text.rpartition(" ")[0]] == "y") for d in documents)
        return documents

    of, truth, kept = Corpus.of, [], []
    monkeypatch.setattr(Corpus, "of", lambda given, *rest: kept.extend(given) or of(given, *rest))
    monkeypatch.setattr(corpus, "_sample", sample)
    monkeypatch.setattr(folds, "with_guesses", leaking)
    assert accuracy_on_random_labels() > 0.8


def test_text_of_another_domain_does_no_harm():
    plain, helped = fit(TRAIN[:120]), fit(TRAIN[:120], unlabelled=topics(2000, 1))
    assert accuracy(helped, TEST) >= accuracy(plain, TEST) - 0.02


def test_a_few_unlabelled_rows_change_no_score():
    plain, helped = fit(TRAIN[:120]), fit(TRAIN[:120], unlabelled=TRAIN[100:125])
    assert np.array_equal(plain.classify(TEST).probabilities, helped.classify(TEST).probabilities)
    assert "Unlabelled text: too little to learn from" in helped.profile.notes


def test_a_large_file_is_sampled_alike_in_any_order(monkeypatch):
    monkeypatch.setattr(corpus, "_MOST_UNLABELLED", 50)
    monkeypatch.setattr(corpus, "_SAMPLED_AT_ONCE", 64)
    text = [*topics(500, 1), *TRAIN[:30], Document(" ")]
    forwards, backwards = (Corpus.of(TRAIN, iter(t)).unlabelled for t in (text, text[::-1] * 2))
    assert forwards == backwards and len(forwards) == 50
    assert all(document.text.isascii() and document.text.strip() for document in forwards)


def test_vectors_fold_into_a_model_that_serves_without_them(vectors):
    plain, helped = fit(TRAIN[:36]), fit(TRAIN[:36], vectors=vectors)
    loaded = decode_model(encode_model(helped)).for_serving()
    assert len(loaded.ensemble.bases) == 1
    assert accuracy(loaded, TEST) > accuracy(plain, TEST) + 0.1
    assert not any("冠军" in document.title + document.text for document in TRAIN[:36])
    assert loaded.labels[loaded.classify(["冠军"]).best[0]] == "体育"


def test_vectors_that_mean_nothing_do_no_harm(tmp_path):
    chance = np.random.default_rng(0)
    noise = {word: chance.normal(size=16).round(3) for word in sample_vectors()}
    (tmp_path / "noise.vec").write_bytes(as_text(noise))
    helped = fit(TRAIN[:200], vectors=tmp_path / "noise.vec")
    assert accuracy(helped, TEST) >= accuracy(fit(TRAIN[:200]), TEST) - 0.02


def test_vectors_for_another_language_are_refused(vectors):
    with pytest.raises(InputError, match=r"only 0% of the words.*another language"):
        fit(topics(60, 0), vectors=vectors)


def test_the_written_config_rebuilds_the_model_and_needs_its_helps(vectors, tmp_path):
    helps = {"unlabelled": TRAIN[60:], "vectors": vectors}
    model = fit(TRAIN[:60], **helps)
    write_config(model.config, tmp_path / "chosen.toml")
    config = read_config(tmp_path / "chosen.toml")
    again = train(TRAIN[:60], config=config, **helps)
    assert np.array_equal(again.classify(TEST).probabilities, model.classify(TEST).probabilities)
    for given, missing in (("vectors", "--unlabelled"), ("unlabelled", "--vectors")):
        with pytest.raises(ConfigError, match=f"give {missing}"):
            train(TRAIN[:60], config=config, **{given: helps[given]})


@pytest.mark.parametrize("stream", ["d", "abcd"])
def test_a_small_class_is_learned_from_the_stream_that_has_it(stream):
    labelled = topics(3000, 0, "abc") + topics(15, 1, "d")
    model = fit(labelled, unlabelled=topics(2000, 3, stream))
    scores = evaluate(model, topics(1000, 2)).best.classes["d"]
    assert scores.recall > 0.9 and scores.precision > 0.9


def test_a_small_class_is_not_given_away_for_a_sliver_of_accuracy():
    labelled, test = (
        topics(3000, 0, "abc", 0.7) + topics(20, 1, "d", 0.7),
        topics(2000, 2, noise=0.7),
    )
    model = fit(labelled)
    unweighted = train(labelled, config=changed(model.config, {"stacker.class_weights": {}}))
    recalls = [evaluate(m, test).best.classes["d"].recall for m in (unweighted, model)]
    assert recalls[1] > recalls[0] + 0.1
    assert model.profile.accuracy >= unweighted.profile.accuracy - 0.0025


def test_classes_that_are_learned_badly_are_named_with_advice():
    twins = [Document(d.text, label="twin") for d in topics(110, 1, "a")]
    scarce = [Document(d.text, label="scarce") for d in topics(40, 2, "b")]
    with pytest.warns(UserWarning) as caught:
        fit(topics(1200, 0) + twins + scarce)
    few, confused = (str(warning.message) for warning in caught)
    assert "'scarce' (recall" in few and "label more examples" in few
    assert "'twin' (recall" in confused and "taken for 'a'" in confused and "merge" in confused


def test_cross_validation_answers_in_the_order_given():
    names, probabilities = cross_validate(TRAIN)
    assert (
        np.mean([names[p.argmax()] == d.label for p, d in zip(probabilities, TRAIN, strict=True)])
        > 0.85
    )
