"""A small JSON service on a loopback port, in a thread of the test's process."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class JsonService:
    """`answer(method, path, headers, body)` returns a status and a value.

    `failure` is given in place of any answer: a status and a value, or "hang up".
    """

    def __init__(self):
        self.failure, self.requests = None, 0
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                service.requests += 1
                found = service.failure or service.answer(
                    self.command, self.path, self.headers, body
                )
                if found != "hang up":
                    status, value = found
                    data = value if isinstance(value, bytes) else json.dumps(value).encode()
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(data)))
                    self.end_headers()
                    self.wfile.write(data)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
