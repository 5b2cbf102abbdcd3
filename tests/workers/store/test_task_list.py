"""Adding and removing tasks, in a real Redis."""

import shutil
from contextlib import nullcontext

import pytest

from tests.servers import wait_until
from textcls.errors import InputError, TextclsError
from workers.messages.feedback import decode_feedback
from workers.store import tasks as module
from workers.store.tasks import PerTask, find_task, publish_task, remove_task


def test_wrong_requests_name_their_cause_and_store_nothing(registry, model):
    with pytest.raises(TextclsError, match="beside the main model"):
        publish_task(registry, "spam", model)
    registry.publish(model)
    before = registry.deployment(), set(registry.redis.keys())
    for request, cause in [
        (lambda: publish_task(registry, "../spam", model), "can't name a task"),
        (lambda: publish_task(registry, "spam", model, "canary", 5), "needs an active model"),
        (lambda: find_task(registry, "spam"), "no task 'spam'; there are main"),
        (lambda: remove_task(registry, "main"), "can't be removed"),
    ]:
        with pytest.raises(TextclsError, match=cause):
            request()
    assert (registry.deployment(), set(registry.redis.keys())) == before


def test_the_model_directory_restores_every_task(registry, model, weak_model):
    registry.publish(model)
    publish_task(registry, "情感", weak_model)
    registry.redis.flushall()
    task = find_task(registry, "情感")
    assert task.load_model(task.require_deployment().active).version == weak_model.version
    assert list(registry.deployment().models) == [model.version]


def test_a_removed_task_leaves_nothing_and_no_old_copy_returns(
    registry, model, weak_model, tmp_path
):
    registry.publish(model)
    keys, folder = set(registry.redis.keys()), registry.directory.path / "tasks"
    publish_task(registry, "spam", weak_model)
    assert registry.deployment().format == 2
    shutil.copytree(folder, tmp_path / "another machine")
    remove_task(registry, "spam")
    assert (set(registry.redis.keys()), list(folder.iterdir())) == (keys, [])
    assert registry.deployment().format == 1

    shutil.copytree(tmp_path / "another machine", folder, dirs_exist_ok=True)
    assert list(publish_task(registry, "spam", model).models) == [model.version]
    assert len(list(folder.iterdir())) == 1


def test_a_process_keeps_tasks_through_a_flush_and_erases_its_late_writes(
    registry, model, monkeypatch
):
    monkeypatch.setattr(module, "_ERASE_SECONDS", 0)
    registry.publish(model)
    publish_task(registry, "spam", model)
    tasks, late = PerTask(registry, nullcontext), find_task(registry, "spam").key("late")
    assert list(tasks.refresh()) == ["main", "spam"]
    registry.redis.flushall()
    assert list(tasks.refresh()) == ["main", "spam"]
    remove_task(registry, "spam")
    registry.redis.set(late, 1)
    with tasks:
        wait_until(lambda: not registry.redis.exists(late))
    assert list(tasks.current) == ["main"]


def test_feedback_names_a_published_task_or_none():
    def task_of(value):
        message = b'{"id": 1, "label": "a", "task": %s}' % value
        return decode_feedback(message, 0, ["main", "spam"])[1].task

    assert list(map(task_of, [b'"spam"', b"null", b"17", b'"main"'])) == ["spam", *["main"] * 3]
    with pytest.raises(InputError, match="textcls tasks"):
        task_of(b'"sapm"')
