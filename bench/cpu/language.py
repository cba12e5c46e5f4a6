"""Quantised products and attention, beside ggml's CPU backend."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import c_bool, c_float, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from contest import ROTATED_BYTES, Contest, Floats, Work, draw, require_close
from library import Library
from numpy.typing import NDArray

GGML_TYPES = {"F32": 0, "F16": 1, "Q4_0": 2, "Q8_0": 8, "Q4_K": 12, "Q6_K": 14}
OUTPUTS, DEPTH = 14336, 4096  # as in Llama 3 8B
DISTINCT_ROWS = 64  # quantising them all would take long
TOKENS = (1, 8, 256)
# Heads, key heads, queries, keys, head size, and whether it is causal.
ATTENTIONS = {
    "a prompt of 512": (32, 8, 512, 512, 128, True),
    "Whisper's encoder": (6, 6, 1500, 1500, 64, False),
    "a token after 8,192": (32, 8, 1, 8192, 128, False),
}


class InitParams(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


class Ggml:
    """Every function is taken to return a pointer or a size."""

    def __init__(self, folder: Path) -> None:
        self.code = ctypes.CDLL(str(folder / "libggml.so"))
        self.ignore = ctypes.CFUNCTYPE(None)(lambda: None)
        self.call("log_set", self.ignore, None)
        registry = self.call("backend_load", bytes(folder / "libggml-cpu.so"))
        device = self.call("backend_reg_dev_get", registry, 0)
        self.backend = self.call("backend_dev_init", device, None)
        self.plain = self.call("backend_dev_buffer_type", device)

        def own(name: bytes, *types: Any) -> Any:
            address = self.call("backend_reg_get_proc_address", registry, b"ggml_backend_" + name)
            return ctypes.CFUNCTYPE(*types)(address.value or 0)

        own(b"set_n_threads", None, c_void_p, ctypes.c_int)(
            self.backend, len(os.sched_getaffinity(0))
        )
        # Its other buffers keep weights in an order that is faster, for the types that they take.
        others = own(b"dev_get_extra_bufts", ctypes.POINTER(c_void_p), c_void_p)(device)
        self.device, self.repacking = device, c_void_p(others[0])
        self.buffers: list[c_void_p] = []

    def call(self, name: str, *arguments: object) -> c_void_p:
        function = getattr(self.code, f"ggml_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def context(self) -> c_void_p:
        return self.call("init", InitParams(1 << 20, None, True))

    def declare(self, context: c_void_p, kind: str, shape: tuple[int, ...]) -> c_void_p:
        extents = (c_int64 * len(shape))(*reversed(shape))
        return self.call("new_tensor", context, GGML_TYPES[kind], len(shape), extents)

    def allocate(self, context: c_void_p, place: c_void_p) -> None:
        self.buffers.append(self.call("backend_alloc_ctx_tensors_from_buft", context, place))

    def upload(
        self, data: NDArray[Any], kind: str, shape: tuple[int, ...], beside: c_void_p | None = None
    ) -> c_void_p:
        """With `beside`, they are weights for a product with that."""
        for place in (self.repacking, self.plain)[0 if beside and self.repacking else 1 :]:
            context = self.context()
            tensor = self.declare(context, kind, shape)
            self.allocate(context, place)
            self.code.ggml_backend_dev_supports_op.restype = c_bool
            node = beside and self.call("mul_mat", context, tensor, beside)
            if not node or self.code.ggml_backend_dev_supports_op(self.device, node):
                break
        self.call("backend_tensor_set", tensor, *extent_of(data))
        return tensor

    def compile(self, context: c_void_p, nodes: list[c_void_p]) -> Work:
        graph = self.call("new_graph", context)
        for node in nodes:
            self.call("build_forward_expand", graph, node)
        self.allocate(context, self.plain)
        return lambda: self.call("backend_graph_compute", self.backend, graph)

    def download(self, tensor: c_void_p, like: Floats) -> Floats:
        values = np.empty_like(like)
        self.call("backend_tensor_get", tensor, *extent_of(values))
        return values

    def quantize(self, values: Floats, kind: str) -> NDArray[np.uint8]:
        room = np.empty(values.nbytes, np.uint8)
        ends = [c_void_p(array.ctypes.data) for array in (values, room)]
        sizes = map(c_int64, (0, *values.shape))
        return room[: self.call("quantize_chunk", GGML_TYPES[kind], *ends, *sizes, None).value]

    def free(self) -> None:
        while self.buffers:
            self.call("backend_buffer_free", self.buffers.pop())


def extent_of(array: NDArray[Any]) -> tuple[c_void_p, c_size_t, c_size_t]:
    return c_void_p(array.ctypes.data), c_size_t(0), c_size_t(array.nbytes)


def product(pk: Library, ggml: Ggml, kind: str, tokens: int) -> Iterator[Contest]:
    weights = np.tile(ggml.quantize(draw(DISTINCT_ROWS, DEPTH), kind), OUTPUTS // DISTINCT_ROWS)
    copies = [weights.copy() for _ in range(ROTATED_BYTES // weights.nbytes if tokens < 32 else 1)]
    x, y = draw(tokens, DEPTH), draw(tokens, OUTPUTS)
    fields = {"m": tokens, "n": OUTPUTS, "k": DEPTH, "a": pk.host(x), "c": pk.host(y)}
    fields |= {"alpha": 1, "transpose_b": 1, "flags": pk.constant("ROUND_INPUTS")}
    calls = [pk.call("gemm", b=pk.host(copy, kind), **fields) for copy in copies]
    context, their_x = ggml.context(), ggml.upload(x, "F32", x.shape)
    their_copies = [ggml.upload(weights, kind, (OUTPUTS, DEPTH), their_x) for _ in copies]
    nodes = [ggml.call("mul_mat", context, copy, their_x) for copy in their_copies]
    name = f"{kind}, {tokens} x {OUTPUTS} x {DEPTH}"
    peer = ggml.compile(context, nodes)
    contest = Contest(name, "ggml", lambda: [call() for call in calls], peer, len(copies))
    contest.ours(), contest.peer()
    require_close(name, y, ggml.download(nodes[-1], y), 1e-2)
    yield contest


def attention(pk: Library, ggml: Ggml, name: str) -> Iterator[Contest]:
    heads, key_heads, queries, keys, size, causal = ATTENTIONS[name]
    q, y = 4 * draw(1, heads, queries, size), draw(1, queries, heads, size)
    k, v = (draw(1, key_heads, keys, size).astype(np.float16) for _ in range(2))
    mask = np.triu(np.full((queries, keys), -np.inf, np.float16), 1)
    operands = {"q": q, "k": k, "v": v, "y": y.swapaxes(1, 2)} | ({"mask": mask} if causal else {})
    ours = pk.call("attention", **{slot: pk.tensor(array) for slot, array in operands.items()})
    inputs = [ggml.upload(a, "F32" if a is q else "F16", a.shape) for a in (q, k, v, mask)]
    context, numbers = ggml.context(), map(c_float, (size**-0.5, 0, 0))
    node = ggml.call(
        "flash_attn_ext", context, *inputs[:3], inputs[3] if causal else None, *numbers
    )
    contest = Contest(f"attention, {name}", "ggml", ours, ggml.compile(context, [node]))
    contest.ours(), contest.peer()
    # ggml may keep its sums in f16.
    require_close(name, y, ggml.download(node, y), 5e-2)
    yield contest


def contests(pk: Library, folder: Path) -> Iterator[Contest]:
    ggml = Ggml(folder)
    for kind in ("Q4_0", "Q4_K", "Q6_K", "Q8_0"):
        for tokens in TOKENS:
            yield from product(pk, ggml, kind, tokens)
            ggml.free()
    for name in ATTENTIONS:
        yield from attention(pk, ggml, name)
        ggml.free()
