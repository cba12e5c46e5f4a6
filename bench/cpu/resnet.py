"""ResNet-18 with random weights, on one image, beside ONNX Runtime. The batch norms are folded."""

import os
from collections.abc import Iterator

import numpy as np
import onnx
import onnxruntime
from contest import Contest, Floats, Work, draw, require_close
from library import Library

IMAGE = (1, 3, 224, 224)
CLASSES = 1000


class Network:
    """Builds the same layers as our calls and as a graph. Shapes are NCHW in either layout."""

    def __init__(self, pk: Library, channels_last: bool) -> None:
        self.pk, self.channels_last = pk, channels_last
        self.flags = pk.constant("CHANNELS_LAST") if channels_last else 0
        self.calls: list[Work] = []
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.arrays: dict[str, Floats] = {}

    def in_memory(self, array: Floats) -> Floats:
        return array.transpose(0, 2, 3, 1) if self.channels_last and array.ndim == 4 else array

    def keep(self, values: Floats) -> str:
        name, copy = f"t{len(self.arrays)}", np.ascontiguousarray(self.in_memory(values))
        turned = self.channels_last and values.ndim == 4
        self.arrays[name] = copy.transpose(0, 3, 1, 2) if turned else copy
        return name

    def weight(self, *shape: int) -> str:
        values = draw(*shape) * np.float32((3 / np.prod(shape[1:] or 300)) ** 0.5)
        name = self.keep(values)
        self.weights.append(onnx.numpy_helper.from_array(values, name))
        return name

    def node(self, kind: str, inputs: list[str], output: str = "", **attributes: object) -> str:
        output = output or f"n{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [output], **attributes))
        return output

    def window(self, x: str, channels: int, size: int, stride: int) -> tuple[str, dict[str, int]]:
        side = self.arrays[x].shape[2] // stride
        fields = {f"pad_{edge}": size // 2 for edge in ("top", "left", "bottom", "right")}
        for axis in ("height", "width"):
            fields |= {f"kernel_{axis}": size, f"stride_{axis}": stride}
        return self.keep(draw(1, channels, side, side)), fields | {"flags": self.flags}

    def conv(
        self, x: str, channels: int, size: int, stride: int, relu: bool = True, residual: str = ""
    ) -> str:
        _, inputs, side, _ = self.arrays[x].shape
        y, fields = self.window(x, channels, size, stride)
        w, bias = self.weight(channels, inputs, size, size), self.weight(channels)
        fields |= {"batch": 1, "in_channels": inputs, "out_channels": channels}
        fields |= {"height": side, "width": side, "activation": relu}
        slots = {"x": x, "w": w, "bias": bias, "y": y, "residual": residual}
        operands = {slot: self.pk.host(self.arrays[name]) for slot, name in slots.items() if name}
        self.calls.append(self.pk.call("conv", **fields, **operands))
        sums = self.node("Conv", [x, w, bias], strides=[stride] * 2, pads=[size // 2] * 4)
        sums = self.node("Add", [sums, residual]) if residual else sums
        return self.node("Relu" if relu else "Identity", [sums], y)

    def pool(self, x: str) -> str:
        y, fields = self.window(x, self.arrays[x].shape[1], 3, 2)
        ends = [self.pk.tensor(self.in_memory(self.arrays[name])) for name in (x, y)]
        most = self.pk.constant("REDUCE_MAX")
        self.calls.append(self.pk.call("pool", x=ends[0], y=ends[1], reduction=most, **fields))
        return self.node("MaxPool", [x], y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def classify(self, x: str) -> str:
        pk, channels = self.pk, self.arrays[x].shape[1]
        means, y = self.keep(draw(1, channels, 1, 1)), self.keep(draw(1, CLASSES))
        w, bias = self.weight(CLASSES, channels), self.weight(CLASSES)
        ends = {"x": pk.tensor(self.arrays[x]), "y": pk.tensor(self.arrays[means])}
        self.calls.append(pk.call("reduce", reduction=pk.constant("REDUCE_MEAN"), **ends))
        slots = {"a": means, "b": w, "bias": bias, "c": y}
        operands = {slot: pk.host(self.arrays[name]) for slot, name in slots.items()}
        shape = {"m": 1, "n": CLASSES, "k": channels, "transpose_b": 1}
        self.calls.append(pk.call("gemm", alpha=1, **shape, **operands))
        flat = self.node("Flatten", [self.node("GlobalAveragePool", [x])])
        return self.node("Gemm", [flat, w, bias], y, transB=1)

    def layers(self, image: str) -> str:
        x = self.pool(self.conv(image, 64, 7, 2))
        for channels in (64, 64, 128, 128, 256, 256, 512, 512):
            stride = 1 if channels == self.arrays[x].shape[1] else 2
            skip = x if stride == 1 else self.conv(x, channels, 1, stride, relu=False)
            x = self.conv(self.conv(x, channels, 3, stride), channels, 3, 1, residual=skip)
        return self.classify(x)

    def session(self, x: str, y: str) -> onnxruntime.InferenceSession:
        ends = [
            [
                onnx.helper.make_tensor_value_info(
                    name, onnx.TensorProto.FLOAT, self.arrays[name].shape
                )
            ]
            for name in (x, y)
        ]
        graph = onnx.helper.make_graph(self.nodes, "resnet", ends[0], ends[1], self.weights)
        operators = [onnx.helper.make_opsetid("", 17)]
        model = onnx.helper.make_model(graph, opset_imports=operators, ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        return onnxruntime.InferenceSession(model.SerializeToString(), options)


def in_layout(pk: Library, layout: str) -> Contest:
    network, image = Network(pk, layout == "NHWC"), draw(*IMAGE)
    x = network.keep(image)
    y = network.layers(x)
    session = network.session(x, y)

    def ours() -> object:
        return [call() for call in network.calls]

    ours()
    require_close(layout, network.arrays[y], session.run([y], {x: image})[0], 1e-4)
    return Contest(
        f"ResNet-18, {layout}", "ONNX Runtime", ours, lambda: session.run([y], {x: image})
    )


def contests(pk: Library) -> Iterator[Contest]:
    for layout in ("NCHW", "NHWC"):
        yield in_layout(pk, layout)
