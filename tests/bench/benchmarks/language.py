# SPDX-License-Identifier: MIT
"""SmolLM2-135M-Instruct as a decoder: its cycles, and the host's time and memory."""

import functools
import itertools

import muntin
import torch
import transformers as hf
from timing import beside, figures_of, in_mebibytes, in_turn, timed
from workloads import table, verdict

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = 16  # tokens; the rest of the text goes one at a time
TEXT = (
    "The ferry leaves the island twice a day, at dawn and just before dark. In winter the crossing "
    "can take three hours, because the captain must keep close to the shore until he has passed "
    "the lighthouse. Most of the passengers are farmers, who bring cheese and wool to the market "
    "and go home with flour, diesel and the week's letters."
)
TARGETS = {None: 4_600_000, "int8": 2_450_000, "int4": 1_800_000}

# VmHWM is of this program alone, while getrusage() would start from the parent's peak.
GENERATE = """
import sys, torch, transformers as hf
model = hf.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32).eval()
model.forward = torch.compile(model.forward, backend="muntin", options={"precision": "bf16"})
model.generate(torch.tensor([[504, 3575, 282]]), min_new_tokens=64, max_new_tokens=64)
print(*(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if "VmHWM" in line))
"""


@functools.cache
def _model():
    model = hf.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    return model.eval().requires_grad_(False), hf.AutoTokenizer.from_pretrained(NAME)(
        TEXT
    ).input_ids


def _decoder(workloads, weights):
    path = workloads.folder / f"smol-{weights}.mun"
    if not path.exists():
        muntin.compile_decoder(_model()[0], path, precision="bf16", weights=weights)
    return muntin.Decoder(path, device="sim", check_races=True), path.stat().st_size


def _feed(decoder, tokens):
    with muntin.profile(trace=False) as profile:
        logits = decoder.feed(tokens)
    return logits, sum(run["cycles"] for run in profile.runs), profile.runs[-1]


@table
def tokens(workloads):
    yield "Weights", "File", "Cycles a token", "Share of the bus", "Divergence", "Target"
    model, text = _model()
    wanted = model(torch.tensor([text])).logits[0, PROMPT - 1 :].double().log_softmax(1)
    for weights, target in TARGETS.items():
        decoder, size = _decoder(workloads, weights)
        runs = [_feed(decoder, text[:PROMPT]), *(_feed(decoder, [t]) for t in text[PROMPT:])]
        got = torch.stack([run[0] for run in runs]).double().log_softmax(1)
        divergence = (wanted.exp() * (wanted - got)).sum(1).mean()
        _, cycles, report = runs[-1]
        stored = model.num_parameters() * {None: 2, "int8": 1, "int4": 0.5 + 2 / 32}[weights]
        share = stored / report["hardware"]["bandwidth"] / cycles
        goal = verdict(f"{target:,}", cycles <= target)
        figures = in_mebibytes(size), f"{cycles:,}", f"{share:.1%}", f"{divergence:.4f}"
        yield weights or "bf16", *figures, goal


@table
def lengths(workloads):
    yield "Work in bf16", "Cycles", "Target"
    text = list(itertools.islice(itertools.cycle(_model()[1]), 2000))
    decoder, _ = _decoder(workloads, None)
    cycles = _feed(decoder, text[:256])[1]
    yield "A prompt of 256 tokens", f"{cycles:,}", verdict("10,000,000", cycles <= 10_000_000)
    decoder.feed(text[256:-1])
    cycles = _feed(decoder, text[-1:])[1]
    yield "Token 2,000", f"{cycles:,}", verdict("5,700,000", cycles <= 5_700_000)
    for work, options in (
        ("Choosing greedily", {}),
        ("Sampling", {"temperature": 1, "top_p": 0.9}),
    ):
        with muntin.profile(trace=False) as profile:
            next(decoder.generate(**options))
        yield work, f"{profile.runs[-1]['cycles']:,}", ""


@table
def host(workloads):
    yield "On the host", "Muntin", "Peer", "Peer's figure", "Ratio", "Target"
    model, text = _model()
    _decoder(workloads, None)
    decoder = muntin.Decoder(workloads.folder / "smol-None.mun", device="sim")
    decoder.feed(text)
    cache = model(torch.tensor([text])).past_key_values
    ours, eager = in_turn(
        lambda: timed(lambda: decoder.feed(text[:1]), 5),
        lambda: timed(lambda: model(torch.tensor([text[:1]]), past_key_values=cache), 5),
    )
    yield beside("A token in bf16", ours, "Eager PyTorch in fp32", eager, 2)
    (peak,) = figures_of(GENERATE, NAME)
    work = "Peak memory of `generate` for 64 tokens, under `torch.compile`"
    yield beside(work, peak, "2 GB", 2e9, 1, in_mebibytes)
