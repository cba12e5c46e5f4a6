"""Writes a file with a model's shapes and random weights, for llama-bench or whisper-bench.

Usage: random_model.py NAME FILE

It needs the `gguf` package. Language models are in the Q4_K_M mix, and Whisper in f16.
The files have no vocabulary.
"""

import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Q4_K, Q6_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
POOL_BLOCKS = 100003  # of each type, which every tensor repeats
SOUND_POSITIONS, TEXT_POSITIONS, MELS = 1500, 448, 80


@dataclass(frozen=True)
class Model:
    family: str
    layers: int = 2
    width: int = 256
    hidden: int = 512
    heads: int = 4
    key_heads: int = 2
    words: int = 512
    is_tied: bool = False
    experts: int = 0


MODELS = {
    "llama-8b": Model("llama", 32, 4096, 14336, 32, 8, 128256),
    "llama-1b": Model("llama", 16, 2048, 8192, 32, 8, 128256, is_tied=True),
    "whisper-tiny": Model("whisper", 4, 384, 1536, 6, words=51865),
    "whisper-large": Model("whisper", 32, 1280, 5120, 20, words=51865),
    "llama": Model("llama"),
    "qwen2": Model("qwen2"),
    "qwen3": Model("qwen3"),
    "gemma2": Model("gemma2", is_tied=True),
    "gemma3": Model("gemma3", is_tied=True),
    "qwen3moe": Model("qwen3moe", experts=8),
}


def blocks(kind: Any, rows: int, columns: int) -> Any:
    """Their values have a mean near 0, and about keep the size of what they multiply."""
    random = np.random.default_rng(rows + columns + kind)
    count, size = rows * columns // 256, gguf.GGML_QUANT_SIZES[kind][1]
    pool = random.integers(0, 256, (min(count, POOL_BLOCKS), size), dtype=np.uint8)
    scale = columns**-0.5
    if kind == Q4_K:
        pool[:, :4] = np.array([scale / 200, scale / 200 * 7.5], np.float16).view(np.uint8)
    else:
        pool[:, -2:] = np.array([scale / 1400], np.float16).view(np.uint8)
    return np.resize(pool, (rows, columns // 256 * size))


def add_layer(writer: gguf.GGUFWriter, model: Model, layer: int) -> None:
    def matrix(name: str, rows: int, columns: int, kind: Any = Q4_K, experts: int = 0) -> None:
        values = blocks(kind, rows * max(experts, 1), columns)
        values = values.reshape(experts, rows, -1) if experts else values
        name += "_exps" if experts else ""
        writer.add_tensor(f"blk.{layer}.{name}.weight", values, raw_dtype=kind)

    def floats(name: str, *shape: int, mean: float = 1) -> None:
        values = np.random.default_rng([layer, *name.encode()]).normal(mean, 0.2, shape)
        writer.add_tensor(f"blk.{layer}.{name}", values.astype(np.float32))

    # The layers to which the mix gives more bits.
    eighth = model.layers // 8
    is_finer = layer < eighth or layer >= 7 * model.layers // 8 or (layer - eighth) % 3 == 2
    finer = Q6_K if is_finer else Q4_K
    head = model.width // model.heads
    for name, rows in (
        ("q", model.width),
        ("k", model.key_heads * head),
        ("v", model.key_heads * head),
    ):
        matrix(f"attn_{name}", rows, model.width, finer if name == "v" else Q4_K)
        if model.family == "qwen2":
            floats(f"attn_{name}.bias", rows, mean=0)
        if model.family in ("qwen3", "qwen3moe", "gemma3") and name != "v":
            floats(f"attn_{name}_norm.weight", head)
    matrix("attn_output", model.width, model.width)
    matrix("ffn_gate", model.hidden, model.width, experts=model.experts)
    matrix("ffn_up", model.hidden, model.width, experts=model.experts)
    matrix("ffn_down", model.width, model.hidden, finer, model.experts)
    if model.experts:
        floats("ffn_gate_inp.weight", model.experts, model.width, mean=0)
    after = ["post_attention", "post_ffw"] if model.family.startswith("gemma") else []
    for name in ["attn", "ffn", *after]:
        floats(f"{name}_norm.weight", model.width)


def whisper_shapes(model: Model) -> dict[str, tuple[int, ...]]:
    width = model.width
    shapes: dict[str, tuple[int, ...]] = {
        "encoder.positional_embedding": (SOUND_POSITIONS, width),
        "decoder.positional_embedding": (TEXT_POSITIONS, width),
        "decoder.token_embedding.weight": (model.words, width),
    }

    def add(name: str, *shape: int) -> None:
        shapes[f"{name}.weight"] = shape
        if not name.endswith("key"):
            shapes[f"{name}.bias"] = (shape[0], 1) if "conv" in name else shape[:1]

    add("encoder.conv1", width, MELS, 3)
    add("encoder.conv2", width, width, 3)
    add("encoder.ln_post", width)
    add("decoder.ln", width)
    for half, attentions in ("encoder", ["attn"]), ("decoder", ["attn", "cross_attn"]):
        for block in (f"{half}.blocks.{layer}" for layer in range(model.layers)):
            add(f"{block}.mlp_ln", width)
            add(f"{block}.mlp.0", model.hidden, width)
            add(f"{block}.mlp.2", width, model.hidden)
            for attention in attentions:
                add(f"{block}.{attention}_ln", width)
                for part in "query", "key", "value", "out":
                    add(f"{block}.{attention}.{part}", width, width)
    return shapes


def write_whisper(model: Model, path: Path) -> None:
    magic, bins, sizes = 0x67676D6C, 201, (model.width, model.heads, model.layers)
    head = (
        magic,
        model.words,
        SOUND_POSITIONS,
        *sizes,
        TEXT_POSITIONS,
        *sizes,
        MELS,
        1,
        MELS,
        bins,
    )
    pool = np.random.default_rng(1).normal(0, model.width**-0.5, 256 * POOL_BLOCKS // 16)
    with path.open("wb") as file:
        # The mel filters are zeros, and so is the count of words that have a text.
        file.write(struct.pack(f"<{len(head)}i", *head) + bytes(4 * MELS * bins + 4))
        for name, shape in whisper_shapes(model).items():
            is_half = len(shape) > 1 and name.endswith("weight")
            values = pool[: np.prod(shape)] + (len(shape) == 1 and name.endswith("weight"))
            numbers = (len(shape), len(name), is_half, *reversed(shape))
            file.write(struct.pack(f"<{len(numbers)}i", *numbers) + name.encode())
            file.write(np.resize(values.astype("<f2" if is_half else "<f4"), shape).tobytes())


def write_gguf(model: Model, path: Path) -> None:
    writer = gguf.GGUFWriter(path, model.family)
    writer.add_block_count(model.layers)
    writer.add_context_length(131072)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.hidden)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.key_heads)
    writer.add_rope_freq_base(5e5)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_vocab_size(model.words)
    writer.add_tokenizer_model("none")
    if model.experts:
        writer.add_expert_count(model.experts)
        writer.add_expert_used_count(2)
        writer.add_expert_feed_forward_length(model.hidden)
    if model.family.startswith("gemma"):
        writer.add_sliding_window(32)
    for name, kind in ("token_embd", Q6_K if model.is_tied else Q4_K), ("output", Q6_K):
        if name != "output" or not model.is_tied:
            writer.add_tensor(
                f"{name}.weight", blocks(kind, model.words, model.width), raw_dtype=kind
            )
    writer.add_tensor("output_norm.weight", np.ones(model.width, np.float32))
    for layer in range(model.layers):
        add_layer(writer, model, layer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in MODELS:
        sys.exit(f"{__doc__}\nThe names are: {' '.join(MODELS)}")
    chosen = MODELS[sys.argv[1]]
    (write_whisper if chosen.family == "whisper" else write_gguf)(chosen, Path(sys.argv[2]))
