from dataclasses import replace

import pytest

from tests.servers import RedisServer, wait_until
from tests.servers.redis import SentinelServer
from textcls.errors import ConfigError
from workers.runtime.settings import RedisSettings
from workers.store.connection import StoreError, connect
from workers.store.registry import RegistrySettings, open_registry
from workers.store.reloader import Reloader

pytestmark = pytest.mark.slow
PASSWORD = "redis-test-password"


def test_a_reloader_follows_a_failover(tmp_path, cli, model, weak_model):
    options = "--repl-diskless-sync-delay", 0, "--masterauth", PASSWORD
    with (
        RedisServer(tmp_path / "a", password=PASSWORD, options=options) as first,
        RedisServer(tmp_path / "b", password=PASSWORD, options=options) as second,
        first.client() as primary,
        second.client() as replica,
    ):
        replica.replicaof("127.0.0.1", first.port)
        wait_until(lambda: replica.info()["master_link_status"] == "up")
        watching = SentinelServer(tmp_path / "s", first, primary_password=PASSWORD, password="own")
        url = f"redis+sentinel://{cli.closed_address},127.0.0.1:{watching.port}/main/2"
        redis = RedisSettings(url, PASSWORD, redis_sentinel_password="own")

        def registry(redis=redis):
            return open_registry(RegistrySettings(redis, tmp_path), "test")

        with watching, watching.client() as sentinel, Reloader(registry()) as reloader:

            def serves(wanted):
                now = reloader.current()
                return now and now.active.model.version == wanted.version

            publisher = registry()
            publisher.publish(weak_model)
            wait_until(lambda: serves(weak_model))
            with pytest.raises(
                StoreError, match=r"no Sentinel names a primary.*invalid username"
            ) as refusal:
                registry(replace(redis, redis_sentinel_password="mistaken")).deployment()
            assert "mistaken" not in str(refusal.value) and len(str(refusal.value)) < 300
            wait_until(lambda: sentinel.sentinel_slaves("main"))
            wait_until(lambda: replica.info("keyspace").get("db2"))
            written = primary.info()["master_repl_offset"]
            wait_until(lambda: replica.info()["master_repl_offset"] >= written)

            first.kill()
            wait_until(lambda: sentinel.sentinel_master("main")["port"] == second.port)
            after = wait_until(lambda: _published(publisher, model))
            assert after.previous == weak_model.version
            wait_until(lambda: serves(model))


def _published(registry, model):
    try:
        return registry.publish(model)
    except StoreError:
        return None


@pytest.mark.parametrize("rest", ["a", "a:port/main", ",/main", "user:secret@a/main", "a/main/x"])
def test_a_wrong_address_is_refused_unquoted(rest):
    with pytest.raises(ConfigError, match=r"redis\+sentinel://HOST") as refusal:
        connect(RedisSettings(f"redis+sentinel://{rest}"))
    assert "secret" not in str(refusal.value)
