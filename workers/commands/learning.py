"""`textcls learning`"""

from typing import Annotated

import msgspec
import typer

from textcls.commands.arguments import AsJson
from textcls.terminal.printing import counted, json_line, percent, printable
from workers.commands.arguments import TaskStore
from workers.commands.tables import print_table, when
from workers.messages.tasks import for_task
from workers.store.deployment import RegistryError
from workers.store.learning import Learning, LearningStore, TrialEvidence

Label = Annotated[str, typer.Argument(help="The label, as editors spell it.")]


def show(store: TaskStore, as_json: AsJson = False) -> None:
    """Show the learner's trial, its decisions, and the labels that wait for you."""
    learning = LearningStore(store.open_task())
    if (state := learning.read()) is None:
        raise RegistryError("no learner has run: start `textcls learn --data FILE`")
    if as_json:
        print(json_line(msgspec.json.encode(state)))
    else:
        print_learning(state, store.task, running=learning.is_running(), decisions=20)


def print_learning(state: Learning, task: str, *, running: bool, decisions: int) -> None:
    counts = msgspec.structs.asdict(state.examples)
    examples = ", ".join(f"{n:,} {kind}" for kind, n in counts.items() if n) or "none"
    print(printable(f"Learner: {state.problem or state.activity if running else 'not running'}"))
    print(f"Examples: {examples}")
    if state.trial:
        print(f"Trial of {state.trial.candidate}: {_describe(state.trial.evidence)}")
    for new in state.new_classes:
        verdicts = counted(new.verdicts, "verdict")
        print(printable(f"Class {new.label} ({verdicts}) is not served: {new.reason}"))
    if state.decisions:
        print()
        rows = [
            (when(d.time), d.candidate, d.action, d.reason, _describe(d.evidence))
            for d in state.decisions[:decisions]
        ]
        print_table("Time (UTC)|Candidate|Decision|Because|Evidence", rows)
    if state.held:
        print()
        rows_held = [(held.label, f"{held.verdicts:,}", held.closest) for held in state.held]
        print_table("Held label|>Verdicts|Closest class", rows_held)
        print(
            for_task(
                task, "Use `textcls learning accept LABEL` or `textcls learning map LABEL CLASS`."
            )
        )


def _describe(evidence: TrialEvidence) -> str:
    parts = []
    if evidence.active_accuracy is not None and evidence.candidate_accuracy is not None:
        parts.append(
            f"{percent(evidence.candidate_accuracy)} against {percent(evidence.active_accuracy)} "
            f"on {evidence.verdicts:,} audit verdicts "
            f"({evidence.wins:,} won, {evidence.losses:,} lost)"
        )
    if evidence.discounted:
        parts.append(f"{evidence.discounted:,} verdicts not counted")
    if evidence.held_out_lead is not None:
        parts.append(
            f"{100 * evidence.held_out_lead:+.1f} points on {evidence.held_out:,} held-out rows"
        )
    return "; ".join(parts) or "none"


def accept(label: Label, store: TaskStore) -> None:
    """Let a held label become a class."""
    LearningStore(store.open_task()).accept(label)
    print(printable(f"{label} is accepted as a class."))


def map_(
    label: Label,
    target: Annotated[str, typer.Argument(metavar="CLASS", help="The class that it stands for.")],
    store: TaskStore,
) -> None:
    """Count a label's verdicts, past and future, for another class."""
    LearningStore(store.open_task()).map(label, target)
    print(printable(f"{label} now counts as {target}."))


def ignore(label: Label, store: TaskStore) -> None:
    """Learn nothing from the verdicts that have a label."""
    LearningStore(store.open_task()).ignore(label)
    print(printable(f"{label} is ignored."))


learning = {"show": show, "accept": accept, "map": map_, "ignore": ignore}
