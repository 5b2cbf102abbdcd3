"""A stand-in for a Schema Registry: the calls of its REST API that serialisers make.

It checks no schema, and so no compatibility.
"""

import json
from base64 import b64encode
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import UUID

from tests.servers.web import JsonService


class SchemaRegistry(JsonService):
    def __init__(self, login=None):
        super().__init__()
        self.subjects, self._schemas = {}, []
        self._authorization = login and f"Basic {b64encode(login.encode()).decode()}"

    def answer(self, method, path, headers, body):
        if self._authorization and headers["Authorization"] != self._authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        url = urlsplit(path)
        serialized = parse_qs(url.query).get("format") == ["serialized"]
        match method, *map(unquote, url.path.split("/")[1:]):
            case "GET", "schemas", "ids", number:
                return self._schema(int(number), serialized)
            case "GET", "schemas", "guids", guid:
                return self._schema(UUID(guid).int, serialized)
            case "GET", "subjects", subject, "versions", version:
                return self._version(subject, int(version), serialized)
            case "POST", "subjects", subject, "versions":
                number, versions = self._number(body), self.subjects.setdefault(subject, [])
                versions += [number] * (number not in versions)
                return 200, {"id": number, "guid": str(UUID(int=number))}
            case "POST", "subjects", subject:
                version = self.subjects[subject].index(self._number(body)) + 1
                return self._version(subject, version, serialized)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _number(self, body):
        schema = json.loads(body)
        self._schemas += [schema] * (schema not in self._schemas)
        return self._schemas.index(schema) + 1

    def _schema(self, number, serialized):
        if not 0 < number <= len(self._schemas):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        schema = dict(self._schemas[number - 1])
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]
        elif schema.get("schemaType") == "PROTOBUF" and not serialized:
            schema["schema"] = 'syntax = "proto3"; // and the rest, as text'
        return 200, schema

    def _version(self, subject, version, serialized):
        number = self.subjects[subject][version - 1]
        _, schema = self._schema(number, serialized)
        return 200, schema | {"subject": subject, "version": version, "id": number}
