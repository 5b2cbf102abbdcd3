"""`textcls evaluate`"""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from textcls.commands.arguments import AsJson, LabelledPaths, ModelPath, check_output
from textcls.evaluation.metrics import Scores
from textcls.inputs.labelled import read_for
from textcls.inputs.options import ReadOptions
from textcls.terminal.printing import console, percent, printable, table
lazy from textcls.evaluation.report import render_report
lazy from textcls.evaluation.results import Evaluation
lazy from textcls.evaluation.results import evaluate as measure
lazy from textcls.model.file import read_model


def evaluate(
    model_path: ModelPath,
    data: LabelledPaths,
    options: ReadOptions,
    as_json: AsJson = False,
    report: Annotated[
        Path | None, typer.Option(help="Also write a self-contained HTML page to this file.")
    ] = None,
) -> None:
    """Measure precision, recall and F1 on labelled documents that the model did not train on."""
    if report is not None:
        check_output(report, model_path, *data)

    model = read_model(model_path)
    result = measure(model, read_for(model, data, options))
    if report is not None:
        names = ", ".join(path.name for path in data)
        page = render_report(result, model_name=model_path.name, data_name=names)
        report.write_text(page, encoding="utf-8", errors="replace")
        print(f"Wrote {printable(str(report))}.", file=sys.stderr)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result.to_json())) + b"\n")
    else:
        _print(result)


def _print(result: Evaluation) -> None:
    best, served = result.best, result.with_abstention

    def row(name: str, scores: Scores, documents: float) -> list[str]:
        return [name, *map(percent, (scores.precision, scores.recall, scores.f1)), f"{documents:,}"]

    header = ["class", "precision", "recall", "F1", "documents"]
    rows = [row(label, scores, scores.support) for label, scores in best.classes.items()]
    if served.coverage < 1:
        header += ["abstained", "recall with abstention"]
        for cells, label in zip(rows, best.classes, strict=True):
            if scores := served.classes.get(label):
                cells += [f"{scores.abstained:,}", percent(scores.recall)]
    rows += [
        [],
        row("micro average", best.micro, best.documents),
        row("macro average", best.macro, best.documents),
    ]
    if served.coverage < 1:
        rows += [
            row("micro, with abstention", served.micro, best.documents),
            row("macro, with abstention", served.macro, best.documents),
        ]
    console().print(table(header, rows))
    if result.levels:
        levels = [
            [*row(f"level {depth}", level.micro, level.documents), percent(level.coverage)]
            for depth, level in enumerate(result.levels, 1)
        ]
        print()
        console().print(table(["with abstention", *header[1:5], "coverage"], levels))
    accuracy = f"Accuracy {percent(best.accuracy)}"
    if result.model.multi_label:
        accuracy = f"Micro-F1 {percent(best.micro.f1)}, all labels right {percent(best.accuracy)}"
    print(
        f"\n{accuracy}, coverage {percent(result.answered)}, "
        f"calibration error {result.calibration_error:.3f} (model {result.model.version})"
    )
