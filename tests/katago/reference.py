"""A made-up network in f64, on one board of its own size and so without a mask."""

import numpy as np
from katago_files import EPSILON, ROPE_BASE

ACTIVATIONS = {
    "IDENTITY": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "MISH": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "SILU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def conv(x, weights):
    """x is (rows, columns, channels)."""
    if weights.ndim == 2:
        return x @ weights
    side, (rows, columns, _) = len(weights), x.shape
    padded = np.pad(x, [(side // 2,) * 2] * 2 + [(0, 0)])
    return sum(
        padded[i : i + rows, j : j + columns] @ weights[i, j] for i, j in np.ndindex(side, side)
    )


def norm(x, layer):
    if layer["kind"] != "fixed":
        axis = -1 if layer["kind"] == "point" else None
        x = x / np.sqrt((x * x).mean(axis, keepdims=True) + EPSILON)
    return ACTIVATIONS[layer["activation"]](x * layer["scale"] + layer["bias"])


def linear(x, *layers):
    for layer in layers:
        x = ACTIVATIONS[layer["activation"]](x @ layer["weights"] + layer["bias"])
    return x


def pool(x, with_maximum):
    size, mean = (np.sqrt(x[..., 0].size) - 14) / 10, x.mean((0, 1))
    last = x.max((0, 1)) if with_maximum else mean * (size * size - 0.1)
    return np.concatenate([mean, mean * size, last])


def mixing(x, layer):
    pooled = pool(norm(conv(x, layer["pool_conv"]), layer["pool_norm"]), with_maximum=True)
    return norm(conv(x, layer["conv"]) + pooled @ layer["mix"], layer["middle_norm"]), pooled


def turns(design, block, rows, columns):
    """For each point, key head and pair, as complex numbers."""
    row, column = np.indices((rows, columns)).reshape(2, -1, 1, 1)
    if design.rotation == "learnt":
        return np.exp(1j * (column * block["turns"][..., 0] + row * block["turns"][..., 1]))
    speeds = ROPE_BASE ** -(np.arange(design.key_size // 4) * 4 / design.key_size)
    angles = np.concatenate([row * speeds, column * speeds], -1)
    return np.exp(1j * angles * (design.rotation == "fixed")).repeat(design.key_heads, 1)


def attention(x, block, design):
    rows, columns, _ = x.shape
    q, k, v = (
        (x @ block[name]).reshape(rows * columns, heads, -1)
        for name, heads in (
            ("queries", design.heads),
            ("keys", design.key_heads),
            ("values", design.key_heads),
        )
    )
    k, v, by = (
        each.repeat(design.heads // design.key_heads, 1)
        for each in (k, v, turns(design, block, rows, columns))
    )
    q, k = ((each.view(complex) * by).view(float) for each in (q, k))
    shares = softmax(np.einsum("qhd,khd->hqk", q, k) / np.sqrt(design.key_size))
    return np.einsum("hqk,khd->qhd", shares, v).reshape(rows, columns, -1)


def run_blocks(stream, blocks, design):
    for block in blocks:
        x = norm(stream, block["norm"])
        if block["kind"] == "gpool":
            x, _ = mixing(x, block)
        elif block["kind"] == "attention":
            x = attention(x, block, design)
        elif block["kind"] == "ffn":
            x = ACTIVATIONS["SILU"](x @ block["gate"]) * (x @ block["gated"])
        else:
            x = run_blocks(conv(x, block["conv"]), block.get("blocks", []), design)
            x = norm(x, block["middle_norm"])
        stream = stream + conv(x, block["last"])
    return stream


def evaluate(network, spatial, features, metadata=None):
    """As katago_net prints it, for a position whose rules allow a game with no result."""
    n = network.layers
    x = conv(spatial.transpose(1, 2, 0).astype(float), n["spatial"]) + features @ n["global"]
    if metadata is not None:
        x += linear(metadata, *n["metadata"]) @ n["metadata_last"]
    x = norm(run_blocks(x, n["blocks"], network.design), n["tip"])
    policy, pooled = mixing(x, n["policy"])
    value = norm(conv(x, n["value_conv"]), n["value_norm"])
    hidden = linear(pool(value, with_maximum=False), n["value_hidden"])
    win, loss, _ = softmax(linear(hidden, n["outcome"]))
    score = linear(hidden, n["score"]) * 20 * (win + loss)
    return {
        "moves": conv(policy, n["moves"])[..., 0],
        "pass": (linear(pooled, *n["pass"]) @ n["pass_last"])[0],
        "ownership": np.tanh(conv(value, n["ownership"])[..., 0]),
        **{"win": win, "loss": loss, "score": score[0], "lead": score[2]},
    }
