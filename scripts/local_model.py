# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf", "huggingface-hub", "numpy"]
# ///
"""Serves SmolLM2-135M-Instruct on loopback while a command runs, for the tests that need a real model.

    uv run scripts/local_model.py uv run --all-extras pytest tests/providers/test_real_model.py

It needs `llama-server` on PATH (conda-forge: `llama.cpp=*=cpu*`). The command gets the model's base URL in
ROLECALL_TEST_MODEL. The weights are downloaded and converted once, into ~/.cache/rolecall.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rolecall", "smollm2-135m.gguf")


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name)).read_bytes()


def describe(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokenizer = json.loads(fetch("tokenizer.json"))
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def convert() -> None:
    config, raw = json.loads(fetch("config.json")), fetch("model.safetensors")
    FILE.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(FILE.with_suffix(".part"), "llama")
    describe(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    body = 8 + int.from_bytes(raw[:8], "little")
    for name, entry in json.loads(raw[8:body]).items():
        if name != "__metadata__":
            start, end = entry["data_offsets"]
            halves = np.frombuffer(raw, "<u2", (end - start) // 2, body + start)  # bfloat16: the top half of a float
            weights = (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
            if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
                weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            writer.add_tensor(names.get_name(name, (".weight",)), weights.astype("<f2" if weights.ndim > 1 else "<f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    FILE.with_suffix(".part").replace(FILE)


def main() -> int:
    if not FILE.exists():
        convert()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --n-predict 48 --temp 0 --threads 1 --no-cache-prompt"
    with subprocess.Popen(["llama-server", "--model", FILE, "--log-disable", *options.split()]) as server:
        try:
            for _ in range(600):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    return subprocess.call(
                        sys.argv[1:], env={**os.environ, "ROLECALL_TEST_MODEL": f"http://127.0.0.1:{port}/v1"}
                    )
                except urllib.error.URLError:
                    if server.poll() is not None:
                        break
                    time.sleep(0.1)
            sys.exit("llama-server did not start")
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
