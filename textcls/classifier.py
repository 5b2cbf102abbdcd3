"""The scikit-learn face of a model."""

import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from textcls.config import Config, Targets, read_config, to_config, with_policy
from textcls.documents import Document
from textcls.errors import InputError, TextclsError
from textcls.explain.explanations import Explanation, explain
from textcls.inputs.frames import as_documents
from textcls.inputs.label_sets import with_deepest_labels
from textcls.inputs.records import to_documents
from textcls.inputs.targets import Target, repeated
from textcls.kernels.arrays import F32
from textcls.model.file import decode_model, encode_model, read_model, write_model
from textcls.model.fitted import Model
from textcls.model.rules import Rule
lazy from textcls.curation.findings import Findings, check_documents
lazy from textcls.curation.suggestions import Suggestion, suggest_documents
lazy from textcls.inputs.rule_tables import read_rules
lazy from textcls.training import train
lazy from textcls.training.policies import adjust

Texts = Iterable[str | Mapping[str, Any] | Document]


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify strings, or mappings with `text`, `title` or `html`.

    `config` is a `Config`, a mapping shaped like the TOML file, or that file's path. Without
    one, `fit` searches as far as `preset` says. `min_precision` and `min_recall` are targets for
    all classes, or a mapping from class to target. Under them label messages may abstain, but
    `predict` never does. `vectors` is the path of a file of word vectors, and `hierarchy` what
    parts the steps of a label's path. `multi_label` overrules what `y` suggests.
    """

    model_: Model

    def __init__(
        self,
        config: Config | Mapping[str, Any] | str | PathLike[str] | None = None,
        *,
        preset: str = "default",
        min_precision: Targets | None = None,
        min_recall: Targets | None = None,
        vectors: str | PathLike[str] | None = None,
        multi_label: bool | None = None,
        hierarchy: str | None = None,
    ) -> None:
        self.config = config
        self.preset = preset
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.vectors = vectors
        self.multi_label = multi_label
        self.hierarchy = hierarchy

    def fit(self, X: Texts, y: Any, sample_weight: Any = None, *, unlabelled: Texts = ()) -> Self:
        """`y` has a label, a list of labels or a row of 0 and 1 for each document.

        A document whose label is None or NaN counts as unlabelled.
        """
        target = Target.of(y)
        rows, values = target.attached(X), target.values
        rows = rows if sample_weight is None else repeated(rows, sample_weight)
        config = self.config
        if isinstance(config, str | PathLike):
            config = read_config(config)
        # Numbers stay numbers, as scikit-learn's scorers expect. The model file spells them.
        are_numbers = not any(isinstance(value, str) for value in values.values())
        order = {name: place for place, name in enumerate(values)} if target.is_matrix else values
        model = train(
            [row for row in rows if row.label is not None],
            unlabelled=[row for row in rows if row.label is None]
            + to_documents(as_documents(unlabelled)),
            vectors=self.vectors,
            config=None if config is None else to_config(config),
            preset=self.preset,
            multi_label=target.is_matrix or None if self.multi_label is None else self.multi_label,
            hierarchy=self.hierarchy,
            min_precision=self.min_precision,
            min_recall=self.min_recall,
            class_order=order.__getitem__ if are_numbers or target.is_matrix else str,
        )
        given = [values.get(label, label) for label in model.labels]
        self._adopt(model, np.array(given) if are_numbers else None)
        if target.is_matrix and model.multi_label:
            numbers = {label: number for number, label in enumerate(model.labels)}
            self._columns = np.array([numbers.get(name, -1) for name in values])
            self.classes_ = np.array([*values.values()], None if are_numbers else object)
        return self

    def adjust(
        self,
        X: Texts = (),
        y: Any = (),
        *,
        min_precision: Targets | None = None,
        min_recall: Targets | None = None,
        max_unfamiliar: float | None = None,
        rules: Iterable[tuple[str, ...]] | str | PathLike[str] | None = None,
    ) -> Self:
        """Replace parts of the policy, without training. Targets are set on `X` and `y` if given.

        `rules` is a table's path, or has `(keyword, label)` and `(keyword, label, "forbid")`.
        """
        model = self._model()
        config = with_policy(model.config, min_precision, min_recall, max_unfamiliar)
        if isinstance(rules, str | PathLike):
            given: list[Rule] | None = read_rules(rules)
        else:
            given = None if rules is None else [Rule.of(*rule) for rule in rules]
        rows = [row for row in Target.of(y).attached(X) if row.label is not None]
        self.model_ = adjust(model, config, given, with_deepest_labels(rows, model.hierarchy))
        return self

    def set_params(self, **params: Any) -> Self:
        """A fitted model takes new targets at once."""
        super().set_params(**params)
        targets = {name: params.get(name) for name in ("min_precision", "min_recall")}
        if hasattr(self, "model_") and any(value is not None for value in targets.values()):
            try:
                self.adjust((), (), **targets)
            except TextclsError as error:
                warnings.warn(f"the target waits for the next fit: {error}", stacklevel=2)
        return self

    def score(self, X: Texts, y: Any, sample_weight: Any = None) -> float:
        """Return the share of documents with just their true labels, spelled as in `fit`."""
        model, target = self._model(), Target.of(y)
        if target.is_matrix and set(target.values).isdisjoint(model.labels):
            target = Target.of([self.classes_[np.flatnonzero(row)] for row in np.asarray(y)])
        rows = target.attached(X)
        if not rows:
            raise InputError("there are no documents to score")
        answers = model.answers(model.classify(rows), abstain=False)
        right = [answer == row.label for answer, row in zip(answers, rows, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def predict(self, X: Texts) -> NDArray[Any]:
        """Return a label for each document; from a multi-label model, a row of 0 and 1."""
        found = self._model().classify(as_documents(X))
        if found.given is None:
            return np.asarray(self._labels.take(found.best))
        return self._by_class(found.given).astype(np.int64)

    def predict_proba(self, X: Texts) -> F32:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        model = self._model()
        probabilities = model.classify(as_documents(X)).probabilities
        return self._by_class(model.policy.hierarchy.likelihoods(probabilities))

    def _by_class(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """A column of `y` that had no document stays empty."""
        if np.array_equal(self._columns, np.arange(matrix.shape[1])):
            return matrix
        return np.asarray(matrix.take(self._columns, axis=1) * (self._columns >= 0))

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
        self.model_ = model
        self._labels = np.array(model.labels, object) if labels is None else labels
        self._columns = np.arange(len(self._labels))  # earlier releases' pickles have other orders
        self.classes_ = self._labels[self._columns]
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"model_": encode_model(self.model_)} if "model_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(
            dict.fromkeys(("vectors", "min_recall", "multi_label", "hierarchy")) | state
        )
        if "model_" in state:
            self.model_ = decode_model(state["model_"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags


def check(X: Texts, y: Any) -> Findings:
    """Find probably mislabelled documents and other faults. Those without a label are skipped."""
    rows = Target.of(y).attached(X)
    places = [("", position) for position, row in enumerate(rows) if row.label is not None]
    return check_documents([row for row in rows if row.label is not None], places)


def load(path: str | PathLike[str]) -> TextClassifier:
    model = read_model(path)
    return TextClassifier(model.config, multi_label=model.multi_label or None)._adopt(model)
