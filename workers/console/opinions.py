"""What the active model makes of one document, for the desk and for a text that is tried."""

from typing import Any

from starlette.exceptions import HTTPException

from textcls.documents import MAX_CHARACTERS, Document
from textcls.explain.explanations import explain
from textcls.labels.building import LabelSettings, label_messages
from workers.store.reloader import Reloader, Served

_CHOICES = 9  # one for each digit key
_EXPLAINED = 3
_WORDS = 10


def active_model(reloader: Reloader) -> Served:
    if (serving := reloader.current()) is None:
        raise HTTPException(503, "No model is loaded yet.")
    return serving.active


def opinion(served: Served, document: Document) -> dict[str, Any]:
    """Give the answer that a worker would, and the words behind the likeliest labels."""
    model, idf, documents = served.model, served.idf, [document]
    predictions = model.classify(documents, idf=idf)
    every_label = LabelSettings(len(model.labels))
    (message,) = label_messages(model, documents, predictions, every_label, idf=idf)
    ranked = [(score.label, score.confidence) for score in message.top_labels or ()]
    # A hierarchy's parents are likelier than any class, and are no verdict.
    classes = set(model.classes)
    ranks = [rank for rank, (label, _) in enumerate(ranked) if label in classes][:_CHOICES]
    (answer,) = explain(model, documents, idf=idf, top=_WORDS)
    words = (answer.labels or {}) | {answer.label: answer.supporting}
    for rank in filter(None, ranks[:_EXPLAINED]):
        if (label := ranked[rank][0]) not in words:
            words[label] = explain(model, documents, idf=idf, top=_WORDS, rank=rank)[0].supporting
    return {
        "model": model.version,
        "label": message.label,
        "labels": None if message.labels is None else [score.label for score in message.labels],
        "reason": message.reason,
        "rule": message.rule,
        "confidence": message.confidence,
        "cut_at": MAX_CHARACTERS if message.truncated else None,
        "top_labels": [ranked[rank] for rank in ranks],
        "words": [(label, [word for word, _ in found]) for label, found in words.items()],
        "explained": answer.label,
        "supporting": answer.supporting,
        "opposing": answer.opposing[:5],
    }
