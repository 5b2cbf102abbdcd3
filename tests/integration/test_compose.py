"""docker-compose.yml, with each service's own command and environment run as a local process."""

import json
import re
import subprocess

import pytest
import yaml

from tests.corpora import ROOT, SAMPLE, sample_rows
from tests.pipeline import Pipeline
from tests.servers import KafkaServer, RedisServer, free_port
from tests.servers.cli import PROGRAM
from tests.servers.prometheus import PrometheusServer, http_get

# Each ${NAME:-default} takes its default.
COMPOSE = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", (ROOT / "docker-compose.yml").read_text())
SERVICES = yaml.safe_load(COMPOSE)["services"]
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()


def test_it_is_safe_as_shipped():
    for name, service in SERVICES.items():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", [])), name
        if "build" in service:
            assert service["read_only"], name
        else:
            assert re.search(r":v?\d+\.\d+\.\d+", service["image"]), name
        assert ("healthcheck" in service) == ("restart" in service), name
        for source in (volume.split(":")[0] for volume in service.get("volumes", [])):
            assert source in yaml.safe_load(COMPOSE)["volumes"] or (ROOT / source).is_dir()
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.MULTILINE)
    assert SERVICES["kafka"]["environment"]["KAFKA_CONTROLLED_SHUTDOWN_ENABLE"] == "false"
    tested = {"kafka": KafkaServer, "redis": RedisServer, "prometheus": PrometheusServer}
    assert all(SERVICES[name]["image"] == server.image for name, server in tested.items())


class Local:
    """Rewrites the containers' hosts, ports and paths to ones on this machine."""

    def __init__(self, folder, model_file, redis_port):
        self.ports = {
            port: free_port() for port in (9092, 9093, 19092, 9464, 9465, 9466, 9467, 8080)
        }
        self.ports[6379] = redis_port
        self._paths = {"/opt/textcls/sample.model": model_file, "/var/lib/": f"{folder}/"}
        self._paths["/opt/textcls/sample.jsonl"] = SAMPLE

    def __call__(self, text):
        text = re.sub(r"(kafka|redis|(?<=//)):(?=\d)", "127.0.0.1:", text)
        text = re.sub(r"(?<=:)\d{4,5}\b", lambda port: str(self.ports[int(port[0])]), text)
        for inside, outside in self._paths.items():
            text = text.replace(inside, str(outside))
        return text.replace("0.0.0.0", "127.0.0.1")

    def environment(self, name):
        image = dict(re.findall(r"(TEXTCLS_\w+)=(\S+)", DOCKERFILE)) if name != "kafka" else {}
        return {key: self(value) for key, value in (image | SERVICES[name]["environment"]).items()}

    def command(self, name):
        return [self(word) for word in SERVICES[name]["command"]]

    def healthy(self, name):
        _, _, *arguments = map(self, SERVICES[name]["healthcheck"]["test"])
        python = PROGRAM.with_name("python")
        # Docker hands a user's proxy settings to every container.
        proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}"}
        return subprocess.run([python, *arguments], capture_output=True, env=proxy).returncode == 0


@pytest.fixture
def servers(tmp_path, model_file):
    redis = RedisServer(tmp_path / "redis", options=SERVICES["redis"]["command"][1:])
    local = Local(tmp_path / "kafka", model_file, redis.port)
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in local.environment("kafka").items()
        if name.startswith("KAFKA_")
    }
    kafka = KafkaServer(tmp_path / "kafka", settings=settings, test_defaults=False)
    kafka.bootstrap = local("127.0.0.1:9092")
    with kafka, redis:
        yield local, kafka, redis


def test_its_services_label_documents_and_keep_the_users_model(
    servers, cli, weak_model, weak_model_file
):
    local, kafka, redis = servers
    cli.env = local.environment("worker")

    def run(name):
        cli.run(*local.command(name), env=local.environment(name))

    run("topics")
    run("first-model")
    assert not local.healthy("worker")
    services = {}
    for name, port in (("worker", 9464), ("monitor", 9465), ("learner", 9466), ("relay", 9467)):
        ports = {
            "TEXTCLS_METRICS_PORT": local.ports[port],
            "TEXTCLS_CONSOLE_PORT": local.ports[8080],
        }
        services[name] = cli.start(*local.command(name), env=local.environment(name) | ports)
    for name, service in services.items():
        service.wait_until(lambda n=name: local.healthy(n), f"{name}'s health check", interval=0.5)

    # An ordinary stream, by the host's listener: labels, quality and a new IDF epoch come of it.
    pipeline = Pipeline(kafka, cli.env["TEXTCLS_NAMESPACE"])
    rows = sample_rows("train") + sample_rows("test")
    pipeline.send([row | {"id": number} for number, row in enumerate(rows * 2)])
    pipeline.drain(services["worker"])
    services["monitor"].wait_until(lambda: services["monitor"].samples("textcls_recall"))
    services["worker"].wait_until(lambda: services["worker"].metric("textcls_idf_epoch") == 1)
    assert json.loads(http_get(local("http://127.0.0.1:8080/api/state"))[1])["quality"]
    assert "Nothing is wrong" in cli.run("status").stdout

    cli.run("publish", weak_model_file)
    for service in services.values():
        assert service.stop() == 0
    redis.flush()
    run("first-model")
    assert cli.registry().deployment().active == weak_model.version
