"""The scikit-learn face of a model."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from textcls.config import Config, read_config, to_config
from textcls.documents import Document, to_label
from textcls.errors import InputError
from textcls.explain.explanations import Explanation, explain
from textcls.inputs.records import to_documents
from textcls.kernels.arrays import F32
from textcls.model.file import decode_model, encode_model, read_model, write_model
from textcls.model.fitted import Model
lazy from textcls.training import train

Texts = Iterable[str | Mapping[str, Any] | Document]


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify strings, or mappings with `text`, `title` or `html`.

    `config` is a `Config`, a mapping shaped like the TOML file, or that file's path. Without
    one, `fit` searches as far as `preset` says. `min_precision` sets the thresholds under which
    label messages abstain; `predict` always gives the best label.
    """

    def __init__(
        self,
        config: Config | Mapping[str, Any] | str | PathLike[str] | None = None,
        *,
        preset: str = "default",
        min_precision: float | None = None,
    ) -> None:
        self.config = config
        self.preset = preset
        self.min_precision = min_precision

    def fit(self, X: Texts, y: Iterable[Any]) -> Self:
        documents, given = _documents(X), list(y)
        if len(documents) != len(given):
            raise InputError(f"there are {len(documents):,} documents but {len(given):,} labels")
        names = [to_label(v.item() if isinstance(v, np.generic) else v) for v in given]
        config = self.config
        if isinstance(config, str | PathLike):
            config = read_config(config)
        model = train(
            [replace(d, label=n) for d, n in zip(to_documents(documents), names, strict=True)],
            config=None if config is None else to_config(config),
            preset=self.preset,
            min_precision=self.min_precision,
        )
        # Numbers stay numbers, as scikit-learn's scorers expect. The model file spells them.
        values = dict(zip(names, given, strict=True))
        if any(isinstance(value, str | list) for value in values.values()):
            return self._adopt(model)
        return self._adopt(model, np.array([values[label] for label in model.labels]))

    def predict(self, X: Texts) -> NDArray[Any]:
        best = self._model().classify(_documents(X)).best
        return np.asarray(self._labels.take(best))

    def predict_proba(self, X: Texts) -> F32:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        return self._model().classify(_documents(X)).probabilities.take(self._columns, axis=1)

    def explain(self, X: Texts, *, top: int = 10) -> list[Explanation]:
        return explain(self._model(), _documents(X), top=top)

    def save(self, path: str | PathLike[str]) -> None:
        write_model(self._model(), path)

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_

    def _adopt(self, model: Model, labels: NDArray[Any] | None = None) -> Self:
        self.model_: Model = model
        self._labels = np.array(model.labels, object) if labels is None else labels
        self._columns = np.argsort(self._labels)
        self.classes_ = self._labels[self._columns]
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"model_": encode_model(self.model_)} if "model_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            self.model_ = decode_model(state["model_"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = True
        tags.input_tags.two_d_array = False
        return tags


def load(path: str | PathLike[str]) -> TextClassifier:
    model = read_model(path)
    return TextClassifier(model.config)._adopt(model)


def _documents(items: Texts) -> Sequence[str | Document]:
    if isinstance(items, str | bytes | Mapping | Document):
        raise InputError("pass a list of documents, even for one")
    listed: list[Any] = items.to_dict("records") if hasattr(items, "columns") else list(items)  # type: ignore[attr-defined]
    if set(map(type, listed)) <= {str, Document}:
        return listed
    return to_documents(listed)
