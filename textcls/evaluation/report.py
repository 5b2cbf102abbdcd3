"""An evaluation as one self-contained HTML page, without scripts. The template escapes it all."""

import math
from typing import NamedTuple

import jinja2
import numpy as np

from textcls.documents import Id, spell_truth
from textcls.evaluation.charts import Axis, confusion_grid, thin
from textcls.evaluation.metrics import ClassScores
from textcls.evaluation.results import Evaluation, calibration_bins, coverage_curve
from textcls.explain.explanations import Explanation, base_predictions, explain, top_terms
from textcls.features.labels import are_true, flag_labels
from textcls.terminal.printing import percent, printable

_WORST_ERRORS = 20
_CONFUSED_PAIRS = 10
_TOP_TERMS = 12
_COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


class _Error(NamedTuple):
    id: Id | None
    excerpt: str
    truth: str | None
    explanation: Explanation


def render_report(evaluation: Evaluation, *, model_name: str, data_name: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textcls.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: round(value, 2) if isinstance(value, float) else value,
    )
    environment.filters |= {"percent": percent, "count": "{:,}".format, "printable": printable}
    environment.tests["nan"] = math.isnan

    confidence, right = evaluation.predictions.confidence, evaluation.right
    curve = list(zip(*(each.tolist() for each in coverage_curve(confidence, right)), strict=True))
    accuracy = evaluation.best.accuracy
    mistakes = [(count, pair) for pair, count in evaluation.confusion.items() if pair[0] != pair[1]]
    drawn = thin(curve)
    return environment.get_template("page.html").render(
        model=evaluation.model,
        model_name=model_name,
        data_name=data_name,
        best=evaluation.best,
        served=evaluation.with_abstention,
        levels=evaluation.levels,
        answered=evaluation.answered,
        top_accuracy=float(right.mean()),
        classes=sorted(evaluation.best.classes.items(), key=lambda item: -_loss(item[1])),
        margin=_margin(accuracy, len(right)),
        calibration_error=evaluation.calibration_error,
        grid=confusion_grid(evaluation.confusion, evaluation.best),
        confused=sorted(mistakes, key=lambda each: -each[0])[:_CONFUSED_PAIRS],
        bases=_base_accuracies(evaluation),
        bins=calibration_bins(confidence, right),
        curve=drawn,
        thresholds=dict.fromkeys(next(p for p in curve if p[1] >= share) for share in _COVERAGES),
        whole=Axis.reaching(0),
        precision_axis=Axis.reaching(min(point[2] for point in drawn)),
        terms=top_terms(evaluation.model, _TOP_TERMS),
        errors=_worst_errors(evaluation),
        error_count=int((~right).sum()),
    )


def _loss(scores: ClassScores) -> float:
    """The mistakes that a class has a part in: its documents missed, and others taken for it."""
    return (scores.support + scores.predicted) * (1 - scores.f1)


def _margin(accuracy: float, documents: int) -> float:
    """Half the width of the 95% Wilson interval."""
    z = 1.96
    return z * math.sqrt(accuracy * (1 - accuracy) * documents + z * z / 4) / (documents + z * z)


def _base_accuracies(evaluation: Evaluation) -> list[tuple[str, float]]:
    model, documents = evaluation.model, evaluation.documents
    truths = flag_labels([document.label for document in documents], model.classes)
    accuracies = [
        (name, float(are_true(truths, best).mean()))
        for name, best in base_predictions(model, documents).items()
    ]
    return sorted(accuracies, key=lambda each: -each[1])


def _worst_errors(evaluation: Evaluation) -> list[_Error]:
    wrong = np.flatnonzero(~evaluation.right)
    order = np.argsort(-evaluation.predictions.confidence[wrong], kind="stable")
    documents = [evaluation.documents[row] for row in wrong[order[:_WORST_ERRORS]]]
    return [
        _Error(document.id, document.excerpt(110), spell_truth(document.label), explanation)
        for document, explanation in zip(
            documents, explain(evaluation.model, documents, top=4), strict=True
        )
    ]
