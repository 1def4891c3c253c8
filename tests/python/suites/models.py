# SPDX-License-Identifier: MIT
"""Whole models at their published sizes, built from their configurations with no download."""

import torch
import transformers as hf


class FirstOutput(torch.nn.Module):
    """Call a model with named inputs and return its first output."""

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def calibrate(model, norms, inputs):
    """Give batch norms real statistics; with the defaults, the output forgets the input."""
    for norm in norms:
        norm.train().momentum = 1.0
        norm.bias.add_(1.0)  # keeps most activations linear, so rounding errors do not explode
    model(**{name: torch.randn(2, *x.shape[1:]) for name, x in inputs.items()})
    model.eval()


def prepare(model, **inputs):
    """Fresh models have zero biases and unit norms, which hide faults, so disturb every value."""
    model.eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter) * (0.1 if parameter.dim() == 1 else 0.02))
    norms = [m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)]
    if norms:
        calibrate(model, norms, inputs)
    return FirstOutput(model, tuple(inputs)).eval(), tuple(inputs.values())


def swin_tiny(shape=(1, 3, 224, 224), attention="eager"):
    config = hf.SwinConfig(num_labels=1000, attn_implementation=attention)
    model = hf.SwinForImageClassification(config)
    for name, parameter in model.named_parameters():
        if "relative_position_bias" in name:
            torch.nn.init.normal_(parameter)
    return prepare(model, pixel_values=torch.randn(shape))


def vit_base():
    model = hf.ViTForImageClassification(hf.ViTConfig(num_labels=1000))
    return prepare(model, pixel_values=torch.randn(1, 3, 224, 224))


def resnet50():
    model = hf.ResNetForImageClassification(hf.ResNetConfig(num_labels=1000))
    return prepare(model, pixel_values=torch.randn(1, 3, 224, 224))


def bert_base():
    mask = (torch.arange(128) < torch.tensor([[128], [77]])).long()
    ids = torch.randint(30000, (2, 128))
    return prepare(hf.BertModel(hf.BertConfig()), input_ids=ids, attention_mask=mask)


def gpt2():
    model = hf.GPT2LMHeadModel(hf.GPT2Config(use_cache=False))
    return prepare(model, input_ids=torch.randint(50000, (1, 48)))


CASES = {
    "swin_tiny": swin_tiny,
    "swin_tiny_sdpa": lambda: swin_tiny(attention="sdpa"),
    "swin_tiny_padded_batch": lambda: swin_tiny(shape=(2, 3, 250, 300)),
    "vit_base": vit_base,
    "resnet50": resnet50,
    "bert_base": bert_base,
    "gpt2": gpt2,
}
