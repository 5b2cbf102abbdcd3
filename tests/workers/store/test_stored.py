"""Redis state and a model directory of format 1 must open whole. Never regenerate the file.

Version 0.1.0 wrote it, with three tiny models. It holds every kind of key, without its expiry.
"""

import lzma
from pathlib import Path

import msgspec
import numpy as np
import pytest

from workers.messages.feedback import Feedback, LabelRecord
from workers.monitor.catalog import Catalog
from workers.monitor.comparison import compare
from workers.monitor.entries import Outcome
from workers.monitor.joiner import Joiner
from workers.store.deployment import FORMAT, Epoch
from workers.store.heartbeats import Heartbeat, live_workers, monitor_is_live
from workers.store.join import JoinStore, Pool, Shelf
from workers.store.reloader import Reloader
from workers.store.rollouts import decisions
from workers.store.stream import Stream
from workers.store.windows import (
    WINDOWS,
    ConfidenceSum,
    KnownSum,
    Labelled,
    Unmatched,
    Verdict,
    Windows,
)

STORED = Path(__file__).parent / "stored"
STATE = msgspec.msgpack.decode(lzma.decompress((STORED / "format-1.msgpack.xz").read_bytes()))
NOW = STATE["now"]
PREVIOUS, ACTIVE, CANDIDATE = "341e3c3fa6c0", "555897cda5c6", "4ad32ac1f01c"
SPORT, HEALTH = "体育", "健康"


@pytest.fixture
def empty(cli, redis_server):
    """The stored namespace, with its clock stopped."""
    cli.env |= redis_server.env | {"TEXTCLS_NAMESPACE": "stored"}
    registry = cli.registry()
    registry.now = lambda: float(NOW)
    yield registry
    registry.redis.close()


@pytest.fixture
def stored(empty):
    redis = empty.redis
    write = {
        "string": redis.set,
        "list": lambda key, values: redis.rpush(key, *values),
        "hash": lambda key, fields: redis.hset(key, mapping=fields),
        "zset": redis.zadd,
    }
    for key, (kind, value) in STATE["redis"].items():
        write[kind](key, value)
    return empty


def check_models(registry):
    deployment = registry.deployment()
    roles = deployment.previous, deployment.active, deployment.candidate
    assert roles == (PREVIOUS, ACTIVE, CANDIDATE) and not registry.missing_files(deployment)
    assert (deployment.mode, deployment.percent) == ("canary", 25)
    assert (deployment.epochs_published, deployment.epochs_refused) == (2, 1)
    active = deployment.models[ACTIVE]
    assert (active.epoch, active.refusal.documents, active.classes) == (1, 30, 2)
    assert active.epochs[2] == Epoch(2, 1798911467.170247, 20, 0.25, 0.002)
    for version, kept in deployment.models.items():
        model = registry.load_model(version)
        for epoch in kept.epochs:
            idf = registry.load_idf(model, epoch.number)
            np.testing.assert_allclose(idf, model.idf * (1 + epoch.number / 2), rtol=1e-5)
    probabilities = registry.load_model(ACTIVE).classify(["球队赢得比赛"]).probabilities
    np.testing.assert_allclose(probabilities, [[0.9975649, 0.00243507]], rtol=1e-3)


def test_the_present_format_is_stored():
    assert (STORED / f"format-{FORMAT}.msgpack.xz").exists()


def test_models_and_epochs_open_and_take_changes(stored):
    check_models(stored)
    assert stored.add_epoch(ACTIVE, stored.load_model(ACTIVE).idf) == 3
    assert stored.rollback().active == PREVIOUS


def test_the_model_directory_refills_an_empty_redis(empty, cli):
    folder = Path(cli.env["TEXTCLS_MODEL_DIR"], "stored.models")
    folder.mkdir(parents=True)
    for name, data in STATE["directory"].items():
        (folder / name).write_bytes(data)
    empty.restore()
    check_models(empty)


def test_the_stream_goes_on_from_its_sum_deltas_and_marks(stored):
    model = stored.load_model(ACTIVE)
    stream = Stream(stored, model)
    for counts, documents in [(stream.read(), 5), (stream.fold(86_400), 10)]:
        assert (counts.documents, counts.statistics.total) == (documents, documents)
        assert counts.statistics.counts.sum() == 172 * documents / 5
    terms = model.classify(["比赛"] * 4, keep_terms=True).terms
    partitions, offsets = np.array([0, 0, 1, 1]), np.array([4, 5, 104, 105])
    assert stream.add(terms, "stored.documents", partitions, offsets) == 2


def test_heartbeats(stored):
    assert live_workers(stored) == [Heartbeat("host:1", NOW, ACTIVE, 1, CANDIDATE, "a problem")]
    assert monitor_is_live(stored)


def test_windows_hold_their_counts_until_they_age_out(stored):
    windows = Windows(stored.redis, "stored")
    assert windows.labelled() == 1205
    for name, window in WINDOWS.items():
        assert windows.read(name, NOW) == {
            Labelled(PREVIOUS, SPORT): 1,
            ConfidenceSum(PREVIOUS): 9000,
            KnownSum(PREVIOUS): 10_000,
            Verdict(PREVIOUS, HEALTH, SPORT, False, 0): 1,
            Labelled(ACTIVE, SPORT): 2,
            Labelled(ACTIVE, HEALTH): 1201,
            Labelled(ACTIVE, None): 1,
            ConfidenceSum(ACTIVE): 12_017_500,
            KnownSum(ACTIVE): 12_025_000,
            Verdict(ACTIVE, SPORT, None, True, 0): 1,
            Verdict(ACTIVE, HEALTH, SPORT, True, 0): 1,
            Verdict(ACTIVE, None, HEALTH, True, 0): 1,
            Unmatched(): 3,
        }
        assert windows.read(name, NOW + 2 * window.seconds) == {}


def test_rollouts_keep_their_evidence(stored):
    deployment = stored.deployment()
    (decision,) = decisions(stored, deployment)
    assert (decision.action, decision.active, decision.candidate) == ("promoted", PREVIOUS, ACTIVE)
    for evidence in (decision.evidence, compare(stored, deployment)):
        assert (evidence.pairs, evidence.only_active, evidence.only_candidate) == (1, 0, 1)


def test_the_join_meets_new_labels_and_feedback(stored):
    store = JoinStore(stored.redis, "stored", seconds=86_400, capacity=1000)
    store.tidy(NOW)
    assert [store.pool(pool) for pool in Pool] == [Shelf(1, 610), Shelf(0, 4), Shelf(0, 3)]
    catalog = Catalog(Reloader(stored))
    joiner = Joiner(store, catalog.classes, catalog.rollouts)
    for id_, outcome in [
        ("abstained", Outcome.REPEATED),
        ("audited", Outcome.CORRECTED),
        ("unjudged", Outcome.MATCHED),
        ("0", Outcome.MATCHED),
        ("2", Outcome.UNSAMPLED),
    ]:
        assert joiner.add_feedback([(id_, Feedback(SPORT, 2000))], NOW) == {outcome: 1}, id_
    joiner.add_labels([LabelRecord("early-0", SPORT, ACTIVE)], NOW)
    cells = Windows(stored.redis, "stored").read("5m", NOW)
    assert cells[Unmatched()] == 2 and cells[Verdict(ACTIVE, SPORT, HEALTH, False, 1)] == 1
    assert Verdict(ACTIVE, HEALTH, SPORT, True, 0) not in cells
    evidence = compare(stored, stored.deployment())
    assert (evidence.pairs, evidence.only_active, evidence.only_candidate) == (1, 1, 0)
