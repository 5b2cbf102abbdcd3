import shutil

import numpy as np
import pytest

from textcls.model.file import encode_model
from workers.scoring.reporter import Reporter
from workers.status.redis import check_redis
from workers.store.packing import pack_idf
from workers.store.reloader import Reloader


@pytest.fixture
def reloader(registry):
    return Reloader(registry)


def served(reloader):
    reloader.step()
    active = reloader.current().active
    return active.model.version, active.epoch


def damage(registry, name, change):
    key = registry.key("file", name)
    registry.redis.set(key, change(registry.redis.get(key)))


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def test_with_no_model_it_says_what_it_waits_for(reloader):
    reloader.step()
    assert reloader.current() is None
    assert reloader.redis_up
    assert "textcls publish" in reloader.problem


def test_it_follows_models_epochs_and_pins(reloader, registry, model, weak_model):
    registry.publish(weak_model)
    assert served(reloader) == (weak_model.version, 0)
    registry.publish(model)
    registry.add_epoch(model.version, model.idf * 1.1)
    assert served(reloader) == (model.version, 1)
    np.testing.assert_array_equal(reloader.current().active.idf, model.idf * 1.1)
    registry.pin(model.version, 0)
    assert served(reloader) == (model.version, 0)
    assert reloader.reloads == {"loaded": 2, "failed": 0}
    assert reloader.problem is None


def test_a_promoted_candidate_is_not_loaded_again(reloader, registry, model, weak_model):
    registry.publish(weak_model)
    rollout = registry.publish(model, "canary", 10).rollout
    reloader.step()
    serving = reloader.current()
    assert (serving.candidate.model.version, serving.mode, serving.percent) == (
        model.version,
        "canary",
        10,
    )
    registry.end_rollout(rollout, promote=True)
    reloader.step()
    assert reloader.current().active.model is serving.candidate.model
    assert reloader.current().candidate is None


@pytest.mark.parametrize("fault", ["cut short", "flipped bit", "another model"])
def test_a_damaged_model_is_refused_by_name(reloader, registry, model, weak_model, fault):
    changes = {
        "cut short": lambda data: data[:-100],
        "flipped bit": flip_a_bit,
        "another model": lambda _: encode_model(weak_model),
    }
    registry.publish(weak_model)
    reloader.step()
    registry.publish(model)
    damage(registry, f"{model.version}.model", changes[fault])
    newcomer = Reloader(registry)
    assert served(reloader) == served(newcomer) == (weak_model.version, 0)
    assert model.version in reloader.problem
    reloader.step()
    assert reloader.reloads["failed"] == 1

    registry.publish(model)
    assert served(reloader) == (model.version, 0)
    assert reloader.problem is None


@pytest.mark.parametrize("step", ["restore", "load_model"])
def test_an_unforeseen_error_names_its_cause(reloader, registry, model, step, monkeypatch, caplog):
    def fail(*_):
        raise OSError(27, "File too large")

    registry.publish(model)
    monkeypatch.setattr(registry, step, fail)
    reloader.step()
    Reporter(reloader).step()
    assert reloader.redis_up and reloader.current() is None
    for report in (reloader.problem, caplog.text, check_redis(registry).problems[-1]):
        assert "OSError: [Errno 27] File too large" in report


def test_a_damaged_candidate_takes_no_traffic(reloader, registry, model, weak_model):
    registry.publish(weak_model)
    registry.publish(model, "canary", 50)
    damage(registry, f"{model.version}.model", flip_a_bit)
    assert served(reloader) == (weak_model.version, 0)
    assert reloader.current().candidate is None


@pytest.mark.parametrize("fault", ["flipped bit", "too short", "not a number"])
def test_a_damaged_epoch_is_refused(reloader, registry, model, fault):
    changes = {
        "flipped bit": flip_a_bit,
        "too short": lambda _: pack_idf(model.idf[:-1]),
        "not a number": lambda _: pack_idf(model.idf * np.nan),
    }
    registry.publish(model)
    registry.add_epoch(model.version, model.idf)
    damage(registry, f"{model.version}.1.idf", changes[fault])
    assert served(reloader) == (model.version, 0)
    assert "epoch 1" in reloader.problem


def test_a_model_withdrawn_while_it_loads_never_serves(
    reloader, registry, model, weak_model, monkeypatch
):
    registry.publish(model)
    reloader.step()
    registry.publish(weak_model)
    load = registry.load_model
    monkeypatch.setattr(registry, "load_model", lambda *a: registry.rollback() and load(*a))
    assert served(reloader) == served(reloader) == (model.version, 0)


def test_it_keeps_serving_through_an_outage(reloader, registry, redis_server, model):
    registry.publish(model)
    reloader.step()
    redis_server.stop()
    assert served(reloader) == (model.version, 0)
    assert not reloader.redis_up
    redis_server.start()
    reloader.step()
    assert (reloader.redis_up, reloader.problem) == (True, None)


def test_without_a_directory_it_refills_redis_from_memory(reloader, registry, redis_server, model):
    registry.publish(model)
    registry.add_epoch(model.version, model.idf * 1.1)
    reloader.step()
    shutil.rmtree(registry.directory.path)
    redis_server.flush()
    reloader.step()
    newcomer = Reloader(registry)
    assert served(newcomer) == (model.version, 1)
    assert newcomer.problem is None
    assert registry.model_file(model.version) == encode_model(model)
