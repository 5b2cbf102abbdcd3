"""The settings that the commands share: names, Kafka and Redis."""

import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from textcls.errors import ConfigError
from textcls.terminal.settings import secret, setting

_KAFKA_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_LOOPBACK = r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"


@dataclass(frozen=True)
class Names:
    """What one classifier's topics, consumer groups and Redis keys are called."""

    namespace: str = setting("textcls", "Prefix of topics, consumer groups and Redis keys.")
    documents_topic: str | None = setting(
        None, "In place of NAMESPACE.documents; commas between several."
    )
    labels_topic: str | None = setting(None, "In place of NAMESPACE.labels.")
    feedback_topic: str | None = setting(None, "In place of NAMESPACE.feedback.")
    review_topic: str | None = setting(None, "In place of NAMESPACE.review.")
    dead_letters_topic: str | None = setting(None, "In place of NAMESPACE.dead-letters.")
    examples_topic: str | None = setting(None, "In place of NAMESPACE.examples.")
    final_labels_topic: str | None = setting(None, "In place of NAMESPACE.final-labels.")
    documents_pattern: str | None = setting(
        None, "Also read every topic whose whole name matches this regular expression."
    )
    routes: str | None = setting(
        None, "Copy documents to topics by their class: CLASS=TOPIC,...; * is any other."
    )
    avro_labels_topic: str | None = setting(None, "Also write labels to this topic, as Avro.")

    def __post_init__(self) -> None:
        try:
            re.compile(self.documents_pattern or "")
        except re.PatternError as error:
            raise ConfigError(f"--documents-pattern is no regular expression: {error}") from None
        topics = *self.topics, *self.optional_topics
        for name in (self.namespace, *topics):
            if not _KAFKA_NAME.fullmatch(name):
                raise ConfigError(
                    f"{name!r} can't name a namespace or topic: "
                    "use up to 200 ASCII letters, digits, '.', '_' and '-'"
                )
        if len(set(topics)) < len(topics):
            raise ConfigError(f"the topics need different names: {', '.join(topics)}")

    @property
    def documents(self) -> str:
        """The first documents topic, which commands write to."""
        return next(iter(self.named_documents), f"{self.namespace}.documents")

    @property
    def named_documents(self) -> tuple[str, ...]:
        """The documents topics that must exist."""
        if self.documents_topic:
            return tuple(name.strip() for name in self.documents_topic.split(","))
        return () if self.documents_pattern else (f"{self.namespace}.documents",)

    @property
    def has_several_sources(self) -> bool:
        return bool(self.documents_pattern) or len(self.named_documents) > 1

    def sources_among(self, topics: Iterable[str]) -> list[str]:
        """Return the documents topics. A pattern never takes in what workers write."""
        pattern, own = re.compile(self.documents_pattern or ""), self.topics + self.optional_topics
        matching = (
            topic
            for topic in topics
            if (pattern.fullmatch(topic) or topic == self.documents) and topic not in own
        )
        return [*self.named_documents, *sorted(t for t in matching if not t.startswith("__"))]

    @property
    def topic_by_class(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for route in filter(str.strip, re.split("[,，]", self.routes or "")):
            name, _, topic = map(str.strip, route.rpartition("="))
            if not name or name in found:
                raise ConfigError(f"--routes takes CLASS=TOPIC, once for each class: {route!r}")
            found[name] = topic
        return found

    @property
    def labels(self) -> str:
        return self.labels_topic or f"{self.namespace}.labels"

    @property
    def feedback(self) -> str:
        return self.feedback_topic or f"{self.namespace}.feedback"

    @property
    def review(self) -> str:
        return self.review_topic or f"{self.namespace}.review"

    @property
    def dead_letters(self) -> str:
        return self.dead_letters_topic or f"{self.namespace}.dead-letters"

    @property
    def examples(self) -> str:
        return self.examples_topic or f"{self.namespace}.examples"

    @property
    def final_labels(self) -> str:
        return self.final_labels_topic or f"{self.namespace}.final-labels"

    @property
    def optional_topics(self) -> tuple[str, ...]:
        """Those that only the service that writes them needs, and makes."""
        return self.examples, self.final_labels

    @property
    def topics(self) -> tuple[str, ...]:
        return *self.named_documents, self.labels, self.feedback, *self.outputs[1:]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The topics that a worker writes."""
        avro = [self.avro_labels_topic] if self.avro_labels_topic else []
        routed = dict.fromkeys(self.topic_by_class.values())
        return self.labels, self.review, self.dead_letters, *avro, *routed

    @property
    def worker_group(self) -> str:
        return f"{self.namespace}.workers"

    @property
    def monitor_group(self) -> str:
        return f"{self.namespace}.monitors"

    def topics_by_group(self, documents: list[str]) -> dict[str, list[str]]:
        return {self.worker_group: documents, self.monitor_group: [self.labels, self.feedback]}

    @property
    def relay_group(self) -> str:
        return f"{self.namespace}.relays"

    @property
    def replay_group(self) -> str:
        return f"{self.namespace}.replays"


@dataclass(frozen=True)
class KafkaSettings:
    kafka_bootstrap: str = setting("localhost:9092", "Brokers, as HOST:PORT, with commas between.")
    kafka_client: Literal["kafka-python", "confluent"] = setting(
        "kafka-python", "The client library. confluent is faster."
    )
    kafka_tls: bool = setting(False, "Connect with TLS. Any other TLS or SASL setting implies it.")
    kafka_ca_file: Path | None = setting(None, "Certificates to trust, in place of the system's.")
    kafka_cert_file: Path | None = setting(None, "The client's certificate, for mutual TLS.")
    kafka_key_file: Path | None = setting(None, "The client's private key, for mutual TLS.")
    kafka_sasl_mechanism: (
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None
    ) = setting(None, "Log in with SASL.")
    kafka_username: str | None = setting(None, "The SASL user, or OAuth client id.")
    kafka_password: str | None = secret("the SASL password, or OAuth client secret.")
    kafka_sasl_plaintext: bool = setting(False, "Log in without TLS, on a network that you trust.")
    kafka_timeout: float = setting(15.0, "Seconds to wait for a broker's answer.", min=1, max=3600)
    kafka_session_timeout: float = setting(
        20.0,
        "Seconds of silence after which a consumer's partitions go to others.",
        min=1,
        max=3600,
    )
    kafka_api_version: str | None = setting(
        None, "The Kafka version to speak, such as 2.3, if the broker can't be asked."
    )
    kafka_oauth_url: str | None = setting(None, "For OAUTHBEARER: the token endpoint.")
    kafka_oauth_scope: str | None = setting(None, "The scope to ask that endpoint for.")
    kafka_oauth_command: str | None = setting(
        None,
        "For OAUTHBEARER, in place of an endpoint: a command that prints a token.",
        private=True,
    )
    kafka_oauth_extensions: str = setting("", "SASL extensions to send with it: NAME=VALUE,...")
    kafka_properties: Path | None = setting(
        None, "A file of further client properties: NAME=VALUE."
    )

    def __post_init__(self) -> None:
        self._check_login()
        for path in (self.kafka_ca_file, self.kafka_cert_file, self.kafka_key_file):
            if path and not path.is_file():
                raise ConfigError(f"Kafka's TLS settings name {path}, which is not a file")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ConfigError("--kafka-key-file needs --kafka-cert-file")
        for broker in self.brokers:
            address = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d+))?", broker)
            if not address or int(address[1] or 0) > 65535:
                raise ConfigError("--kafka-bootstrap takes HOST:PORT, with commas between brokers")
        if self.kafka_api_version and not re.fullmatch(r"\d+(\.\d+)+", self.kafka_api_version):
            raise ConfigError("--kafka-api-version takes a version such as 2.3")

    def _check_login(self) -> None:
        url, command = self.kafka_oauth_url, self.kafka_oauth_command
        if (self.kafka_sasl_mechanism == "OAUTHBEARER") != bool(url or command) or (
            url and command
        ):
            raise ConfigError(
                "--kafka-sasl-mechanism OAUTHBEARER goes with one of --kafka-oauth-url "
                "and --kafka-oauth-command"
            )
        login = (self.kafka_sasl_mechanism, self.kafka_username, self.kafka_password)
        if any(login) and not all(login) and not command:
            raise ConfigError(
                "SASL needs all of TEXTCLS_KAFKA_SASL_MECHANISM, TEXTCLS_KAFKA_USERNAME "
                "and TEXTCLS_KAFKA_PASSWORD"
            )
        scheme = "https?" if self.kafka_sasl_plaintext else "https"
        if url and not re.fullmatch(rf"({scheme}://[^/@\s]+|http://{_LOOPBACK})(/\S*)?", url):
            raise ConfigError(
                "--kafka-oauth-url takes https://HOST/PATH, with no password; "
                "http:// needs --kafka-sasl-plaintext"
            )
        if not all(re.fullmatch("[A-Za-z]+=[!-~]+", pair) for pair in self._extensions):
            raise ConfigError("--kafka-oauth-extensions takes NAME=VALUE, with commas between")

    @property
    def _extensions(self) -> list[str]:
        return [pair.strip() for pair in self.kafka_oauth_extensions.split(",") if pair.strip()]

    @property
    def sasl_extensions(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self._extensions)

    @property
    def brokers(self) -> list[str]:
        return [broker.strip() for broker in self.kafka_bootstrap.split(",")]

    @property
    def timeout_ms(self) -> int:
        return round(self.kafka_timeout * 1000)

    @property
    def session_timeout_ms(self) -> int:
        return round(self.kafka_session_timeout * 1000)

    @property
    def heartbeat_ms(self) -> int:
        # A member hears of a rebalance by its next heartbeat, and the group waits for it.
        return min(1000, self.session_timeout_ms // 4)

    @property
    def join_timeout(self) -> float:
        # A rebalance may have to wait out a dead member's session.
        return self.kafka_session_timeout + self.kafka_timeout

    @property
    def transaction_timeout_ms(self) -> int:
        # A dead worker's open transaction holds up readers, so it ends when its membership does.
        # By default a broker refuses more than 15 minutes.
        return min(max(self.session_timeout_ms, self.timeout_ms), 900_000)

    @property
    def offsets_timeout_ms(self) -> int:
        # A group's offsets can't be read while a dead member's transaction is open.
        return self.timeout_ms + self.transaction_timeout_ms

    @property
    def poll_interval_ms(self) -> int:
        # A member that waits for a broker must not be taken for dead.
        return max(300_000, self.session_timeout_ms, 4 * self.timeout_ms)

    @property
    def security_protocol(self) -> str:
        tls = self.kafka_tls or self.kafka_ca_file or self.kafka_cert_file
        if self.kafka_sasl_mechanism:
            return "SASL_PLAINTEXT" if self.kafka_sasl_plaintext and not tls else "SASL_SSL"
        return "SSL" if tls else "PLAINTEXT"

    def tls_context(self) -> ssl.SSLContext | None:
        if "SSL" not in self.security_protocol:
            return None
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
            if self.kafka_cert_file:
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password="")
        except ssl.SSLError as error:
            raise ConfigError(f"Kafka's TLS files must be unencrypted PEM: {error}") from None
        return context

    def failure(self, action: str, cause: object) -> str:
        return f"Kafka at {self.kafka_bootstrap}: can't {action}: {cause}"


@dataclass(frozen=True)
class RedisSettings:
    redis_url: str = setting(
        "redis://localhost:6379/0",
        "Redis's address; rediss:// for TLS; redis+sentinel://HOST:PORT,.../NAME/DB.",
        private=True,
    )
    redis_password: str | None = secret("Redis's password.")
    redis_ca_file: Path | None = setting(None, "Certificates to trust, in place of the system's.")
    redis_sentinel_password: str | None = secret("the Sentinels' password, if they have one.")


@dataclass(frozen=True)
class StartupSettings:
    startup_timeout: float = setting(
        20.0, "Seconds to try a server that has never answered, before exiting.", min=0
    )
