# SPDX-License-Identifier: MIT
"""An ordinary Hugging Face script for Swin-T. The one line with torch.compile moves it to Muntin.

Usage: classify.py [IMAGE]
"""

import sys
import time
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification

NAME = "microsoft/swin-tiny-patch4-window7-224"

image = Image.open(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("chelsea.png"))
processor = AutoImageProcessor.from_pretrained(NAME, backend="pil")
model = AutoModelForImageClassification.from_pretrained(NAME)
inputs = processor(images=image, return_tensors="pt")

model.forward = torch.compile(model.forward, backend="muntin", fullgraph=True)

with torch.no_grad():
    for call in ("Warm-up", "Timed"):
        start = time.perf_counter()
        logits = model(**inputs).logits
        print(f"{call} call: {time.perf_counter() - start:.2f} s")

print("Predicted class:", model.config.id2label[logits.argmax(-1).item()])
