"""`textcls serve MODEL`, with no server to reach."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from jsonschema import Draft202012Validator

from tests.corpora import sample_rows, write_rows
from tests.pipeline import to_json
from tests.servers import Cli
from tests.serving import JSON, ask, call, classify, connect, start_serve, steady_requests
from tests.workers.worker.test_labelling import TEXT, headlines
from textcls.model.file import write_model
from workers.cli import main
from workers.serve.protocol import MOST_HEADER_BYTES

pytestmark = pytest.mark.slow
TOKEN = "a-token-for-this-test"
DETAILS = "--top-labels", 2, "--top-terms", 2


@pytest.fixture(scope="module")
def shared_cli(tmp_path_factory):
    with Cli(tmp_path_factory.mktemp("serve")) as cli:
        yield cli


@pytest.fixture(scope="module")
def server(shared_cli, model_file):
    limits = "--max-request-mb", 1, "--max-documents", 1000
    return start_serve(shared_cli, model_file, *DETAILS, *limits).wait_ready()


def raw_request(body, *headers):
    lines = ["POST /classify HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", *headers, "", ""]).encode() + body


def test_a_thousand_documents_get_predicts_messages_alone_or_in_batches(
    server, shared_cli, model_file, tmp_path
):
    rows = [*sample_rows("test"), *headlines(1000)][:998]
    rows += [{"id": 7, "html": f"<h1>{TEXT}</h1>"}, {"id": "foreign", "text": "Shares rose again"}]
    printed = shared_cli.run(
        "predict", model_file, write_rows(tmp_path / "a.jsonl", rows), *DETAILS
    )
    expected = list(map(json.loads, printed.stdout.splitlines()))
    before = server.metric("textcls_http_documents_total")
    assert classify(server, rows) == expected

    def in_small_requests(start):
        with connect(server) as connection:
            alone = [ask(connection, row)[1] for row in rows[start : start + 47]]
            return alone + ask(connection, rows[start + 47 : start + 50])[1]

    with ThreadPoolExecutor(20) as clients:
        replies = clients.map(in_small_requests, range(0, 1000, 50))
        assert [message for reply in replies for message in reply] == expected
    assert server.metric("textcls_http_documents_total") - before == 2000
    assert server.metric("textcls_http_request_seconds_count", status="200") >= 961


def test_a_document_without_an_id_gets_a_new_one(server):
    messages = [classify(server, {"text": TEXT}), *classify(server, [{"text": TEXT}] * 500)]
    assert len({message["id"] for message in messages}) == 501
    assert not any("review" in message for message in messages)
    assert classify(server, []) == []


def test_untidy_json_gets_the_clean_ones_label(server):
    clean = classify(server, {"id": 1, "text": TEXT})
    untidy = f'{{"id": 1, "n": NaN, "text": "{TEXT}\n"}}'
    assert classify(server, f"\ufeff{untidy}".encode()) == clean
    assert classify(server, f"\ufeff [{untidy}]".encode()) == [clean]


@pytest.mark.parametrize(
    ("body", "options", "status", "cause"),
    [
        (b"", {}, 400, "not valid JSON"),
        (b'[{"text": "a"},', {}, 400, "not valid JSON"),
        (b"\xff", {}, 400, "not UTF-8"),
        (b"[" * 100_000, {}, 400, "JSON"),
        ({"titel": 1}, {}, 400, 'needs a string in "text"'),
        ([{"text": TEXT}, TEXT], {}, 400, "document 2 of the batch: a document must be"),
        ([{"text": "a"}] * 1001, {}, 413, "the limit is 1,000"),
        ({"text": "a" * 2**20}, {}, 413, "over 1 MB"),
        ({"text": TEXT}, {"headers": {}}, 415, "application/json"),
        ({"text": TEXT}, {"headers": JSON | {"Host": "other.test"}}, 403, "TEXTCLS_API_TOKEN"),
        (None, {"method": "GET"}, 405, "POST a document"),
        (None, {"path": "/predict"}, 404, "no such page"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why_and_its_connection_goes_on(server, body, options, status, cause):
    with connect(server) as connection:
        found, reply = ask(connection, body, **options)
        assert (found, cause in reply["error"]) == (status, True), reply
        assert ask(connection, {"text": TEXT})[0] == 200


def test_javas_offer_of_http_2_chunks_and_pipelining_keep_their_bodies(server):
    offer = "Connection: Upgrade, HTTP2-Settings", "HTTP2-Settings: AAEAAEAA", "Upgrade: h2c"
    with connect(server) as connection:
        headers = JSON | dict(line.split(": ") for line in offer)
        for id_ in (1, 2):
            assert ask(connection, {"id": id_, "text": TEXT}, headers)[1]["id"] == id_
        connection.request("POST", "/classify", [b'{"id": 3,', b'"text": "a"}'], JSON)
        assert json.load(connection.getresponse())["id"] == 3
    with socket.create_connection(("127.0.0.1", server.port), 120) as client:
        first, second = (to_json({"id": id_, "text": TEXT}) for id_ in (4, 5))
        client.sendall(raw_request(first) + raw_request(second, "Connection: close"))
        lines = client.makefile("rb").readlines()
    assert [json.loads(line)["id"] for line in lines if line.startswith(b"{")] == [4, 5]


def test_overlong_headers_or_a_client_that_leaves_harm_nobody(server):
    with socket.create_connection(("127.0.0.1", server.port), 120) as client:
        client.sendall(raw_request(to_json({"text": TEXT}))[:-5])
    reply = b""
    with (
        socket.create_connection(("127.0.0.1", server.port), 120) as client,
        suppress(ConnectionError),
    ):
        client.sendall(raw_request(to_json({"text": TEXT}), "Cookie: " + "a" * MOST_HEADER_BYTES))
        reply = client.recv(100)
    assert reply[:12] in (b"", b"HTTP/1.1 400")
    assert classify(server, {"text": TEXT})["label"]
    assert '"error"' not in server.log


def test_the_openapi_description_fits_the_answers(server):
    description = json.loads(server.get("/openapi.json")[1])

    def check(part, value):
        schema = part["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": description["components"]}).validate(value)

    operation = description["paths"]["/classify"]["post"]
    for body in (sample_rows("test")[0], [{"text": ""}, {"id": 1, "title": TEXT}], {}):
        check(operation["requestBody"], body)
        status, reply = call(server, body)
        check(operation["responses"][str(status)], reply)
    health = json.loads(server.get("/healthz")[1])
    check(description["paths"]["/healthz"]["get"]["responses"]["200"], health)


def test_replacing_or_damaging_the_file_fails_no_request(cli, model, weak_model, tmp_path):
    write_model(model, path := tmp_path / "live.model")
    server = start_serve(cli, path).wait_ready()
    with steady_requests(server, sample_rows("test")[:100]) as answers:
        server.wait_until(lambda: answers[model.version])
        path.write_bytes(b"half a copy")
        server.wait_until(lambda: server.metric("textcls_model_reloads_total", outcome="failed"))
        status, state = server.get("/readyz")
        assert status == 200 and "live.model" in state
        write_model(weak_model, path)
        server.wait_until(lambda: answers[weak_model.version])
    assert server.stop() == 0


def test_a_token_guards_all_but_the_probes(cli, model_file):
    server = start_serve(cli, model_file, "--plain-text", env={"TEXTCLS_API_TOKEN": TOKEN})
    server.wait_ready()
    plain = {"Content-Type": "text/plain; charset=utf-8", "Host": "labels.test"}
    for wrong in ("", TOKEN, f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é"):
        assert call(server, TEXT.encode(), headers=plain | {"Authorization": wrong})[0] == 401
    pages = "/metrics", "/openapi.json", "/healthz"
    assert [server.get(path)[0] for path in pages] == [401, 401, 200]
    headers = plain | {"Authorization": f"Bearer {TOKEN}"}
    assert call(server, f"[1] {TEXT}".encode(), headers=headers)[1]["label"]
    assert call(server, None, headers=headers, method="GET", path="/openapi.json")[1]["security"]
    assert TOKEN not in server.log


@pytest.mark.parametrize(
    ("host", "token", "cause"),
    [
        ("0.0.0.0", "", "set TEXTCLS_API_TOKEN"),
        ("", "", "set TEXTCLS_API_TOKEN"),
        ("127.0.0.1", "short", "16 or more"),
    ],
)
def test_only_loopback_does_without_a_token(monkeypatch, capsys, tmp_path, host, token, cause):
    monkeypatch.setenv("TEXTCLS_API_TOKEN", token)
    # Without a model, it would listen nowhere even if this check failed.
    assert main(["serve", str(tmp_path / "absent.model"), "--host", host]) == 1
    assert cause in capsys.readouterr().err
