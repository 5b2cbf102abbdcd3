import shlex
import time
from dataclasses import replace

import pytest

from tests.servers.tokens import TokenEndpoint, unsigned_jwt
from textcls.errors import ConfigError
from workers.kafka import tokens
from workers.kafka.port import KafkaError
from workers.kafka.tokens import current_token
from workers.runtime.settings import KafkaSettings

OAUTH = {"kafka_sasl_mechanism": "OAUTHBEARER"}
CLIENT = {"kafka_username": TokenEndpoint.client_id, "kafka_password": TokenEndpoint.secret}


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(tokens, "_tokens", {})
    with TokenEndpoint(1000) as server:
        server.settings = KafkaSettings(**OAUTH, **CLIENT, kafka_oauth_url=f"{server.url}/token")
        yield server


def test_a_token_is_renewed_halfway_and_serves_on_while_that_fails(endpoint, monkeypatch):
    start = time.time()

    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        return current_token(endpoint.settings).value

    assert at(0) == at(490) != (second := at(510))
    endpoint.failure = 503, b"down"
    assert at(1400) == second
    with pytest.raises(KafkaError, match="can't get an OAuth token: HTTP 503"):
        at(1520)
    endpoint.failure = None
    assert at(1521) != second


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (None, "HTTP 401: invalid_client"),
        ((200, b"<html>"), "no access_token"),
        ((200, {"access_token": 1}), "no access_token"),
        ((200, {"access_token": "two words"}), "not one token"),
        ((200, {"access_token": unsigned_jwt("a", -60)}), "has expired"),
        ("hang up", "closed connection"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(endpoint, failure, cause):
    endpoint.failure = failure
    with pytest.raises(KafkaError, match=cause) as refusal:
        current_token(replace(endpoint.settings, kafka_password="wrong-secret"))
    assert "wrong-secret" not in str(refusal.value)


def test_a_command_may_print_the_token(tmp_path):
    path = tmp_path / "a token"
    settings = KafkaSettings(**OAUTH, kafka_oauth_command=shlex.join(["cat", str(path)]))
    with pytest.raises(KafkaError, match="--kafka-oauth-command exited with 1"):
        current_token(settings)
    path.write_text(f"{(value := unsigned_jwt('a', 5000))}\n")
    token = current_token(settings)
    assert (token.value, token.expires_at) == (value, pytest.approx(time.time() + 5000, abs=100))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (OAUTH | CLIENT, "goes with one of"),
        ({"kafka_oauth_command": "true"}, "goes with one of"),
        (OAUTH | {"kafka_oauth_url": "https://login.invalid"}, "SASL needs all of"),
        (OAUTH | CLIENT | {"kafka_oauth_url": "http://login.invalid"}, "takes https://"),
        (OAUTH | CLIENT | {"kafka_oauth_url": "http://localhost.invalid"}, "takes https://"),
        (OAUTH | {"kafka_oauth_command": "true", "kafka_oauth_extensions": "a"}, "NAME=VALUE"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, cause):
    with pytest.raises(ConfigError, match=cause):
        KafkaSettings(**options)
