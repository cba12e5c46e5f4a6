"""portkern's CPU backend through ctypes. The structs are read from the public header."""

import ctypes
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from contest import Work
from numpy.typing import NDArray

HEADER = Path(__file__).resolve().parents[2] / "src/include/portkern.h"
NUMBERS = {
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "int64_t": ctypes.c_int64,
    "double": ctypes.c_double,
}


class Library:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.header = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.S)
        self.types: dict[str, Any] = {**NUMBERS, "pk_log_fn": ctypes.c_void_p}
        self.code = ctypes.CDLL(str(build / "libportkern.so.0"))
        self.code.pk_last_error.restype = ctypes.c_char_p
        self.code.pk_default_queue.restype = ctypes.c_void_p
        backend, context = ctypes.create_string_buffer(b"cpu"), ctypes.c_void_p()
        options = self.describe("pk_options", backend=ctypes.addressof(backend))
        self.require(self.code.pk_open(ctypes.byref(options), ctypes.byref(context)))
        self.queue = ctypes.c_void_p(self.code.pk_default_queue(context))

    def require(self, status: int) -> None:
        if status:
            sys.exit(self.code.pk_last_error().decode())

    def constant(self, name: str) -> int:
        return int(re.findall(rf"\bPK_{name}(?: =)? (\d+)", self.header)[0])

    def struct(self, name: str) -> Any:
        if name not in self.types:
            [body] = re.findall(rf"typedef struct {name} \{{(.*?)\}}", self.header, re.S)
            fields = [
                self.field(kind, declarator.strip())
                for kind, rest in re.findall(r"(?:const )?(\w+) ([^;]+);", body)
                for declarator in rest.split(",")
            ]
            self.types[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
        return self.types[name]

    def field(self, kind: str, declarator: str) -> tuple[str, Any]:
        name, _, length = declarator.strip("*]").partition("[")
        one = ctypes.c_void_p if "*" in declarator else self.struct(kind)
        if not length:
            return name, one
        return name, one * (int(length) if length.isdigit() else self.constant(length[3:]))

    def describe(self, name: str, **fields: object) -> Any:
        return self.struct(name)(size=ctypes.sizeof(self.struct(name)), **fields)

    def host(self, array: NDArray[Any], type_name: str = "") -> Any:
        type_name = type_name or ("F16" if array.dtype == np.float16 else "F32")
        kind = self.constant(f"TYPE_{type_name}")
        return self.struct("pk_operand")(host=array.ctypes.data, type=kind)

    def tensor(self, array: NDArray[Any]) -> Any:
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return self.struct("pk_tensor")(
            data=self.host(array), rank=array.ndim, shape=array.shape, strides=strides
        )

    def call(self, operation: str, **fields: object) -> Work:
        """The arrays must outlive the function that this gives."""
        desc = ctypes.byref(self.describe(f"pk_{operation}_desc", **fields))
        function = getattr(self.code, f"pk_{operation}")
        return lambda: self.require(function(self.queue, desc))
