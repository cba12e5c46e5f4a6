"""Small random Whisper checkpoints, and their encoder in NumPy."""

import json
import math

import numpy as np

HEAD_WIDTH = 64


def random_weights(mels=80, positions=21, width=128, mlp_width=72, layers=2):
    shapes = {
        "conv1": (width, mels, 3),
        "conv2": (width, width, 3),
        "embed_positions": (positions, width),
        "layer_norm": (width,),
    }
    for i in range(layers):
        for projection in ("q", "k", "v", "out"):
            shapes[f"layers.{i}.self_attn.{projection}_proj"] = (width, width)
        shapes[f"layers.{i}.self_attn_layer_norm"] = (width,)
        shapes[f"layers.{i}.final_layer_norm"] = (width,)
        shapes[f"layers.{i}.fc1"] = (mlp_width, width)
        shapes[f"layers.{i}.fc2"] = (width, mlp_width)

    random = np.random.default_rng(1)
    weights = {}
    for module, shape in shapes.items():
        noise = random.standard_normal(shape)
        scaled = 1 + noise / 4 if len(shape) == 1 else noise / math.sqrt(noise[0].size)
        weights[f"{module}.weight"] = scaled.astype(np.float32)
        if not module.endswith(("k_proj", "embed_positions")):
            weights[f"{module}.bias"] = random.standard_normal(shape[0], np.float32) / 4
    return weights


def random_mel(weights):
    shape = weights["conv1.weight"].shape[1], 2 * len(weights["embed_positions.weight"])
    return np.random.default_rng(2).standard_normal(shape, np.float32)


def rounded(values, dtype):
    """The bytes that a checkpoint of that dtype holds, and the values that they stand for."""
    if dtype == "BF16":
        bits = (values.view(np.uint32) >> 16).astype(np.uint16)
        return bits.tobytes(), (bits.astype(np.uint32) << 16).view(np.float32)
    stored = values.astype({"F32": np.float32, "F16": np.float16}[dtype])
    return stored.tobytes(), stored


def checkpoint_parts(weights, prefix="model.encoder.", dtype="F32"):
    """The header as a dict, and the data."""
    # Its type cannot be loaded, and its size leaves every other tensor unaligned.
    header = {"model.decoder.ids": {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]}}
    header["__metadata__"] = {"format": "pt"}
    data = bytes(3)
    for name, values in sorted(weights.items()):
        stored, _ = rounded(values, dtype)
        offsets = [len(data), len(data) + len(stored)]
        header[prefix + name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += stored
    return header, data


def checkpoint_bytes(header, data):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def encode(weights, mel):
    def conv(x, module, stride):
        padded = np.pad(x, ((1, 1), (0, 0)))
        w = weights[f"{module}.weight"]
        taps = (padded[i : i + len(x) : stride] @ w[:, :, i].T for i in range(3))
        return gelu(sum(taps) + weights[f"{module}.bias"])

    def linear(x, module):
        return x @ weights[f"{module}.weight"].T + weights.get(f"{module}.bias", 0)

    def norm(x, module):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{module}.weight"] + weights[f"{module}.bias"]

    def attention(x, module):
        q, k, v = (
            linear(x, f"{module}.{name}_proj").reshape(len(x), -1, HEAD_WIDTH).swapaxes(0, 1)
            for name in "qkv"
        )
        scores = q @ k.swapaxes(1, 2) / math.sqrt(HEAD_WIDTH)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        return linear(mixed.swapaxes(0, 1).reshape(x.shape), f"{module}.out_proj")

    x = conv(conv(mel.T.astype(np.float64), "conv1", 1), "conv2", 2)
    x += weights["embed_positions.weight"]
    for i in range(sum(name.endswith("fc1.weight") for name in weights)):
        layer = f"layers.{i}"
        x += attention(norm(x, f"{layer}.self_attn_layer_norm"), f"{layer}.self_attn")
        hidden = gelu(linear(norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1"))
        x += linear(hidden, f"{layer}.fc2")
    return norm(x, "layer_norm")
