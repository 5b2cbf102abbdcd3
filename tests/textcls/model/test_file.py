"""Files of every released format must open, and score as they did. Never regenerate them.

Those of format 1 hold every base model, view and factor. All come of the sample corpus.
"""

import json
import os
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from tests.corpora import sample_rows
from textcls.model.file import FORMAT, decode_model, encode_model, read_model, write_model
from textcls.model.predictions import Abstention

STORED = Path(__file__).parent / "stored"
EXPECTED = {
    name: expected
    for path in sorted(STORED.glob("expected*.json"))
    for name, expected in json.loads(path.read_bytes()).items()
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_keeps_its_version_and_scores(name):
    model, expected = read_model(STORED / name), EXPECTED[name]["probabilities"]
    assert model.version == decode_model(encode_model(model)).version == EXPECTED[name]["version"]
    predictions = model.classify([*expected])
    np.testing.assert_allclose(predictions.probabilities, [*expected.values()], rtol=1e-3)
    if "abstention" in EXPECTED[name]:
        assert predictions.abstention.tolist() == EXPECTED[name]["abstention"]


def test_a_model_for_serving_scores_alike_and_frees_its_base_models(model):
    loaded, texts = decode_model(encode_model(model)), [row["text"] for row in sample_rows("test")]
    weights = [weakref.ref(base.weights) for base in loaded.ensemble.bases]
    loaded = loaded.for_serving()
    assert len(weights) > 1 and all(each() is None for each in weights)
    assert loaded.version == model.version
    assert (loaded.classify(texts).probabilities == model.classify(texts).probabilities).all()


def test_the_present_format_has_a_stored_model():
    assert any(name.startswith(f"format-{FORMAT}-") for name in EXPECTED)


def test_a_failed_write_leaves_the_old_file_alone(model, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("no space left")

    (tmp_path / "news.model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        write_model(model, tmp_path / "news.model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_model_of_format_1_finds_no_text_unfamiliar():
    model = read_model(STORED / "format-1-linear.bin")
    assert Abstention.UNFAMILIAR not in model.classify(["Shares rose again", "Банк"]).abstention


def test_a_pickle_of_the_first_release_opens():
    classifier = pickle.loads((STORED / "format-1.pickle").read_bytes())
    expected = EXPECTED["format-1-linear.bin"]["probabilities"]
    np.testing.assert_allclose(classifier.predict_proba([*expected]), [*expected.values()], 1e-3)
    assert clone(classifier).config == read_model(STORED / "format-1-linear.bin").config
