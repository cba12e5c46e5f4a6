"""The quantised formats against the gguf package, bit for bit."""

import ctypes
from ctypes import Structure, c_int64, c_uint32, c_uint64

import numpy as np
import pytest
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants
from hash_library import Context, Operand, call, library

F32 = 1
NAMES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "MXFP4"]
NAMES += ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]
TYPES = {name: number for number, name in enumerate(NAMES, 7)}


class Tensor(Structure):
    _fields_ = (
        ("data", Operand),
        ("rank", c_uint32),
        ("reserved", c_uint32),
        ("shape", c_uint64 * 6),
        ("strides", c_int64 * 6),
    )


@pytest.fixture(scope="module")
def context():
    opened = Context()
    yield opened
    opened.close()


def convert(context, y, y_type, x, x_type, count):
    def flat(array, number):
        return Tensor(Operand(array.ctypes.data, type=number), 1, 0, (count,), (1,))

    call("pk_convert", context.queue, flat(y, y_type), flat(x, x_type))


@pytest.mark.parametrize("name", NAMES)
def test_any_bytes_decode_as_gguf_decodes_them(context, name):
    kind = GGMLQuantizationType[name]
    values, size = GGML_QUANT_SIZES[kind]
    library.pk_type_size.restype = library.pk_type_block.restype = ctypes.c_size_t
    assert (library.pk_type_block(TYPES[name]), library.pk_type_size(TYPES[name])) == (values, size)
    blocks = np.random.default_rng(1).integers(0, 256, 300 * size, np.uint8)
    with np.errstate(all="ignore"):
        expected = quants.dequantize(blocks, kind)
    found = np.empty_like(expected)
    convert(context, found, F32, blocks, TYPES[name], len(found))
    # A GPU may flush what is subnormal, and a block with a scale that is not finite has no meaning.
    rows = np.isfinite(expected.reshape(-1, values)).all(1).repeat(values)
    judged = rows & ((np.abs(expected) > 1e-36) | (expected == 0))
    assert judged.mean() > 0.9
    np.testing.assert_array_equal(found[judged], expected[judged])


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
def test_blocks_are_written_as_gguf_writes_them(context, name):
    random = np.random.default_rng(2)
    smooth = random.standard_normal((300, 32)) * 10.0 ** random.integers(-6, 4, (300, 1))
    ties = random.integers(-16, 17, (100, 32)) * 127 / 16
    x = np.concatenate([smooth, ties, np.zeros((1, 32))]).astype(np.float32).ravel()
    expected = quants.quantize(x, GGMLQuantizationType[name])
    found = np.empty_like(expected)
    convert(context, found, TYPES[name], x, F32, len(x))
    np.testing.assert_array_equal(found, expected)
