"""How a model's traffic differs from its training data. The limits are also in alerts.yml."""

from collections.abc import Iterator, Mapping
from math import pi, sqrt
from typing import NamedTuple

from textcls.evaluation.metrics import ratio
from workers.monitor.catalog import Baseline
from workers.monitor.traffic import Traffic

LEAST_DOCUMENTS = 300
# The hour covers a stream that is too thin to judge in five minutes.
DRIFT_WINDOWS = ("5m", "1h")


class Signal(NamedTuple):
    name: str
    value: float  # NaN without data
    limit: float
    meaning: str


def drifts(traffic: Traffic | None, baseline: Baseline) -> list[Signal]:
    """Return the signals that are past their limit, on enough documents."""
    if traffic is None or max(traffic.documents, traffic.opinions) < LEAST_DOCUMENTS:
        return []
    return past_limits(traffic, baseline)


def past_limits(traffic: Traffic, baseline: Baseline) -> list[Signal]:
    return [signal for signal in _signals(traffic, baseline) if signal.value > signal.limit]


def _signals(traffic: Traffic, baseline: Baseline) -> Iterator[Signal]:
    mix = label_drift(traffic, baseline)
    yield Signal("label mix", mix, 0.3, f"{mix:.0%} of labels would have to change")
    live, usual = traffic.estimated_accuracy, baseline.accuracy
    yield Signal("confidence", usual - live, 0.1, _beside(live, usual))
    live, usual = traffic.abstention, baseline.abstention
    yield Signal("abstentions", ratio(live - usual, 1 - usual), 0.3, _beside(live, usual))
    # Only the model that serves a document says how many of its words it knows.
    if traffic.documents >= LEAST_DOCUMENTS:
        live, usual = traffic.unknown_share, baseline.unknown_share
        yield Signal("unknown words", live - usual, 0.05, _beside(live, usual))


def _beside(live: float, usual: float) -> str:
    return f"{live:.0%}, against {usual:.0%} in training"


def label_drift(traffic: Traffic, baseline: Baseline) -> float:
    """Return the share of labels that would have to change to give the mix in training.

    Training counts each document under its best label, even one that is then withheld. So
    abstentions, up to their rate in training, stand for whichever labels are missing.
    """
    given = traffic.labels.total()
    if not given:
        return float("nan")
    withheld = min(traffic.abstention, baseline.abstention)
    return _surplus(traffic.labels, given / (1 - withheld), baseline.label_shares)


def _surplus(labels: Mapping[str, int], total: float, expected: Mapping[str, float]) -> float:
    """Return the total variation distance, less what chance alone gives in a sample of this size.

    With many classes, a few hundred documents never look like the whole.

    >>> round(_surplus({"a": 9000, "b": 1000}, 10_000, {"a": 0.5, "b": 0.5}), 2)
    0.4
    """
    distance = sum(max(0, count / total - expected.get(name, 0)) for name, count in labels.items())
    chance = sum(sqrt(2 / pi * share * (1 - share) / total) for share in expected.values()) / 2
    return max(0.0, distance - chance)
