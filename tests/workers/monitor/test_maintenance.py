import shutil

import numpy as np
import pytest

from tests.corpora import as_documents, sample_rows
from textcls.model.idf_guard import Accepted, Refused
from workers.monitor import maintenance
from workers.monitor.maintenance import IdfSettings, Maintenance
from workers.scoring.reporter import MAX_TERMS, Reporter, Scored
from workers.store.heartbeats import live_workers
from workers.store.reloader import Reloader
from workers.store.stream import Stream


@pytest.fixture
def reloader(registry, model):
    registry.publish(model)
    reloader = Reloader(registry)
    reloader.step()
    return reloader


@pytest.fixture
def terms(model):
    return model.classify(as_documents(sample_rows("test")[:100]), keep_terms=True).terms


@pytest.fixture
def stream_100(reloader, model, terms):
    """Each call reports 100 more documents, as a worker does."""
    reporter, starts = Reporter(reloader), iter(range(0, 10**6, 100))

    def report():
        start = next(starts)
        reporter.count(Scored(model, terms, "topic", [0] * 100, range(start, start + 100)))
        reporter.step()

    return report


@pytest.fixture
def accepting(monkeypatch):
    monkeypatch.setattr(maintenance, "guarded_idf", lambda m, _: Accepted(m.idf * 1.01, 0.5, 0.0))


def test_an_epoch_waits_for_enough_documents_and_for_its_time(
    reloader, registry, model, stream_100, accepting
):
    settings = IdfSettings(idf_min_documents=150)
    monitors = [Maintenance(reloader, settings) for _ in range(2)]
    published = []
    for turn in range(6):
        stream_100()
        monitors[turn % 2].step()
        published.append(registry.deployment().epochs_published)
    assert published == [0, 1, 1, 1, 1, 1]
    epoch = registry.deployment().models[model.version].epochs[-1]
    assert (epoch.number, epoch.documents, epoch.step) == (1, 200, 0.5)
    np.testing.assert_array_equal(registry.load_idf(model, 1), model.idf * 1.01)


def test_a_pinned_model_gets_no_epoch(reloader, registry, model, stream_100, accepting):
    upkeep = Maintenance(reloader, IdfSettings(idf_min_documents=1))
    for pinned, published in ((0, 0), (None, 1)):
        registry.pin(model.version, pinned)
        stream_100()
        upkeep.step()
        assert registry.deployment().epochs_published == published


def test_a_refused_epoch_is_counted_and_explained(
    reloader, registry, model, stream_100, cli, monkeypatch
):
    monkeypatch.setattr(maintenance, "guarded_idf", lambda *_: Refused("it would hurt 体育"))
    stream_100()
    Maintenance(reloader, IdfSettings(idf_min_documents=1)).step()
    deployment = registry.deployment()
    assert (deployment.epochs_refused, deployment.models[model.version].epoch) == (1, 0)
    assert "it would hurt 体育" in cli.run("idf").stdout


def test_it_backs_up_what_was_published_from_another_machine(
    reloader, registry, redis_server, model
):
    shutil.rmtree(registry.directory.path)
    upkeep = Maintenance(reloader, IdfSettings())
    upkeep.step()
    redis_server.flush()
    upkeep.step()
    assert registry.load_model(registry.deployment().active).version == model.version


def test_a_worker_samples_a_stream_that_outruns_its_reports(reloader, registry, model, terms):
    reporter = Reporter(reloader)
    for start in range(0, 10**6, 100):
        reporter.count(Scored(model, terms, "topic", [0] * 100, range(start, start + 100)))
    assert not reporter.wants_counts
    reporter.step()
    assert reporter.wants_counts
    batches = Stream(registry, model).fold(1000).documents // 100
    assert 0 < (batches - 1) * len(terms.ids) < MAX_TERMS


def test_a_worker_is_listed_until_it_stops_or_falls_silent(reloader, registry, model, monkeypatch):
    reporter = Reporter(reloader)
    reporter.step()
    (worker,) = live_workers(registry)
    assert (worker.model, worker.epoch) == (model.version, 0)
    reporter.finish()
    assert live_workers(registry) == []
    reporter.step()
    monkeypatch.setattr(registry, "now", lambda: worker.at + 60)
    assert live_workers(registry) == []
