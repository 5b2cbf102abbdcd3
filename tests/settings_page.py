"""Writes the tables of docs/settings.md from the help texts: `python -m tests.settings_page`."""

from pathlib import Path

import typer

from textcls.terminal.settings import expand_settings
from workers.cli import COMMANDS, load_command

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_HEADING = "\n## "
_SHARED = {
    "Names": ("_NAMESPACE", "_TOPIC", "_PATTERN", "_ROUTES"),
    "Kafka": ("_KAFKA_",),
    "Redis": ("_REDIS_", "_DIR"),
}


def variables():
    """Return each variable's option, and the commands that read it."""
    found = {}
    for name in COMMANDS:
        command = load_command(name)
        for function in command.values() if isinstance(command, dict) else [command]:
            app = typer.Typer(add_completion=False)
            app.command()(expand_settings(function))
            for option in typer.main.get_command(app).params:
                # The demo has other defaults, for servers of its own.
                if option.envvar and name != "demo":
                    found.setdefault(option.envvar, (option, {}))[1][f"`{name}`"] = None
    return found


def page():
    sections = {title: [] for title in _SHARED}
    for variable, (option, commands) in variables().items():
        shared = [title for title, marks in _SHARED.items() if any(m in variable for m in marks)]
        default = "" if option.default in (None, "") else str(option.default).lower()
        shown = default and f"`{default.removesuffix('.0')}`"
        rows = sections.setdefault(shared[0] if shared else ", ".join(commands), [])
        rows.append(f"| `{variable}` | {shown} | {option.help} |\n")
    text = PAGE.read_text("utf-8").partition(_HEADING)[0]
    for title, rows in sections.items():
        text += f"{_HEADING}{title}\n\n| Variable | Default | |\n|---|---|---|\n" + "".join(rows)
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
