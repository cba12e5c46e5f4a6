"""The hashing calls of the shared library that LIBPORTKERN names, through ctypes."""

import ctypes
import os
from ctypes import POINTER, Structure, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p


class Operand(Structure):
    _fields_ = (
        ("host", c_void_p),
        ("buffer", c_void_p),
        ("offset", c_uint64),
        ("type", c_uint32),
        ("reserved", c_uint32 * 9),
    )


class HashDesc(Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("size", "flags", "algorithm", "reserved")),
        *((name, c_uint64) for name in ("seed", "count", "length", "stride")),
        *((name, POINTER(c_uint64)) for name in ("offsets", "lengths")),
        *((name, Operand) for name in ("data", "digests")),
        ("plan", c_void_p),
        ("key", c_char_p),
        ("key_size", c_uint64),
    )


library = ctypes.CDLL(os.environ["LIBPORTKERN"])
library.pk_last_error.restype = c_char_p
library.pk_default_queue.restype = c_void_p
library.pk_digest_size.restype = c_size_t


def call(name, *arguments):
    assert getattr(library, name)(*arguments) == 0, library.pk_last_error().decode()


def describe(algorithm, seed=0, key=None):
    size = ctypes.sizeof(HashDesc)
    return HashDesc(size, algorithm=algorithm, seed=seed, key=key, key_size=len(key or b""))


def host(data):
    return Operand(host=ctypes.cast(data, c_void_p))


def advanced(operand, offset):
    return Operand(operand.host, operand.buffer, operand.offset + offset)


class Context:
    """The route that PORTKERN_BACKEND names."""

    def __init__(self):
        self.handle, self.buffers = c_void_p(), []
        call("pk_open", None, byref(self.handle))
        self.queue = c_void_p(library.pk_default_queue(self.handle))

    def close(self):
        for buffer in self.buffers:
            library.pk_buffer_free(buffer)
        library.pk_close(self.handle)

    def upload(self, data):
        buffer = c_void_p()
        call("pk_buffer_create", self.handle, 0, c_uint64(len(data)), byref(buffer))
        self.buffers.append(buffer)
        call("pk_copy", self.queue, Operand(buffer=buffer), host(data), c_uint64(len(data)))
        return Operand(buffer=buffer)

    def hash(self, desc, data, spans):
        """The digest of each (offset, length) in the operand."""
        size, array = library.pk_digest_size(desc.algorithm), c_uint64 * len(spans)
        found = ctypes.create_string_buffer(size * len(spans))
        desc.offsets, desc.lengths = (array(*column) for column in zip(*spans, strict=True))
        desc.count, desc.data, desc.digests = len(spans), data, self.upload(found)
        call("pk_hash", self.queue, byref(desc))
        call("pk_copy", self.queue, host(found), desc.digests, c_uint64(len(found)))
        return [found[at : at + size] for at in range(0, len(found), size)]

    def stream(self, desc, pieces):
        """The digest of the pieces, each an operand and a length."""
        hasher = c_void_p()
        found = ctypes.create_string_buffer(library.pk_digest_size(desc.algorithm))
        call("pk_hasher_create", byref(desc), byref(hasher))
        for operand, length in pieces:
            call("pk_hasher_update", self.queue, hasher, operand, c_uint64(length))
        call("pk_hasher_digest", self.queue, hasher, found)
        library.pk_hasher_free(hasher)
        return found.raw
