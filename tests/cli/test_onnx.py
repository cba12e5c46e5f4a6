"""ONNX's own cases of Conv, from Debian's libonnx-testdata, through portbench conv."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")
# Those of one and two dimensions in version 1.12.
COUNTS = {"node": 6, "pytorch-converted": 19, "pytorch-operator": 1}


def is_case(model):
    graph = onnx.load(model).graph
    if [node.op_type for node in graph.node] != ["Conv"]:
        return False
    return len(graph.input[0].type.tensor_type.shape.dim) in (3, 4)


CASES = [
    model.parent
    for suite in COUNTS
    for model in sorted((DATA / suite).glob("*/model.onnx"))
    if is_case(model)
]


def tensor(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def load_operands(graph, data):
    """X, W and perhaps the bias. Those that the model does not hold are in the data set."""
    values = {entry.name: numpy_helper.to_array(entry) for entry in graph.initializer}
    fed = [entry.name for entry in graph.input if entry.name not in values]
    values.update({name: tensor(data / f"input_{i}.pb") for i, name in enumerate(fed)})
    return [values[name] for name in graph.node[0].input]


def geometry(node, x, w):
    """ONNX's pads are all beginnings and then all ends, as ours are."""
    given = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    strides = np.array(given.get("strides", np.ones_like(sizes)))
    dilations = np.array(given.get("dilations", np.ones_like(sizes)))
    pads = given.get("pads", [0])
    auto_pad = given.get("auto_pad", b"NOTSET")
    if auto_pad.startswith(b"SAME"):
        total = np.maximum(
            (sizes - 1) // strides * strides + (kernel - 1) * dilations + 1 - sizes, 0
        )
        before = total // 2 if auto_pad == b"SAME_UPPER" else total - total // 2
        pads = [*before, *(total - before)]
    options = {"stride": strides, "dilation": dilations, "pad": pads}
    options["groups"] = [given.get("group", 1)]
    return [f"--{name}={','.join(map(str, numbers))}" for name, numbers in options.items()]


def test_all_cases_are_found():
    assert {suite: sum(case.parent.name == suite for case in CASES) for suite in COUNTS} == COUNTS


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "opencl"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_conv(portbench, backend, case):
    graph = onnx.load(case / "model.onnx").graph
    data = case / "test_data_set_0"
    x, w, *bias = load_operands(graph, data)
    np.save("x.npy", x), np.save("w.npy", w)
    options = geometry(graph.node[0], x, w)
    if bias:
        np.save("b.npy", bias[0])
        options.append("--bias=b.npy")
    portbench("conv", "x.npy", "w.npy", "-o", "y.npy", "--backend", backend, *options)
    found, expected = np.load("y.npy"), tensor(data / "output_0.pb")
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    # The expected values were summed in f32 too, so those near zero need an absolute tolerance.
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5 * np.abs(expected).max())
