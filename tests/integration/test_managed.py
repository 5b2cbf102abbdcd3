"""What hosted clusters ask for: tokens that expire, and client properties."""

import time

import pytest

from tests.pipeline import CLIENTS, Pipeline, publish
from tests.ports import take
from tests.servers import wait_until
from tests.servers.tokens import TokenEndpoint
from workers.kafka.port import KafkaError

TEXT = "央行宣布降准，股市上涨"


def test_workers_outlive_their_tokens(stack, kafka, model):
    with TokenEndpoint(seconds=8) as endpoint:
        stack.env |= {
            "TEXTCLS_KAFKA_BOOTSTRAP": kafka.secure_bootstrap,
            "TEXTCLS_KAFKA_CA_FILE": kafka.ca_file,
            "TEXTCLS_KAFKA_SASL_MECHANISM": "OAUTHBEARER",
            "TEXTCLS_KAFKA_USERNAME": endpoint.client_id,
            "TEXTCLS_KAFKA_PASSWORD": endpoint.secret,
            "TEXTCLS_KAFKA_OAUTH_URL": f"{endpoint.url}/token",
            "TEXTCLS_KAFKA_OAUTH_SCOPE": "kafka",
            "TEXTCLS_KAFKA_OAUTH_EXTENSIONS": "logicalCluster=lkc-1, identityPoolId=pool-1",
            "TEXTCLS_STARTUP_TIMEOUT": 120,
        }
        running, space = [], stack.namespace
        for client in CLIENTS:
            stack.env["TEXTCLS_NAMESPACE"] = name = f"{space}.{client}"
            publish(stack, model)
            pipeline = Pipeline(kafka, name, partitions=1)
            options = "--kafka-client", client, "--log-level", "debug"
            running.append((pipeline, stack.start("worker", *options)))

        def label(number):
            for pipeline, _ in running:
                pipeline.send([{"id": number, "text": TEXT}])
            for pipeline, worker in running:
                pipeline.drain(worker)

        label(0)
        last_expiry, endpoint.seconds = max(endpoint.expiries), 600
        wait_until(lambda: time.time() > last_expiry + 1)
        label(1)
    for pipeline, worker in running:
        assert {message["id"] for message in pipeline.labels()} == {0, 1}
        assert endpoint.secret not in worker.log and "eyJhbGci" not in worker.log
    assert set(endpoint.scopes) == {"kafka"}


def test_properties_reach_the_client(port, kafka, tmp_path):
    (path := tmp_path / "client.properties").write_text(
        "compression.type=gzip\nclient.id=mine\nmessage.max.bytes=900000\n"
    )
    producer = port.producer(kafka_properties=path)
    producer.send(port.topic, [None], [bytes(500_000)])
    producer.flush()
    assert take(port.consumer(kafka_properties=path), 1)[0] == [bytes(500_000)]
    logs = (kafka.directory / "data").glob(f"{port.topic}-*/*.log")
    assert 0 < sum(log.stat().st_size for log in logs) < 10_000


def test_a_host_s_name_is_checked_unless_a_property_says_not_to(port, kafka, tmp_path):
    login = {
        # The same address, in a spelling that the certificate lacks.
        "kafka_bootstrap": kafka.mutual_bootstrap.replace("127.0.0.1", "127.1"),
        "kafka_ca_file": kafka.ca_file,
        "kafka_cert_file": kafka.cert_file,
        "kafka_key_file": kafka.key_file,
    }
    with pytest.raises(KafkaError, match=r"(?i)certificate"):
        port.consumer(**login, kafka_timeout=2)
    (path := tmp_path / "client.properties").write_text("ssl.endpoint.identification.algorithm=")
    port.pipeline.send([b"document"])
    assert take(port.consumer(**login, kafka_properties=path), 1)[0] == [b"document"]
