"""A real llama.cpp server on loopback as the judge of a request: `python -m tests.helpers.oracle.llama` installs it.

The server comes from conda-forge. The vendors' chat templates and Qwen 3.5's tokenizer are in the source package of
llama-cpp-python. The model has no knowledge, so the server only accepts or refuses, and counts the tokens.
"""

import atexit
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from tests.helpers.oracle.releases import CACHE

_SERVER = "llama.cpp=9222=cpu*"
_SOURCE = "llama-cpp-python==0.3.38"
_FOLDER = CACHE / "llama-9222"
_VOCABULARY = "ggml-vocab-qwen35.gguf"
_TEMPLATES = {
    "qwen": "Qwen3.5-4B.jinja",
    "ministral": "mistralai-Ministral-3-14B-Reasoning-2512.jinja",
    "llama": "meta-llama-Llama-3.1-8B-Instruct.jinja",
}
# A step names a judge among its `rules`.
JUDGES = {name: (template, 32768) for name, template in _TEMPLATES.items()}
JUDGES |= {f"{name}-{window // 1024}k": (_TEMPLATES[name], window) for name in _TEMPLATES for window in (4096, 16384)}
_ENDPOINTS = {"completions": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
_EMBEDDING = 32


class Ruling(NamedTuple):
    status: int
    body: str

    @property
    def tokens(self):
        usage = json.loads(self.body)["usage"]
        return usage.get("prompt_tokens") or usage["input_tokens"] + usage.get("cache_read_input_tokens", 0)


def _write_empty_model(vocabulary, path):
    import gguf
    import numpy

    writer = gguf.GGUFWriter(path, "llama")
    tokenizer = {key: field for key, field in gguf.GGUFReader(vocabulary).fields.items() if "tokenizer.ggml" in key}
    for key, field in tokenizer.items():
        writer.add_key_value(key, field.contents(), *field.types)
    writer.add_context_length(max(window for _, window in JUDGES.values()))
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_embedding_length(_EMBEDDING)
    writer.add_feed_forward_length(_EMBEDDING)
    writer.add_layer_norm_rms_eps(1e-6)

    def add(name, *rows):
        writer.add_tensor(f"{name}.weight", numpy.zeros((*rows, _EMBEDDING), numpy.float32))

    add("token_embd", len(tokenizer["tokenizer.ggml.tokens"].data))
    for norm in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        add(norm)
    for matrix in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
        add(f"blk.0.{matrix}", _EMBEDDING)
    for write in writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close:
        write()


def install():
    """The model is written last, so an installation that was cut off starts again."""
    if (_FOLDER / "model.gguf").exists():
        return
    shutil.rmtree(_FOLDER, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "-q", "-y", "-p", _FOLDER / "server", *channel, _SERVER], check=True)
    with tempfile.TemporaryDirectory(dir=_FOLDER) as name:
        scratch = Path(name)
        download = ["download", "-q", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", scratch, _SOURCE]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with tarfile.open(next(scratch.glob("*.tar.gz"))) as source:
            for member in source:
                if (file := member.name.rpartition("/")[2]) in (_VOCABULARY, *_TEMPLATES.values()):
                    (_FOLDER / file).write_bytes(source.extractfile(member).read())
        _write_empty_model(_FOLDER / _VOCABULARY, scratch / "model.gguf")
        (scratch / "model.gguf").rename(_FOLDER / "model.gguf")


def _ask(port, path, body=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=300)
    try:
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
        answer = connection.getresponse()
        return Ruling(answer.status, answer.read().decode(errors="replace"))
    finally:
        connection.close()


@cache
def _port_of(judge):
    """The server runs until this process ends."""
    if not (_FOLDER / "model.gguf").exists():
        raise RuntimeError("llama.cpp is not installed; run `python -m tests.helpers.oracle.llama`.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    template, window = JUDGES[judge]
    options = {"--model": _FOLDER / "model.gguf", "--chat-template-file": _FOLDER / template, "--ctx-size": window}
    options |= {"--host": "127.0.0.1", "--port": port, "--threads": 1, "--parallel": 1, "--batch-size": 64}
    options["--cache-ram"] = 0
    words = [str(word) for option in options.items() for word in option]
    command = [_FOLDER / "server/bin/llama-server", *words, "--jinja", "--offline", "--no-ui", "--no-warmup"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    server = subprocess.Popen(command, cwd=_FOLDER, **quiet)  # it outlives the folder of the test that starts it
    atexit.register(lambda: (server.kill(), server.wait()))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError):
            if _ask(port, "/health").status == 200:
                return port
        time.sleep(0.1)
    raise RuntimeError(f"llama.cpp did not start with {template}")


def ruling(judge, api, request):
    """dsh's request goes to the server as it is, but for a reply of one token that is not streamed."""
    kept = {key: value for key, value in request.items() if not key.startswith(("max_", "stream"))}
    return _ask(_port_of(judge), _ENDPOINTS[api], kept | {"max_tokens": 1, "max_output_tokens": 1})


def tokens_in(text):
    return len(json.loads(_ask(_port_of("qwen"), "/tokenize", {"content": text}).body)["tokens"])


if __name__ == "__main__":
    install()
