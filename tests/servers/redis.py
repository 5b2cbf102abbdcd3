"""One Redis."""

from contextlib import contextmanager

import redis

from tests.servers.processes import Server, free_port, make_certificate, require, use_containers
from workers.demo.servers import find_redis


class RedisServer(Server):
    """Its data survives a restart. With `tls`, clients must trust `ca_file`."""

    image = "redis:8.8.0-alpine"

    def __init__(self, directory, *, password=None, tls=False, options=("--appendonly", "yes")):
        super().__init__(directory)
        self.port = free_port()
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}/0"
        self._options = ["--port", 0 if tls else self.port, *options]
        self._client_options = {"password": password}
        if password:
            self._options += ["--requirepass", password]
        self._program = "redis-server"
        if not use_containers():
            # The bundled one is built without TLS.
            self._program = require("redis-server") if tls else find_redis()
        if tls:
            self.ca_file, key = make_certificate(self.directory)
            self._options += ["--tls-port", self.port, "--tls-auth-clients", "no"]
            self._options += ["--tls-cert-file", self.ca_file, "--tls-key-file", key]
            self._client_options["ssl_ca_certs"] = str(self.ca_file)

    def command(self):
        storage = ["--dir", self.directory, "--save", ""]
        return [self._program, "--bind", "127.0.0.1", *storage, *self._options]

    def client(self):
        return redis.Redis.from_url(self.url, socket_timeout=30, **self._client_options)

    def answers(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.RedisError:
            return False

    def flush(self):
        with self.client() as client:
            client.flushall()

    @contextmanager
    def full(self):
        """Put it over its maxmemory."""
        with self.client() as client:
            client.config_set("maxmemory", 1)
            yield
            client.config_set("maxmemory", 0)

    @contextmanager
    def as_replica_of(self, address):
        """Its connections stay open, and it keeps its data until that primary answers."""
        with self.client() as client:
            client.replicaof(*address.split(":"))
            yield
            client.replicaof("NO", "ONE")

    @property
    def env(self):
        return {"TEXTCLS_REDIS_URL": self.url}


class SentinelServer(RedisServer):
    """Watches `primary` under the name `main`, and fails over on its own word."""

    def __init__(self, directory, primary, *, primary_password, password):
        super().__init__(directory, password=password, options=())
        self._program = self._program if use_containers() else require("redis-server")
        self._file = self.directory / "sentinel.conf"
        self._file.write_text(
            f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
            f"sentinel auth-pass main {primary_password}\n"
            "sentinel down-after-milliseconds main 2000\n"
            "sentinel failover-timeout main 5000\n"
        )

    def command(self):
        return [self._program, self._file, "--sentinel", "--bind", "127.0.0.1", *self._options]
