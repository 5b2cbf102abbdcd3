"""The settings of `textcls serve`."""

import ipaddress
from dataclasses import dataclass

from textcls.documents import MAX_MESSAGE_BYTES
from textcls.errors import ConfigError
from textcls.inputs.messages import Fields
from textcls.labels.building import LabelSettings
from textcls.terminal.settings import secret, setting
from workers.runtime.logs import LogSettings
from workers.runtime.settings import KafkaSettings, Names, StartupSettings
from workers.scoring.settings import LabellingSettings, ReviewSettings
from workers.store.registry import RegistrySettings

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class HttpSettings:
    # Kubernetes sets TEXTCLS_PORT by itself, wherever a service is called textcls.
    host: str = setting(
        "127.0.0.1", "The address. Any but loopback needs a token.", envvar="TEXTCLS_HTTP_HOST"
    )
    port: int = setting(8000, "The port; 0 for any.", min=0, max=65535, envvar="TEXTCLS_HTTP_PORT")
    api_token: str | None = secret("the token that requests must bear.")
    max_request_mb: int = setting(
        8, "The largest request, in megabytes.", min=1, max=MAX_MESSAGE_BYTES >> 20
    )
    max_documents: int = setting(10_000, "The most documents in one request.", min=1)

    def __post_init__(self) -> None:
        token = self.api_token
        if token is None:
            if not _is_loopback(self.host):
                raise ConfigError(
                    f"other machines can reach {self.host or 'every address'}, so it needs a "
                    "token: set TEXTCLS_API_TOKEN, or give --api-token-file"
                )
        elif len(token) < _SHORTEST_TOKEN or not all(
            "!" <= character <= "~" for character in token
        ):
            raise ConfigError(
                f"the token needs {_SHORTEST_TOKEN} or more ASCII characters, and no space: "
                "`openssl rand -hex 24` makes one"
            )


@dataclass(frozen=True)
class ServeSettings:
    http: HttpSettings
    fields: Fields
    labels: LabelSettings
    review: ReviewSettings
    names: Names
    kafka: KafkaSettings
    registry: RegistrySettings
    startup: StartupSettings
    logs: LogSettings
    to_kafka: bool = setting(False, "Also write the answers to the labels and review topics.")

    @property
    def labelling(self) -> LabellingSettings:
        """No message may say that it went for review if there is no topic to take it."""
        review = self.review if self.to_kafka else ReviewSettings(0, 0)
        return LabellingSettings(labels=self.labels, review=review)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
