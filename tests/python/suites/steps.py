# SPDX-License-Identifier: MIT
"""The steps that random programs are made of. Each adds a few statements to a Draft.

They lean on what the optimising passes rewrite. All are continuous in their float
operands, so a difference in rounding cannot grow into a different result.
"""

import math

SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 16)
LARGE_SIZES = (31, 32, 33, 48, 64, 96, 130, 257, 300)


def size(d):
    return d.choice(LARGE_SIZES if d.random() < 0.25 else SIZES)


def pick(d, ranks=range(9)):
    """Mostly the newest tensor, so that chains form."""
    names = [name for name in d.pool if d[name].dim() in ranks and d[name].numel()]
    return names[-1] if d.random() < 0.65 else d.choice(names)


def axis(d, name):
    return d.randrange(-d[name].dim(), d[name].dim())


def broadcastable(d, shape):
    return [n if d.random() < 0.7 else 1 for n in shape[d.randint(0, len(shape)) :]]


def operand(d, shape):
    """An earlier tensor that broadcasts to this shape, or a new one."""
    same = [name for name in d.pool if d[name].shape == shape[max(len(shape) - d[name].dim(), 0) :]]
    return d.choice(same) if same and d.random() < 0.6 else d.randn(broadcastable(d, shape))


def indices(d, length, shape, low=0):
    return d.given(f"torch.randint({low}, {length}, {list(shape)})", d.random() < 0.3)


# Views


def subscript(d, length):
    if length and d.random() < 0.2:
        return str(d.randrange(-length, length))
    if d.random() < 0.3:
        return ":"
    start = d.choice(["", d.randint(0, length // 2), -d.randint(1, length + 2)])
    stop = d.choice(["", d.randint(length // 2 + 1, length + 2), -d.randint(1, length // 3 + 1)])
    return f"{start}:{stop}:{d.choice([1, 1, 2, 3])}"


def regrouped(d, shape):
    shape = list(shape)
    at = d.randrange(len(shape))
    factors = [f for f in range(2, shape[at]) if shape[at] % f == 0]
    if factors and d.random() < 0.6:
        factor = d.choice(factors)
        shape[at : at + 1] = [factor, shape[at] // factor]
    else:
        shape[at : at + 2] = [math.prod(shape[at : at + 2])]
    return shape


def view_of(d, x, keep=True):
    shape, rank = d[x].shape, d[x].dim()
    a, b = axis(d, x), axis(d, x)
    sliced = f"[{', '.join(subscript(d, n) for n in shape)}]"
    forms = [
        *[sliced] * 3,
        f".transpose({a}, {b})",
        f".permute({d.sample(range(rank), rank)})",
        f".diagonal({d.randint(-1, 2)}, {a}, {b})",
        f".chunk(2, {a})[-1]",
        f".squeeze({a})",
    ]
    if rank < 6:
        reshaped = regrouped(d, shape)
        forms += [f".unsqueeze({a})", f".view({reshaped})", f".reshape({reshaped})"]
    return d.let(x + d.choice(forms), keep)


def view(d):
    view_of(d, pick(d))


def write(d):
    target = d.choice(d.pool) if d.random() < 0.5 else pick(d)
    for _ in range(d.randint(0, 3)):
        target = view_of(d, target, keep=d.random() < 0.3) if d[target].dim() else target
    shape, number = d[target].shape, round(d.uniform(-2, 2), 2)
    value = operand(d, shape)
    if d[value].untyped_storage().data_ptr() == d[target].untyped_storage().data_ptr():
        value += ".clone()"  # eager leaves a partial overlap undefined
    kind = d.randrange(6 if shape and d[target].numel() else 3)
    if kind == 0:
        d.do(f"{target}.{d.choice(['copy_', 'copy_', 'add_', 'sub_', 'mul_'])}({value})")
    elif kind == 1:
        d.do(target + d.choice([f".fill_({number})", f".add_({number})", ".neg_()", ".relu_()"]))
    elif kind == 2:
        mask = d.given(f"torch.rand({broadcastable(d, shape)}) < 0.5")
        d.do(f"{target}.masked_fill_({mask}, {number})")
    elif kind == 3:
        rows = indices(d, shape[0], [3], low=-shape[0])
        d.do(f"{target}.index_put_(({rows},), {d.randn([3, *shape[1:]])}, accumulate=True)")
    else:
        at = axis(d, target) % len(shape)
        count = d.randint(1, shape[at])
        rows = d.given(f"torch.randperm({shape[at]})[:{count}]", d.random() < 0.3)
        source = d.randn([*shape[:at], count, *shape[at + 1 :]])
        d.do(f"{target}.{d.choice(['index_copy_', 'index_add_'])}({at}, {rows}, {source})")


def copy(d):
    x = pick(d, range(1, 7))
    a, b = axis(d, x), axis(d, x)
    forms = [
        f"{x}.clone()",
        f"{x}.contiguous()",
        f"{x}.transpose({a}, {b}).contiguous()",
        f"{x}.flatten({min(a % d[x].dim(), 1)})",
        f"{x}.roll({d.randint(-5, 5)}, {a})",
        f"{x}.roll(({d.randint(-3, 3)}, 2), ({a}, {b}))",
        f"{x}.flip({a})",
        f"{x}.unsqueeze(0).expand(2, *{x}.shape).clone()",
        f"torch.cat([{x}, {x} * 0.5], {a})",
        f"F.pad({x}, ({d.randint(0, 2)}, {d.randint(0, 3)}), value=0.5)",
        f"{x}.double().float()",
    ]
    d.let(d.choice(forms))


def functional_write(d):
    x = pick(d, range(1, 7))
    at = axis(d, x)
    if d.random() < 0.5:
        source = d.randn(d[x].select(at, -1).shape)
        d.let(f"{x}.select_scatter({source}, {at}, {d.randrange(d[x].shape[at])})")
    else:
        start, step = d.randrange(d[x].shape[at]), d.randint(1, 3)
        source = d.randn(d[x].movedim(at, 0)[start::step].movedim(0, at).shape)
        d.let(f"{x}.slice_scatter({source}, {at}, {start}, None, {step})")


# Arithmetic


def unary(d):
    forms = ["{}.relu()", "F.gelu({})", "{}.tanh()", "{}.sigmoid()", "F.silu({})", "{} * 0.7 - 0.2"]
    d.let(d.choice([*forms, "{}.clamp(-1, 2)", "(-{}.abs()).exp()"]).format(pick(d)))


def binary(d):
    x = pick(d)
    pair = d.sample([x, operand(d, d[x].shape)], 2)
    forms = ["{} + {}", "{} + {}", "{} - {}", "{} * {}", "{} / (1 + {}.abs())", "{}.maximum({})"]
    d.let(d.choice(forms).format(*pair))


def select(d):
    x = pick(d)
    mask = d.given(f"torch.rand({broadcastable(d, d[x].shape)}) < 0.5", d.random() < 0.5)
    d.let(f"torch.where({mask}, {x}, {operand(d, d[x].shape)})")


def matmul(d):
    x = pick(d, range(1, 7))
    k, n = d[x].shape[-1], size(d)
    kind = d.randrange(4 if d[x].dim() > 1 else 2)
    if kind < 2:
        bias = f", {d.randn([n])}" if kind else ""
        d.let(f"F.linear({x}, {d.randn([n, k], k**-0.5)}{bias})")
    elif kind == 2:
        d.let(f"{x} @ {d.randn([*broadcastable(d, d[x].shape[:-2]), k, n], k**-0.5)}")
    else:
        d.let(f"{x} @ {x}.mT / {k}")


def feed_forward(d):
    x = pick(d, range(2, 6))
    k, n = d[x].shape[-1], size(d)
    hidden = d.let(f"F.gelu(F.linear({x}, {d.randn([n, k], k**-0.5)}, {d.randn([n])}))")
    d.let(f"{x} + F.linear({hidden}, {d.randn([k, n], n**-0.5)})")


def norm(d):
    x = pick(d, range(1, 7))
    shape = list(d[x].shape[-d.choice([1, 1, 2]) :])
    forms = [
        f"F.layer_norm({x}, {shape}, {d.randn(shape)}, {d.randn(shape)}, 0.1)",
        f"F.layer_norm({x}, {shape}, eps=0.1)",
        f"F.rms_norm({x}, {shape}, eps=0.1)",
        f"{x}.softmax({axis(d, x)})",
        f"{x}.log_softmax({axis(d, x)})",
    ]
    d.let(d.choice(forms))


def reduce(d):
    x = pick(d, range(1, 7))
    axes = sorted({axis(d, x) % d[x].dim() for _ in range(d.randint(1, 2))})
    if d.random() < 0.15:
        d.let(f"{x}.cumsum({axes[0]}) / {d[x].shape[axes[0]]}")
    else:
        d.let(f"{x}.{d.choice(['sum', 'mean', 'amax'])}({axes}, keepdim={d.random() < 0.6})")


def gather(d):
    x = pick(d, range(1, 6))
    at = axis(d, x)
    d.let(f"{x}.index_select({at}, {indices(d, d[x].shape[at], [size(d)])})")


# Images and attention


def image(d):
    fitting = [name for name in d.pool if d[name].dim() == 4 and min(d[name].shape[2:]) > 1]
    if fitting and d.random() < 0.85:
        return fitting[-1]
    d.pool.append(d.randn([d.randint(1, 2), size(d), d.randint(4, 30), d.randint(4, 30)], 1, False))
    return d.pool[-1]


def convolution(d):
    x = image(d)
    channels = d[x].shape[1]
    groups = d.choice([1, 1, 1, channels, 2 - channels % 2])
    out = groups * d.randint(1, 2) if groups > 1 else d.choice([channels, size(d)])
    kernel = [d.choice([1, 3])] * 2 if d.random() < 0.7 else [d.randint(1, 4), d.randint(1, 4)]
    scale = (channels // groups * math.prod(kernel)) ** -0.5
    rest = f"{d.randn([out])}, {d.choice([1, 1, 2])}, {[n // 2 for n in kernel]}, groups={groups}"
    if d.random() < 0.15:
        weight = d.randn([channels, out // groups, *kernel], scale)
        d.let(f"F.conv_transpose2d({x}, {weight}, {rest})")
    else:
        weight = d.randn([out, channels // groups, *kernel], scale)
        d.let(f"F.conv2d({x}, {weight}, {rest}, dilation={d.choice([1, 1, 1, 2])})")


def image_step(d):
    x = image(d)
    n = d[x].shape[1]
    variance = d.given(f"torch.rand({n}) + 0.5", True)
    mean, gain, shift = (d.randn([n], weight=True) for _ in range(3))
    forms = [
        *[f"F.batch_norm({x}, {mean}, {variance}, {gain}, {shift})"] * 3,
        f"F.group_norm({x}, {2 - n % 2}, {gain}, {shift}, 0.1)",
        f"F.max_pool2d({x}, 3, 2, 1)",
        f"F.avg_pool2d({x}, 2, ceil_mode=True)",
        f"F.adaptive_avg_pool2d({x}, {d.randint(1, 3)})",
        f"F.interpolate({x}, scale_factor=2, mode={d.choice(['nearest', 'bilinear'])!r})",
        f"F.pad({x}, (1, 0, 1, 1), {d.choice(['reflect', 'replicate', 'constant'])!r})",
    ]
    d.let(d.choice(forms))


def attend(d, tokens):
    """Self-attention over [batch, length, channels], by the operator or spelt out."""
    batch, length, channels = d[tokens].shape
    heads, width = d.randint(1, 3), d.choice([4, 8, 32])
    projection = d.randn([3 * heads * width, channels], channels**-0.5)
    split = f"view({batch}, {length}, 3, {heads}, {width}).permute(2, 0, 3, 1, 4)"
    packed = d.let(f"F.linear({tokens}, {projection}).{split}", keep=False)
    q, k, v = (f"{packed}[{i}]" for i in range(3))
    bias = d.randn([*broadcastable(d, [batch, heads]), length, length])
    if d.random() < 0.5:
        extra = d.choice(["", f", {bias}", ", is_causal=True", ", scale=0.3"])
        mixed = f"F.scaled_dot_product_attention({q}, {k}, {v}{extra})"
    else:
        scores = f"{q} @ {k}.mT * {width**-0.5:.3f}{d.choice(['', f' + {bias}'])}"
        mixed = f"{d.let(f'({scores}).softmax(-1)', keep=d.random() < 0.2)} @ {v}"
    merged = d.let(f"({mixed}).transpose(1, 2).flatten(2)", keep=False)
    return d.let(f"F.linear({merged}, {d.randn([channels, heads * width], 0.2)})")


def attention(d):
    attend(d, pick(d, [3]))


def windows(d):
    side, rows, columns, channels = d.choice([2, 3, 7]), d.randint(1, 3), d.randint(1, 3), size(d)
    shape, shift = [d.randint(1, 2), rows * side, columns * side, channels], d.randrange(side)
    x = d.let(f"{d.randn(shape, weight=False)} * 0.9")
    rolled = f"F.layer_norm({x}, [{channels}], eps=0.1).roll((-{shift}, -{shift}), (1, 2))"
    grid = f"view(-1, {rows}, {side}, {columns}, {side}, {channels}).transpose(2, 3)"
    mixed = attend(d, d.let(f"{rolled}.{grid}.reshape(-1, {side * side}, {channels})"))
    back = f"view(-1, {rows}, {columns}, {side}, {side}, {channels}).transpose(2, 3)"
    d.let(f"{x} + {mixed}.{back}.reshape({shape}).roll(({shift}, {shift}), (1, 2))")


def start(d, draw_size):
    shape = [draw_size(d) for _ in range(d.randint(1, 4))]
    while math.prod(shape) > 200_000:
        shape.pop()
    x = d.randn(shape, weight=False)
    d.pool.append(x)
    if d.random() < 0.5:
        d.let(f"{x} * 0.5")


def finish(d, extra):
    """Return what nothing reads, and some that is read: a second reader stops a fusion."""
    read = "\n".join(line.partition(" = ")[2] for line in d.program.lines)
    d.program.results.extend(name for name in d.pool if name not in read)
    d.program.results.extend([d.pool[-1], *d.sample(d.pool, min(extra, len(d.pool)))])


def view_program(d):
    start(d, lambda d: d.randint(2, 9))
    for _ in range(d.randint(3, 10)):
        d.attempt(d.choice([view, view, write, write, write, unary, functional_write]))
    finish(d, 4)


def graph_program(d):
    common = [view, view, write, copy, copy, unary, unary, binary, binary, select, reduce]
    themes = [
        [matmul, matmul, matmul, feed_forward, norm, norm, gather, functional_write],
        [convolution] * 6 + [image_step] * 4,
        [attention, attention, windows, feed_forward, norm, matmul],
    ]
    choices = common + d.choice(themes)
    start(d, size)
    for _ in range(d.randint(4, 12)):
        d.attempt(d.choice(choices))
    finish(d, d.choice([0, 0, 1, 3]))
