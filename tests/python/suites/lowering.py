# SPDX-License-Identifier: MIT
"""Corners of the compiler's own lowering that neither the cases nor the operator database reach.

Each returns (module_or_function, example_inputs), and goes through a plain .pt2 file.
"""

import torch
import torch.nn.functional as F
from torch import nn

CASES = {}
GRID_MODES = "bilinear", "nearest", "bicubic"


def case(build):
    CASES[build.__name__] = build
    return build


@case
def grad_mode_and_autocast_wrappers():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            # Small integers are exact in bfloat16, and a third of one is not.
            self.weight = nn.Parameter(torch.randint(-3, 4, (5, 4)).float())

        def forward(self, x):
            with torch.no_grad():
                x = x + 1
            with torch.autocast("cpu", dtype=torch.bfloat16):
                low = F.linear(x / 3, self.weight)
                with torch.autocast("cpu", enabled=False):
                    full = F.linear(x / 3, self.weight)
                return low, low + 1, full, low.prod(1)

    return Model(), (torch.randint(-4, 5, (3, 4)).float(),)


@case
def weights_that_share_a_storage():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            block = torch.randn(6, 8)
            self.table = nn.Embedding(6, 8, _weight=block)
            self.head = nn.Linear(8, 6, bias=False)
            self.head.weight = self.table.weight
            self.corner = nn.Parameter(block[1:5:2, 2:].t())
            self.spread = nn.Parameter(block[0, :1].expand(2))

        def forward(self, ids):
            return self.head(self.table(ids)) @ self.corner + self.spread

    return Model().requires_grad_(False), (torch.tensor([5, 0, 3]),)


@case
def a_weight_sees_writes_to_its_base():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("base", torch.randn(6))
            self.part = nn.Parameter(self.base[2:5], requires_grad=False)

        def forward(self, x):
            self.base.add_(1)
            return x + self.part

    return Model(), (torch.randn(3),)


@case
def contiguous_reshape_and_to_alias_as_in_eager():
    def fn(x):
        y = x * 2
        turned = y.t() + 1  # keeps the transposed strides
        y.contiguous().add_(1)
        y.t().contiguous().add_(10)
        y.t().reshape(-1).add_(100)
        turned.t().reshape(-1).add_(1000)
        y.to(torch.float32).mul_(2)
        y.to(torch.float64).mul_(3)
        return y, turned

    return fn, (torch.randn(3, 4),)


@case
def channels_last_input_is_viewed_and_written():
    def fn(x):
        x.permute(0, 2, 3, 1).view(-1)[::5] = 7
        return x.as_strided((4, 2), (3, 1), 2) + 1

    return fn, (torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last),)


@case
def bits_seen_as_another_type():
    def fn(x):
        y = x.clone()
        y.view(torch.int32).bitwise_and_(0x7FFFFFFF)
        return y + 0, x.view(torch.uint8)[:, 3::4] + 0, x.view(torch.int64) >> 3

    return fn, (torch.randn(3, 4),)


@case
def views_at_a_run_time_position():
    def fn(cache, position, row):
        before = cache[:, position]
        old = before.clone()
        cache[:, position] = row
        cache[:, position][position - 5].mul_(2)
        return old, before + 1, before.t().reshape(-1) * 1

    return fn, (torch.randn(3, 7, 4), torch.tensor(4), torch.randn(3, 4))


@case
def window_at_a_run_time_start():
    def fn(x, start):
        first = start.item()
        torch._check(first >= 0)
        torch._check(first <= 6)
        x.narrow(1, first, 3).add_(1)
        return x.narrow(1, first, 3).sum(1)

    return fn, (torch.randn(2, 9), torch.tensor(5))


@case
def numbers_that_depend_on_data():
    def fn(x, n):
        k = n.item()
        n.add_(1)
        return x * k, x + (k * 3 - 1) // 2, torch.full((2,), k % 4), x.clamp(max=x.mean().item())

    return fn, (torch.randn(5), torch.tensor(-7))


@case
def mask_assignment_with_a_row_for_each():
    def fn(x, mask, rows, columns):
        a, b, c = x.clone(), x.clone(), x.clone()
        a[mask] = rows
        b[mask, columns] = rows[:, 0]
        c.index_put_((mask,), rows, accumulate=True)
        return a, b, c

    mask = torch.tensor([True, False, False, True, True])
    return fn, (torch.randn(5, 4), mask, torch.randn(3, 4), torch.tensor([2, -1, 0]))


@case
def updates_under_masks_of_unknown_count():
    def fn(x, rows, columns):
        a, b, c, d = x.clone(), x.clone(), x.clone(), x.clone()
        a[x > 0] += 1
        b[x > 100] *= 2
        c[rows, columns] = 9.0
        d[:, columns] = x[:, :1]
        return a, b, c, d

    rows, columns = torch.tensor([False, True, True]), torch.tensor([False, True, False, True])
    return fn, (torch.randn(3, 4), rows, columns)


@case
def results_whose_size_depends_on_data():
    def fn(x):
        return (
            x.nonzero(),
            (x > 9).nonzero(),
            x[x > 0] * 2,
            x[x[:, 0] != 0],
            torch.where(x < 0)[1] + 1,
        )

    return fn, (torch.tensor([[0.0, -2, 3], [4, 0, -6], [0, 0, 1]]),)


@case
def nonzero_of_a_fixed_size():
    def fn(x):
        return x.nonzero_static(size=2), x.nonzero_static(size=9, fill_value=7)

    return fn, (torch.tensor([[0.0, -2, 3], [4, 0, 0]]),)


@case
def eight_indices():
    def fn(x, index):
        indices = tuple(index)
        return x[indices], x.transpose(6, 7).index_put(indices, x.new_ones(()), accumulate=True)

    return fn, (torch.randn([2] * 6 + [3, 3]), torch.randint(-2, 2, (8, 5)))


@case
def grouped_and_double_attention():
    def fn(q, k, v, bias):
        attend = F.scaled_dot_product_attention
        return (
            attend(q, k, v, enable_gqa=True, is_causal=True),
            attend(q, k, v, attn_mask=bias, enable_gqa=True),
            attend(q, k[:, :1], v, attn_mask=bias[0] > 0, enable_gqa=True),
            attend(q.double(), k.double(), v.double(), enable_gqa=True, is_causal=True),
            attend(q[0, 0], k[0, 0], v[0, 0, :, :3]),
        )

    q, k, v = torch.randn(2, 6, 5, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    return fn, (q, k, v, torch.randn(6, 5, 7))


@case
def einsum_forms():
    def fn(a, b, c):
        return (
            torch.einsum("...ij,jk,k->i...", a, b, c),
            torch.einsum("bij, kj", a, b.t()),
            torch.einsum("...ii->...i", a) + 1,
            torch.einsum("bii,k->", a, c),
        )

    return fn, (torch.randn(2, 3, 3), torch.randn(3, 4), torch.randn(4))


@case
def transposed_convolution_with_empty_phases():
    def fn(x, w):
        return (
            F.conv_transpose2d(x, w, stride=(4, 2), dilation=(1, 2), output_padding=(3, 1)),
            F.conv_transpose2d(x, w, stride=3, padding=(4, 1), dilation=(2, 3), groups=4),
        )

    return fn, (torch.randn(2, 4, 5, 3), torch.randn(4, 2, 2, 3))


@case
def weight_norm_and_depthwise_filters():
    few = nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 6, 3, groups=3), dim=2)
    many = nn.utils.parametrizations.weight_norm(nn.Conv1d(6, 96, 2, groups=6), dim=None)
    return nn.Sequential(few, many).requires_grad_(False), (torch.randn(2, 3, 9),)


@case
def pooling_indices_never_point_at_padding():
    def fn(x):
        return F.max_pool2d(x, 3, 2, 1, dilation=(1, 2), ceil_mode=True, return_indices=True)

    x = torch.randn(2, 6, 8)
    x[0] = -torch.inf
    return fn, (x,)


@case
def embedding_bags():
    def fn(table, ids, offsets, weights):
        return (
            F.embedding_bag(ids, table, offsets, mode="mean", padding_idx=-1),
            F.embedding_bag(ids, table, offsets, mode="max", include_last_offset=True),
            F.embedding_bag(ids, table, offsets, mode="sum", per_sample_weights=weights),
        )

    ids, offsets = torch.tensor([4, 1, 4, 0, 2, 2]), torch.tensor([0, 2, 2, 3, 6])
    return fn, (torch.randn(5, 3), ids, offsets, torch.randn(6))


@case
def antialiased_resizing():
    def fn(x):
        return (
            F.interpolate(x, (4, 15), mode="bilinear", antialias=True),
            F.interpolate(x, scale_factor=0.45, mode="bicubic", antialias=True),
            F.interpolate(x, (5, 3), mode="bicubic", antialias=True, align_corners=True),
        )

    return fn, (torch.randn(2, 2, 11, 9),)


@case
def orders_and_signs_with_nan_and_zeros():
    def fn(x, y):
        ranked = *x.median(1), x[0].median(), *x.kthvalue(2, 1, True), *x.cummax(1), *x.cummin(0)
        signs = torch.copysign(x, y), y.signbit(), torch.fmin(x, y), torch.hypot(x, y).log()
        return *ranked, *signs, torch.histc(x, 4, -1, 3)

    x = torch.tensor([[3, -1, 0.5, 2], [1, torch.nan, -2, 1e30], [0, 7, -4, 6]])
    return fn, (x, torch.tensor([-0.0, 0.0, -2.0, 1e30]))


@case
def uneven_splits_repeats_and_bilinear():
    def fn(x, counts, weight):
        pieces = *x.tensor_split(3, 1), *x.tensor_split((3, -1, 2, 9), 1)
        repeated = x.repeat_interleave(counts, 0, output_size=5)
        return [piece + 1 for piece in pieces], repeated, F.bilinear(x, x[:, :2], weight)

    return fn, (torch.randn(3, 7), torch.tensor([2, 0, 3]), torch.randn(4, 7, 2))


@case
def casts_wrap_and_round_as_in_eager():
    def fn(x, n):
        narrow = n.to(torch.int8), (n.to(torch.uint8) * 3) // 2, n.to(torch.int16) < 300
        return x.to(torch.uint8), x.bool(), x.half() == 0.1, x.bfloat16() * 0.1, *narrow

    return fn, (torch.tensor([-3.5, 0.1, 0.0, 257.9, 0.5]), torch.tensor([-129, 200, 70000, 2**40]))


@case
def whole_logarithms_are_exact():
    def fn(x):
        return torch.log2(2**x).floor(), torch.log10(10**x).ceil()

    return fn, (torch.arange(11.0),)


@case
def long_formula_and_many_parts():
    def fn(x):
        return torch.stack([x[i] % (i + 1.5) // 0.3 for i in range(12)]), x.roll(2**40 + 1, 0)

    return fn, (torch.randn(12, 3) * 5,)


@case
def batch_norm_of_nothing():
    def fn(x, ones):
        return F.batch_norm(x, ones, ones), F.batch_norm(x, ones, ones, training=True), ones + 1

    return fn, (torch.zeros(0), torch.ones(3))


@case
def nearest_factors_that_keep_or_double_a_size():
    def fn(small, wide):
        images = small, wide, wide.contiguous(memory_format=torch.channels_last), small[0]
        return [F.interpolate(x, scale_factor=factor) for x in images for factor in (1.1, 2.1)]

    return fn, (torch.randn(1, 2, 7, 8), torch.randn(1, 4, 3, 150))


@case
def grid_sample_ignores_the_edge_from_outside():
    def fn(x, grid):
        return [F.grid_sample(x, grid, mode, align_corners=False) for mode in GRID_MODES]

    x = torch.randn(1, 1, 8, 8)
    x[..., 0, 0], x[..., -1, -1] = torch.nan, torch.inf
    return fn, (x, torch.tensor([[[[-3.0, -3], [3, 3], [0.1, -0.1]]]]))


@case
def assigned_values_of_unknown_count():
    def fn(x, y, places):
        one, two = x[x > 5], x[x > 0]
        return (
            y.index_put((y > 0,), one),
            y.index_put((y > 0,), two, accumulate=True),
            y.index_put((places,), two),
        )

    y = torch.tensor([-1.0, 2, -3, 4, -5, -6])
    return fn, (torch.tensor([-1.0, 2, 7, -4]), y, torch.tensor([5, 0]))


@case
def nan_among_bounds_and_a_growing_celu():
    def fn(bounds, x):
        return torch.searchsorted(bounds, x), torch.bucketize(x, bounds, right=True), F.celu(x, -1)

    return fn, (torch.tensor([1, 2, 3, 4, 5, torch.nan]), torch.tensor([-30, 2, torch.nan]))
