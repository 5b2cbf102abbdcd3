"""Messages that name their schema in a Schema Registry. The rest needs the `schemas` extra."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from textcls.errors import ConfigError, TextclsError, require_extra
from textcls.terminal.settings import secret, setting
from workers.messages.records import Headers

ID_HEADER = "__value_schema_id"
_LIBRARIES = "fastavro", "httpx2", "authlib", "cachetools", "jsonschema", "google", "google.type"


class SchemaOutageError(TextclsError):
    """The registry is out of reach, or refuses us. No document is at fault."""


@dataclass(frozen=True)
class SchemaSettings:
    schema_registry_url: str | None = setting(
        None, "A Schema Registry, for Avro, Protobuf and JSON Schema; commas between several."
    )
    schema_registry_username: str | None = setting(None, "The registry's user, or API key.")
    schema_registry_password: str | None = secret("the registry's password, or API secret.")
    schema_registry_ca_file: Path | None = setting(
        None, "Certificates to trust, in place of the system's."
    )

    def __post_init__(self) -> None:
        if not self.schema_registry_url:
            return
        if not all(map(_is_address, self.schema_registry_url.split(","))):
            raise ConfigError(
                "--schema-registry-url takes http://HOST:PORT or https://; "
                "put a password in TEXTCLS_SCHEMA_REGISTRY_PASSWORD"
            )
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ConfigError(
                "the registry's login needs both TEXTCLS_SCHEMA_REGISTRY_USERNAME "
                "and TEXTCLS_SCHEMA_REGISTRY_PASSWORD"
            )
        if (path := self.schema_registry_ca_file) and not path.is_file():
            raise ConfigError(f"--schema-registry-ca-file {path} is not a file")
        for library in _LIBRARIES:
            require_extra(library, "schemas", "--schema-registry-url")


def frame_of(value: bytes, headers: Headers) -> bytes | None:
    """Return what starts with the schema's id: a header, or the value. None if neither does."""
    for name, data in headers or ():
        if name == ID_HEADER and data:
            return data
    return value if value.startswith(b"\0") and len(value) >= 5 else None


def without_schema_id(headers: Headers) -> Headers:
    """The header would misname the schema of any other value."""
    return headers and [header for header in headers if header[0] != ID_HEADER]


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        is_plain = parts.hostname and "@" not in parts.netloc and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(is_plain)
