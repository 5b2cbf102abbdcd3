"""The scikit-learn face of a model."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from textcls.config import Config, read_config, to_config
from textcls.documents import Document, to_label
from textcls.errors import InputError
from textcls.explain.explanations import Explanation, explain
from textcls.inputs.frames import as_documents, as_labels
from textcls.inputs.records import to_documents
from textcls.kernels.arrays import F32
from textcls.model.file import decode_model, encode_model, read_model, write_model
from textcls.model.fitted import Model
lazy from textcls.curation.findings import Findings, check_documents
lazy from textcls.curation.suggestions import Suggestion, suggest_documents
lazy from textcls.training import train

Texts = Iterable[str | Mapping[str, Any] | Document]


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify strings, or mappings with `text`, `title` or `html`.

    `config` is a `Config`, a mapping shaped like the TOML file, or that file's path. Without
    one, `fit` searches as far as `preset` says. `min_precision` sets the thresholds under which
    label messages abstain; `predict` always gives the best label. `vectors` is the path of a
    file of word vectors.
    """

    def __init__(
        self,
        config: Config | Mapping[str, Any] | str | PathLike[str] | None = None,
        *,
        preset: str = "default",
        min_precision: float | None = None,
        vectors: str | PathLike[str] | None = None,
    ) -> None:
        self.config = config
        self.preset = preset
        self.min_precision = min_precision
        self.vectors = vectors

    def fit(self, X: Texts, y: Iterable[Any], *, unlabelled: Texts = ()) -> Self:
        """A document whose label is None or NaN counts as unlabelled."""
        given = as_labels(y)
        rows = _with_labels(X, given)
        config = self.config
        if isinstance(config, str | PathLike):
            config = read_config(config)
        # Numbers stay numbers, as scikit-learn's scorers expect. The model file spells them.
        values = {row.label: value for row, value in zip(rows, given, strict=True) if row.label}
        are_numbers = not any(isinstance(value, str | list) for value in values.values())
        model = train(
            [row for row in rows if row.label],
            unlabelled=[row for row in rows if not row.label]
            + to_documents(as_documents(unlabelled)),
            vectors=self.vectors,
            config=None if config is None else to_config(config),
            preset=self.preset,
            min_precision=self.min_precision,
            class_order=values.__getitem__ if are_numbers else str,
        )
        return self._adopt(
            model, np.array([values[c] for c in model.labels]) if are_numbers else None
        )

    def score(self, X: Texts, y: Iterable[Any], sample_weight: Any = None) -> float:
        """Return the accuracy. Labels are spelled as in `fit`, so 1, 1.0 and " 1" are one."""
        model = self._model()
        given = np.array(model.labels).take(model.classify(as_documents(X)).best)
        truths = [to_label(value) or "" for value in as_labels(y)]
        return float(accuracy_score(truths, given, sample_weight=sample_weight))

    def predict(self, X: Texts) -> NDArray[Any]:
        best = self._model().classify(as_documents(X)).best
        return np.asarray(self._labels.take(best))

    def predict_proba(self, X: Texts) -> F32:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        return self._model().classify(as_documents(X)).probabilities.take(self._columns, axis=1)

    def explain(self, X: Texts, *, top: int = 10) -> list[Explanation]:
        return explain(self._model(), as_documents(X), top=top)

    def suggest(self, X: Texts, count: int, *, labelled: Texts = ()) -> list[Suggestion]:
        """Choose the documents most worth labelling, leaving out those like `labelled`."""
        pool, done = (to_documents(as_documents(texts)) for texts in (X, labelled))
        return suggest_documents(self._model(), pool, count, labelled=done)

    def save(self, path: str | PathLike[str]) -> None:
        write_model(self._model(), path)

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_

    def _adopt(self, model: Model, labels: NDArray[Any] | None = None) -> Self:
        self.model_: Model = model
        self._labels = np.array(model.labels, object) if labels is None else labels
        self._columns = np.arange(len(self._labels))  # earlier releases' pickles have other orders
        self.classes_ = self._labels[self._columns]
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"model_": encode_model(self.model_)} if "model_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"vectors": None} | state)
        if "model_" in state:
            self.model_ = decode_model(state["model_"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = True
        tags.input_tags.two_d_array = False
        return tags


def check(X: Texts, y: Iterable[Any]) -> Findings:
    """Find probably mislabelled documents and other faults. Those without a label are skipped."""
    rows = _with_labels(X, as_labels(y))
    places = [("", position) for position, row in enumerate(rows) if row.label]
    return check_documents([row for row in rows if row.label], places)


def _with_labels(X: Texts, given: list[Any]) -> list[Document]:
    documents = to_documents(as_documents(X))
    if len(documents) != len(given):
        raise InputError(f"there are {len(documents):,} documents but {len(given):,} labels")
    return [replace(d, label=to_label(value)) for d, value in zip(documents, given, strict=True)]


def load(path: str | PathLike[str]) -> TextClassifier:
    model = read_model(path)
    return TextClassifier(model.config)._adopt(model)
