"""Reaching the registry, and telling its failures from a message's."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    SchemaRegistryError,
    topic_subject_name_strategy,
)

from textcls.errors import ConfigError, InputError
from workers.messages.schemas import SchemaOutageError, SchemaSettings

# The default strategy would ask the registry about each topic, which only Confluent's answers.
BY_TOPIC = frozendict({"subject.name.strategy": topic_subject_name_strategy})
_TIMEOUT_SECONDS = 10
# Of a subject, a version and a schema. Any other 404 is from a wrong address.
_NOT_FOUND = 40401, 40402, 40403


def connect(settings: SchemaSettings) -> SchemaRegistryClient:
    options: dict[str, Any] = {
        "url": settings.schema_registry_url,
        "timeout": _TIMEOUT_SECONDS,
        "max.retries": 1,
        "retries.wait.ms": 200,
    }
    system = ssl.get_default_verify_paths()
    if trusted := settings.schema_registry_ca_file or system.cafile or system.capath:
        options["ssl.ca.location"] = str(trusted)
    if user := settings.schema_registry_username:
        options["basic.auth.user.info"] = f"{user}:{settings.schema_registry_password}"
    try:
        return SchemaRegistryClient(options)
    except ssl.SSLError as error:
        raise ConfigError(f"--schema-registry-ca-file must be PEM: {error}") from None


@contextmanager
def asking(settings: SchemaSettings, action: str, if_unknown: str | None = None) -> Iterator[None]:
    """Only the registry's own word that it lacks a schema is an InputError."""
    try:
        yield
    except Exception as error:  # of httpx, or of parsing whatever answered
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, SchemaRegistryError):
            if if_unknown and error.error_code in _NOT_FOUND:
                raise InputError(if_unknown) from None
            cause = f"HTTP {error.http_status_code}: {error.error_message}"
        place = f"Schema Registry at {settings.schema_registry_url}"
        raise SchemaOutageError(f"{place}: can't {action}: {cause[:300]}") from None
