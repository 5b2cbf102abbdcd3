"""Commands and workers that are interrupted, stopped, hung, or short of disk."""

import os
import re
import signal
import subprocess
import sys

import pytest
from kafka import KafkaAdminClient

from tests.corpora import write_rows
from tests.fleet import recreate_topic
from tests.pipeline import Pipeline, publish
from tests.servers import wait_until
from tests.servers.cli import PROGRAM
from workers.messages.dead_letters import dead_letter

TEXT = "央行宣布降准，股市上涨"
# The first process to poll never returns.
HANGS_ONCE = """
import os, sys, time
from workers.cli import main
from workers.kafka.kafka_python import GroupConsumer
from workers.worker import watchdog

def poll(self, *arguments, real=GroupConsumer.poll):
    try:
        os.mkdir("hung")
    except FileExistsError:
        return real(self, *arguments)
    dogs[0]._most_ticks = 1
    time.sleep(600)

def enter(self, real=watchdog.Watchdog.__enter__):
    dogs.append(self)
    return real(self)

dogs = []
GroupConsumer.poll, watchdog.Watchdog.__enter__ = poll, enter
if __name__ == "__main__":
    sys.exit(main())
"""


@pytest.fixture
def pipeline(stack, kafka, model):
    publish(stack, model)
    return Pipeline(kafka, stack.namespace)


def label_some(pipeline, worker):
    pipeline.send([{"id": n, "text": TEXT} for n in range(30)], keys=[b"%d" % n for n in range(30)])
    pipeline.drain(worker)
    assert {label["id"] for label in pipeline.labels()} == set(range(30))


@pytest.mark.parametrize(
    ("number", "source"), [(signal.SIGINT, "file"), (signal.SIGTERM, "idle pipe")]
)
def test_an_interrupted_send_flushes_and_gives_the_count(stack, pipeline, tmp_path, number, source):
    rows = write_rows(tmp_path / "rows.jsonl", [{"id": n, "text": TEXT} for n in range(50_000)])
    arguments = [rows, "--rate", "200"] if source == "file" else []
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([PROGRAM, "send", *arguments], env=stack.environment(), **pipes) as send:
        send.stdin.write(b"".join(rows.read_bytes().splitlines(keepends=True)[:20]))
        send.stdin.flush()
        wait_until(pipeline.lag)
        send.send_signal(number)
        assert send.wait(60) == 128 + number
        count = re.fullmatch(rb"Sent ([\d,]+) .* stopped by SIG\w+\n", send.stdout.read())[1]
    assert int(count.replace(b",", b"")) == len(pipeline.records(pipeline.names.documents))


def test_a_replay_is_remembered_after_kafka_forgets_it(stack, kafka, pipeline):
    names = pipeline.names

    def add_dead_letters(count):
        pipeline.send([b"{broken"] * count, topic=names.dead_letters, keys=[b"k"] * count)

    add_dead_letters(3)
    assert "Replayed 3 " in stack.run("dead-letters", "replay").stdout
    with KafkaAdminClient(bootstrap_servers=kafka.bootstrap) as admin:
        admin.delete_groups([names.replay_group])  # as the end of its retention does
    with pipeline.cluster() as cluster:
        assert not cluster.committed(names.replay_group, [names.dead_letters])
    add_dead_letters(1)
    away = {"TEXTCLS_REDIS_URL": f"redis://{stack.closed_address}/0"}
    assert "replayed long ago" in stack.run("dead-letters", env=away).stderr
    assert "Replayed 1 " in stack.run("dead-letters", "replay").stdout

    recreate_topic(pipeline, names.dead_letters, 3)
    add_dead_letters(6)
    assert "6 dead letters" in stack.run("dead-letters").stderr


@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_replay_takes_no_other_document_for_an_omitted_one(stack, pipeline, has_checksum):
    names = pipeline.names
    pipeline.send([b"the original"], keys=[b"k"])
    with pipeline.cluster() as cluster:
        (batch,) = cluster.read(names.documents)
    *_, headers = dead_letter(batch, 0, "invalid", "", size_limit=0)
    headers = [header for header in headers if has_checksum or header[0] != "textcls.checksum"]
    pipeline.send([b""], topic=names.dead_letters, headers=[headers])
    assert "Replayed 1 " in stack.run("dead-letters", "replay").stdout

    recreate_topic(pipeline, names.documents, 3)
    pipeline.send([b"another"], keys=[b"k"])
    again = stack.run("dead-letters", "replay", "--all", check=False)
    assert again.returncode == 1 and "the original is gone" in again.stderr
    assert len(pipeline.records(names.documents)) == 1


def test_a_stopped_process_is_replaced_and_does_not_hold_up_the_end(stack, pipeline):
    worker = stack.start("worker", "--processes", 2, "--kafka-session-timeout", 4)
    worker.wait_until(lambda: len(worker.connected_processes()) == 2)
    os.kill(worker.connected_processes()[0], signal.SIGSTOP)
    worker.wait_until(lambda: len(worker.connected_processes()) == 3)
    label_some(pipeline, worker.wait_ready())
    os.kill(worker.connected_processes()[1], signal.SIGSTOP)
    assert worker.stop() == 0 and worker.log.count('"stopped"') == 2


def test_a_process_whose_watchdog_fires_is_replaced(stack, pipeline, tmp_path):
    (script := tmp_path / "hangs_once.py").write_text(HANGS_ONCE)
    options = "--processes", 2, "--kafka-session-timeout", 4
    worker = stack.start("worker", *options, program=(sys.executable, script))
    worker.wait_for_log("has hung").wait_until(lambda: len(worker.connected_processes()) == 3)
    label_some(pipeline, worker.wait_ready())
    assert worker.stop() == 0


def test_a_worker_labels_though_its_empty_compile_cache_cannot_grow(stack, pipeline, tmp_path):
    limited = "/bin/sh", "-c", 'ulimit -f 16 && exec "$@"', "sh", PROGRAM
    worker = stack.start("worker", program=limited, env={"NUMBA_CACHE_DIR": tmp_path / "cache"})
    label_some(pipeline, worker.wait_ready(timeout=300))
    assert not list(tmp_path.glob("cache/**/*.nbc"))
