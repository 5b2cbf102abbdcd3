"""`textcls rollout`"""

from typing import Annotated

import msgspec
import typer

from textcls.commands.arguments import AsJson
from workers.commands.arguments import TaskStore
from workers.commands.tables import when
from workers.commands.wording import describe_change
from workers.messages.tasks import for_task
from workers.monitor.catalog import Catalog
from workers.monitor.disagreement import weigh
from workers.store.deployment import Deployment, RegistryError
from workers.store.learning import Learning, LearningStore
from workers.store.registry import Registry
from workers.store.reloader import Reloader
from workers.store.rollouts import Action, Evidence, decisions, end_rollout
from workers.store.windows import read_windows

_NONE_RUNNING = "rollout is running. `textcls publish MODEL --shadow` or `--canary N` starts one"
_FINDINGS = {
    "worse": "The candidate is significantly worse. `textcls rollout abort` withdraws it.",
    "better": "The candidate is significantly better. `textcls rollout promote` makes it active.",
    "undecided": "No clear difference yet. Wait until the interval is narrow enough for you.",
}
_STANDINGS = {
    "too few": "That is too few to judge.",
    "plausible": "That does not show it to be broken.",
    "overruled": "That is past the limit, but the paired verdicts overrule it.",
    "active drifts": "It may be broken, but the active model drifts: see `textcls status`.",
    "broken": "It looks broken. `textcls rollout abort` withdraws it.",
}
_EARLIER_SHOWN = 5


def show(store: TaskStore, as_json: AsJson = False) -> None:
    """Compare the candidate with the active model, and list how earlier rollouts ended."""
    registry = store.open_task()
    deployment, evidence = _look(registry)
    earlier = decisions(registry, deployment)
    if as_json:
        state = {name: getattr(deployment, name) for name in ("active", "candidate", "mode")}
        rest = {"percent": deployment.percent, "evidence": evidence, "decisions": earlier}
        print(msgspec.json.encode(state | rest).decode())
        return
    state_text = _describe(deployment, evidence) if evidence else f"No {_NONE_RUNNING}."
    print(for_task(store.task, state_text))
    if evidence and (found := evidence.disagreement):
        print(f"\nIn the last {found.window} it {found}.")
        print(for_task(store.task, _STANDINGS[found.standing]))
    if earlier:
        print("\nEarlier:")
    for decision in earlier[:_EARLIER_SHOWN]:
        what = f"{decision.mode} {decision.candidate} {decision.action}"
        print(f"  {when(decision.time)} UTC  {what}: {_summary(decision.evidence)}")


def promote(
    store: TaskStore,
    force: Annotated[
        bool, typer.Option("--force", help="Promote even with no evidence, or against it.")
    ] = False,
    if_better: Annotated[
        bool, typer.Option("--if-better", help="Refuse unless it is significantly better.")
    ] = False,
) -> None:
    """Make the candidate the active model."""
    _end(store.open_task(), "promoted", force=force, if_better=if_better)


def abort(store: TaskStore) -> None:
    """Withdraw the candidate."""
    _end(store.open_task(), "aborted", force=True)


def _look(registry: Registry) -> tuple[Deployment, Evidence | None]:
    catalog = Catalog(Reloader(registry))
    deployment = catalog.refresh() or registry.require_deployment()
    return deployment, weigh(registry, catalog, deployment, read_windows(registry))


def _learner_vouches(registry: Registry, deployment: Deployment) -> bool:
    """It also has verdicts from before the rollout, which no monitor has paired."""
    trial = (LearningStore(registry).read() or Learning()).trial
    return bool(trial and trial.rollout == deployment.rollout and trial.evidence.progress == 1)


def _objection(evidence: Evidence, *, vouched: bool, if_better: bool) -> str | None:
    if evidence.finding == "worse":
        return "is significantly worse"
    if vouched:
        return None
    if if_better and evidence.finding != "better":
        return "is not significantly better"
    if evidence.disagreement and evidence.disagreement.is_suspect:
        return "may be broken"
    return None if evidence.pairs else "has no evidence for it"


def _end(registry: Registry, action: Action, *, force: bool, if_better: bool = False) -> None:
    before, evidence = _look(registry)
    if evidence is None:
        raise RegistryError(for_task(registry.task, f"no {_NONE_RUNNING}"))
    vouched = not force and _learner_vouches(registry, before)
    if not force and (objection := _objection(evidence, vouched=vouched, if_better=if_better)):
        raise RegistryError(
            f"{before.candidate} {objection}: {_summary(evidence)}; --force promotes it anyway"
        )
    if not end_rollout(registry, before, action, evidence):
        raise RegistryError("that rollout has just ended: see `textcls rollout`")
    print(f"Model {before.candidate} {action}: {_summary(evidence)}.")
    if action == "promoted":
        print(describe_change(registry.task, before, registry.require_deployment()))
    else:
        print(f"Model {before.active} stays active.")


def _describe(deployment: Deployment, evidence: Evidence) -> str:
    head = (
        f"Model {deployment.candidate} is a {deployment.mode} on {deployment.percent:g}% of "
        f"documents, beside {deployment.active}.\n"
    )
    if not evidence.pairs:
        return head + (
            "No paired verdicts yet. A running monitor takes them from feedback on the audit "
            "sample, and from documents that carry their true label."
        )
    rows = [
        ("Active", deployment.active, evidence.active_accuracy, evidence.only_active),
        ("Candidate", deployment.candidate, evidence.candidate_accuracy, evidence.only_candidate),
    ]
    columns = "Accuracy  Right alone" if evidence.measure == "accuracy" else " Mean F1    Better on"
    lines = [head, f"{'':25}{columns}"]
    lines += [f"{role:11}{model:14}{share:8.1%}{alone:13,}" for role, model, share, alone in rows]
    lines += ["", f"Difference: {_difference(evidence)}.", _FINDINGS[evidence.finding]]
    return "\n".join(lines)


def _summary(evidence: Evidence) -> str:
    found = evidence.disagreement
    return _difference(evidence) + (f"; it {found}" if found else "")


def _difference(evidence: Evidence) -> str:
    if evidence.difference is None:
        return "no paired verdicts"
    low, mean, high = (
        f"{100 * share:+.1f}" for share in (evidence.low, evidence.difference, evidence.high)
    )
    points = "points" if evidence.measure == "accuracy" else "points of F1"
    return f"{mean} {points} (between {low} and {high}) on {evidence.pairs:,} paired verdicts"


rollout = {"show": show, "promote": promote, "abort": abort}
