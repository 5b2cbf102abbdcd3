import json

from textcls.documents import Document
from textcls.labels.building import LabelSettings, label_messages
from textcls.labels.message import Opinion, encode_label


def test_figures_that_equal_their_defaults_are_still_written(model):
    documents = [Document("!!!")]
    predictions = model.classify(documents)
    predictions.probabilities[:], predictions.confidence[:], predictions.known[:] = 0, 0, 1
    (message,) = label_messages(model, documents, predictions, LabelSettings())
    message.other = Opinion(message.model, message.label, message.confidence)
    written = json.loads(encode_label(message))
    assert (written["confidence"], written["known"], written["idf_epoch"]) == (0, 1, 0)
    assert written["other"]["confidence"] == 0
