"""Downloads a small chat model, and writes it as the GGUF file that llama.cpp reads."""

import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

Tensor = NDArray[np.float32]


def download(name: str) -> bytes:
    url = f"https://huggingface.co/{MODEL}/resolve/main/{name}"
    with urllib.request.urlopen(url, timeout=300) as response:
        return bytes(response.read())


def tensors(safetensors: bytes) -> dict[str, Tensor]:
    """The file is the length of a JSON header, that header, and then the data."""
    data_start = 8 + int.from_bytes(safetensors[:8], "little")
    header = json.loads(safetensors[8:data_start])
    header.pop("__metadata__", None)
    found = {}
    for name, entry in header.items():
        assert entry["dtype"] == "BF16", entry
        start, end = entry["data_offsets"]
        halves = np.frombuffer(safetensors[data_start + start : data_start + end], np.uint16)
        # A bfloat16 is the upper half of a float32.
        found[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    return found


def interleave_halves(weights: Tensor, heads: int) -> Tensor:
    """llama.cpp rotates neighbouring rows of a head, where the download pairs its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(download("tokenizer.json"))
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if text in special else kinds.NORMAL for text in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(download("tokenizer_config.json"))["chat_template"])


def main(target: Path) -> None:
    config = json.loads(download("config.json"))
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in tensors(download("model.safetensors")).items():
        if name.endswith("q_proj.weight"):
            weights = interleave_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_halves(weights, config["num_key_value_heads"])
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        assert gguf_name, name
        writer.add_tensor(gguf_name, weights if weights.ndim == 1 else weights.astype(np.float16))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
