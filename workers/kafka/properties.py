"""A user's file of client properties. Every process uses both libraries, so both get it."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from kafka import KafkaConsumer, KafkaProducer
lazy import confluent_kafka

from textcls.errors import ConfigError

_BREAKS = "it could lose, repeat or reorder labels"
# By name: the values that change nothing, and why any other is refused.
_FIXED = frozendict(
    {
        **dict.fromkeys(["acks", "request.required.acks"], ("all -1", _BREAKS)),
        **dict.fromkeys(["enable.idempotence", "check.crcs"], ("true", _BREAKS)),
        **dict.fromkeys(
            ["enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"],
            ("false", _BREAKS),
        ),
        "auto.offset.reset": ("earliest smallest beginning", "it could skip documents"),
        "isolation.level": ("read_committed", "it would label aborted documents"),
        "group.protocol": ("classic", _BREAKS),
        **dict.fromkeys(
            [
                *("transactional.id", "group.instance.id", "partition.assignment.strategy"),
                *("partitioner", "enable.partition.eof", "delivery.report.only.error"),
                *("queue.buffering.max.messages", "queue.buffering.max.kbytes"),
                *("consumer.timeout.ms", "default.topic.config", "plugin.library.paths"),
                "logger",
            ],
            ("", _BREAKS),
        ),
        "enable.ssl.certificate.verification": ("true", "certificates are always checked"),
        "group.id": ("", "use --namespace"),
        **dict.fromkeys(
            ["bootstrap.servers", "metadata.broker.list"], ("", "use --kafka-bootstrap")
        ),
        **dict.fromkeys(
            ["session.timeout.ms", "transaction.timeout.ms"], ("", "use --kafka-session-timeout")
        ),
        "api.version": ("", "use --kafka-api-version"),
    }
)
_SECURITY = "", "use the settings for TLS and SASL, such as --kafka-sasl-mechanism"
_HOST_CHECK = "ssl.endpoint.identification.algorithm"
_ALIASES = frozendict(
    {"compression.codec": "compression.type", "queue.buffering.max.ms": "linger.ms"}
)
# Those that kafka-python takes, but whose defaults don't show as what.
_TYPES = frozendict(
    client_id=str,
    compression_type=str,
    proxy_url=str,
    receive_buffer_bytes=int,
    send_buffer_bytes=int,
    retries=int,
)


class Properties(NamedTuple):
    librdkafka: frozendict[str, str] = frozendict()
    kafka_python: frozendict[str, Any] = frozendict()

    @property
    def checks_host_names(self) -> bool:
        return self.librdkafka.get(_HOST_CHECK) != "none"


@cache
def read_properties(path: Path | None) -> Properties:
    if path is None:
        return Properties()
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ConfigError(f"--kafka-properties: can't read {path}: {cause}") from None
    librdkafka: dict[str, str] = {}
    kafka_python: dict[str, Any] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line and line[0] not in "#!" and (found := _allowed(line)):
                ours, theirs = _for_librdkafka(*found), _for_kafka_python(*found)
                if not (ours or theirs):
                    raise ValueError(f"neither Kafka client takes {found[0]}")
                librdkafka |= ours
                kafka_python |= theirs
        except ValueError as error:
            raise ConfigError(f"{path}, line {number}: {error}") from None
    return Properties(frozendict(librdkafka), frozendict(kafka_python))


def _allowed(line: str) -> tuple[str, str] | None:
    """Return the name and the value, or None if they say what is so anyway."""
    name, equals, value = map(str.strip, line.partition("="))
    name = name.replace("_", ".")
    if not (equals and name.replace(".", "").isalnum()):
        raise ValueError("a property is NAME=VALUE")
    if name == _HOST_CHECK:
        return name, value.lower() or "none"  # Java's client spells it as nothing
    bare = name.removeprefix("topic.")  # which librdkafka ignores
    is_security = bare.startswith(("security.", "sasl.", "ssl."))
    if fixed := _SECURITY if is_security else _FIXED.get(bare):
        if value.lower() in fixed[0].split():
            return None
        raise ValueError(f"{name} can't be set: {fixed[1]}")
    return _ALIASES.get(name, name), value


def _for_librdkafka(name: str, value: str) -> dict[str, str]:
    try:
        confluent_kafka.Producer({"log_level": 0, name: value})
    except confluent_kafka.KafkaException as error:
        if (cause := error.args[0].str()).startswith("No such configuration property"):
            return {}
        raise ValueError(cause) from None
    except TypeError:
        return {}
    return {name: value}


def _for_kafka_python(name: str, value: str) -> dict[str, Any]:
    key = name.replace(".", "_")
    default = (KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG).get(key)
    kind = _TYPES.get(key, type(default))
    if kind is str:
        return {key: None if (key, value) == ("compression_type", "none") else value}
    if kind is bool and value.lower() in ("true", "false"):
        return {key: value.lower() == "true"}
    if kind is int and value.isdecimal():
        return {key: int(value)}
    if kind in (bool, int):
        raise ValueError(f"{name} takes {'true or false' if kind is bool else 'a whole number'}")
    return {}
