"""How messages and metrics name a task. The main task goes unnamed, as when it is the only one."""

MAIN = "main"
TASK_NAME = r"\w[\w-]{0,39}"


def task_field(task: str) -> dict[str, str]:
    return {} if task == MAIN else {"task": task}
