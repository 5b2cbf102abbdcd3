"""A running `textcls serve`, called as a web back end calls it."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Event

from tests.pipeline import to_json
from tests.servers.processes import free_port

JSON = {"Content-Type": "application/json"}


def start_serve(cli, *arguments, env=None):
    port = free_port()
    return cli.start(
        "serve", "--port", port, *arguments, env={"TEXTCLS_METRICS_PORT": port, **(env or {})}
    )


def connect(server):
    return closing(HTTPConnection("127.0.0.1", server.port, timeout=120))


def ask(connection, body, headers=JSON, method="POST", path="/classify"):
    """Send bytes as they are, and anything else as JSON. Return the status and the reply."""
    data = body if body is None or isinstance(body, bytes) else to_json(body)
    connection.request(method, path, data, headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def call(server, body, **options):
    with connect(server) as connection:
        return ask(connection, body, **options)


def classify(server, body):
    status, reply = call(server, body)
    assert status == 200, reply
    return reply


@contextmanager
def steady_requests(server, rows, clients=3):
    """Keep asking, and yield the answers by model. Any other outcome fails the block."""
    done, models = Event(), Counter()

    def keep_asking():
        with connect(server) as connection:
            while not done.wait(0.005):
                for body in (rows[0], rows):
                    status, reply = ask(connection, body)
                    assert status == 200, reply
                (model,) = {message["model"] for message in reply}
                models[model] += 1

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(keep_asking) for _ in range(clients)]
        try:
            yield models
        finally:
            done.set()
            for client in running:
                client.result()
