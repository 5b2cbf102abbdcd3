"""Servers, topics, a worker, a monitor and a learner that last as long as the demo."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from textcls.errors import TextclsError
from textcls.terminal.settings import leaves, setting, variable
from workers.console.login import login_link
from workers.demo.servers import EMBEDDED_API_VERSION, embedded_broker, free_port, redis_command
from workers.kafka.cluster import Cluster
from workers.runtime.settings import KafkaSettings, Names, RedisSettings
from workers.store.connection import StoreError, address, reaching
from workers.store.registry import RegistrySettings, open_registry

EMBEDDED = "embedded"


@dataclass(frozen=True)
class DemoKafka(KafkaSettings):
    kafka_bootstrap: str = setting(EMBEDDED, "Brokers to use in place of the embedded one.")


@dataclass(frozen=True)
class DemoRedis(RedisSettings):
    redis_url: str = setting(EMBEDDED, "A Redis to use in place of the demo's own.", private=True)


class Pipeline:
    """Its namespace is new, so on your servers it touches nothing else. `cleanup` undoes it all."""

    def __init__(
        self, cleanup: ExitStack, prefix: str, kafka: KafkaSettings, redis: RedisSettings
    ) -> None:
        self._cleanup = cleanup
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="textcls-")))
        self.names = Names(f"{prefix}.demo-{secrets.token_hex(4)}")
        self._topics = *self.names.topics, self.names.examples
        self._start_kafka(kafka)
        self._start_redis(redis)

    def _start_kafka(self, kafka: KafkaSettings) -> None:
        self.kafka, self.embedded = kafka, kafka.kafka_bootstrap == EMBEDDED
        if self.embedded:
            broker = self._cleanup.enter_context(embedded_broker())
            self.kafka = KafkaSettings(
                broker, kafka.kafka_client, kafka_api_version=EMBEDDED_API_VERSION
            )
        with Cluster(self.kafka) as cluster:
            if self.embedded:
                cluster.require(*self._topics)
            else:
                cluster.partitions(self.names.documents)
                self._cleanup.callback(self._delete_topics)
                cluster.create_topics(self.names.topics, partitions=2)

    def _start_redis(self, redis: RedisSettings) -> None:
        own = redis.redis_url == EMBEDDED
        if own:
            port = free_port()
            self._start("Redis", redis_command(port))
            redis = RedisSettings(f"redis://127.0.0.1:{port}/0")
        self._redis = redis
        self.registry = open_registry(RegistrySettings(redis, self._folder), self.names.namespace)
        deadline = time.monotonic() + (30 if own else 0)
        while True:
            try:
                self.registry.now()
                break
            except StoreError:
                self.check()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        if not own:
            self._cleanup.callback(self._delete_keys)

    def start_services(self, first_file: bytes, audit_rate: float) -> tuple[str, str]:
        """Return the console's address, and a link that logs in to the desk."""
        (data := self._folder / "first.jsonl").write_bytes(first_file)
        token = secrets.token_urlsafe(16)
        values: dict[str, object] = {
            "namespace": self.names.namespace,
            "model_dir": self._folder,
            "metrics_port": 0,
            "console_port": free_port(),
            "idf_interval": 5,
            "desk_token": token,
            "audit_rate": audit_rate,
            "data": data,
            "learn_interval": 1,
            "preset": "fast",
            "unlabelled_sample": 5000,
        }
        for group in (self.kafka, self._redis):
            values |= {
                member.name: getattr(group, member.name) for member, _ in leaves(type(group))
            }
        env = {name: value for name, value in os.environ.items() if not name.startswith("TEXTCLS_")}
        for name, value in values.items():
            if value is not None:
                env[variable(name)] = str(value.absolute() if isinstance(value, Path) else value)
        for service in ("worker", "monitor", "learn"):
            self._start(service, [sys.executable, "-P", "-m", "workers", service], env)
        console = f"http://127.0.0.1:{values['console_port']}/"
        return console, login_link(console, token)

    def _start(self, name: str, command: list[str], env: dict[str, str] | None = None) -> None:
        """The child stays in our process group, so a closed terminal ends it too."""
        with (self._folder / f"{name}.log").open("wb") as log:
            self._children[name] = child = subprocess.Popen(
                command, env=env, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._cleanup.callback(child.wait)
        self._cleanup.callback(child.kill)  # all that it holds is about to be deleted

    def check(self) -> None:
        for name, child in self._children.items():
            if child.poll() is not None:
                log = (self._folder / f"{name}.log").read_text(errors="replace") or "no message"
                raise TextclsError(f"the demo's {name} stopped: {log.splitlines()[-1]}")

    def describe_servers(self) -> str:
        broker = "an embedded broker" if self.embedded else f"Kafka at {self.kafka.kafka_bootstrap}"
        return f"{broker}, Redis at {address(self.registry.redis)}"

    def _delete_topics(self) -> None:
        with suppress(TextclsError), Cluster(self.kafka) as cluster:
            return cluster.delete_topics(self._topics)
        print(f"Could not delete the topics {self.names.namespace}.*", file=sys.stderr)

    def _delete_keys(self) -> None:
        redis = self.registry.redis
        with suppress(StoreError), reaching(redis):
            for key in redis.scan_iter(self.registry.key("*"), count=10_000):
                redis.unlink(key)
            return
        print(f"Could not delete the Redis keys {self.registry.key('*')}", file=sys.stderr)
