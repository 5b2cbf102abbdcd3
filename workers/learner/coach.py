"""One task's way from examples to a promoted model: train, screen, shadow, judge."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import msgspec

from textcls.errors import quote_all
from textcls.model.fitted import Model
from textcls.terminal.printing import counted
from workers.learner.contenders import Contender, Contenders, cases
from workers.learner.judge import Judgement, ground_held, judge
from workers.learner.lessons import (
    LEAST_OF_A_CLASS,
    FirstFile,
    Lessons,
    Row,
    class_sizes,
    ruled_rows,
    training_rows,
)
from workers.learner.schedule import verdicts_lacking
from workers.messages.examples import Example
from workers.messages.tasks import for_task, task_field
from workers.store.deployment import Deployment, RegistryError
from workers.store.heartbeats import live_workers
from workers.store.learning import (
    Action,
    Attempt,
    LearnerDecision,
    Learning,
    LearningStore,
    NewClass,
    Trial,
    TrialEvidence,
)
from workers.store.registry import Registry

log = logging.getLogger(__name__)

# Workers score every audit item with both models whatever this is.
_SHADOW_PERCENT = 5.0
_DECISIONS_KEPT = 50
_PROMISING = 0.5  # of the evidence that promotion needs


class Trainer(Protocol):
    def __call__(self, like: Model, rows: Sequence[Row], *, plain: bool = False) -> Model:
        """Train with the policy of `like`; if `plain`, quickly and on the rows alone."""


@dataclass(frozen=True)
class _Round:
    deployment: Deployment
    active: Contender
    lessons: Lessons
    rulings: Mapping[str, str | None]

    @property
    def new_classes(self) -> dict[str, int]:
        sizes = class_sizes(self.lessons.verdicts)
        accepted = self.lessons.classes.intersection(self.rulings)
        return {label: sizes[label] for label in sorted(accepted - set(self.active.model.labels))}


class Coach:
    """Changes `state`, and saves it before each change of the deployment, in case of a crash."""

    def __init__(
        self,
        registry: Registry,
        first: FirstFile,
        trainer: Trainer,
        state: Learning,
        save: Callable[[], None],
        *,
        promote: bool,
    ) -> None:
        self._registry, self._first, self._train = registry, first, trainer
        self._state, self._save, self._promotes = state, save, promote
        self._store, self._contenders = LearningStore(registry), Contenders(registry, first)
        self._reference: Contender | None = None

    def step(self, examples: Iterable[Example]) -> None:
        state, deployment = self._state, self._registry.require_deployment()
        active, rulings = self._contenders.get(deployment, deployment.active), self._store.rulings()
        known = {*active.model.labels, *self._first.classes}
        lessons = Lessons.of(examples, known, rulings, multi_label=active.model.multi_label)
        state.examples, state.held = lessons.counts, lessons.held
        state.classes = sorted(lessons.classes)
        now = _Round(deployment, active, lessons, rulings)
        self._notice_a_persons_change(deployment)
        state.activity = for_task(self._registry.task, self._advance(now))
        state.new_classes = [
            NewClass(label, count, self._why_not_served(label, count))
            for label, count in now.new_classes.items()
        ]
        self._save()

    def _notice_a_persons_change(self, deployment: Deployment) -> None:
        if (trial := self._state.trial) is None:
            return
        shadow = trial.active, trial.candidate, "shadow"
        if (deployment.active, deployment.candidate, deployment.mode) == shadow:
            trial.rollout = trial.rollout or deployment.rollout
            if trial.rollout == deployment.rollout:
                return
        if deployment.active == trial.candidate:
            self._end("promoted", "it was found active")
        elif trial.rollout:
            self._end("ended", "a person ended the rollout, or took it over")
        else:
            self._end("ended", "the shadow was never published")
            self._state.attempt = msgspec.structs.replace(self._state.attempt, verdicts=0, newest=0)

    def _advance(self, now: _Round) -> str:
        """Take the next step, and return what is being waited for."""
        state, verdicts = self._state, now.lessons.verdicts
        if now.deployment.candidate and not state.trial:
            return f"waiting for the end of a person's rollout of {now.deployment.candidate}"
        clock = self._registry.now()
        lacking, waiting = verdicts_lacking(state.attempt, verdicts, now.new_classes, clock), None
        if trial := state.trial:
            had_won = trial.evidence.progress == 1
            candidate = self._contenders.get(now.deployment, trial.candidate)
            trial.evidence, fault, lack = _judge(now, candidate, trial.number, trial.evidence)
            if fault:
                return self._conclude(trial, "dropped", fault)
            lack = lack or self._hindrance(now.deployment)
            # A model that is due gets one chance first: the next win may be a long way off.
            if not lack and (lacking or had_won):
                reason = "it is significantly better on audit verdicts"
                return self._conclude(trial, "promoted", reason)
            waiting = lack and f"trying {trial.candidate} as a shadow: {lack}"
        if lacking:
            return waiting or f"waiting for {counted(lacking, 'more verdict')} to train on"
        return self._try_a_new_model(now) or waiting or self._last_decision()

    def _hindrance(self, deployment: Deployment) -> str | None:
        """Say why a candidate that has proved better is not promoted."""
        by_hand = "it is significantly better, and `textcls rollout promote` makes it active"
        if not self._promotes:
            return by_hand
        if deployment.was_rolled_back:
            return f"{by_hand}: after a rollback, that step is a person's"
        if any(w.candidate != deployment.candidate for w in live_workers(self._registry)):
            return "it is significantly better, and not every worker has loaded it yet"
        return None

    def _try_a_new_model(self, now: _Round) -> str | None:
        """Return what is waited for next, or None if the model is rejected."""
        state, active, verdicts = self._state, now.active, now.lessons.verdicts
        rows = training_rows(self._first, verdicts, active.unseen(verdicts), now.rulings)
        sizes = class_sizes(rows, active.model.hierarchy)
        if missing := [c for c in active.model.labels if c in now.lessons.classes and not sizes[c]]:
            return f"not training: --data has no rows of the active model's {quote_all(missing)}"
        state.activity = f"training on {counted(len(rows), 'labelled document')}"
        self._save()
        candidate = Contender.of(self._train(active.model, rows), rows)
        evidence, fault = self._screen(now, candidate)
        trials = state.attempt.trials * (state.attempt.active == active.model.version)
        if not fault:
            trials += 1
            evidence, fault, _ = _judge(now, candidate, trials, evidence)
        running = state.trial.evidence.progress if state.trial else 0.0
        if not fault and running >= _PROMISING and running > evidence.progress:
            fault = "the running trial is promising, and has more evidence"

        version, time = candidate.model.version, self._registry.now()
        newest = max((row.timestamp for row in verdicts), default=0)
        state.attempt = Attempt(
            time, len(verdicts), newest, now.new_classes, active.model.version, trials
        )
        if fault:
            self._record("rejected", version, active.model.version, fault, evidence)
            return None
        trial = Trial(version, active.model.version, time, len(rows), trials, None, evidence)
        self._start(now.deployment, candidate, trial)
        return f"trying {version} as a shadow"

    def _screen(self, now: _Round, candidate: Contender) -> tuple[TrialEvidence, str | None]:
        """Compare on held-out rows of the first file, which a person's model has likely seen.

        So the opponents are a model of that file's other rows, and the active one if it is ours.
        """
        if candidate.model.version in (now.deployment.active, now.deployment.candidate):
            return TrialEvidence(), "it is the same model as before"
        if self._reference is None or now.active.cutoff is not None:
            rows = ruled_rows(self._first.training, now.rulings)
            # In the log, this model's weak classes would be taken for the candidate's.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                reference = self._train(now.active.model, rows, plain=True)
            self._reference = Contender.of(reference, rows)
        held_out, evidence = ruled_rows(self._first.held_out, now.rulings), TrialEvidence()
        old = candidate.nodes(tuple(self._first.classes))
        for opponent in (self._reference, now.active):
            # A class that the file lacks may rightly take some of its rows.
            fair = [c for c in cases(opponent, candidate, held_out) if c.candidate.labels <= old]
            lead, fault = ground_held(fair)
            evidence = TrialEvidence(held_out=len(fair), held_out_lead=lead) if fair else evidence
            if fault:
                return evidence, fault
        return evidence, None

    def _start(self, before: Deployment, candidate: Contender, trial: Trial) -> None:
        # Training took time, in which a person may have acted.
        unchanged = partial(_require_unchanged, before)
        unchanged(self._registry.require_deployment())
        if old := self._state.trial:
            self._conclude(old, "replaced", f"{trial.candidate} has learned from more verdicts")
            unchanged = partial(_require_unchanged, _without_rollout(before))
        self._state.trial = trial
        self._save()
        self._store.note_trained_on(trial.candidate, candidate.fingerprints, set(before.models))
        after = self._registry.publish(candidate.model, "shadow", _SHADOW_PERCENT, unchanged)
        trial.rollout = after.rollout
        reason = f"it was trained on {counted(trial.rows, 'labelled document')}"
        self._record("started", trial.candidate, trial.active, reason, trial.evidence)

    def _conclude(self, trial: Trial, action: Action, reason: str) -> str:
        self._state.activity = f"ending the trial of {trial.candidate}"
        self._save()
        promote = action == "promoted"
        if self._registry.end_rollout(trial.rollout, promote=promote, mode="shadow"):
            self._end(action, reason)
        else:
            self._end("ended", "a person ended the rollout, or took it over")
        return self._last_decision()

    def _end(self, action: Action, reason: str) -> None:
        if trial := self._state.trial:
            self._state.trial = None
            self._record(action, trial.candidate, trial.active, reason, trial.evidence)

    def _record(
        self, action: Action, candidate: str, active: str, reason: str, evidence: TrialEvidence
    ) -> None:
        state = self._state
        decision = LearnerDecision(
            self._registry.now(), action, candidate, active, reason, evidence
        )
        state.decisions = [decision, *state.decisions][:_DECISIONS_KEPT]
        state.totals[action] = state.totals.get(action, 0) + 1
        details = {"model": candidate, "reason": reason, **msgspec.to_builtins(evidence)}
        log.info("candidate %s", action, extra=details | task_field(self._registry.task))

    def _last_decision(self) -> str:
        last = self._state.decisions[0]
        return f"{last.action} {last.candidate}: {last.reason}"

    def _why_not_served(self, label: str, verdicts: int) -> str:
        state = self._state
        if verdicts < LEAST_OF_A_CLASS:
            return f"it needs {LEAST_OF_A_CLASS} verdicts to be learned"
        if not state.trial and state.decisions and state.decisions[0].action != "promoted":
            return "; ".join(dict.fromkeys([self._last_decision(), state.activity]))
        return state.activity


def _judge(now: _Round, candidate: Contender, trial: int, screened: TrialEvidence) -> Judgement:
    audited = [row for row in now.lessons.verdicts if row.audit]
    judgement = judge(cases(now.active, candidate, audited), trial)
    held_out = {"held_out": screened.held_out, "held_out_lead": screened.held_out_lead}
    return judgement._replace(evidence=msgspec.structs.replace(judgement.evidence, **held_out))


def _without_rollout(deployment: Deployment) -> Deployment:
    (copy := msgspec.structs.replace(deployment)).end_rollout()
    return copy


def _require_unchanged(before: Deployment, now: Deployment) -> None:
    if (now.active, now.rollout, now.mode) != (before.active, before.rollout, before.mode):
        raise Overtaken("the deployment changed while a model was trained, so it is not published")


class Overtaken(RegistryError):
    """A person, or another learner, acted first."""
