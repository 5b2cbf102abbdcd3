"""Apache Kafka in KRaft mode, with the Java console tools."""

import shutil
import tempfile
from pathlib import Path

from tests.servers.processes import (
    Server,
    fetch_with_maven,
    free_port,
    launch,
    make_certificate,
    use_containers,
)

VERSION = "4.4.0"
_PACKAGE = "org.apache.kafka.common.security"
_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
    ),
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "controlled.shutdown.enable": "false",  # as in docker-compose.yml, which says why
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    # A node that was killed can't register again until its session has run out.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}


def fetch_jars():
    """Resolve the broker and its tools."""
    pom = Path(__file__).with_name("pom.xml")
    goals = "validate", "dependency:copy-dependencies"
    return fetch_with_maven(f"kafka-{VERSION}", "-f", pom, *goals, f"-Dkafka.version={VERSION}")


# As Kafka's start script has them. On one core, Java would choose a collector with long pauses.
_PRODUCTION_JAVA = ["-Xms1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"]


class KafkaServer(Server):
    """Listens on `bootstrap`, and creates no topic unasked.

    With `secure`, `secure_bootstrap` requires TLS (trust `ca_file`) and SASL (PLAIN, SCRAM-SHA-256
    or SCRAM-SHA-512, as `username` and `password`; or OAUTHBEARER, with an unsigned JWT),
    and `mutual_bootstrap` requires the client's
    `cert_file` and `key_file`. `settings` override the broker's properties.
    """

    image = f"apache/kafka:{VERSION}"
    username = "textcls"
    password = "kafka-test-password"

    def __init__(
        self,
        directory,
        *,
        secure=False,
        settings=None,
        quick_start=True,
        test_defaults=True,
        controller=None,
    ):
        super().__init__(directory)
        self._jars = "/opt/kafka/libs" if use_containers() else fetch_jars()
        # The first compiler alone starts sooner; benchmarks want the second too.
        self._java_options = ["-XX:TieredStopAtLevel=1"] if quick_start else _PRODUCTION_JAVA
        self.bootstrap = f"127.0.0.1:{free_port()}"
        controller = controller or f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.bootstrap}"
        properties = dict(_SETTINGS) if test_defaults else {}
        if secure:
            self.secure_bootstrap = f"127.0.0.1:{free_port()}"
            self.mutual_bootstrap = f"127.0.0.1:{free_port()}"
            listeners += f",SASL_SSL://{self.secure_bootstrap},SSL://{self.mutual_bootstrap}"
            properties |= self._security()
        properties |= {
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.directory / "data",
            **(settings or {}),
        }
        self._properties = self.directory / "server.properties"
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        self._format(secure)

    def _security(self):
        self.ca_file, key = make_certificate(self.directory)
        keystore = self.directory / "keystore.pem"
        keystore.write_text(key.read_text() + self.ca_file.read_text())
        (self.directory / "client").mkdir()
        self.cert_file, self.key_file = make_certificate(self.directory / "client")
        plain = (
            f'{_PACKAGE}.plain.PlainLoginModule required user_{self.username}="{self.password}";'
        )
        scram = f"{_PACKAGE}.scram.ScramLoginModule required;"
        module = f"{_PACKAGE}.oauthbearer.OAuthBearerLoginModule"
        oauth = f'{module} required unsecuredLoginStringClaim_sub="broker";'
        unsigned = f"{_PACKAGE}.oauthbearer.internals.unsecured."
        unsigned += "OAuthBearerUnsecuredValidatorCallbackHandler"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.ssl.ssl.truststore.type": "PEM",
            "listener.name.ssl.ssl.truststore.location": self.cert_file,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": oauth,
            "listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": unsigned,
            # A connection then ends with its token, unless the client logs in again.
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
        }

    def _format(self, secure):
        shutil.rmtree(self.directory / "data", ignore_errors=True)
        options = ["--cluster-id", "dGV4dGNscy10ZXN0LWthZg", "--config", self._properties]
        for bits in (256, 512) if secure else ():
            user = f"name={self.username},password={self.password}"
            options += ["--add-scram", f"SCRAM-SHA-{bits}=[{user}]"]
        self.java("kafka.tools.StorageTool", "format", *options)

    def _java(self, *arguments):
        return ["java", "-Xmx1g", *self._java_options, "-cp", f"{self._jars}/*", *arguments]

    def command(self):
        self._log_start = len(self.log)
        return self._java("kafka.Kafka", self._properties)

    def answers(self):
        return "Kafka Server started" in self.log[self._log_start :]

    @property
    def env(self):
        return {"TEXTCLS_KAFKA_BOOTSTRAP": self.bootstrap}

    def java(self, main_class, *arguments, stdin=b""):
        """Run one of Kafka's classes to its end, and return its standard output."""
        with tempfile.TemporaryDirectory(dir=self.directory) as folder:
            source, output, errors = (Path(folder, name) for name in ("in", "out", "err"))
            source.write_bytes(stdin)
            command = self._java("-Dfile.encoding=UTF-8", main_class, *arguments)
            process = launch(
                command, self.image, self.directory, stdin=source, output=output, errors=errors
            )
            if process.wait(600):
                raise RuntimeError(f"{main_class} failed:\n{errors.read_text()[-3000:]}")
            return output.read_bytes()

    def tool(self, name, *arguments, stdin=b""):
        """Run a console tool, such as "TopicCommand" or "consumer.group.ConsumerGroupCommand"."""
        main_class = f"org.apache.kafka.tools.{name}"
        return self.java(main_class, "--bootstrap-server", self.bootstrap, *arguments, stdin=stdin)

    def console_produce(self, topic, lines, *, compression="none"):
        """Send each line of bytes as a message, with the Java console producer."""
        options = ["--topic", topic, "--compression-codec", compression]
        self.tool("ConsoleProducer", *options, stdin=b"".join(line + b"\n" for line in lines))

    def console_consume(self, topic, count, *, timeout=60):
        """Read up to `count` committed values from the start, with the Java console consumer."""
        options = ["--topic", topic, "--from-beginning", "--isolation-level", "read_committed"]
        limits = ["--max-messages", count, "--timeout-ms", timeout * 1000]
        return self.tool("consumer.ConsoleConsumer", *options, *limits).splitlines()
