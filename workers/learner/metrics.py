"""What a learner exports to Prometheus."""

from collections.abc import Callable, Iterator
from typing import get_args

import msgspec
from prometheus_client import Metric
from prometheus_client.registry import Collector

from workers.messages.tasks import task_field
from workers.store.learning import Action, Learning

HELP = frozendict(
    learner_leading="1 for the learner that works on a task, and 0 for one that stands by.",
    learner_failing="1 while its last round failed.",
    learner_examples="Verdicts that are kept.",
    learner_unlabelled="Documents without labels in the last training.",
    learner_held_labels="Labels that wait for a person.",
    learner_decisions_total="What became of candidates.",
    learner_training_timestamp_seconds="When it last trained.",
    learner_trial_progress_ratio="The share of the evidence that promotion needs.",
    learner_trial_verdicts="Audit verdicts that neither model was trained on.",
    learner_trial_accuracy="On those that count.",
)


class LearnerMetrics(Collector):
    def __init__(
        self, task: str, state: Callable[[], Learning | None], failing: Callable[[], bool]
    ) -> None:
        self._task, self._state, self._failing = task, state, failing

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, value, labels in self._samples():
            family = f"textcls_{name.removesuffix('_total')}"
            kind = "counter" if name.endswith("_total") else "gauge"
            families.setdefault(name, Metric(family, HELP[name], kind)).add_sample(
                f"textcls_{name}", labels | task_field(self._task), value
            )
        yield from families.values()

    def _samples(self) -> Iterator[tuple[str, float, dict[str, str]]]:
        state = self._state()
        yield "learner_leading", state is not None, {}
        yield "learner_failing", self._failing(), {}
        if state is None:
            return
        for kind, count in msgspec.structs.asdict(state.examples).items():
            yield "learner_examples", count, {"state": kind}
        yield "learner_unlabelled", state.unlabelled, {}
        yield "learner_held_labels", len(state.held), {}
        for action in get_args(Action):
            yield "learner_decisions_total", state.totals.get(action, 0), {"action": action}
        if state.attempt.time:
            yield "learner_training_timestamp_seconds", state.attempt.time, {}
        if trial := state.trial:
            evidence = trial.evidence
            yield "learner_trial_progress_ratio", evidence.progress, {}
            for kind in ("verdicts", "discounted", "wins", "losses"):
                yield "learner_trial_verdicts", getattr(evidence, kind), {"kind": kind}
            for role in ("active", "candidate"):
                if (accuracy := getattr(evidence, f"{role}_accuracy")) is not None:
                    yield "learner_trial_accuracy", accuracy, {"role": role}
