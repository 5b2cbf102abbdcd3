"""The OpenAPI description, made from the label message's type and this process's settings."""

from importlib.metadata import version
from typing import Any

import msgspec

from textcls.inputs.messages import Fields
from textcls.labels.message import LabelMessage
from workers.runtime.endpoints import Health
from workers.serve.settings import ServeSettings

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    "400": "The body, or one of its documents, can't be read. No document was labelled.",
    "401": "The token is missing or wrong.",
    "403": "A server without a token was called by a host name other than localhost.",
    "413": "The request has too many bytes or documents.",
    "415": "The body is of another media type.",
    "503": "No model is loaded yet, or too many large requests wait. Try again.",
}


def describe_api(settings: ServeSettings) -> Json:
    (label,), schemas = msgspec.json.schema_components([LabelMessage], ref_template=_REFERENCE)
    schemas["Document"] = _document(settings.fields)
    schemas["Error"] = _object({"error": {"type": "string"}}, required=["error"])
    kinds = {name: msgspec.json.schema(kind) for name, kind in Health.__annotations__.items()}
    schemas["Health"] = _object(kinds, required=[*kinds])
    body = _json(_one_or_several(_named("Document"), maxItems=settings.http.max_documents))
    if settings.fields.plain_text:
        body = {"text/plain": {"schema": {"type": "string"}}}
    classify = {
        "operationId": "classify",
        "summary": "Label one document, or a list of them.",
        "requestBody": {"required": True, "content": body},
        "responses": {
            "200": _response("A message for each document, in order.", _one_or_several(label))
        }
        | {status: _response(why, _named("Error")) for status, why in _ERRORS.items()},
    }
    metrics = {
        "operationId": "metrics",
        "responses": {"200": {"description": "For Prometheus.", "content": {"text/plain": {}}}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "textcls", "version": version("textcls")},
        "paths": {
            "/classify": {"post": classify},
            "/healthz": _probe("health", "The process is alive."),
            "/readyz": _probe("readiness", "It can label."),
            "/metrics": {"get": metrics},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if settings.http.api_token else [],
    }


def _document(fields: Fields) -> Json:
    text = {"type": ["string", "null"]}
    parts = {
        fields.text_field or "text": text,
        fields.title_field or "title": text,
        fields.html_field: text,
        fields.id_field: {"type": ["string", "number", "null"], "description": "Made if absent."},
        fields.label_field: {"description": "The true label or labels, if known, for metrics."},
    }
    return _object(parts, description="It needs a text, a title or a page.")


def _probe(name: str, meaning: str) -> Json:
    responses = {"200": meaning, "503": "It is not so; `state` says why."}
    described = {status: _response(why, _named("Health")) for status, why in responses.items()}
    return {"get": {"operationId": name, "security": [], "responses": described}}


def _one_or_several(item: Json, **limits: int) -> Json:
    return {"oneOf": [item, {"type": "array", "items": item, **limits}]}


def _object(properties: Json, **rest: object) -> Json:
    return {"type": "object", "properties": properties, **rest}


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": _json(schema)}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _named(name: str) -> Json:
    return {"$ref": _REFERENCE.format(name=name)}
