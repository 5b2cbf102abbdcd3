"""Arrays as Redis values, with a format version and a checksum."""

import struct
import zlib

import numpy as np

from textcls.kernels.arrays import F32
from workers.store.deployment import RegistryError

_FORMAT = 1
_HEADER = struct.Struct("<II")


def pack(body: bytes) -> bytes:
    return _HEADER.pack(_FORMAT, zlib.crc32(body)) + body


def unpack(data: bytes, name: str) -> memoryview:
    body = memoryview(data)[_HEADER.size :]
    if data[: _HEADER.size] != _HEADER.pack(_FORMAT, zlib.crc32(body)):
        raise RegistryError(f"{name} is damaged, or needs a newer textcls")
    return body


def pack_idf(idf: F32) -> bytes:
    return pack(idf.astype("<f4").tobytes())


def unpack_idf(data: bytes, terms: int, name: str) -> F32:
    body = unpack(data, name)
    if len(body) != 4 * terms or not np.isfinite(idf := np.frombuffer(body, "<f4")).all():
        raise RegistryError(f"{name} does not hold {terms} finite weights")
    return idf.astype(np.float32)
