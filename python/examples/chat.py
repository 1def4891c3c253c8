# SPDX-License-Identifier: MIT
"""A conversation with a language model through the driver in QEMU.

The host has the tokenizer and the chat template. One `muntin generate` in one guest serves every
turn: it is sent the whole conversation each time, and computes only what is not in its cache.
"""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from demo import importing, step

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CYCLES_A_SECOND = 1e9


def cache_path(arguments: argparse.Namespace, config: Any) -> Path:
    """A name that changes with the model's files, the options, and the compiler."""
    import muntin

    package = Path(muntin.__file__).parent
    sources = [*package.glob("*.py"), *package.parent.glob(".muntin*/libmuntin-compiler.so*")]
    digest = hashlib.sha256(repr((arguments.weights, arguments.context)).encode())
    for path in sorted(sources):
        digest.update(path.read_bytes())
    if Path(arguments.model).is_dir():
        files = sorted(Path(arguments.model).resolve().iterdir())
        digest.update(repr([(f, f.stat().st_size, f.stat().st_mtime_ns) for f in files]).encode())
    else:
        digest.update(repr((arguments.model, getattr(config, "_commit_hash", None))).encode())
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("MUNTIN_CACHE") or home / "muntin") / "decoders"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{Path(arguments.model).resolve().name}-{digest.hexdigest()[:16]}.mun"


def prepare(arguments: argparse.Namespace) -> tuple[Any, Path]:
    """The tokenizer, and the decoder, which is compiled if the cache lacks it."""
    with importing():
        import muntin
        import torch
        import transformers.modeling_utils  # noqa: F401  the slow part
        from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
    try:
        tokenizer = AutoTokenizer.from_pretrained(arguments.model)
        path = cache_path(arguments, AutoConfig.from_pretrained(arguments.model))
        if path.exists():
            return tokenizer, path
        with step(f"Fetching {arguments.model}", ticking=False):  # it has its own progress bars
            model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    except (OSError, ValueError) as error:
        sys.exit(f"{arguments.model} cannot be loaded: {str(error).splitlines()[0]}")

    with contextlib.ExitStack() as current:

        def begin(title: str) -> None:
            current.close()
            current.enter_context(step(title.capitalize()))

        options = {"precision": "bf16", "weights": arguments.weights}
        try:
            muntin.compile_decoder(
                model, path, context=arguments.context, progress=begin, **options
            )
        except (muntin.Error, ValueError, OSError) as error:
            sys.exit(f"\n{error}")
    print(f"The decoder is kept in {path}", file=sys.stderr)
    return tokenizer, path


class Conversation:
    """The turns so far, and the `muntin generate` that continues them."""

    def __init__(self, tokenizer: Any, context: int, process: subprocess.Popen[str]) -> None:
        self._tokenizer, self._context, self._process = tokenizer, context, process
        self.messages: list[dict[str, str]] = []

    def _encode(self, messages: list[dict[str, str]]) -> list[int]:
        """A model with no chat template just continues the text."""
        if not self._tokenizer.chat_template:
            return list(self._tokenizer("\n".join(m["content"] for m in messages)).input_ids)
        encoded = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True
        )
        return list(encoded["input_ids"])

    def _replies(self, tokens: list[int]) -> Iterator[dict[str, Any]]:
        assert self._process.stdin
        assert self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(",".join(map(str, tokens)), file=self._process.stdin, flush=True)
        yield from map(json.loads, self._process.stdout)
        sys.exit("\n`muntin generate` has ended.")  # it has said why

    def ask(self, question: str) -> bool:
        """Print the answer as it comes. Returns whether the context had room for all of it."""
        import torch
        from transformers import TextStreamer

        messages = [*self.messages, {"role": "user", "content": question}]
        tokens = self._encode(messages)
        if len(tokens) >= self._context:
            print(
                f"The context is full: it has room for {self._context:,} tokens, "
                f"and the conversation with this question has {len(tokens):,}.",
                file=sys.stderr,
            )
            return False
        streamer = TextStreamer(self._tokenizer, skip_special_tokens=True)
        for reply in self._replies(tokens):
            if "token" not in reply:
                break
            streamer.put(torch.tensor([reply["token"]]))
        streamer.end()
        text = self._tokenizer.decode(reply["tokens"], skip_special_tokens=True)
        self.messages = [*messages, {"role": "assistant", "content": text}]

        cycles = reply["token_cycles"]
        print(
            f"[{len(reply['tokens'])} tokens on {reply['device']}: {cycles:,} cycles a token, "
            f"{CYCLES_A_SECOND / cycles:,.0f} tokens a second at 1 GHz]"
        )
        if reply["stop"] == "context":
            print(f"The context of {self._context:,} tokens is full.", file=sys.stderr)
        elif reply["stop"] == "limit":
            print("The answer was cut short by --max-new.", file=sys.stderr)
        return bool(reply["stop"] != "context")


def converse(conversation: Conversation) -> None:
    print("Ask something. /new starts a new conversation, and Ctrl-D ends.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            question = input("\n> " if sys.stdin.isatty() else "").strip()
            if question == "/new":
                conversation.messages = []
            elif question and not conversation.ask(question):
                print("Type /new to start again.", file=sys.stderr)


def chat(arguments: argparse.Namespace) -> bool:
    tokenizer, path = prepare(arguments)
    inspected = subprocess.check_output(["muntin", "inspect", "--json", path])
    context = json.loads(inspected)["metadata"]["decoder"]["context"]
    command = ["muntin", "generate", str(path.resolve()), "--tokens=-", "--stream"]
    command += [f"--max-new={arguments.max_new}", f"--temperature={arguments.temperature}"]
    if arguments.sim:
        command += ["--device=sim"]
    else:
        print("Booting QEMU ...", file=sys.stderr)
        command = ["muntin", "vm", "--", *command, "--device=/dev/accel/accel0"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        conversation = Conversation(tokenizer, context, process)
        try:
            if arguments.prompt:
                return conversation.ask(arguments.prompt)
            converse(conversation)
        except BaseException:
            process.terminate()
            raise
    return not process.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=SMOL, help="a Hugging Face causal language model")
    parser.add_argument("--prompt", help="ask this one question, and exit")
    parser.add_argument("--weights", choices=["int8", "int4"], help="by default bfloat16")
    parser.add_argument("--context", type=int, help="tokens; by default 2,048")
    parser.add_argument("--max-new", type=int, default=512, help="tokens in an answer")
    parser.add_argument("--temperature", type=float, default=0, help="by default greedy")
    parser.add_argument("--sim", action="store_true", help="use the device model with no guest")
    arguments = parser.parse_args()
    if arguments.max_new < 1:
        parser.error("--max-new is 1 or more")
    if not shutil.which("muntin"):
        sys.exit("The muntin command is not on PATH. `make chat` builds it and runs this.")
    try:
        sys.exit(0 if chat(arguments) else 1)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
