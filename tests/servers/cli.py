"""Run `textcls` as a user does, in a process of its own."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.servers.processes import Controls, free_port
from tests.servers.prometheus import http_get

PROGRAM = Path(sys.executable).with_name("textcls")


class Service(Controls):
    """A running command. `log` holds its output and its errors."""

    def __init__(self, command, env, log_file):
        self.port = int(env["TEXTCLS_METRICS_PORT"])
        self.log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                env=env,
                cwd=log_file.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def get(self, path):
        """Return the status (None if nothing answers) and the body of a page on its port."""
        return http_get(f"http://127.0.0.1:{self.port}{path}")

    def samples(self, name, **labels):
        """Return a metric's series that have these labels, as (labels, value) pairs."""
        return [
            (sample.labels, sample.value)
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """Sum those series; 0 if there is none."""
        return sum(value for _, value in self.samples(name, **labels))

    def connected_processes(self):
        """Return the id of each of a worker's processes that has reached Kafka, oldest first."""
        lines = [line for line in self.log.splitlines() if '"connected to Kafka"' in line]
        return list(dict.fromkeys(json.loads(line)["pid"] for line in lines))

    def wait_for_log(self, text, **limits):
        self.wait_until(lambda: text in self.log, f"{text!r} in the log", **limits)
        return self

    def wait_ready(self, **limits):
        self.wait_until(lambda: self.get("/readyz")[0] == 200, "readiness", **limits)
        return self

    def close(self):
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Cli:
    """Commands share `env`, with a new namespace, and reach only the `servers` given."""

    def __init__(self, directory, *servers):
        self.directory = Path(directory)
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self.services = []
        # Bound and never listening: it refuses connections, and no other program can take it.
        self._closed = socket.socket()
        self._closed.bind(("127.0.0.1", 0))
        self.closed_address = f"127.0.0.1:{self._closed.getsockname()[1]}"
        self.env = {
            "TEXTCLS_NAMESPACE": self.namespace,
            "TEXTCLS_KAFKA_BOOTSTRAP": self.closed_address,
            "TEXTCLS_REDIS_URL": f"redis://{self.closed_address}/0",
            "TEXTCLS_MODEL_DIR": str(self.directory / "model-dir"),
            "COLUMNS": "160",
        }
        for server in servers:
            self.env |= server.env

    def environment(self, env=None):
        """A value of None in `env` unsets that variable."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TEXTCLS_")}
        merged = inherited | self.env | (env or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def registry(self):
        """Open, in this process, the registry that the commands use."""
        from workers.runtime.settings import RedisSettings
        from workers.store.registry import RegistrySettings, open_registry

        redis = RedisSettings(self.env["TEXTCLS_REDIS_URL"])
        settings = RegistrySettings(redis, Path(self.env["TEXTCLS_MODEL_DIR"]))
        return open_registry(settings, self.env["TEXTCLS_NAMESPACE"])

    def run(self, *arguments, input=None, env=None, check=True, timeout=300):
        """Run a command to its end. With `check`, it must succeed."""
        result = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            input=input or "",
            env=self.environment(env),
            cwd=self.directory,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def start(self, *arguments, env=None, program=(PROGRAM,)):
        """Start a command with a metrics port of its own. It is killed on closing."""
        env = self.environment({"TEXTCLS_METRICS_PORT": free_port(), **(env or {})})
        log_file = self.directory / f"service-{len(self.services)}.log"
        self.services.append(Service([*program, *map(str, arguments)], env, log_file))
        return self.services[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services:
            service.close()
        self._closed.close()
