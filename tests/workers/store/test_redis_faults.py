"""Changing the registry in a Redis that is emptied, far away, full, or no longer the primary."""

import os
import shutil

import numpy as np
import pytest

from tests.corpora import sample_model
from tests.servers import Proxy, RedisServer
from tests.workers.monitor.joining import label
from tests.workers.monitor.observing import Observing
from textcls.model.file import read_model
from workers.monitor.maintenance import IdfSettings, Maintenance
from workers.scoring.reporter import Reporter
from workers.status.redis import check_redis
from workers.store import connection, switch
from workers.store.connection import StoreError
from workers.store.deployment import SPARE_MODELS, Deployment, Epoch, StoredModel, model_name
from workers.store.directory import ModelDirectory
from workers.store.reloader import Reloader


@pytest.fixture(scope="module")
def third_model():
    return sample_model("fewer")


@pytest.fixture(params=["emptied", "older"])
def lost(request, registry, model, weak_model):
    """Return a record with two models and an epoch, of which Redis has lost the second or all."""
    registry.publish(weak_model)
    snapshot = {key: registry.redis.get(key) for key in registry.redis.scan_iter()}
    registry.publish(model)
    registry.add_epoch(model.version, model.idf * 1.1)
    before = registry.deployment()
    registry.redis.flushall()
    if request.param == "older":
        registry.redis.mset(snapshot)
    return before


def through(proxy, cli):
    cli.env["TEXTCLS_REDIS_URL"] = proxy.url
    return cli.registry()


def on_disk(registry):
    return {path.name for path in registry.directory.path.iterdir()}


def test_publishing_first_restores_what_redis_lost(registry, lost, model, third_model):
    after = registry.publish(third_model)
    assert (after.previous, set(after.models)) == (model.version, {*lost.models, after.active})
    assert lost.files() < on_disk(registry) and not registry.missing_files(after)
    assert registry.add_epoch(third_model.version, third_model.idf) == 2


def test_so_does_every_other_change(registry, lost, weak_model):
    assert registry.pin(weak_model.version, 0).files() == lost.files()
    assert lost.files() < on_disk(registry)


def test_a_command_sees_what_redis_lost(cli, lost):
    assert "pinned to IDF epoch 1" in cli.run("idf", "pin", 1).stdout


def test_a_change_from_a_machine_without_the_copy_deletes_no_model(
    cli, registry, lost, third_model, caplog
):
    cli.env["TEXTCLS_MODEL_DIR"] += "-elsewhere"
    cli.registry().publish(third_model)
    for _ in range(2):
        Maintenance(Reloader(registry), IdfSettings()).step()
    for version in (*lost.models, third_model.version):
        assert read_model(registry.directory.path / model_name(version)).version == version
    assert caplog.text.count(f"Redis has lost model {lost.active}") == 1


def test_pruned_models_still_leave_the_directory(tmp_path):
    directory, deployment = ModelDirectory(tmp_path), Deployment("o", f"{0:012x}", {}, format=1)
    for number in range(10):
        deployment.models[f"{number:012x}"] = StoredModel(number, 1, 2, 3, None, [Epoch(0, 0)])
        deployment.activate(f"{number:012x}")
        deployment.prune()
        directory.save(deployment, lambda _: b"file")
    assert len(list(tmp_path.glob("*.model"))) == 2 + SPARE_MODELS


def test_files_cross_a_link_that_is_too_slow_for_one_request(cli, redis_server, model, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 1.0)
    cli.env |= redis_server.env
    direct = cli.registry()
    size = direct.publish(model).models[model.version].size
    monkeypatch.setattr(switch, "_PIECE_BYTES", size // 20)
    with Proxy(redis_server.port, rate=size / 1.5) as proxy:
        registry = through(proxy, cli)
        for action in (registry.restore, lambda: registry.publish(model)):
            redis_server.flush()
            after = action()
            assert direct.load_model(after.active).version == model.version
            shutil.rmtree(registry.directory.path)
    assert [direct.redis.ttl(key) for key in direct.redis.scan_iter()] == [-1] * 3


def test_a_broken_upload_changes_nothing(cli, registry, redis_server, model, weak_model):
    before = registry.publish(weak_model)
    keys = set(registry.redis.keys())
    with (
        Proxy(redis_server.port, after_request=lambda data: b"EXEC" in data) as proxy,
        pytest.raises(StoreError),
    ):
        through(proxy, cli).publish(model)
    assert registry.deployment() == before
    assert all(registry.redis.ttl(key) != -1 for key in set(registry.redis.keys()) - keys)


def test_a_change_whose_answer_is_lost_is_made_once_and_truly_reported(
    cli, registry, redis_server, model, weak_model
):
    registry.publish(weak_model)
    cuts = []
    with Proxy(redis_server.port, after_request=lambda d: b"EVAL" in d and cuts.pop()) as proxy:
        distant = through(proxy, cli)
        cuts[:] = False, True
        assert distant.publish(model) == registry.deployment() == registry.directory.deployment()
        cuts[:] = False, True
        assert distant.add_epoch(model.version, model.idf * 2) == 1
        np.testing.assert_array_equal(registry.load_idf(model, 1), model.idf * 2)
        cuts[:] = True, True, True
        with pytest.raises(StoreError, match="may have made it"):
            distant.rollback()
    assert registry.deployment().active == weak_model.version


def test_a_full_redis_lets_models_be_withdrawn(
    cli, registry, redis_server, model, weak_model, third_model
):
    registry.publish(model)
    registry.publish(weak_model)
    registry.publish(third_model, "canary", 50)
    reloader = Reloader(registry)
    with redis_server.full():
        with pytest.raises(StoreError, match="maxmemory"):
            registry.publish(model)
        assert "aborted" in cli.run("rollout", "abort").stdout
        # It can't be put back now, and is not needed.
        registry.redis.delete(registry.key("file", model_name(third_model.version)))
        cli.run("models", "rollback")
        reloader.step()
        serving = reloader.current()
        assert (serving.active.model.version, serving.candidate) == (model.version, None)


def test_a_full_redis_lets_the_monitor_roll_back(registry, redis_server, model, weak_model):
    registry.publish(model)
    registry.publish(weak_model, "canary", 10)
    monitor, (right, wrong) = Observing(registry), model.labels[:2]
    other = {"model": weak_model.version, "label": wrong}
    monitor.add(label(str(n), right, model.version, truth=right, other=other) for n in range(40))
    with redis_server.full():
        monitor.snapshot()
    assert registry.deployment().candidate is None


def test_a_full_redis_hears_from_workers_and_monitors(registry, redis_server, model):
    registry.publish(model)
    reloader = Reloader(registry)
    reloader.step()
    with redis_server.full():
        Reporter(reloader).step()
        Maintenance(reloader, IdfSettings()).step()
        status = check_redis(registry)
    (problem,) = status.problems
    assert "maxmemory" in problem
    assert status.tasks["main"].workers[0].worker.endswith(f":{os.getpid()}")


def test_after_a_failover_it_is_down_until_the_address_leads_to_the_primary(
    cli, redis_server, model, weak_model, tmp_path, caplog
):
    with RedisServer(tmp_path / "other") as other, Proxy(redis_server.port) as proxy:
        registry = through(proxy, cli)
        registry.publish(weak_model)
        reloader = Reloader(registry)
        reporter = Reporter(reloader)
        reloader.step()
        with redis_server.as_replica_of(cli.closed_address):
            reporter.step()
            reloader.step()
            assert not reloader.redis_up and "replica" in reloader.problem
            assert "has become a replica" in caplog.text
            status = check_redis(cli.registry())
            assert (status.up, status.problems) == (False, [reloader.problem])

            proxy.port = other.port
            cli.env |= other.env
            cli.registry().publish(model)
            reloader.step()
            reporter.step()
            assert [worker.model for worker in check_redis(registry).tasks["main"].workers] == [
                model.version
            ]
            assert (reloader.redis_up, reloader.problem) == (True, None)
