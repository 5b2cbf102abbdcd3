import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from textcls.errors import ConfigError
from workers.runtime.settings import RedisSettings
from workers.store.deployment import (
    SPARE_EPOCHS,
    SPARE_MODELS,
    Deployment,
    Epoch,
    RegistryError,
    StoredModel,
)
from workers.store.registry import RegistrySettings, open_registry


def stored_files(registry):
    prefix = registry.key("file", "")
    return {key.decode().removeprefix(prefix) for key in registry.redis.keys(f"{prefix}*")}


def test_publishing_stores_the_model_and_epoch_zero(registry, model):
    assert registry.deployment() is None
    registry.publish(model)
    assert registry.deployment().active == model.version
    assert registry.load_model(model.version).labels == model.labels
    np.testing.assert_array_equal(registry.load_idf(model, 0), model.idf)


def test_publishing_twice_keeps_the_way_back_and_the_epochs(registry, model, weak_model):
    registry.publish(weak_model)
    registry.publish(model)
    epoch = registry.add_epoch(model.version, model.idf)
    again = registry.publish(model)
    assert (again.previous, again.models[model.version].epoch) == (weak_model.version, epoch)
    back = registry.rollback()
    assert (back.active, back.previous) == (weak_model.version, model.version)


def test_requests_that_cannot_be_met_change_nothing(registry, model, weak_model):
    with pytest.raises(RegistryError, match="needs an active model"):
        registry.publish(model, "canary", 10)
    assert registry.redis.keys() == []
    before = registry.publish(model)
    for request, message in [
        (registry.rollback, "no model was active before"),
        (lambda: registry.activate("zz"), "no published model starts with 'zz'"),
        (lambda: registry.publish(model, "shadow"), "already active"),
        (lambda: registry.publish(weak_model, "canary", 0), "over 0%"),
        (lambda: registry.publish(weak_model, "canary", float("nan")), "over 0%"),
        (lambda: registry.pin(model.version, 3), "no epoch 3"),
    ]:
        with pytest.raises(RegistryError, match=message):
            request()
    assert registry.deployment() == before
    assert stored_files(registry) == before.files()


def test_a_rollout_ends_once_and_only_by_its_own_id(registry, model, weak_model):
    registry.publish(weak_model)
    first = registry.publish(model, "shadow", 20).rollout
    widened = registry.publish(model, "canary", 50)
    assert (widened.rollout, widened.mode, widened.percent) == (first, "canary", 50)
    with ThreadPoolExecutor(4) as monitors:
        assert sum(monitors.map(partial(registry.end_rollout, promote=False), [first] * 4)) == 1
    assert registry.deployment().active == weak_model.version

    second = registry.publish(model, "canary", 5).rollout
    assert not registry.end_rollout(first, promote=True)
    assert registry.end_rollout(second, promote=True)
    after = registry.deployment()
    assert (after.active, after.previous, after.candidate) == (
        model.version,
        weak_model.version,
        None,
    )


def test_epoch_numbers_never_repeat_and_old_epochs_go(registry, model):
    registry.publish(model)
    registry.pin(model.version, registry.add_epoch(model.version, model.idf))
    with ThreadPoolExecutor(4) as monitors:
        numbers = list(
            monitors.map(lambda _: registry.add_epoch(model.version, model.idf), range(20))
        )
    assert sorted(numbers) == list(range(2, 22))
    deployment = registry.deployment()
    kept = [epoch.number for epoch in deployment.models[model.version].epochs]
    assert kept == [0, 1, *range(21 - SPARE_EPOCHS, 22)]
    assert deployment.models[model.version].epoch == 1
    assert stored_files(registry) == deployment.files()
    on_disk = {path.name for path in registry.directory.path.iterdir()}
    assert on_disk == deployment.files() | {"deployment.json", "lock"}


def test_pruning_spares_every_model_with_a_role_or_a_pin():
    models = {f"{n:012x}": StoredModel(n, 1, 2, 3, None, [Epoch(0, 0)]) for n in range(12)}
    versions = list(models)
    models[versions[3]].pinned = 0
    deployment = Deployment("o", versions[0], models, previous=versions[1], candidate=versions[2])
    deployment.prune()
    assert list(deployment.models) == versions[:4] + versions[-SPARE_MODELS:]


def test_a_flushed_redis_is_refilled_from_the_directory(registry, redis_server, model, weak_model):
    registry.publish(weak_model)
    registry.publish(model)
    registry.add_epoch(model.version, model.idf * 1.1)
    before = registry.deployment()
    redis_server.flush()
    assert registry.restore() == before == registry.deployment()
    np.testing.assert_array_equal(registry.load_idf(model, 1), model.idf * 1.1)
    assert registry.add_epoch(model.version, model.idf) == 2
    assert registry.rollback().active == weak_model.version


def test_an_old_snapshot_is_brought_forward(registry, model, weak_model):
    registry.publish(weak_model)
    snapshot = {key: registry.redis.get(key) for key in registry.redis.scan_iter()}
    registry.publish(model)
    registry.redis.flushall()
    registry.redis.mset(snapshot)
    assert registry.restore().active == model.version
    assert registry.load_model(model.version).version == model.version


def test_a_copy_from_another_redis_overwrites_nothing(registry, redis_server, model, weak_model):
    registry.publish(model)
    production = {key: registry.redis.get(key) for key in registry.redis.scan_iter()}
    redis_server.flush()
    shutil.rmtree(registry.directory.path)
    staging = registry.publish(weak_model)
    redis_server.flush()
    registry.redis.mset(production)
    assert registry.restore(staging).active == model.version


def test_each_redis_has_its_own_default_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    paths = {
        open_registry(RegistrySettings(RedisSettings(url)), namespace).directory.path
        for url in ("redis://127.0.0.1:1/0", "redis://127.0.0.1:1/1", "redis://:pw@127.0.0.1:2")
        for namespace in ("a", "..")
    }
    assert len(paths) == 6
    assert all(path.resolve().parents[2] == tmp_path and "pw@" not in str(path) for path in paths)


def test_a_record_of_a_later_format_is_refused_and_left_alone(registry, model):
    registry.publish(model)
    later = json.dumps({"format": 3}).encode()
    registry.redis.set(registry.key("deployment"), later)
    for request in (registry.restore, lambda: registry.publish(model)):
        with pytest.raises(RegistryError, match="needs a newer textcls"):
            request()
    assert registry.redis.get(registry.key("deployment")) == later


def test_a_wrong_url_is_refused_without_quoting_it():
    with pytest.raises(ConfigError, match="--redis-url") as refusal:
        open_registry(RegistrySettings(RedisSettings("redis://user:hunter2/x@host")), "a")
    assert "hunter2" not in str(refusal.value)
