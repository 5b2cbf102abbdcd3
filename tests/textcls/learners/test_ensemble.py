import random
from dataclasses import replace

import msgspec
import numpy as np

from tests.corpora import sample_model
from textcls.documents import Document
from textcls.model.file import decode_model, encode_model
from textcls.training import train


def test_only_many_classes_are_served_from_rounded_weights_and_they_hardly_differ():
    chance = random.Random(0)
    documents = [
        Document(" ".join(f"w{n + chance.randrange(8)}" for _ in range(6)), label=f"c{n}")
        for n in [*range(40)] * 12
    ]
    rounded = train(documents, preset="fast")
    ensemble = msgspec.structs.replace(rounded.ensemble, rounds_weights=False)
    found = rounded.classify(documents).probabilities
    exact = replace(rounded, ensemble=ensemble).classify(documents).probabilities
    assert 0 < np.abs(found - exact).max() < 1e-3
    served = decode_model(encode_model(rounded)).for_serving()
    assert np.array_equal(served.classify(documents).probabilities, found)
    assert not sample_model("full").ensemble.rounds_weights
