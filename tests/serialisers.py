"""Messages as producers frame them, with confluent-kafka's serialisers."""

import json

from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message_factory,
    text_format,
)

FORMATS = ["avro", "protobuf", "json"]
_BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}


def avro_record(name, **fields):
    members = [
        {"name": key, "type": ["null", kind], "default": None} for key, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": members}


_TIME = {"type": "long", "logicalType": "timestamp-millis"}
_AVRO_POST = avro_record("Post", id="long", text="string", story="string", at=_TIME)
_AVRO = {
    "Post": _AVRO_POST,
    "Page": avro_record("Page", site="string", posts={"type": "array", "items": _AVRO_POST}),
}
_PROTO_FILES = [
    """name: "post.proto" package: "news" syntax: "proto3"
    dependency: "google/protobuf/timestamp.proto" dependency: "google/protobuf/wrappers.proto"
    message_type { name: "Post"
      field { name: "id" number: 1 type: TYPE_INT64 }
      field { name: "text" number: 2 type_name: ".google.protobuf.StringValue" }
      field { name: "story" number: 3 type: TYPE_STRING }
      field { name: "at" number: 4 type_name: ".google.protobuf.Timestamp" } }""",
    """name: "page.proto" package: "news" syntax: "proto3" dependency: "post.proto"
    message_type { name: "Unused" }
    message_type { name: "Site" nested_type { name: "Page"
      field { name: "site" number: 1 type: TYPE_STRING }
      field { name: "posts" number: 2 type_name: ".news.Post" label: LABEL_REPEATED } } }""",
]
_POOL = descriptor_pool.Default()
for _text in _PROTO_FILES:
    _POOL.Add(text_format.Parse(_text, descriptor_pb2.FileDescriptorProto()))
_PROTO = {
    name: message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"news.{path}"))
    for name, path in {"Post": "Post", "Page": "Site.Page"}.items()
}


def frame(url, kind, topic, records, *, shape="Post", in_header=False):
    """Return the values and their headers. A Page has a `site`, and a list of `posts`."""
    client = SchemaRegistryClient({"url": url})
    conf = _BY_TOPIC | ({"schema.id.serializer": header_schema_id_serializer} if in_header else {})
    if kind == "protobuf":
        write = ProtobufSerializer(_PROTO[shape], client, conf)
        records = [json_format.ParseDict(record, _PROTO[shape]()) for record in records]
    elif kind == "avro":
        write = AvroSerializer(client, json.dumps(_AVRO[shape]), conf=conf)
    else:
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": shape}
        write = JSONSerializer(json.dumps(schema), client, conf=conf)
    contexts = [SerializationContext(topic, "value", []) for _ in records]
    return list(map(write, records, contexts, strict=True)), [
        context.headers for context in contexts
    ]


def read_avro(url, topic, records):
    """Decode (key, value, headers) triples as a consumer would."""
    read = AvroDeserializer(SchemaRegistryClient({"url": url}), conf=dict(_BY_TOPIC))
    return [
        read(value, SerializationContext(topic, "value", list(headers or ())))
        for _, value, headers in records
    ]
