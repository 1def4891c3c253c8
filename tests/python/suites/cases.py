# SPDX-License-Identifier: MIT
"""Acceptance cases: small inference graphs that must match eager PyTorch.

Each case returns (module_or_function, example_inputs). Seed torch's global
generator before calling a case. Some cases write to their inputs or buffers,
so build the case afresh for every run that is to be compared.
"""

from collections.abc import Callable

import torch
import torch.ao.quantization.fx._decomposed  # registers torch.ops.quantized_decomposed
import torch.nn.functional as F
from torch import nn

CASES: dict[str, Callable[[], tuple[Callable, tuple]]] = {}


def case(build):
    if build.__name__ in CASES:
        raise ValueError(f"duplicate case: {build.__name__}")
    CASES[build.__name__] = build
    return build


def _for_inference(module):
    return module.eval().requires_grad_(False)


# In-place writes through views


@case
def stepped_slice_write_with_uneven_span():
    """A stepped slice whose span is not a multiple of its step still gets its last element."""

    def fn(x, columns, row):
        out = x * 2
        out[:, 1:-2:3] = columns
        out[3:4:2] = row
        return out

    return fn, (torch.randn(5, 10), torch.randn(5, 3), torch.randn(1, 10))


@case
def select_writes_into_fresh_zeros():
    """Writes through positive and negative integer indices all land in a tensor made in
    the graph."""

    def fn(a, b):
        out = torch.zeros(3, 4, 5)
        out[1] = a
        out[:, -1] = b
        out[-1, 0, -2] = a.sum()
        return out

    return fn, (torch.randn(4, 5), torch.randn(3, 5))


@case
def overlapping_shift_within_input():
    """Moving part of an input onto an overlapping part of itself reads only the old values."""

    def fn(history, newest):
        history[:, 2:] = history[:, :-2].clone()
        history[:, :2] = newest
        return history.sum(dim=-1)

    return fn, (torch.randn(2, 9, 4), torch.randn(2, 2, 4))


@case
def input_overwritten_through_its_transpose():
    """Writing values computed from an input through its transposed view reads only the
    old values."""

    def fn(grid, gain):
        scaled = grid * gain
        grid.transpose(0, 2).copy_(scaled)
        return grid[1] + 1

    return fn, (torch.randn(6, 3, 6), torch.randn(6))


@case
def kv_cache_buffers_updated_at_positions():
    """Cache buffers written along the sequence axis are read back in the same call and
    stay updated."""

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("keys", torch.randn(2, 3, 10, 8))
            self.register_buffer("values", torch.randn(2, 3, 10, 8))

        def forward(self, q, k, v, positions):
            self.keys.index_copy_(2, positions, k)
            self.values.index_copy_(2, positions, v)
            visible = torch.arange(10) <= positions[:, None]
            return F.scaled_dot_product_attention(q, self.keys, self.values, attn_mask=visible)

    q, k, v = (torch.randn(2, 3, 2, 8) for _ in range(3))
    return _for_inference(Decoder()), (q, k, v, torch.tensor([5, 6]))


@case
def input_updated_through_chains_of_slice_and_select():
    """Writes through mixed slices, negative bounds and an ellipsis land in the input, in order."""

    def fn(x):
        x[:5, 0, 5:] = x[:5, 0, 5:] + 1
        x[5:-1, -1, :] = x[5:-1, -1, :] * 2
        x[:5] = x[:5] - 3
        x[0:5, ..., -1] = x[0:5, ..., -1] + 4
        return x

    return fn, (torch.randn(10, 10, 10),)


@case
def slice_filled_from_a_run_time_scalar_tensor():
    """A slice is filled from a zero-dimensional tensor whose value is known only at run time."""

    def fn(x, level):
        out = x.clone()
        out[:, -7:-3, :-7].fill_(level.sum())
        return out

    return fn, (torch.randn(1, 14, 14, 1), torch.randn(3))


# Scatter and index_put


@case
def index_put_accumulates_duplicates():
    """With accumulate=True every update to a repeated position is added to the existing value."""

    def fn(canvas, rows, cols, amounts):
        return canvas.index_put((rows, cols), amounts, accumulate=True)

    rows = torch.tensor([3, 1, 3, 0, 3, 1, 2])
    cols = torch.tensor([2, 4, 2, 0, 2, 4, 4])
    return fn, (torch.randn(4, 6), rows, cols, torch.randn(7))


@case
def index_put_with_separated_indices_and_broadcast():
    """Index tensors separated by a slice put their axis first, and the values broadcast
    to that shape."""

    def fn(x, first, last, values):
        out = x.clone()
        out[:, first, :, last] = values
        return out

    first, last = torch.tensor([4, 0, 2]), torch.tensor([1, 5, 1])
    return fn, (torch.randn(3, 5, 4, 6), first, last, torch.randn(3, 1, 4))


@case
def negative_tensor_indices_wrap():
    """Negative entries of an index tensor count from the end, for reads and for writes."""

    def fn(table, read_at, write_at):
        picked = table[read_at]
        return picked, table.index_put((write_at,), picked * 10)

    read_at, write_at = torch.tensor([-7, 3, -1, -3]), torch.tensor([-1, 1, -4, -7])
    return fn, (torch.randn(7, 3), read_at, write_at)


@case
def boolean_mask_assignment():
    """Assignment under a boolean mask works for a full-rank mask and for a mask over
    leading axes."""

    def fn(x, padded, filler):
        out = x.clone()
        out[x < -0.5] = 3.0
        out[padded] = filler
        return out

    padded = torch.tensor([[False, True, False, True], [False, False, True, False]])
    return fn, (torch.randn(2, 4, 5), padded, torch.randn(5))


@case
def scatter_amax_with_and_without_self():
    """include_self=False ignores the old value at written positions and keeps it at the others."""

    def fn(base, index, src):
        without = base.scatter_reduce(1, index, src, "amax", include_self=False)
        within = base.scatter_reduce(1, index, src, "amax", include_self=True)
        return without, within

    index = torch.tensor([[0, 3, 3, 0, 3], [5, 1, 1, 2, 5]])
    return fn, (torch.rand(2, 6) + 1, index, -torch.rand(2, 5) - 1)


# Window attention


@case
def roll_with_negative_dims_and_long_shifts():
    """Roll takes negative axes and reduces shifts longer than the axis modulo its length."""

    def fn(x):
        return torch.roll(x, (-9, 13), (1, -1)), torch.roll(x, -2, -2)

    return fn, (torch.randn(2, 7, 6, 5),)


@case
def shifted_windows_with_mask_built_by_slice_fills():
    """Padded, shifted window attention works with a region mask built by filling slices
    with scalars."""
    size, shift = 4, 2

    def to_windows(t):
        n, h, w, c = t.shape
        tiles = t.reshape(n, h // size, size, w // size, size, c).transpose(2, 3)
        return tiles.reshape(n, -1, size * size, c)

    def fn(x):
        n, h, w, c = x.shape
        x = F.pad(x, (0, 0, 0, -w % size, 0, -h % size))
        full_h, full_w = x.shape[1:3]
        region = x.new_zeros(1, full_h, full_w, 1)
        region[:, -shift:] = 1
        region[:, :, -shift:] = 2
        region[:, -shift:, -shift:].fill_(torch.tensor(3.0))
        labels = to_windows(region)
        tokens = to_windows(x.roll((-shift, -shift), (1, 2)))
        scores = tokens @ tokens.mT / c
        scores = scores.masked_fill(labels != labels.mT, float("-inf"))
        mixed = scores.softmax(-1) @ tokens
        mixed = mixed.reshape(n, full_h // size, full_w // size, size, size, c).transpose(2, 3)
        mixed = mixed.reshape(n, full_h, full_w, c).roll((shift, shift), (1, 2))
        return mixed[:, :h, :w]

    return fn, (torch.randn(2, 7, 10, 6),)


@case
def relative_position_bias_shared_by_windows():
    """A per-head bias looked up in a table is broadcast over windows, under a non-default scale."""

    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            row, col = torch.arange(6) // 3, torch.arange(6) % 3
            offset = (row[:, None] - row + 1) * 5 + (col[:, None] - col + 2)
            self.register_buffer("offset", offset)
            self.table = nn.Parameter(torch.randn(15, 3))

        def forward(self, q, k, v):
            bias = self.table[self.offset].permute(2, 0, 1)[None]
            return F.scaled_dot_product_attention(q, k, v, attn_mask=bias, scale=0.7)

    return _for_inference(Attention()), tuple(torch.randn(4, 3, 6, 8) for _ in range(3))


@case
def attention_with_fully_masked_rows():
    """A query that may see no key gives zeros, not NaN, under both boolean and -inf masks."""

    def fn(q, k, v, allowed):
        additive = torch.where(allowed, 0.0, float("-inf"))
        return (
            F.scaled_dot_product_attention(q, k, v, attn_mask=allowed),
            F.scaled_dot_product_attention(q, k, v, attn_mask=additive),
        )

    allowed = torch.arange(7) < torch.tensor([3, 0, 7, 1, 0])[:, None]
    q, k, v = torch.randn(2, 2, 5, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    return fn, (q, k, v, allowed)


@case
def causal_attention_with_fewer_queries_than_keys():
    """The causal mask starts at the first key even when there are fewer queries than keys."""

    def fn(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    return fn, (torch.randn(2, 2, 3, 8), torch.randn(2, 2, 11, 8), torch.randn(2, 2, 11, 8))


# Layout


@case
def uneven_pad_between_convolutions():
    """Channel, height and width padding between two convolutions each stay on their own axis."""

    def fn(x, first, second):
        y = F.pad(F.conv2d(x, first), (2, 0, 1, 3, 0, 1), value=0.25)
        return F.conv2d(y, second)

    return fn, (torch.randn(2, 3, 7, 9), torch.randn(4, 3, 3, 3) / 4, torch.randn(2, 5, 2, 2) / 4)


@case
def axis_arguments_between_convolutions():
    """amax, softmax, mean and cat between convolutions keep their axes when all extents
    are equal."""

    def fn(x, first, second):
        y = F.conv2d(x, first, padding=1)
        parts = [y - y.amax(-1, keepdim=True), y.softmax(1), y * y.mean(2, keepdim=True)]
        return F.conv2d(torch.cat(parts, -3), second)

    return fn, (torch.randn(2, 3, 5, 5), torch.randn(5, 3, 3, 3) / 4, torch.randn(4, 15, 1, 1) / 4)


@case
def affine_group_norm_between_convolutions():
    """Group norm between convolutions groups the channels and applies a large per-
    channel affine."""
    norm = nn.GroupNorm(3, 6)
    nn.init.uniform_(norm.weight, 2.0, 8.0)
    nn.init.uniform_(norm.bias, -8.0, 8.0)
    model = nn.Sequential(nn.Conv2d(3, 6, 3), norm, nn.Conv2d(6, 4, 1))
    return _for_inference(model), (torch.randn(2, 3, 8, 7),)


@case
def grouped_transposed_convolution():
    """A grouped, strided transposed convolution honours its padding and output padding per axis."""
    model = nn.ConvTranspose2d(
        4, 6, (3, 4), stride=(2, 3), padding=(1, 2), output_padding=(1, 0), groups=2
    )
    return _for_inference(model), (torch.randn(2, 4, 5, 4),)


@case
def average_pool_ceil_mode_divisors():
    """With ceil_mode the overhang never counts in the divisor, and padding counts only
    on request."""

    def fn(x):
        return (
            F.avg_pool2d(x, 3, 2, 0, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        )

    return fn, (torch.randn(2, 3, 6, 8) + 2,)


@case
def per_channel_quantisation_between_convolutions():
    """Per-channel scales stay on the channel axis when all extents are equal."""
    ops = torch.ops.quantized_decomposed

    def fn(x, first, second, scales, zeros):
        args = (scales, zeros, 1, -128, 127, torch.int8)
        levels = ops.quantize_per_channel(F.conv2d(x, first, padding=1), *args)
        return levels, F.conv2d(ops.dequantize_per_channel(levels, *args), second)

    # Small integers keep the first convolution exact, so no level depends on summation order.
    x = torch.randint(-4, 5, (2, 3, 4, 4)).float()
    first = torch.randint(-2, 3, (4, 3, 3, 3)).float()
    scales, zeros = torch.tensor([0.125, 0.5, 2.0, 4.0]), torch.tensor([0, -3, 5, 1])
    return fn, (x, first, torch.randn(2, 4, 1, 1), scales, zeros)


@case
def batch_norm_reflection_pad_and_upsample_between_convolutions():
    """Batch norm, uneven reflection padding and nearest upsampling each act on their own axes."""
    norm = nn.BatchNorm2d(5)
    for statistic in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(statistic, 0.5, 2.0)
    pad, grow = nn.ReflectionPad2d((1, 3, 2, 0)), nn.Upsample(scale_factor=(2, 3))
    model = nn.Sequential(nn.Conv2d(3, 5, 3), norm, pad, grow, nn.Conv2d(5, 2, 3))
    return _for_inference(model), (torch.randn(2, 3, 7, 7),)


# Dtypes and scalars


@case
def int64_division_beyond_float_precision():
    """Integer division and remainder stay exact for values that float32 and float64 cannot hold."""

    def fn(n, d):
        return n // d, n % d, n + 1

    n = torch.tensor([2**24 + 1, 2**31 + 11, -(2**40) - 3, 2**53 + 1, 2**60 + 7])
    return fn, (n, torch.tensor([1, 3, 7, 1, 5]))


@case
def division_and_remainder_with_mixed_signs():
    """Floor division and remainder round down, while truncating division and fmod round
    toward zero."""

    def fn(a, b):
        truncated = torch.div(a, b, rounding_mode="trunc")
        return a // b, a % b, truncated, torch.fmod(a, b), (a * 0.5) % b

    return fn, (torch.tensor([[-11], [-6], [-1], [0], [5], [13]]), torch.tensor([-4, -3, 2, 5]))


@case
def python_scalars_promote_integer_and_bool_tensors():
    """A Python scalar of a higher kind widens an integer or bool tensor instead of
    being truncated."""

    def fn(counts, flags):
        return counts * 0.25, counts >= 2.5, counts / 4, flags + 2, flags * 1.5, flags + flags

    counts = torch.tensor([-5, 0, 2, 3, 9], dtype=torch.int32)
    return fn, (counts, torch.tensor([True, False, False, True, True]))


@case
def concatenation_with_empty_tensors():
    """Concatenation skips a one-dimensional empty tensor and a slice of length zero."""

    def fn(nothing, x):
        return torch.cat([nothing, x, x[:, 4:], x + 1], dim=-2), x[:, 4:].sum(1)

    return fn, (torch.zeros(0), torch.randn(2, 4, 3))


# Outputs


@case
def same_tensor_returned_twice():
    """A value returned in two positions fills both, without moving the outputs around it."""

    def fn(x, w):
        y = x @ w
        return y, y.relu(), y, y.sum()

    return fn, (torch.randn(3, 5), torch.randn(5, 4))


@case
def input_and_its_view_returned():
    """An input and a view of it can be returned beside a computed value, and still
    alias the input."""

    def fn(x, y):
        return y, x * y, x.t()[1:]

    return fn, (torch.randn(3, 4), torch.randn(4))


@case
def none_and_constant_outputs_after_mutation():
    """None and Python constants keep their output positions in a graph that also
    mutates an input."""

    def fn(total, x):
        total.add_(x.sum(0))
        return None, x - total, 12, None, 0.5

    return fn, (torch.randn(4), torch.randn(3, 4))
