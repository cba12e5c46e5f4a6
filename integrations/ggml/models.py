"""Downloads SmolLM2 and whisper-tiny, and writes them as llama.cpp and whisper.cpp read them.

Usage: models.py WHISPER_CPP_SOURCE FOLDER

The converters of those two programs need PyTorch, which is gigabytes. These two models need only
their tensors renamed.
"""

import json
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It teaches NumPy the bfloat16 of SmolLM2's weights.
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

SMOLLM2 = ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac")
WHISPER = ("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af")

WHISPER_NAMES = [
    ("model.", ""),
    ("layers.", "blocks."),
    ("self_attn_layer_norm", "attn_ln"),
    ("encoder_attn_layer_norm", "cross_attn_ln"),
    ("final_layer_norm", "mlp_ln"),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
]


def fetch(model: tuple[str, str], name: str) -> str:
    return str(hf_hub_download(model[0], name, revision=model[1]))


def fetch_json(model: tuple[str, str], name: str) -> Any:
    return json.loads(Path(fetch(model, name)).read_text(encoding="utf-8"))


def add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = fetch_json(SMOLLM2, "tokenizer.json")
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(fetch_json(SMOLLM2, "tokenizer_config.json")["chat_template"])


def write_smollm2(path: Path) -> None:
    config = fetch_json(SMOLLM2, "config.json")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(SMOLLM2[0])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    add_vocabulary(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in load_file(fetch(SMOLLM2, "model.safetensors")).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp turns neighbouring values of a head, where this model turns its halves.
            halves = values.reshape(-1, 2, head_size // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight",)),
            values.astype(np.float16 if values.ndim > 1 else np.float32),
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_whisper(path: Path, source: Path) -> None:
    with path.open("wb") as file:
        # This has the model's sizes, its mel filters and its vocabulary, and no tensors.
        file.write((source / "models/for-tests-ggml-tiny.bin").read_bytes())
        for name, values in load_file(fetch(WHISPER, "model.safetensors")).items():
            for theirs, ours in WHISPER_NAMES:
                name = name.replace(theirs, ours)
            is_half = values.ndim > 1 and "positional" not in name
            if "conv" in name and name.endswith("bias"):
                values = values[:, None]
            head = (values.ndim, len(name), is_half, *reversed(values.shape))
            file.write(struct.pack(f"<{len(head)}i", *head) + name.encode())
            file.write(values.astype("<f2" if is_half else "<f4").tobytes())


def make(path: Path, write: Callable[[Path], None]) -> None:
    if not path.exists():
        print(f"Making {path}")
        unfinished = path.with_suffix(".part")
        write(unfinished)
        unfinished.rename(path)


def main(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    make(folder / "smollm2-f16.gguf", write_smollm2)
    make(folder / "whisper-tiny.bin", lambda path: write_whisper(path, source))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
