import pytest

from textcls.errors import ConfigError
from workers.kafka.properties import read_properties


@pytest.fixture
def read(tmp_path):
    def run(text):
        (path := tmp_path / "client.properties").write_text(text, "utf-8-sig", newline="\r\n")
        return read_properties(path)

    return run


def test_each_library_gets_what_it_knows_and_harmless_repeats_are_dropped(read):
    found = read(
        "# a comment\n\nclient.rack = a=b\ncompression.codec=zstd\nacks=ALL\n"
        "socket.keepalive.enable=true\nmax_request_size=900000\n"
        "topic.metadata.refresh.interval.ms=9000\nssl.endpoint.identification.algorithm=\n"
    )
    assert found.librdkafka == {
        "client.rack": "a=b",
        "compression.type": "zstd",
        "socket.keepalive.enable": "true",
        "topic.metadata.refresh.interval.ms": "9000",
        "ssl.endpoint.identification.algorithm": "none",
    }
    expected = {"client_rack": "a=b", "compression_type": "zstd", "max_request_size": 900_000}
    assert (found.kafka_python, found.checks_host_names) == (expected, False)
    assert read_properties(None).checks_host_names


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("acks=1", "could lose"),
        ("topic.request.required.acks=0", "could lose"),
        ("enable_auto_commit=true", "could lose"),
        ("enable.idempotence=false", "could lose"),
        ("partition.assignment.strategy=cooperative-sticky", "could lose"),
        ("transactional.id=", "could lose"),
        ("auto.offset.reset=latest", "skip documents"),
        ("isolation.level=read_uncommitted", "aborted"),
        ("group.id=mine", "--namespace"),
        ("enable.ssl.certificate.verification=false", "always checked"),
        ("sasl.password=secret", "--kafka-sasl-mechanism"),
        ("sasl.jaas.config secret=secret", "NAME=VALUE"),
        ("secret", "NAME=VALUE"),
        ("linger.msec=5", "neither Kafka client takes linger.msec"),
        ("value.deserializer=x", "neither"),
        ("error_cb=x", "neither"),
        ("compression.type=rar", "rar"),
        ("max.request.size=big", "a whole number"),
    ],
)
def test_what_would_break_a_guarantee_or_do_nothing_is_refused(read, line, cause):
    with pytest.raises(ConfigError, match=f"line 2: .*{cause}") as refusal:
        read(f"client.id=mine\n{line}")
    assert "secret" not in str(refusal.value).partition("line 2")[2]
