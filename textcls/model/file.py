"""The model file.

    header    magic, format version, and the sizes of the manifest and of the arrays
    body      one zstd frame: the JSON manifest, then the arrays, little-endian
    checksum  SHA-256 of all that stands before it

The manifest mirrors the fields of `Model`, so renaming one of them is a new format. A field that
a later format adds has a default, which is how the earlier formats open.
"""

import hashlib
import io
import os
import struct
from compression import zstd
from pathlib import Path

import msgspec

from textcls.errors import ModelFileError
from textcls.files import replacing
from textcls.kernels.packing import pack, unpack
from textcls.model.fitted import Model

FORMAT = 2
_MAGIC = b"textcls\0"
_HEADER = struct.Struct("<8sIQQ")
_CHECKSUM_BYTES = 32
_LARGEST_MANIFEST, _LARGEST_BLOCK = 1 << 30, 1 << 34


def encode_model(model: Model) -> bytes:
    manifest, *pieces = pack(model)
    return seal(manifest, pieces)


def seal(manifest: bytes | memoryview, pieces: list[bytes | memoryview]) -> bytes:
    file = io.BytesIO()
    file.write(_HEADER.pack(_MAGIC, FORMAT, len(manifest), sum(map(len, pieces))))
    with zstd.ZstdFile(file, "w", level=1) as body:
        for piece in (manifest, *pieces):
            body.write(piece)
    file.write(hashlib.sha256(file.getbuffer()).digest())
    return file.getvalue()


def decode_model(data: bytes | memoryview) -> Model:
    if data[: len(_MAGIC)] != _MAGIC:
        raise ModelFileError("not a textcls model file")
    if len(data) < _HEADER.size + _CHECKSUM_BYTES:
        raise ModelFileError("the model file is cut short")
    _, version, manifest_size, block_size = _HEADER.unpack_from(data)
    if not 1 <= version <= FORMAT:
        raise ModelFileError(
            f"the model file has format {version}, and this release reads up to {FORMAT}: "
            "upgrade textcls"
        )
    content = memoryview(data)[:-_CHECKSUM_BYTES]
    if hashlib.sha256(content).digest() != data[-_CHECKSUM_BYTES:]:
        raise ModelFileError("the model file is damaged or cut short: its checksum does not match")
    try:
        if manifest_size > _LARGEST_MANIFEST or block_size > _LARGEST_BLOCK:
            raise ModelFileError("invalid sizes")
        body = zstd.ZstdFile(io.BytesIO(content[_HEADER.size :]))
        return unpack(body.read(manifest_size), body, block_size, Model)
    except (ValueError, msgspec.MsgspecError, zstd.ZstdError, EOFError) as error:
        raise ModelFileError(f"the model file is damaged: {error}") from None


def read_model(path: str | os.PathLike[str]) -> Model:
    try:
        return decode_model(Path(path).read_bytes())
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from None


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    write_atomically(Path(path), encode_model(model))


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
