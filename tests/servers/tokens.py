"""An OAuth token endpoint. Its tokens are the unsigned JWTs that the test broker takes."""

import json
import time
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import parse_qs

from tests.servers.web import JsonService


def unsigned_jwt(subject, seconds):
    claims = {"sub": subject, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class TokenEndpoint(JsonService):
    client_id, secret = "textcls", "oauth-test/secret"

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.scopes, self.expiries = seconds, [], []

    def answer(self, method, path, headers, body):
        form, login = parse_qs(body.decode()), b64encode(b"textcls:oauth-test%2Fsecret").decode()
        if headers["Authorization"] != f"Basic {login}":
            return 401, {"error": "invalid_client"}
        if (method, form.get("grant_type")) != ("POST", ["client_credentials"]):
            return 400, {"error": "unsupported_grant_type"}
        self.scopes += form.get("scope", [])
        token = unsigned_jwt(self.client_id, self.seconds)
        self.expiries.append(time.time() + self.seconds)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.seconds}
