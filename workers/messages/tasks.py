"""How messages, metrics and hints name a task. The main task goes unnamed."""

import re

MAIN = "main"
TASK_NAME = r"\w[\w-]{0,39}"


def task_field(task: str) -> dict[str, str]:
    return {} if task == MAIN else {"task": task}


def for_task(task: str, text: str) -> str:
    """Name the task in each command that a text suggests, which would else act on the main one."""
    command = r"(`textcls (?:models|rollout|idf|publish|learning|learn)\b[^`]*)`"
    return text if task == MAIN else re.sub(command, rf"\1 --task {task}`", text)


def about_task(task: str, text: str) -> str:
    return text if task == MAIN else f"task {task}: {for_task(task, text)}"
