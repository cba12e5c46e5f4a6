"""Products and tensor operations, beside NumPy, whose products are OpenBLAS's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from contest import ROTATED_BYTES, Contest, Floats, Work, draw, require_close
from library import Library
from numpy.typing import NDArray

# m, n, k, and whether k runs along B's memory, as it does in a network's weights.
PRODUCTS = [
    (2048, 2048, 2048, False),
    (1024, 1024, 1024, True),
    (1500, 3072, 768, True),
    (256, 256, 256, False),
    (1, 4096, 4096, True),
    (1, 4096, 4096, False),
    (4, 4096, 4096, True),
    (16, 4096, 4096, True),
    (16, 4096, 4096, False),
    (64, 4096, 4096, True),
]
FEW_ROWS = 64
ROWS = (1500, 3072)


def multiply(pk: Library, a: Floats, all_b: list[NDArray[Any]], c: Floats, turned: bool) -> Work:
    (m, k), n = a.shape, c.shape[1]
    shape = {"m": m, "n": n, "k": k, "transpose_b": turned, "alpha": 1}
    calls = [pk.call("gemm", a=pk.host(a), b=pk.host(b), c=pk.host(c), **shape) for b in all_b]
    return lambda: [call() for call in calls]


def product(pk: Library, m: int, n: int, k: int, turned: bool) -> Iterator[Contest]:
    name = f"{m} x {n} x {k}{', B transposed' if turned else ''}"
    halves = (draw(n, k) if turned else draw(k, n)).astype(np.float16)
    copies = ROTATED_BYTES // halves.nbytes if m <= FEW_ROWS else 1
    all_b = [halves.astype(np.float32) for _ in range(copies)]
    a, ours, theirs = draw(m, k), draw(m, n), draw(m, n)
    in_f32 = multiply(pk, a, all_b, ours, turned)

    def peer() -> object:
        return [np.matmul(a, b.T if turned else b, out=theirs) for b in all_b]

    in_f32(), peer()
    require_close(name, ours, theirs, 1e-5)
    yield Contest(f"f32, {name}", "OpenBLAS", in_f32, peer, copies)
    if m <= 4:
        all_halves = [halves.copy() for _ in all_b]
        in_f16 = multiply(pk, a, all_halves, ours, turned)
        ours.fill(0), in_f16()
        require_close(name, ours, theirs, 1e-5)
        yield Contest(f"f16 weights, {name}", "our f32", in_f16, in_f32, copies)


def products(pk: Library) -> Iterator[Contest]:
    for shape in PRODUCTS:
        yield from product(pk, *shape)


def tensors(pk: Library) -> Iterator[Contest]:
    x, ours, theirs = 8 * draw(*ROWS), draw(*ROWS), draw(*ROWS)
    operands = {"x": pk.tensor(x), "y": pk.tensor(ours), "alpha": 1}

    def softmax() -> None:
        np.subtract(x, x.max(axis=1, keepdims=True), out=theirs)
        np.exp(theirs, out=theirs)
        np.multiply(theirs, 1 / theirs.sum(axis=1, keepdims=True), out=theirs)

    relu = pk.call("elementwise", activation=pk.constant("ACTIVATION_RELU"), **operands)
    size = f"{ROWS[0]} x {ROWS[1]}"
    for contest in (
        Contest(f"ReLU, {size}", "NumPy", relu, lambda: np.maximum(x, 0, out=theirs)),
        Contest(f"softmax, {size}", "NumPy", pk.call("softmax", **operands), softmax),
    ):
        contest.ours(), contest.peer()
        require_close(contest.name, ours, theirs, 1e-5)
        yield contest
