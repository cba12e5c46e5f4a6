"""Makes networks with random weights in KataGo's format, for the benchmark and the tests."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float32]
Layer = dict[str, Any]
# "ordinary", "gpool", "attention" or "ffn". A list is a nested bottleneck of those blocks.
Block = str | list[Any]

SPATIAL_FEATURES, GLOBAL_FEATURES, METADATA_FEATURES = 22, 19, 192
EPSILON = 1e-5
ROPE_BASE = 100
MULTIPLIERS = (20, 20, 20, 20, 40, 0.25, 30)


@dataclass
class Design:
    blocks: list[Block]
    version: int = 15
    channels: int = 16
    pooled: int = 4  # the channels that a block pools
    head: int = 8  # the channels of the policy head. The value head has twice as many
    value_hidden: int = 12
    activation: str = "MISH"
    tip: str = "fixed"  # or an RMS norm by "point" or by "board"
    has_metadata: bool = False
    heads: int = 2
    key_heads: int = 2
    key_size: int = 8
    value_size: int = 8
    rotation: str = "fixed"  # or "learnt" or "none"
    gains: dict[str, float] = field(default_factory=dict)  # of the filters with those names


def nested_tower(blocks: int, channels: int, head: int, value_hidden: int) -> Design:
    inner: list[Block] = [
        ["gpool" if number % 3 == 0 and number < blocks else "ordinary", "ordinary"]
        for number in range(1, blocks + 1)
    ]
    return Design(inner, channels=channels, pooled=64, head=head, value_hidden=value_hidden)


# The shapes of KataGo's networks of these names.
PUBLISHED = {
    "b18c384nbt": nested_tower(18, 384, 48, 128),
    "b28c512nbt": nested_tower(28, 512, 64, 144),
}


class Network:
    """Each method adds a layer to the file, and returns its weights. `layers` has them all."""

    def __init__(self, design: Design, seed: int = 1) -> None:
        self.design = design
        self.random = np.random.default_rng(seed)
        self.items: list[str | Array] = []
        self.header()
        self.layers = {**self.trunk(), **self.policy_head(), **self.value_head()}

    def to_bytes(self, binary: bool = True) -> bytes:
        def line(item: str | Array) -> bytes:
            if isinstance(item, str):
                return item.encode()
            if binary:
                return b"@BIN@" + bytes(item.astype("<f4", order="C").data)
            return " ".join(f"{value:.9g}" for value in item.flat).encode()

        return b"".join(line(item) + b"\n" for item in self.items)

    def words(self, *words: object) -> None:
        self.items += [str(int(word) if isinstance(word, bool) else word) for word in words]

    def array(self, *shape: int, spread: float, centre: float = 0) -> Array:
        values: Array = self.random.standard_normal(shape, np.float32) * np.float32(spread)
        values += centre
        self.items.append(values)
        return values

    def weights(self, name: str, *shape: int, gain: float) -> Array:
        gain *= self.design.gains.get(name, 1)
        return self.array(*shape, spread=gain / float(np.prod(shape[:-1])) ** 0.5)

    def conv(self, name: str, side: int, inputs: int, outputs: int, gain: float = 1) -> Array:
        self.words(name, side, side, inputs, outputs, 1, 1)
        return self.weights(name, side, side, inputs, outputs, gain=gain)

    def matrix(self, name: str, inputs: int, outputs: int, gain: float = 1) -> Array:
        self.words(name, inputs, outputs)
        return self.weights(name, inputs, outputs, gain=gain)

    def activation(self) -> str:
        self.words("activation")
        if self.design.version < 11:
            return "RELU"
        self.words(f"ACTIVATION_{self.design.activation}")
        return self.design.activation

    def linear(self, name: str, inputs: int, outputs: int, activates: bool = True) -> Layer:
        weights = self.matrix(name, inputs, outputs)
        self.words(f"{name}.bias", outputs)
        bias = self.array(outputs, spread=0.2)
        activation = self.activation() if activates else "IDENTITY"
        return {"weights": weights, "bias": bias, "activation": activation}

    def norm(self, name: str, channels: int) -> Layer:
        self.words(name, channels, EPSILON, True, True)
        mean = self.array(channels, spread=0.2)
        variance = self.array(channels, spread=0.1, centre=1)
        gain = self.design.gains.get(name, 1)
        scale = self.array(channels, spread=0.1 * gain, centre=gain) / np.sqrt(variance + EPSILON)
        bias = self.array(channels, spread=0.2) - mean * scale
        return {"kind": "fixed", "scale": scale, "bias": bias, "activation": self.activation()}

    def rms_norm(self, channels: int) -> Layer:
        self.words("rms", channels, EPSILON)
        scale = self.array(channels, spread=0.1, centre=1)
        return {"kind": "point", "scale": scale, "bias": 0, "activation": "IDENTITY"}

    def tip(self, channels: int) -> Layer:
        kind = self.design.tip
        if kind == "fixed":
            return self.norm("tip", channels)
        self.words("tip", channels, EPSILON, kind == "board", 0)
        scale, bias = self.array(channels, spread=0.1, centre=1), self.array(channels, spread=0.2)
        return {"kind": kind, "scale": scale, "bias": bias, "activation": self.activation()}

    def mixing(self, side: int, inputs: int, outputs: int, pooled: int) -> Layer:
        return {
            "conv": self.conv("main", side, inputs, outputs),
            "pool_conv": self.conv("pool", side, inputs, pooled),
            "pool_norm": self.norm("pool_norm", pooled),
            "mix": self.matrix("mix", 3 * pooled, outputs, 0.5),
            "middle_norm": self.norm("middle_norm", outputs),
        }

    def ordinary(self, channels: int) -> Layer:
        self.words("ordinary_block", "block")
        return {
            "norm": self.norm("norm", channels),
            "conv": self.conv("main", 3, channels, channels),
            "middle_norm": self.norm("middle_norm", channels),
            "last": self.conv("last", 3, channels, channels, 0.5),
        }

    def gpool(self, channels: int) -> Layer:
        self.words("gpool_block", "block")
        main = channels - self.design.pooled
        return {
            "norm": self.norm("norm", channels),
            **self.mixing(3, channels, main, self.design.pooled),
            "last": self.conv("last", 3, main, channels, 0.5),
        }

    def attention(self, channels: int) -> Layer:
        d = self.design
        self.words("transformer_attention_block", "block", d.heads, d.key_heads, d.key_size)
        self.words(d.value_size, d.rotation != "none", d.rotation == "learnt")
        block = {
            "norm": self.rms_norm(channels),
            "queries": self.matrix("queries", channels, d.heads * d.key_size),
            "keys": self.matrix("keys", channels, d.key_heads * d.key_size),
            "values": self.matrix("values", channels, d.key_heads * d.value_size),
            "last": self.matrix("last", d.heads * d.value_size, channels),
        }
        if d.rotation == "fixed":
            self.words("rope", ROPE_BASE)
        elif d.rotation == "learnt":
            self.words("rope", d.key_heads, d.key_size // 2, 2)
            block["turns"] = self.array(d.key_heads, d.key_size // 2, 2, spread=0.5)
        return block

    def ffn(self, channels: int) -> Layer:
        self.words("transformer_ffn_block", "block", channels, 2 * channels, True)
        return {
            "norm": self.rms_norm(channels),
            "gate": self.matrix("gate", channels, 2 * channels),
            "gated": self.matrix("gated", channels, 2 * channels),
            "last": self.matrix("last", 2 * channels, channels),
        }

    def block(self, kind: Block, channels: int) -> Layer:
        if isinstance(kind, str):
            return {"kind": kind, **getattr(self, kind)(channels)}
        self.words("nested_bottleneck_block", "block", len(kind))
        inner = channels // 2
        return {
            "kind": "nested",
            "norm": self.norm("norm", channels),
            "conv": self.conv("open", 1, channels, inner),
            "blocks": [self.block(each, inner) for each in kind],
            "middle_norm": self.norm("close_norm", inner),
            "last": self.conv("close", 1, inner, channels, 0.4),
        }

    def header(self) -> None:
        version = self.design.version
        self.words("random", version, SPATIAL_FEATURES, GLOBAL_FEATURES)
        if version >= 13:
            self.words(*MULTIPLIERS)
        if version >= 15:
            self.words(self.design.has_metadata, *[0] * 7)

    def trunk(self) -> Layer:
        d = self.design
        inner = d.channels // 2
        self.words("trunk", len(d.blocks), d.channels, inner, inner - d.pooled, d.pooled, d.pooled)
        if d.version >= 15:
            self.words(d.tip != "fixed", *[0] * 5)
        layers: Layer = {
            "spatial": self.conv(
                "spatial", 3 if d.version > 10 else 5, SPATIAL_FEATURES, d.channels, 2
            ),
            "global": self.matrix("global", GLOBAL_FEATURES, d.channels),
        }
        if d.has_metadata:
            self.words("metadata", METADATA_FEATURES)
            layers["metadata"] = [
                self.linear("metadata1", METADATA_FEATURES, 12),
                self.linear("metadata2", 12, 12),
            ]
            layers["metadata_last"] = self.matrix("metadata3", 12, d.channels)
        layers["blocks"] = [self.block(kind, d.channels) for kind in d.blocks]
        return {**layers, "tip": self.tip(d.channels)}

    def policy_head(self) -> Layer:
        d = self.design
        outputs = 1 if d.version < 12 else 4 if d.version == 16 else 2
        self.words("policy", *[outputs, 0, 0, 0] * (d.version >= 17))
        layers: Layer = {
            "policy": self.mixing(1, d.channels, d.head, d.head),
            "moves": self.conv("moves", 1, d.head, outputs, 2),
            "pass": [self.linear("pass", 3 * d.head, d.head)] if d.version >= 15 else [],
        }
        inputs = d.head if layers["pass"] else 3 * d.head
        return {**layers, "pass_last": self.matrix("pass_last", inputs, outputs)}

    def value_head(self) -> Layer:
        d = self.design
        self.words("value", *[0, 0, 0] * (d.version >= 17))
        return {
            "value_conv": self.conv("value_conv", 1, d.channels, 2 * d.head),
            "value_norm": self.norm("value_norm", 2 * d.head),
            "value_hidden": self.linear("value_hidden", 6 * d.head, d.value_hidden),
            "outcome": self.linear("outcome", d.value_hidden, 3, activates=False),
            "score": self.linear("score", d.value_hidden, 4 if d.version < 9 else 6, False),
            "ownership": self.conv("ownership", 1, 2 * d.head, 1),
        }
