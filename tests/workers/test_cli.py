import json
import logging
import subprocess
import sys
from dataclasses import dataclass

import pytest

from tests import settings_page
from textcls.terminal.settings import setting
from workers import cli as command_line
from workers.runtime.logs import LogSettings, configure_logging
from workers.runtime.settings import KafkaSettings, Names, RedisSettings


@dataclass(frozen=True)
class Nested:
    names: Names
    size: int = setting(5, "A size.", min=1)


@pytest.fixture
def run(monkeypatch):
    """Run a command that takes settings, and return its status and those settings."""

    def run(*arguments, **variables):
        received = []

        def command(nested: Nested, kafka: KafkaSettings, redis: RedisSettings):
            received.extend([nested, kafka, redis])

        monkeypatch.setattr(command_line, "load_command", lambda name: command)
        for name, value in variables.items():
            monkeypatch.setenv(f"TEXTCLS_{name}", str(value))
        return command_line.main(["worker", *map(str, arguments)]), *received

    return run


def test_a_flag_beats_a_variable_which_beats_the_default(run):
    _, nested, kafka, _ = run("--size", 7, SIZE=6, NAMESPACE="news", LABELS_TOPIC="out")
    assert (nested.size, kafka.kafka_client) == (7, "kafka-python")
    assert (nested.names.documents, nested.names.labels) == ("news.documents", "out")


def test_secrets_come_from_a_variable_or_a_file_and_are_never_shown(run, tmp_path):
    assert run(REDIS_PASSWORD="from-variable")[3].redis_password == "from-variable"
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbffrom-file\r\n")
    redis = run(REDIS_PASSWORD_FILE=tmp_path / "secret", REDIS_URL="redis://:from-url@h")[3]
    assert redis.redis_password == "from-file"
    assert "from-" not in repr(redis)


def test_a_password_travels_under_tls_unless_the_user_says_otherwise(run):
    login = {"KAFKA_SASL_MECHANISM": "PLAIN", "KAFKA_USERNAME": "u", "KAFKA_PASSWORD": "p"}
    assert run(**login)[2].security_protocol == "SASL_SSL"
    assert run("--kafka-sasl-plaintext")[2].security_protocol == "SASL_PLAINTEXT"


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SIZE": 0}, "TEXTCLS_SIZE"),
        ({"KAFKA_KEY_FILE": __file__}, "needs --kafka-cert-file"),
        ({"KAFKA_CLIENT": "java"}, "'kafka-python', 'confluent'"),
        ({"KAFKA_BOOTSTRAP": "http://broker:9092"}, "HOST:PORT"),
        ({"KAFKA_USERNAME": "u"}, "TEXTCLS_KAFKA_PASSWORD"),
        ({"KAFKA_CA_FILE": "absent.pem"}, "absent.pem"),
        ({"REDIS_PASSWORD_FILE": "absent"}, "TEXTCLS_REDIS_PASSWORD_FILE"),
        ({"NAMESPACE": "a b\x1b[31m"}, "can't name"),
        ({"LABELS_TOPIC": "textcls.documents"}, "different names"),
    ],
)
def test_a_wrong_setting_is_one_line(run, capsys, variables, cause):
    (status,) = run(**variables)
    (line,) = capsys.readouterr().err.splitlines()
    assert status != 0 and cause in line and line.isprintable()


@pytest.mark.parametrize("name", command_line.COMMANDS)
def test_every_command_has_help(name, capsys):
    assert command_line.main([name, "--help"]) == 0
    assert f"textcls {name}" in capsys.readouterr().out


def test_the_overview_lists_each_command_once_under_its_job(capsys):
    assert command_line.main([]) == 0
    groups = [part.splitlines() for part in capsys.readouterr().out.split("\n\n")[2:-1]]
    jobs = {job: [line.split()[0] for line in lines] for job, *lines in groups}
    assert "train" in jobs["Make a model:"] and "worker" in jobs["Run a service:"]
    assert sorted(name for names in jobs.values() for name in names) == sorted(
        command_line.COMMANDS
    )


def test_a_misspelt_command_gets_a_hint(capsys):
    assert command_line.main(["wroker"]) == 2
    assert "'worker'" in capsys.readouterr().err


def test_the_overview_imports_no_library():
    script = "import sys, workers.cli as c; c.main(['--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "typer", "rich"} & set(modules)


def test_logs_are_json_and_quote_no_exception_or_client_debugging(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging(LogSettings("debug"))
    logging.getLogger("kafka.producer").debug("sending %s", "private text")
    try:
        raise ValueError("private text")
    except ValueError:
        logging.getLogger("workers.test").exception("failed", extra={"partition": 3})
    logging.captureWarnings(False)
    output = capsys.readouterr().err
    entry = json.loads(output)
    assert (entry["message"], entry["partition"], entry["exception"]) == ("failed", 3, "ValueError")
    assert "private" not in output


def test_the_settings_page_is_current():
    stale = "run `python -m tests.settings_page`"
    assert settings_page.PAGE.read_text("utf-8") == settings_page.page(), stale
