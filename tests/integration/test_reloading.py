"""Models and Redis change under a real worker, and labelling goes on."""

import os
import shutil
import sys

import pytest

from tests.corpora import ROOT, sample_rows
from tests.pipeline import CLIENTS, Pipeline
from tests.reloading import (
    REDIS_FAULTS,
    Load,
    break_redis,
    run_swaps,
    wait_for_labels,
    wait_for_model,
)
from tests.servers.processes import require

TEXTS = [row["text"] for row in sample_rows("test")]

# A worker whose loads of any model but the first last until a file appears.
SLOW_WORKER = """
import os, sys, time
from workers.cli import main
from workers.store.registry import Registry

def model_file(registry, version, read=Registry.model_file):
    while version != os.environ["FIRST"] and not os.path.exists("finish"):
        open("loading", "w").close()
        time.sleep(0.05)
    return read(registry, version)

Registry.model_file = model_file
sys.exit(main())
"""


@pytest.fixture
def pipeline(stack, kafka):
    return Pipeline(kafka, stack.namespace)


@pytest.mark.parametrize("client", CLIENTS)
def test_swaps_cause_no_rebalance_and_split_no_batch(stack, pipeline, model, weak_model, client):
    stack.env["TEXTCLS_KAFKA_CLIENT"] = client
    report = run_swaps(stack, pipeline, [model, weak_model], TEXTS, swaps=15, rate=1000)
    assert report.changes >= 10
    assert (report.lost, report.rebalances) == (0, 0)
    assert (report.changes_inside_a_batch, report.wrong_labels) == (0, 0)
    assert report.memory_mb[-1] < 1.25 * report.memory_mb[4]


@pytest.mark.parametrize("client", CLIENTS)
def test_labelling_outlasts_each_redis_fault(
    stack, pipeline, redis_server, model, weak_model, client
):
    stack.env["TEXTCLS_KAFKA_CLIENT"] = client
    registry, models = stack.registry(), [model, weak_model]
    registry.publish(model)
    # With no directory to read, the running worker alone must refill Redis.
    elsewhere = {"TEXTCLS_MODEL_DIR": stack.directory / "empty"}
    worker = stack.start("worker", env=elsewhere).wait_ready()
    with Load.steady(pipeline, TEXTS, 500) as load:
        for fault in REDIS_FAULTS:
            break_redis(redis_server, fault)
            if fault == "flushed":
                worker.wait_until(registry.deployment, "Redis to be refilled")
                assert registry.load_model(models[0].version).labels == models[0].labels
            else:
                worker.wait_until(lambda: not worker.metric("textcls_redis_up"), "the outage")
            wait_for_labels(worker, 200)
            assert worker.get("/readyz")[0] == 200
            redis_server.start()
            models.reverse()
            stack.registry().publish(models[0])
            wait_for_model([worker], models[0])
    pipeline.drain(worker)
    assert sorted(label["id"] for label in pipeline.labels()) == list(range(load.sent))


def test_after_a_flush_a_lone_new_worker_starts_with_default_settings(
    stack, pipeline, redis_server, model, model_file
):
    stack.env |= {"TEXTCLS_MODEL_DIR": None, "XDG_STATE_HOME": stack.directory / "state"}
    stack.run("publish", model_file)
    redis_server.flush()
    wait_for_model([stack.start("worker").wait_ready()], model)


def test_a_slow_load_and_a_damaged_model_hold_nothing_up(stack, pipeline, model, weak_model):
    registry = stack.registry()
    registry.publish(model)
    env = {"FIRST": model.version, "TEXTCLS_KAFKA_SESSION_TIMEOUT": 4}
    worker = stack.start("worker", env=env, program=(sys.executable, "-c", SLOW_WORKER))
    with Load.steady(pipeline, TEXTS, 500):
        wait_for_labels(worker, 100)
        assignments = worker.metric("textcls_assignment_changes_total")
        registry.publish(weak_model)
        worker.wait_until((stack.directory / "loading").exists, "the load to begin")
        wait_for_labels(worker, 500 * 6)  # longer than the session timeout
        registry.redis.setrange(registry.key("file", f"{weak_model.version}.model"), 999, "damage")
        (stack.directory / "finish").touch()
        worker.wait_until(lambda: worker.metric("textcls_model_reloads_total", outcome="failed"))
        wait_for_labels(worker, 100)
    assert worker.metric("textcls_assignment_changes_total") == assignments
    assert {label["model"] for label in pipeline.labels()} == {model.version}
    status = worker.wait_until(
        lambda: (out := stack.run("status", check=False).stdout).count("in Redis") and out
    )
    assert f"model {weak_model.version} in Redis" in status


def test_a_worker_needs_no_root_and_no_writable_folder(stack, pipeline, model, tmp_path):
    stack.registry().publish(model)
    sealed = tmp_path / "sealed"
    for package in ("textcls", "workers"):
        shutil.copytree(
            ROOT / package, sealed / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    folders = [sealed, *filter(os.path.isdir, sealed.rglob("*"))]
    program = [sys.executable, "-m", "workers"]
    if os.geteuid() == 0:
        # Root may write anywhere. This user may still read root's Python.
        nobody = ["--reuid=65534", "--regid=65534", "--clear-groups"]
        reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        program = [require("setpriv"), *nobody, *reading, *program]
    unset = dict.fromkeys(
        ("TEXTCLS_MODEL_DIR", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME")
    )
    try:
        for folder in folders:
            folder.chmod(0o555)
        env = unset | {"PYTHONPATH": sealed, "HOME": sealed}
        worker = stack.start("worker", env=env, program=program)
        pipeline.send([{"id": "a", "text": TEXTS[0]}])
        pipeline.drain(worker.wait_ready())
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert [label["model"] for label in pipeline.labels()] == [model.version]
    assert not list(sealed.rglob("__pycache__"))
