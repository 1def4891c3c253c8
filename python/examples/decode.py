# SPDX-License-Identifier: MIT
"""Greedy decoding from a compiled file whose key and value cache stays on the device.

The model is compiled for one token a call. Its cache is a buffer that the graph writes,
so it becomes state of the .mun file, and a scatter kernel updates one row of it.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import muntin
import torch
import transformers as hf
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

NAME = "distilbert/distilgpt2"


def decode(step: Callable[..., torch.Tensor], prompt: list[int], count: int) -> list[int]:
    tokens = list(prompt)
    for position in range(len(prompt) + count - 1):
        token = torch.tensor([[tokens[position]]])
        logits = step(input_ids=token, cache_position=torch.tensor([position]))
        if position + 1 == len(tokens):
            tokens.append(int(logits[0, -1].argmax()))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="Alan Turing was a")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    arguments = parser.parse_args()

    tokenizer = hf.AutoTokenizer.from_pretrained(NAME)
    model = hf.AutoModelForCausalLM.from_pretrained(NAME).eval()
    prompt = tokenizer(arguments.prompt).input_ids or [tokenizer.bos_token_id]
    length = len(prompt) + arguments.tokens
    if not len(prompt) < length <= model.config.n_positions:
        parser.error(f"there is room for 1 to {model.config.n_positions - len(prompt)} tokens")
    greedy = hf.GenerationConfig(
        max_length=length, do_sample=False, eos_token_id=[], pad_token_id=0
    )
    expected = model.generate(torch.tensor([prompt]), greedy)[0].tolist()

    model.generation_config = hf.GenerationConfig(use_cache=True, cache_implementation="static")
    step = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=length)
    example = {"input_ids": torch.tensor([[0]]), "cache_position": torch.tensor([0])}
    with tempfile.TemporaryDirectory() as folder:
        muntin.compile(step, (), Path(folder, "decoder.mun"), example)
        decoder = muntin.load(Path(folder, "decoder.mun"))
    with muntin.profile(trace=False) as profile:
        tokens = decode(decoder, prompt, arguments.tokens)

    last = profile.runs[-1]
    print(tokenizer.decode(tokens))
    print(f"{last['cycles']:,} cycles a token, {last['kernels']['scatter']['count']} scatters")
    if tokens != expected:
        sys.exit(f"Eager PyTorch differs: {tokenizer.decode(expected)}")
    print(f"Eager PyTorch gives the same {arguments.tokens} tokens.")


if __name__ == "__main__":
    main()
