"""`textcls adjust`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from textcls.commands.arguments import (
    MaxUnfamiliar,
    MinPrecision,
    MinRecall,
    ModelPath,
    check_output,
    to_targets,
)
from textcls.errors import ConfigError
from textcls.evaluation.metrics import Summary
from textcls.inputs.labelled import read_for
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import console, counted, percent, printable, table
lazy from textcls.config import with_policy
lazy from textcls.documents import Document
lazy from textcls.evaluation.costs import cost_on_documents, cost_on_held_out, rule_effects
lazy from textcls.inputs.rule_tables import read_rules
lazy from textcls.model.file import read_model, write_model
lazy from textcls.model.fitted import Model
lazy from textcls.training import policies


def adjust(
    model_path: ModelPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new model file.")],
    options: ReadOptions,
    min_precision: MinPrecision = None,
    min_recall: MinRecall = None,
    max_unfamiliar: MaxUnfamiliar = None,
    rules: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table with keyword, label and, to forbid, action."),
    ] = None,
    no_rules: Annotated[bool, typer.Option("--no-rules", help="Drop the model's rules.")] = False,
    data: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Labelled documents to set targets on and to try rules on, in place of the "
            "model's held-out scores. Repeatable.",
        ),
    ] = None,
) -> None:
    """Write a model with another policy, without training, and show what that policy costs.

    Each option replaces that part of the model's policy. The other parts stay.
    """
    precision = to_targets("--min-precision", min_precision)
    recall = to_targets("--min-recall", min_recall)
    if rules and no_rules:
        raise ConfigError("give --rules or --no-rules, not both")
    if not (precision or recall or rules or no_rules or data) and max_unfamiliar is None:
        raise ConfigError("nothing to adjust: give a target, --rules or --max-unfamiliar")
    check_output(output, model_path, rules, *data or ())

    model = read_model(model_path)
    new_rules = read_rules(rules) if rules else [] if no_rules else None
    documents = read_for(model, data, options) if data else []
    config = with_policy(model.config, precision, recall, max_unfamiliar)
    adjusted = policies.adjust(model, config, new_rules, documents)
    write_model(adjusted, output)
    _print_cost(model, adjusted, documents)
    print(f"Wrote {printable(str(output))} (model {adjusted.version}).")


def _print_cost(old: Model, new: Model, documents: Sequence[Document]) -> None:
    if held_out := new.held_out:
        print(f"On {counted(len(held_out.truths), 'held-out document')}, without rules:")
        _compare(new, *(cost_on_held_out(model, held_out) for model in (old, new)))
    if new.rules and documents:
        fired, fixed, spoiled = rule_effects(new, documents)
        print(
            f"The rules decide {fired:,} of the {counted(len(documents), 'document')} given: "
            f"they put {fixed:,} right, and {spoiled:,} wrong. With them:"
        )
        _compare(new, *(cost_on_documents(model, documents) for model in (old, new)))
    elif new.rules:
        keywords = counted(len(new.rules.trie.meanings) - 1, "keyword")
        print(f"The rules have {keywords}. To see what they cost, give labelled --data.")


def _compare(model: Model, before: Summary, after: Summary) -> None:
    def change(old: float, new: float) -> str:
        return f"{percent(old)} to {percent(new)}"

    coverage = change(before.coverage, after.coverage)
    pairs = [("all", before.micro, after.micro, coverage)]
    for name in sorted({*model.config.class_precision, *model.config.class_recall}):
        pairs.append((name, before.classes[name], after.classes[name], ""))
    rows = [
        [name, change(old.precision, new.precision), change(old.recall, new.recall), covered]
        for name, old, new, covered in pairs
    ]
    console().print(table(["class", "precision", "recall", "coverage"], rows))
