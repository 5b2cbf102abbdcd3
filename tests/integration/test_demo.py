import re
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest
from kafka import KafkaAdminClient

from tests.corpora import ROOT, sample_rows, write_rows
from tests.servers import wait_until

OWN_SERVERS = {"TEXTCLS_KAFKA_BOOTSTRAP": None, "TEXTCLS_REDIS_URL": None}


@pytest.fixture
def scratch(cli):
    cli.env["TMPDIR"] = folder = cli.directory / "scratch"
    folder.mkdir()
    return folder


def test_it_runs_with_no_server_and_the_learners_model_is_better(cli, scratch):
    output = cli.run("demo", "--seconds", 4, "--rate", 500, env=OWN_SERVERS, timeout=900).stdout
    assert "Promoted" in output and "/desk#token=" in output
    totals = re.search(r"│ all .*", output)[0]
    _, first_recall, _, second_recall = map(float, re.findall(r"([\d.]+)%", totals))
    assert second_recall > max(first_recall, 70)
    assert list(scratch.iterdir()) == []


def test_on_your_servers_ctrl_c_leaves_nothing_behind(stack, kafka, scratch, model, tmp_path):
    registry = stack.registry()
    before, keys = registry.publish(model), set(registry.redis.keys())
    rows = [row | {"label": f"[red]{row['label']}\x1b[2J"} for row in sample_rows("test")]
    data = write_rows(tmp_path / "own.jsonl", rows)
    demo = stack.start("demo", "--data", data, "--seconds", 600, "--rate", 100)
    demo.wait_for_log("labels/s")
    children = psutil.Process(demo.process.pid).children(recursive=True)
    assert len(children) == 3

    assert demo.stop(signal.SIGINT) == 0
    assert "[red]" in demo.log
    assert "\x1b" not in demo.log
    assert "Traceback" not in demo.log
    assert not any(child.is_running() for child in children)
    assert list(scratch.iterdir()) == []
    assert (registry.deployment(), set(registry.redis.keys())) == (before, keys)
    with KafkaAdminClient(bootstrap_servers=kafka.bootstrap) as admin:
        wait_until(lambda: not any(t.startswith(stack.namespace) for t in admin.list_topics()))


def test_the_wheel_holds_every_file_of_both_packages(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    wanted = {
        str(path.relative_to(ROOT))
        for package in ("textcls", "workers")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "workers/demo/sample_news.jsonl" in wanted
    assert wanted <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
