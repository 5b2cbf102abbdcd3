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
    (message,) = label_messages(model, documents, predictions, LabelSettings(_CHOICES), idf=idf)
    likeliest = [(score.label, score.confidence) for score in message.top_labels or ()]
    reasons = [
        explain(model, documents, idf=idf, top=_WORDS, rank=rank)[0]
        for rank in range(min(_EXPLAINED, len(likeliest)))
    ]
    return {
        "model": model.version,
        "label": message.label,
        "labels": None if message.labels is None else [score.label for score in message.labels],
        "reason": message.reason,
        "rule": message.rule,
        "confidence": message.confidence,
        "cut_at": MAX_CHARACTERS if message.truncated else None,
        "top_labels": likeliest,
        "words": [[word for word, _ in each.supporting] for each in reasons],
        "supporting": reasons[0].supporting,
        "opposing": reasons[0].opposing[:5],
    }
