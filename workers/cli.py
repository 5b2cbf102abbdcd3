"""The `textcls` command."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from importlib import import_module
lazy from importlib.metadata import version

lazy import typer

from textcls.errors import TextclsError
lazy from textcls.terminal.printing import plain_warnings, printable
lazy from textcls.terminal.settings import expand_settings

# Only the command that is run is imported. Module PACKAGE.commands.NAME holds NAME: a function, or
# a dictionary of subcommands, whose first runs when none is named.
JOBS = {
    "Try it": {
        "demo": ("workers", "Run the whole pipeline on this machine."),
    },
    "Make a model": {
        "train": ("textcls", "Train a model on labelled documents."),
        "suggest": ("textcls", "Choose the rows most worth labelling."),
        "check": ("textcls", "Find mislabelled rows and other faults of a training file."),
        "adjust": ("textcls", "Set precision or recall targets and keyword rules."),
    },
    "Use a model on files": {
        "predict": ("textcls", "Label the documents of a file."),
        "evaluate": ("textcls", "Measure a model on labelled documents."),
        "explain": ("textcls", "Show the terms for and against a text's label."),
    },
    "Run a service": {
        "worker": ("workers", "Label the documents topic."),
        "monitor": ("workers", "Measure live quality, and serve the console."),
        "learn": ("workers", "Train on editors' verdicts, and promote a model that proves better."),
        "relay": ("workers", "Write each id's final label, with editors' corrections, to a topic."),
        "serve": ("workers", "Label documents over HTTP."),
    },
    "Choose what is served": {
        "publish": ("workers", "Store a model in Redis and serve it."),
        "rollout": ("workers", "Compare, promote or abort a candidate model."),
        "models": ("workers", "List, activate and roll back published models."),
        "tasks": ("workers", "List and remove the tasks that are served beside the main model."),
        "idf": ("workers", "Show and pin IDF epochs."),
    },
    "Work with the stream": {
        "status": ("workers", "Show servers, topics, lag, workers and what is wrong."),
        "topics": ("workers", "List or create the Kafka topics."),
        "send": ("workers", "Produce a file's documents to Kafka."),
        "tail": ("workers", "Print labels as they arrive."),
        "dead-letters": ("workers", "List and replay the messages that could not be labelled."),
    },
    "Learn from editors": {
        "feedback": ("workers", "Send a sheet's verdicts to Kafka."),
        "learning": ("workers", "Show the learner's decisions, and accept or map new labels."),
        "examples": ("workers", "Export or delete the learner's examples."),
        "export": ("workers", "Write a training file from documents and feedback."),
    },
}
COMMANDS = {name: entry for commands in JOBS.values() for name, entry in commands.items()}

Command = Callable[..., None]


def load_command(name: str) -> Command | dict[str, Command]:
    attribute = name.replace("-", "_")
    module = import_module(f"{COMMANDS[name][0]}.commands.{attribute}")
    command: Command | dict[str, Command] = getattr(module, attribute)
    return command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h"):
        print(_overview())
        return 0
    if name == "--version":
        print(version("textcls"))
        return 0
    if name not in COMMANDS:
        close = get_close_matches(name, COMMANDS, 1)
        hint = f"did you mean {close[0]!r}?" if close else "see `textcls --help`"
        return _fail(f"no command {name!r}; {hint}", 2)
    try:
        status = _run(name, rest)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has what it wanted. Python would flush into the pipe again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except TextclsError as error:
        return _fail(str(error), 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    return status


def _run(name: str, arguments: list[str]) -> int:
    command = load_command(name)
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )
    if isinstance(command, dict):
        app.callback(help=COMMANDS[name][1])(lambda: None)
        for verb, function in command.items():
            app.command(verb)(expand_settings(function))
        if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("--help", "-h")):
            arguments = [next(iter(command)), *arguments]
    else:
        app.command(name)(expand_settings(command))
    parser = typer.main.get_command(app)
    try:
        with plain_warnings(), parser.make_context(f"textcls {name}", arguments) as context:
            parser.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.Abort:
        return 1
    except typer.TyperException as error:
        return _fail(f"{error.format_message()} (see `textcls {name} --help`)", 2)
    return 0


def _overview() -> str:
    lines = [
        "Usage: textcls COMMAND [OPTIONS]",
        "\nA streaming text classifier for Kafka, for Chinese and English.",
    ]
    for job, commands in JOBS.items():
        lines += [f"\n{job}:", *(f"  {name:<14}{what}" for name, (_, what) in commands.items())]
    lines += ["\n`textcls COMMAND --help` lists a command's options and their TEXTCLS_* variables."]
    return "\n".join(lines)


def _fail(message: str, status: int) -> int:
    print(f"textcls: {printable(message)}", file=sys.stderr)
    return status
