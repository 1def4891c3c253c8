# SPDX-License-Identifier: MIT
"""Seeded random programs, compared with eager PyTorch and cut down when they differ.

A program is Python source, one statement a step, so a failure can be pasted and run.
The drawing runs each statement eagerly, which gives it the shapes, and drops those
that PyTorch refuses or whose result it leaves undefined.
"""

import dataclasses
import functools
import random

import support
import torch
import torch.nn.functional as F
from muntin._compiler import optional_passes

from . import control_steps, steps

KINDS = {
    "views": steps.view_program,
    "graphs": steps.graph_program,
    "control": control_steps.control_program,
}
MAX_ELEMENTS = 400_000  # past one scratchpad, so that some programs are tiled
MAX_MAGNITUDE = 100.0  # beyond it, cancellation would pass the tolerance in eager too


class MismatchError(AssertionError):
    pass


def size(tensor):
    number = tensor.item()
    torch._check(number >= 0)
    return number


def execute(lines, values):
    scope = {"torch": torch, "F": F, "control": torch.ops.higher_order, "size": size, **values}
    for line in lines:
        exec(line, scope)
    return scope


@dataclasses.dataclass(frozen=True)
class Program:
    inputs: dict[str, str]  # names, and the expressions that make them
    weights: dict[str, str]
    lines: list[str]
    results: list[str]

    def build(self):
        made = execute([f"{k} = {v}" for k, v in (self.inputs | self.weights).items()], {})

        def function(*tensors):
            scope = execute(self.lines, dict(zip(self.inputs | self.weights, tensors, strict=True)))
            return [scope[name] for name in self.results]

        weights = [torch.nn.Parameter(made[name], requires_grad=False) for name in self.weights]
        return function, (*(made[name] for name in self.inputs), *weights)

    def __str__(self):
        text = "\n".join([*self.lines, ", ".join(self.results)])
        made = [f"{k} = {v}  # input" for k, v in self.inputs.items() if k in text]
        made += [f"{k} = {v}  # weight" for k, v in self.weights.items() if k in text]
        return "\n".join([*made, *self.lines, f"return {', '.join(self.results)}"])


class Draft(random.Random):
    """A program being drawn. Steps name its tensors, and read their shapes through it."""

    def __init__(self, seed):
        super().__init__(seed)
        self.program = Program({}, {}, [], [])
        self.values = {}
        self.pool = []  # the float tensors that steps choose among
        self._count = 0

    def __getitem__(self, name):
        return self.values[name]

    def _name(self, letter):
        self._count += 1
        return f"{letter}{self._count:02}"

    def given(self, expression, weight=False):
        name = self._name("w" if weight else "x")
        (self.program.weights if weight else self.program.inputs)[name] = expression
        self.values[name] = execute([f"{name} = {expression}"], {})[name]
        return name

    def randn(self, shape, scale=1.0, weight=None):
        factor = "" if scale == 1 else f" * {scale:.3g}"
        weight = self.random() < 0.6 if weight is None else weight
        return self.given(f"torch.randn({list(shape)}){factor}", weight)

    def let(self, expression, keep=True):
        name = self._name("t")
        value = execute([f"{name} = {expression}"], self.values)[name]
        if value.numel() > MAX_ELEMENTS or not (value.abs() <= MAX_MAGNITUDE).all():
            raise RuntimeError("too large")
        self.program.lines.append(f"{name} = {expression}")
        self.values[name] = value
        if keep:
            self.pool.append(name)
        return name

    def do(self, statement):
        made = execute([statement], self.values)
        self.values |= {name: value for name, value in made.items() if name.startswith("ft")}
        self.program.lines.append(statement)

    def attempt(self, step):
        try:
            step(self)
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            return


def draw(kind, seed):
    torch.manual_seed(seed)
    draft = Draft(seed)
    KINDS[kind](draft)
    return draft.program


def failure(program, options):
    """Why the device disagrees, or None."""
    route = functools.partial(support.without_dynamo, **options)
    try:
        support.observe(program.build, support.eager)
    except (NameError, KeyError, RuntimeError):
        return None  # cutting it down has removed something that it needs
    try:
        support.check(program.build, route)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def smaller(program):
    for line in program.lines:
        name = line.partition(" = ")[0]
        if name.isidentifier() and [name] != program.results:
            cut = program.lines[: program.lines.index(line) + 1]
            if len(cut) < len(program.lines) or len(program.results) > 1:
                yield dataclasses.replace(program, lines=cut, results=[name])
    for field in ("results", "lines"):
        items = getattr(program, field)
        for i in reversed(range(len(items) if len(items) > 1 else 0)):
            yield dataclasses.replace(program, **{field: items[:i] + items[i + 1 :]})


def cut_down(program, options):
    while reduced := next((p for p in smaller(program) if failure(p, options)), None):
        program = reduced
    return program


def machine(seed):
    """Mostly with a small scratchpad, where the programs are tiled."""
    choose = random.Random(seed).choice
    return {
        "cores": choose([1, 2, 3, 4, 7, 16]),
        "scratchpad": choose(["128K", "128K", "256K", "512K", "4M"]),
    }


def settings(kind, seed):
    """Every pass on, here and on another machine; all off; and one off alone and on alone."""
    passes = optional_passes()
    one = passes[seed % len(passes)]
    others = ",".join(other for other in passes if other != one)
    skips = ["", "all"] if kind == "views" else ["", "all", one, others]
    return [*({"skip_passes": skip} for skip in skips), {"hardware": machine(seed)}]


def check(kind, seed):
    program = draw(kind, seed)
    support.observe(program.build, support.eager)
    for options in settings(kind, seed):
        if failure(program, options):
            least = cut_down(program, options)
            skips = [] if options.get("skip_passes") else [*optional_passes(), "all"]
            cures = [skip for skip in skips if not failure(least, options | {"skip_passes": skip})]
            raise MismatchError(
                f"with {options}, cured by skipping {cures}: {failure(least, options)}\n{least}\n"
            )
