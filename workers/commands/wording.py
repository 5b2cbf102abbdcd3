"""How several commands describe models and changes to them."""

from workers.messages.tasks import MAIN, for_task
from workers.store.deployment import Deployment, StoredModel


def describe_change(task: str, before: Deployment | None, after: Deployment) -> str:
    text = _describe_change(before, after)
    return text if task == MAIN else f"Task {task}: {for_task(task, text)}"


def _describe_change(before: Deployment | None, after: Deployment) -> str:
    if before is None:
        return f"Model {after.active} is active."
    if before.active != after.active:
        text = (
            f"Model {after.active} is active. `textcls models rollback` returns to {before.active}."
        )
    elif after.candidate:
        text = (
            f"Model {after.candidate} is a {after.mode} on {after.percent:g}% of documents, and "
            f"{after.active} stays active. `textcls rollout` compares them."
        )
    else:
        text = f"Model {after.active} is already active."
    if before.candidate not in (None, after.candidate, after.active):
        text += f" The rollout of {before.candidate} has ended."
    return text


def describe_role(deployment: Deployment, version: str) -> str:
    if version == deployment.candidate:
        return f"{deployment.mode} {deployment.percent:g}%"
    return deployment.role(version) or ""


def describe_epoch(model: StoredModel) -> str:
    return f"{model.epoch}{'' if model.pinned is None else ' (pinned)'}"
