# SPDX-License-Identifier: MIT
"""Classifies a photograph through the whole stack: compiler, driver and firmware, in QEMU.

The model is saved by plain torch.export.save. From there on only the `muntin` command
works on it, and PyTorch just supplies the result to compare with.
"""

import argparse
import contextlib
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SWIN_T = "microsoft/swin-tiny-patch4-window7-224"
PHOTOGRAPH = Path(__file__).with_name("chelsea.png")  # CC0, by Stefan van der Walt
TOLERANCE = 1e-3  # of the largest logit


@contextlib.contextmanager
def step(title: str, ticking: bool = True) -> Iterator[None]:
    """Say what is going on, with a running clock on a terminal."""
    started, done = time.monotonic(), threading.Event()
    ticking = ticking and sys.stderr.isatty()

    def tick() -> None:
        while not done.wait(1):
            print(f"\r{title} ... {time.monotonic() - started:.0f} s", end="", file=sys.stderr)

    print(f"{title} ...", end="" if ticking else "\n", file=sys.stderr, flush=True)
    clock = threading.Thread(target=tick, daemon=True)
    if ticking:
        clock.start()
    try:
        yield
    finally:
        done.set()
        if ticking:
            clock.join()
            print(file=sys.stderr)


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """transformers imports torchao where it is installed, which warns of its GPU libraries."""
    logging.disable(logging.WARNING)
    with step("Importing PyTorch"):
        yield
    logging.disable(logging.NOTSET)


def muntin(*arguments: str, folder: Path) -> str:
    """Run the command. It prints the cause of a failure itself."""
    done = subprocess.run(["muntin", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"\n{done.stderr}`muntin {arguments[0]}` failed.")
    return done.stdout


def load_model(name: str) -> tuple[Any, Any, bool]:
    """Return the model, its image processor, and whether its weights are trained ones."""
    import torch
    import transformers as hf

    try:
        model = hf.AutoModelForImageClassification.from_pretrained(
            name, attn_implementation="eager", dtype=torch.float32
        )
        return model.eval(), load_processor(name), True
    except OSError as error:
        cause = str(error).splitlines()[0]
        if name != SWIN_T:
            sys.exit(f"{name} cannot be loaded: {cause}")
    print(f"The weights of {name} cannot be downloaded: {cause}")
    print("Running the same architecture with seeded weights, so there are no labels to show.")
    torch.manual_seed(0)
    config: Any = hf.AutoConfig.for_model("swin", num_labels=1000, attn_implementation="eager")
    return hf.SwinForImageClassification(config).eval(), hf.ViTImageProcessorPil(), False


def load_processor(name: str) -> Any:
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(name, backend="pil")


def print_labels(logits: Any, labels: dict[int, str]) -> None:
    best = logits[0].softmax(-1).topk(min(5, len(labels)))
    for probability, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"{probability:7.1%}  {labels[index]}")
    print()


def demonstrate(name: str, folder: Path) -> None:
    with importing():
        import numpy as np
        import torch
        from PIL import Image
        from transformers import PreTrainedModel  # noqa: F401  the slow part
    with step(f"Fetching {name}", ticking=False):  # the download has its own progress bars
        model, processor, trained = load_model(name)
    pixels = processor(images=Image.open(PHOTOGRAPH), return_tensors="pt")["pixel_values"]
    np.save(folder / "pixels.npy", pixels.numpy())

    with step("Exporting"), torch.no_grad():
        expected = model(pixels).logits
        torch.export.save(torch.export.export(model, (pixels,)), folder / "model.pt2")
    with step("Compiling"):
        muntin("compile", "model.pt2", "-o", "model.mun", folder=folder)
    with step(f"Booting QEMU and running {PHOTOGRAPH.name}"):
        run = ("muntin", "run", "model.mun", "pixels.npy", "-o", "out", "--json")
        report = json.loads(muntin("vm", "--", *run, "--device=/dev/accel/accel0", folder=folder))

    logits = torch.from_numpy(np.load(folder / "out" / "0.npy"))
    difference = (logits - expected).abs().max().item()
    print()
    if trained:
        print_labels(logits, model.config.id2label)
    print(f"Device                   {report['device']}")
    print(f"Device cycles            {report['cycles']:,}")
    print(f"Share of peak            {report['peak_share']:.1%}")
    print(f"Difference from PyTorch  {difference:.1e}")
    if not difference <= TOLERANCE * expected.abs().max().item():
        sys.exit("The device disagrees with PyTorch.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=SWIN_T, help="a Hugging Face image classifier")
    name = parser.parse_args().model
    if not shutil.which("muntin"):
        sys.exit("The muntin command is not on PATH. `make demo` builds it and runs this.")
    with tempfile.TemporaryDirectory(prefix="muntin-demo-") as folder:
        demonstrate(name, Path(folder))


if __name__ == "__main__":
    main()
