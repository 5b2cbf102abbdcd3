"""Fixtures: real servers, the `textcls` command, and small models."""

import contextlib
import os

import pytest

from tests.corpora import sample_model
from tests.servers import Cli, KafkaServer, PrometheusServer, RedisServer, Unavailable
from tests.servers.schema_registry import SchemaRegistry


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A test that lacks a server or tool is skipped with the reason, and fails under CI=true."""
    try:
        return (yield)
    except Unavailable as error:
        if os.environ.get("CI", "").lower() == "true":
            raise
        pytest.skip(str(error))


pytest_runtest_call = pytest_runtest_setup

_SLOW_FIXTURES = {"kafka_node", "redis_server", "prometheus", "cli", "page"}
# Their tests start processes, or train many models.
_SLOW_FOLDERS = {"integration", "deploy", "commands", "curation", "properties", "training"}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Run the quick tests first, and Kafka's last. One that starts a process counts as slow."""
    for item in items:
        starts_process = not _SLOW_FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))
        if starts_process or item.path.parent.name in _SLOW_FOLDERS:
            item.add_marker(pytest.mark.slow)
    yield
    items.sort(key=lambda t: (bool(t.get_closest_marker("slow")), "integration" in t.path.parts))


@pytest.fixture(scope="session")
def kafka_node(tmp_path_factory):
    with KafkaServer(tmp_path_factory.mktemp("kafka"), secure=True) as server:
        yield server


@pytest.fixture
def kafka(kafka_node):
    """The one broker that all tests share. A test may stop, freeze or restart it."""
    return kafka_node.start()


@pytest.fixture
def redis_server(tmp_path):
    """A new, empty Redis."""
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def schema_registry():
    with SchemaRegistry() as server:
        yield server


@pytest.fixture
def prometheus(tmp_path_factory):
    """Start one with `prometheus({"worker": [worker.port]}, rule_files=[path])`."""
    with contextlib.ExitStack() as servers:
        yield lambda jobs, **options: servers.enter_context(
            PrometheusServer(tmp_path_factory.mktemp("prometheus"), jobs, **options)
        )


@pytest.fixture
def cli(tmp_path):
    """The `textcls` command, with no server to reach until `cli.env |= server.env`."""
    with Cli(tmp_path) as cli:
        yield cli


@pytest.fixture
def stack(kafka, redis_server, cli):
    """The `textcls` command, with Kafka and Redis. No topic or model exists yet."""
    cli.env |= kafka.env | redis_server.env
    return cli


@pytest.fixture
def page(tmp_path):
    """A page of headless Chromium."""
    from tests.browsing import open_page

    with open_page(tmp_path / "browser") as page:
        yield page


@pytest.fixture(scope="session")
def model():
    return sample_model("full")


@pytest.fixture(scope="session")
def weak_model():
    return sample_model("weak")


def _saved(model, tmp_path_factory):
    from textcls.model.file import write_model

    path = tmp_path_factory.mktemp("models") / f"{model.version}.model"
    write_model(model, path)
    return path


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    return _saved(model, tmp_path_factory)


@pytest.fixture(scope="session")
def weak_model_file(weak_model, tmp_path_factory):
    return _saved(weak_model, tmp_path_factory)


@pytest.fixture
def registry(redis_server, cli):
    """The registry that `cli`'s commands see, in a new Redis."""
    cli.env |= redis_server.env
    registry = cli.registry()
    yield registry
    registry.redis.close()
