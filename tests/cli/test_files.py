"""gemm and conv against numpy, and the cache of kernels."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

BACKENDS = ["cpu", "vulkan", "opencl"]
GEMM = ["gemm", "a.npy", "b.npy", "-o", "c.npy"]
CONV = ["conv", "x.npy", "w.npy", "-o", "y.npy"]


def save(name, *shape, dtype="f4"):
    values = np.random.default_rng(list(shape)).integers(-4, 5, shape).astype(dtype)
    np.save(name, values)
    return values


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("m", "n", "k"), [(37, 50, 19), (0, 3, 4), (3, 4, 0), (700, 900, 3)])
def test_gemm(portbench, backend, m, n, k):
    expected = save("a.npy", m, k) @ save("b.npy", k, n)
    report = json.loads(portbench(*GEMM, "--backend", backend, "--json").stdout)
    assert (report["backend"], report["shape"]) == (backend, [m, n])
    found = np.load("c.npy")
    assert found.dtype == np.float32
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_files_as_numpy_saves_them(portbench, version, dtype, order):
    a, b = save("a.npy", 5, 7), save("b.npy", 7, 3)
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, a.astype(dtype, order=order), version)
    done = portbench(*GEMM, "--backend", "cpu")
    assert np.array_equal(np.load("c.npy"), a @ b)
    assert ("rounded to float32" in done.stderr) == dtype.endswith("8")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("of_a", "of_b", "options", "of_c"),
    [
        ("f2", "f2", [], "float32"),
        ("f2", "f2", ["--type", "f16"], "float16"),
        ("f4", "f2", [], "float32"),
        ("f2", "f8", ["--type", "f32"], "float32"),
    ],
)
def test_gemm_of_halves(portbench, backend, of_a, of_b, options, of_c):
    a, b = 61 * save("a.npy", 9, 70, dtype=of_a), save("b.npy", 70, 11, dtype=of_b)
    np.save("a.npy", a)
    report = json.loads(portbench(*GEMM, *options, "--backend", backend, "--json").stdout)
    found = np.load("c.npy")
    assert found.dtype == report["dtype"] == of_c
    assert np.array_equal(found, (a.astype("f8") @ b.astype("f8")).astype(of_c))


@pytest.mark.parametrize("backend", BACKENDS)
def test_gemm_of_int8(portbench, backend):
    random = np.random.default_rng(1)
    a, b = (random.integers(-128, 128, shape, "i1") for shape in [(5, 3000), (3000, 7)])
    a[0] = b[:, 0] = 127
    bias = random.integers(-99999, 99999, 7, "i4")
    np.save("a.npy", np.asfortranarray(a)), np.save("b.npy", b)
    np.save("bias.npy", bias.astype(">i4"))
    portbench(*GEMM, "--bias", "bias.npy", "--activation", "relu", "--backend", backend)
    found = np.load("c.npy")
    assert found.dtype == np.int32
    assert np.array_equal(found, np.maximum(a.astype("i8") @ b + bias, 0))


ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / 2**0.5) / 2,
    "gelu-tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "scaled-mish": lambda x: x * np.tanh(np.logaddexp(0, 8 * x)),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_bias_and_activation(portbench, name):
    product = save("a.npy", 20, 2) @ save("b.npy", 2, 30)
    bias = np.linspace(-1, 1, 30).astype("f2")
    np.save("bias.npy", bias)
    portbench(*GEMM, "--bias", "bias.npy", "--activation", name, "--backend", "cpu")
    expected = ACTIVATIONS[name](product.astype("f8") + bias)
    assert np.allclose(np.load("c.npy"), expected, rtol=4e-6, atol=1e-5)


@pytest.mark.parametrize(
    ("in_a", "in_b"), [([3], [3]), ([3], []), ([], [3]), ([1], [3]), ([1], []), ([0], [1])]
)
def test_batches_broadcast(portbench, in_a, in_b):
    a, b = save("a.npy", *in_a, 4, 5), save("b.npy", *in_b, 5, 6)
    np.save("b.npy", np.asfortranarray(b))
    portbench(*GEMM, "--backend", "cpu")
    assert np.array_equal(np.load("c.npy"), a @ b)


@pytest.mark.parametrize(
    ("of_a", "of_b", "options", "cause"),
    [
        ("i1", "f4", [], "a.npy holds int8 and b.npy holds float32"),
        ("f2", "i1", [], "do not go together"),
        ("u1", "u1", [], "'|u1'"),
        ("f4", "f2", ["--type", "f16"], "float32 times float16 gives f32"),
        ("f2", "f2", ["--type", "bf16"], "gives f32 or f16"),
        ("i1", "i1", ["--type", "f32"], "gives i32"),
        ("i1", "i1", ["--activation", "gelu"], "none or relu"),
        ("f4", "f4", ["--activation", "tanh"], "'tanh' is not one of"),
        ("i1", "i1", ["--bias", "floats.npy"], "needs one of int32"),
        ("f4", "f4", ["--bias", "integers.npy"], "floats are needed"),
        ("f4", "f4", ["--bias", "floats.npy"], "for 3 columns"),
    ],
)
def test_gemm_refuses(portbench, of_a, of_b, options, cause):
    save("a.npy", 2, 4, dtype=of_a), save("b.npy", 4, 3, dtype=of_b)
    save("floats.npy", 2), save("integers.npy", 3, dtype="i4")
    assert cause in portbench(*GEMM, *options, status=2).stderr
    assert not Path("c.npy").exists()


def test_batches_of_two_sizes_are_refused(portbench):
    save("a.npy", 2, 4, 4), save("b.npy", 3, 4, 4)
    assert "batches must be of one size" in portbench(*GEMM, status=2).stderr
    assert not Path("c.npy").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:40], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: data + data, "more than one array"),
        (lambda data: b"1,2\n3,4\n", "not an .npy file"),
        (lambda data: data.replace(b"<f4", b"<u4"), "'<u4'"),
        (lambda data: data.replace(b"<f4", b"<i4"), "holds int32"),
        (lambda data: data.replace(b"(5, 7)", b"(7, 5)"), "shapes do not match"),
        (lambda data: data.replace(b"(5, 7)", b"(35,) "), "(m, k) is needed"),
        (lambda data: data.replace(b"(5, 7)", b"(5,-7)"), "malformed"),
        (lambda data: data.replace(b"7), }" + b" " * 20, b"9" * 21 + b"), }"), "overflows"),
    ],
)
def test_bad_input_leaves_the_old_output(portbench, damage, cause):
    save("a.npy", 5, 7), save("b.npy", 7, 3)
    Path("a.npy").write_bytes(damage(Path("a.npy").read_bytes()))
    Path("c.npy").write_text("old")
    error = portbench(*GEMM, status=2).stderr
    assert "a.npy" in error
    assert cause in error
    assert Path("c.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["a.npy", "b.npy", "c.npy"]


def test_output_paths(portbench):
    expected = save("a.npy", 2, 2) @ save("b.npy", 2, 2)
    assert "no/c.npy" in portbench(*GEMM[:4], "no/c.npy", "--backend", "cpu", status=2).stderr
    Path("behind.npy").touch()
    os.symlink("behind.npy", "c.npy")
    portbench(*GEMM, "--backend", "cpu")
    assert Path("c.npy").is_symlink()
    assert np.array_equal(np.load("behind.npy"), expected)


def convolve(x, w, stride=(1, 1), dilation=(1, 1), pad=(0, 0, 0, 0), groups=1):
    """In NCHW and float64."""
    padded = np.pad(x.astype("f8"), [(0, 0), (0, 0), pad[::2], pad[1::2]])
    reach = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    grouped = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    y = np.einsum("ngchwrs,gkcrs->ngkhw", grouped, w.reshape(groups, -1, *w.shape[1:]))
    return y.reshape(len(x), len(w), *y.shape[3:])


def laid_out(array, layout):
    return np.moveaxis(array, 1, -1) if layout == "nhwc" else array


def save_as(layout, name, *shape, dtype="f4"):
    """Gives the values with the channels first."""
    values = save(name, *shape, dtype=dtype)
    np.save(name, laid_out(values, layout))
    return values


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("layout", "dtype"), [("nchw", "f4"), ("nhwc", "f2")])
def test_conv(portbench, backend, layout, dtype):
    x = save_as(layout, "x.npy", 2, 6, 11, 13, dtype=dtype)
    w = save_as(layout, "w.npy", 4, 3, 3, 2, dtype=dtype)
    bias, residual = save("b.npy", 4), save_as(layout, "r.npy", 2, 4, 6, 13, dtype="f2")
    geometry = ["--stride", "2,1", "--pad", "1,0,2,3", "--dilation", "1,3", "--groups", "2"]
    epilogue = ["--bias", "b.npy", "--residual", "r.npy", "--activation", "relu"]
    portbench(*CONV, *geometry, *epilogue, "--layout", layout, "--backend", backend)
    y = convolve(x, w, (2, 1), (1, 3), (1, 0, 2, 3), 2) + bias[:, None, None] + residual
    assert np.array_equal(np.load("y.npy"), laid_out(np.maximum(y, 0), layout))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(("pad", "left", "right"), [("4,1", 4, 1), ("2", 2, 2)])
def test_conv_of_signals(portbench, layout, pad, left, right):
    x, w = save_as(layout, "x.npy", 2, 5, 31), save_as(layout, "w.npy", 4, 5, 3)
    geometry = ["--stride", "2", "--dilation", "3", "--pad", pad]
    portbench(*CONV, *geometry, "--layout", layout, "--backend", "cpu")
    y = convolve(x[:, :, None], w[:, :, None], (1, 2), (1, 3), (0, left, 0, right))
    assert np.array_equal(np.load("y.npy"), laid_out(y[:, :, 0], layout))


@pytest.mark.parametrize(
    ("of_x", "of_w", "options", "of_y"),
    [
        ("f2", "f2", [], "float32"),
        ("f2", "f2", ["--type", "f16"], "float16"),
        ("f2", "f4", [], "float32"),
        ("f8", "f2", [], "float32"),
    ],
)
def test_conv_of_halves(portbench, of_x, of_w, options, of_y):
    x, w = 61 * save("x.npy", 1, 9, 5, 6, dtype=of_x), save("w.npy", 3, 9, 2, 3, dtype=of_w)
    np.save("x.npy", np.asfortranarray(x))
    residual = save("r.npy", 1, 3, 4, 4, dtype="f2")
    done = portbench(*CONV, *options, "--residual", "r.npy", "--backend", "cpu", "--json")
    found = np.load("y.npy")
    assert found.dtype == json.loads(done.stdout)["dtype"] == of_y
    assert np.array_equal(found, (convolve(x, w) + residual).astype(of_y))


def test_conv_of_an_empty_batch(portbench):
    save("x.npy", 0, 5, 5, 2), save("w.npy", 4, 3, 3, 2), save("r.npy", 0, 3, 3, 4)
    portbench(*CONV, "--layout", "nhwc", "--residual", "r.npy", "--backend", "cpu")
    assert np.load("y.npy").shape == (0, 3, 3, 4)


def test_conv_is_exact_when_strict_and_keeps_to_a_scratch_limit(portbench):
    y = convolve(save("x.npy", 4, 64, 20, 20), save("w.npy", 64, 64, 3, 3))
    command = [*CONV, "--strict", "--backend", "vulkan", "--json"]
    limit = json.loads(portbench(*command).stdout)["scratch_bytes"] // 2
    assert np.array_equal(np.load("y.npy"), y)
    os.remove("y.npy")
    assert "scratch_limit" in portbench(*command, "--scratch-limit", 1, status=2).stderr
    assert not Path("y.npy").exists()
    report = json.loads(portbench(*command, "--scratch-limit", limit).stdout)
    assert 0 < report["scratch_bytes"] <= limit
    assert np.array_equal(np.load("y.npy"), y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--stride", "0"], "--stride"),
        (["--pad", "1,2,3"], "--pad"),
        (["--pad", "-1"], "--pad"),
        (["--pad", "1,"], "--pad"),
        (["--dilation", "9"], "does not fit"),
        (["--groups", "2"], "times --groups (2)"),
        (["--layout", "nhwc"], "with --layout nhwc X's channels (5) must equal W's (3)"),
        (["--layout", "chw"], "--layout"),
        (["--activation", "tanh"], "'tanh' is not one of"),
        (["--scratch-limit", "0"], "--scratch-limit"),
        (["--type", "f32x"], "gives f32 or f16"),
        (["--bias", "b.npy"], "for 4 filters"),
        (["--bias", "i.npy"], "i.npy holds int8, and floats are needed"),
        (["--residual", "b.npy"], "b.npy has shape (3,), but Y has (1, 4, 3, 3)"),
        (["--residual", "x.npy"], "x.npy has shape (1, 2, 5, 5), but Y has"),
        (["--residual", "r.npy", "--type", "f16"], "r.npy holds float32"),
        (["--residual", "missing.npy"], "cannot read missing.npy"),
        (["--pad", "1000000000"], "does not fit in memory"),
    ],
)
def test_conv_refuses(portbench, options, cause):
    save("x.npy", 1, 2, 5, 5, dtype="f2"), save("w.npy", 4, 2, 3, 3, dtype="f2")
    save("b.npy", 3), save("i.npy", 4, dtype="i1"), save("r.npy", 1, 4, 3, 3)
    assert cause in portbench(*CONV, *options, status=2).stderr
    assert not Path("y.npy").exists()


@pytest.mark.parametrize(
    ("of_x", "of_w", "options", "cause"),
    [
        ((2, 9), (4, 2, 3), [], "x.npy has shape (2, 9)"),
        ((1, 2, 3, 3, 3), (4, 2, 3, 3, 3), [], "x.npy has shape"),
        ((1, 2, 9), (4, 2, 1, 3), [], "(filters, channels / groups, length) is needed"),
        ((1, 2, 9), (4, 2, 3), ["--stride", "1,2"], "--stride: '1,2' is not 1 whole number"),
        ((1, 2, 9), (4, 2, 3), ["--pad", "0,1,0,1"], "--pad: '0,1,0,1' is not 2 whole numbers"),
    ],
)
def test_conv_refuses_axes(portbench, of_x, of_w, options, cause):
    save("x.npy", *of_x), save("w.npy", *of_w)
    assert cause in portbench(*CONV, *options, status=2).stderr
    assert not Path("y.npy").exists()


@pytest.mark.parametrize("backend", ["vulkan", "opencl"])
def test_kernel_cache(portbench, tmp_path, backend):
    cache = tmp_path / "cache"

    def log():
        command = ["hash", "-a", "xxh3", "--backend", backend]
        done = portbench(*command, PORTKERN_CACHE=cache, PORTKERN_LOG="debug")
        assert done.stdout == "XXH3 (stdin) = 2d06800538d394c2\n"
        return done.stderr

    log()
    entries = list((cache / "kernels").iterdir())
    assert {entry.stat().st_mode & 0o777 for entry in entries} == {0o600}
    assert log().count(f"read {cache}") == len(entries)
    entries[0].write_bytes(entries[0].read_bytes()[:-1] + b"!")
    entries[1].write_bytes(b"")
    assert log().count("is damaged") == 2
    assert log().count(f"read {cache}") == len(entries)
    (cache / "kernels").chmod(0o777)
    unsafe = log()
    assert "are not cached" in unsafe
    assert f"read {cache}" not in unsafe
