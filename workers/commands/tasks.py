"""`textcls tasks`"""

from typing import Annotated

import typer

from workers.commands.arguments import Store
from workers.commands.tables import print_table
from workers.store.tasks import remove_task, task_registries


def show(store: Store) -> None:
    """List the tasks, each with its active model and its candidate."""
    main = store.open()
    rows = []
    for name, registry in task_registries(main, main.require_deployment()).items():
        found = registry.restore()
        rows.append((name, found.active if found else "lost from Redis", found and found.candidate))
    print_table("Task|Active|Candidate", rows)


def remove(name: Annotated[str, typer.Argument(help="The task.")], store: Store) -> None:
    """Stop serving a task, and delete its published models, epochs and figures."""
    remove_task(store.open(), name)
    print(f"Task {name} is removed.")


tasks = {"list": show, "remove": remove}
