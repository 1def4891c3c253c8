# SPDX-License-Identifier: MIT
"""Steps of random programs that branch, loop, and take sizes from data.

A branch's side or a loop's body is other steps, drawn into a function. They may use and write
anything from outside it, and may be these steps again.
"""

import textwrap

from . import steps

PLAIN = [steps.view, steps.write, steps.copy, steps.unary, steps.binary, steps.select]
PLAIN += [steps.reduce, steps.matmul, steps.feed_forward, steps.norm, steps.gather]


def function(d, like, depth, before=""):
    """Defines a function from a tensor like this one to another. Returns its name."""
    pool, lines = list(d.pool), d.program.lines
    start = len(lines)
    try:
        own = d.let(f"{like}.clone()")
        for _ in range(d.randint(1, 3)):
            d.attempt(d.choice(PLAIN + nested(depth + 1)))
        last = d.pool[-1] if d[d.pool[-1]].numel() else own
        last += ".tanh()" if d[last].shape == d[own].shape else ".tanh().mean()"
        body = "\n".join([*lines[start + 1 :], f"return ({before}{last} + {own} * 0.5,)"])
    finally:
        del lines[start:]
        d.pool[:] = pool
    parameters = f"i, {own}" if before else own
    head = f"def f{own}({parameters}):\n    {own} = {own}.clone()\n"
    d.do(head + textwrap.indent(body, "    "))
    return f"f{own}"


def branch(d, depth):
    x = steps.pick(d)
    sides = ", ".join(function(d, x, depth) for _ in range(2))
    truth = d.given(f"torch.tensor({d.random() < 0.5})", d.random() < 0.2)
    d.let(f"control.cond({truth}, {sides}, ({x},))[0]")


def loop(d, depth):
    x = steps.pick(d)
    body, turns = (
        function(d, x, depth, before="i - 1, "),
        d.given(f"torch.tensor({d.randrange(4)})"),
    )
    d.let(f"control.while_loop(lambda i, x: i > 0, {body}, ({turns}, {x}), ())[1] * 1")


def scan(d, depth):
    """It starts from a copy: eager and compiled PyTorch differ if the body writes the start."""
    x = steps.pick(d, range(1, 6))
    body, rows = function(d, x, depth), d.randn([d.randint(1, 3), *d[x].shape])
    turn = f"lambda h, row: (*{body}(h + row), h.tanh())"
    d.let(f"control.scan({turn}, [{x}.contiguous().clone()], [{rows}], ())[{d.randrange(2)}]")


def limited(d, depth):
    """A few operators on some of a tensor's rows, and then a result of a fixed size."""
    x = steps.pick(d, range(2, 5))
    rows, width = d[x].shape[0], d[x].shape[-1]
    end = d.given(f"torch.tensor({d.randint(0, rows)})")
    start = d.given(f"torch.tensor({d.randint(0, rows // 2)})")
    mask = d.given(f"torch.rand({rows}) < {d.choice([0, 0.5, 0.5, 1])}")
    parts = f"{x}[{mask}]", f"{x}[:size({end})]", f"{x}[size({start}):size({end})]"
    t = d.let(d.choice(parts), keep=False)
    for _ in range(d.randint(0, 3)):
        weight = d.randn([width, width], width**-0.5)
        forms = [f"F.linear({t}, {weight}, {d.randn([width])}).relu()", f"{t} @ {weight} + {t}"]
        forms += [f"{t}.softmax({d.choice([0, -1])})", f"F.layer_norm({t}, [{width}], eps=0.1)"]
        forms += [f"{t}.tanh() * {d.randn([width])}", f"torch.cat([{t}, {x}, {t}])", f"{t}.flip(0)"]
        t = d.let(d.choice([*forms, f"{t}.mul_(0.5)"]), keep=False)
    flat = f"{t}.flatten(0, -2)"
    d.let(d.choice([f"{t}.sum(0) / {rows}", f"{flat}.T @ {flat} / {d[x].numel()} + 1"]))


def nested(depth):
    kinds = [branch, loop, scan, limited] if depth < 2 else [limited]
    return [lambda d, kind=kind: kind(d, depth) for kind in kinds]


def control_program(d):
    steps.start(d, steps.size)
    for _ in range(d.randint(3, 7)):
        d.attempt(d.choice(PLAIN + nested(0) * 3))
    steps.finish(d, d.choice([0, 1, 3]))
