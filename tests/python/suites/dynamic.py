# SPDX-License-Identifier: MIT
"""Programs with control flow, sizes that depend on data, experts and complex numbers.

A case returns a model and the inputs of one or more calls. It is compiled for the first.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def signs(*shape):
    """Calls whose input is mixed, all positive and all negative."""
    return (torch.randn(shape),), (torch.rand(shape) + 1,), (-torch.rand(shape) - 1,)


def complex_randn(*shape):
    return torch.randn(shape, dtype=torch.complex64)


class Net(nn.Module):
    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            (self.register_buffer if isinstance(part, torch.Tensor) else self.add_module)(
                name, part
            )
        self.eval().requires_grad_(False)

    def forward(self, *inputs):
        return self.body(self, *inputs)


@case
def nested_branches_with_weights():
    def fn(m, x):
        def positive(t):
            return torch.cond(t.min() > 0, lambda u: m.a(u), lambda u: u * torch.tensor(3.0), (t,))

        return torch.cond(x.max() > 0, positive, lambda t: m.b(t).relu(), (x,)) + 1

    return Net(fn, a=nn.Linear(4, 4), b=nn.Linear(4, 4)), *signs(3, 4)


@case
def branches_of_different_sizes():
    def fn(x):
        y = torch.cond(x.min() > 0, lambda t: t[:2] * 2, lambda t: t.cos(), (x,))
        return y, y.sum(0)

    return fn, *signs(5, 3)


@case
def untaken_branch_with_a_bad_index():
    def fn(x, at):
        return torch.cond(at.max() < 4, lambda x, at: x[at], lambda x, at: x[:2] * 0, (x, at))

    return fn, *((torch.randn(4), torch.tensor([1, n])) for n in (2, 99))


@case
def assertion_inside_a_branch():
    def checked(t):
        torch._assert_async((t > 0).all(), "not all positive")
        return t.log()

    return lambda x: torch.cond(x.max() > 0, checked, lambda t: t * 2, (x,)), *signs(9)[::-1]


@case
def nested_loops_with_a_branch():
    def fn(n, x):
        def outer(i, x):
            def inner(j, x):
                return j + 1, torch.cond(j % 2 == 0, lambda t: t.sin(), lambda t: t + 1, (x,))

            return i + 1, while_loop(lambda j, x: j < i, inner, (torch.zeros_like(i), x))[1]

        return while_loop(lambda i, x: i < n, outer, (torch.zeros_like(n), x))

    return fn, *((torch.tensor(n), torch.randn(5)) for n in (4, 0, 7))


@case
def loop_that_swaps_and_counts_in_python():
    def fn(a, b, x):
        def body(i, a, b, out):
            return i + 1, b.clone(), a + b, out + x[i]

        def test(i, a, b, out):
            torch._check(i >= 0)
            return b.sum() < 40

        return while_loop(test, body, (0, a, b, torch.zeros(3)))[1:]

    return fn, *((torch.ones(2), torch.ones(2) * n, torch.randn(16, 3)) for n in (1, 30))


@case
def scan_of_a_cell_and_map_of_rows():
    def fn(m, h, xs):
        def step(h, x):
            h = m.cell(x, h)
            return h, (h * 2, x.sum())

        return scan(step, h, xs, reverse=True), map_rows(lambda x: x.softmax(-1) + h[:, :3], xs)

    return Net(fn, cell=nn.GRUCell(3, 5)), (torch.randn(2, 5), torch.randn(6, 2, 3))


@case
def scan_over_the_rows_of_a_mask():
    def fn(x):
        rows = x[x[:, 0] > 0]
        torch._check(rows.shape[0] > 0)
        return map_rows(lambda row: row.cumsum(0), rows)

    return fn, (torch.tensor([[1.0, 2], [-1, 3], [4, 5]]),), (torch.ones(3, 2),)


@case
def associative_scan_of_pairs():
    def combine(a, b):
        return a[0] * b[0], a[1] * b[0] + b[1]

    def fn(a, b):
        return associative_scan(combine, (a, b), 0, combine_mode="generic")

    return fn, (torch.rand(7, 3), torch.randn(7, 3))


@case
def flex_attention_with_a_mask_and_a_table():
    mask = create_block_mask(lambda b, h, i, j: i >= j, None, None, 8, 8, device="cpu")

    def fn(q, k, v, slopes):
        def score(s, b, h, i, j):
            return s + slopes[h] * (j - i)

        return flex_attention(q, k, v, score, mask, enable_gqa=True)

    return fn, (torch.randn(1, 4, 8, 16), *torch.randn(2, 1, 2, 8, 16), torch.rand(4))


@case
def vmap_of_a_branch():
    def fn(x):
        return torch.vmap(lambda r: torch.cond(r.sum() > 0, torch.sin, torch.cos, (r,)))(x)

    return fn, (torch.randn(4, 3),)


@case
def gradients_by_torch_func():
    def fn(x, w):
        def energy(row):
            return (row @ w).tanh().square().sum()

        return torch.vmap(torch.func.grad(energy))(x), torch.func.jacrev(torch.sin)(x[0])

    return fn, (torch.randn(4, 3), torch.randn(3, 5))


@torch.compiler.nested_compile_region
def _block(x, w):
    return (x @ w).tanh()


@case
def nested_compile_region():
    return lambda x, w: _block(_block(x, w), w), (torch.randn(2, 4), torch.randn(4, 4))


@torch.library.custom_op("muntin_tests::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return total.add_(x) * 2


accumulate.register_fake(lambda total, x: torch.empty_like(total))
torch._decomp.register_decomposition(torch.ops.muntin_tests.accumulate.default)(
    lambda total, x: total.add_(x) * 2
)


@case
def custom_operator_that_writes():
    return lambda total, x: accumulate(total, x) + total, (torch.randn(3), torch.randn(3))


@case
def recurrent_layers():
    def fn(m, x):
        return m.lstm(x), m.gru(x), m.rnn(x[0])

    lstm = nn.LSTM(3, 6, 2, batch_first=True, bidirectional=True, proj_size=4)
    parts = {"lstm": lstm, "gru": nn.GRU(3, 5, 2), "rnn": nn.RNN(3, 4, 1, "relu", bias=False)}
    return Net(fn, **parts), (torch.randn(2, 4, 3),)


@case
def python_assert_on_a_tensor():
    def fn(x):
        assert (x > 0).all(), "x must be positive"
        return x.log()

    return fn, *signs(4)[1:]


@case
def python_assert_on_a_number():
    def fn(x):
        assert x[0].item() > 0
        return x * 2

    return fn, (torch.tensor([1]),), (torch.tensor([0]),)


@case
def check_that_decides_a_branch():
    def fn(x, n):
        k = n.item()
        torch._check(k > 2)
        return x * 2 if k > 2 else x

    return fn, *((torch.randn(3), torch.tensor(n)) for n in (3, 2, 9))


@case
def distinct_values():
    def fn(x):
        values, inverse, counts = x.unique(return_inverse=True, return_counts=True)
        return (values * counts).sum(), values, inverse, x.unique(dim=0), x.unique_consecutive()

    return fn, (torch.randint(3, (9, 2)),), (torch.ones(9, 2, dtype=torch.long),)


@case
def counts_with_a_checked_bound():
    def fn(x):
        counts, repeated = x.bincount(), x.repeat_interleave(x)
        torch._check(counts.shape[0] <= 5)
        torch._check(repeated.shape[0] <= 20)
        return counts, repeated

    return fn, *((torch.tensor(x),) for x in ([1, 4, 1], [0, 0, 0], [7, 1, 1]))


@case
def tokens_split_by_counts():
    def fn(x, counts, w):
        parts = x.split(counts.tolist())
        return torch.cat([part @ w[i] for i, part in enumerate(parts)])

    sizes = [2, 0, 4], [0, 6, 0], [1, 1, 1]
    return fn, *((torch.randn(6, 4), torch.tensor(n), torch.randn(3, 4, 2)) for n in sizes)


@case
def window_of_a_cache():
    def fn(q, k, first, end):
        start, length = first.item(), (end - first).item()
        torch._check(start >= 0)
        torch._check(length >= 1)
        keys = k.narrow(2, start, length)
        return F.scaled_dot_product_attention(q, keys, keys), keys.mul_(2).sum()

    ends = (2, 7), (0, 40), (39, 40), (30, 41)
    return fn, *(
        (torch.randn(1, 3, 2, 8), torch.randn(1, 3, 40, 8), torch.tensor(a), torch.tensor(b))
        for a, b in ends
    )


@case
def grouped_products():
    def fn(a, b, stack, ends):
        return (
            F.grouped_mm(a, stack, offs=ends),
            F.grouped_mm(stack, b, offs=ends),
            F.grouped_mm(a.T.contiguous(), b.T.contiguous(), offs=ends),
            F.grouped_mm(stack, stack),
        )

    def whole(*shape):
        return torch.randint(-3, 4, shape).bfloat16()

    ends = [8, 8, 24], [0, 24, 24]
    return fn, *(
        (whole(24, 8), whole(8, 24), whole(3, 8, 8), torch.tensor(e, dtype=torch.int32))
        for e in ends
    )


@case
def complex_arithmetic():
    def fn(z, w, x):
        powers = z**2 + z**w + z.sqrt() + (z * 0.3).exp() + z.log() + z.tanh() + z.sin()
        parts = z.abs() + z.angle() + z.real * z.conj().imag
        return powers, parts, (z * w.conj() - 2j) / w + x, z @ w.mH, z.sum(0), torch.complex(x, -x)

    return fn, (complex_randn(3, 4), complex_randn(3, 4), torch.randn(4))


@case
def complex_views_and_writes():
    def fn(m, z, x):
        z[0] *= m.turns[1]
        z.imag[1] = 0
        torch.view_as_complex(x).mul_(1j)
        joined = torch.cat([z.T.flip(0), m.turns[:, None].expand(4, 3)]).reshape(-1)
        return torch.view_as_real(joined), z[z.real > 0], z.to(torch.complex128), z == m.turns

    return Net(fn, turns=complex_randn(4).conj()), (complex_randn(3, 4), torch.randn(5, 2))


@case
def complex_state_in_a_loop():
    def fn(a, xs):
        return scan(lambda h, x: (h * a + x, (h * a).real.clone()), torch.zeros_like(a), xs)

    return fn, (complex_randn(3) / 2, torch.randn(5, 3))


@case
def fourier_transforms():
    fft = torch.fft

    def fn(x, z):
        real = fft.irfft(fft.rfft(x) * 2, 7), fft.irfft2(fft.rfft2(x, norm="ortho"), x.shape)
        return real, fft.fft(z, 5), fft.ifftn(z), fft.fftshift(fft.fft2(x)), fft.hfft(z)

    return fn, (torch.randn(4, 7), complex_randn(3, 6))


@case
def long_fourier_transform():
    return lambda x: (torch.fft.rfft(x), torch.fft.irfft(torch.fft.rfft(x))), (
        torch.randn(2, 1080),
    )


@case
def spectrogram():
    def fn(x):
        window = torch.hann_window(12)
        return torch.stft(x, 16, 4, 12, window, normalized=True, return_complex=True)

    return fn, (torch.randn(2, 50),)


@case
def fake_quantisation():
    def fn(x, scales, zeros):
        return (
            torch.fake_quantize_per_tensor_affine(x, 0.1, 3, -8, 7),
            torch.fake_quantize_per_tensor_affine(x, scales[0], zeros[0], 0, 255),
            torch.fake_quantize_per_channel_affine(x, scales, zeros, 0, -8, 7),
        )

    return fn, (torch.randn(3, 9), torch.rand(3) / 4, torch.tensor([2, 0, -1], dtype=torch.int32))


@case
def triangular_systems():
    solve = torch.linalg.solve_triangular

    def fn(a, b):
        unit = solve(a, b.mT, upper=False, left=False, unitriangular=True)
        return solve(a, b, upper=True), unit, torch.triangular_solve(b, a, transpose=True)[0]

    return fn, (torch.randn(2, 11, 11) / 2 + torch.eye(11) * 2, torch.randn(11, 3))
