# SPDX-License-Identifier: MIT
"""Finds the input sizes that a module accepts, with no example input.

torch.fx traces the module, and this writes the trace as JSON. The shape rules and the
solver are in C, behind muntin_shapes.h. docs/shapes.md is the manual.
"""

import ctypes
import inspect
import json
import math
import numbers
import operator
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch import fx, nn

from ._native import open_library
from .errors import Error

_QUESTION = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p)
_library = open_library(
    "libmuntin-compiler",
    "muntin_shapes_",
    {"infer": _QUESTION, "evaluate": _QUESTION, "operation": (ctypes.c_char_p, ctypes.c_uint)},
)
# These refuse a proxy as the first of several sizes, so they are replaced while tracing.
_FACTORIES = (torch.empty, torch.ones, torch.rand, torch.randn, torch.zeros)
_NOT_USER_CODE = (f"{Path(torch.__file__).parent}/", __file__)


class ShapeError(Error, ValueError):
    """No sizes fit a module, or its sizes cannot be inferred."""


def _ask(function: Any, trace: object) -> Any:
    question, text = json.dumps(trace).encode(), ctypes.c_char_p()
    failed = function(question, len(question), ctypes.byref(text))
    answer = text.value
    _library.free(text)
    if answer is None:
        raise MemoryError
    if failed:
        raise ShapeError(answer.decode(errors="replace"))
    return json.loads(answer)


def _user_line(frames: Iterable[tuple[FrameType, int]]) -> str | None:
    """The innermost line of the traced module's own code, given the frames from the inside out."""
    for frame, line in frames:
        if frame.f_code is _Root.forward.__code__:
            break
        if not frame.f_code.co_filename.startswith(_NOT_USER_CODE):
            return f"{Path(frame.f_code.co_filename).name}:{line}"
    return None


def _attributes(layer: nn.Module) -> dict[str, object]:
    """Of the layer and those inside it, by dotted name."""
    found: dict[str, object] = {}
    for path, module in layer.named_modules():
        for name, value in (vars(module) | module._parameters | module._buffers).items():
            if not name.startswith("_"):
                found[f"{path}.{name}".lstrip(".")] = value
    return found


def _function_name(function: Any) -> str:
    name: str = function.__name__
    if getattr(nn.functional, name, None) is function:
        return f"F.{name}"
    package = (function.__module__ or "").partition(".")[0]
    return name if package in {"torch", "_operator", "math", "builtins"} else f"{package}.{name}"


class _Root(nn.Module):
    """Leaves the module's further arguments at their defaults, and takes fx's constants."""

    def __init__(self, module: nn.Module, nr_inputs: int) -> None:
        super().__init__()
        self.module = module
        self.nr_inputs = nr_inputs

    def forward(self, inputs: Any) -> None:
        self.module(*[inputs[i] for i in range(self.nr_inputs)])


class _Proxy(fx.Proxy):
    """Has a length when it stands for a shape or another list."""

    tracer: "_Tracer"

    def __getattr__(self, name: str) -> Any:
        return self.size() if name == "shape" else super().__getattr__(name)

    def __len__(self) -> int:
        length = self.tracer.evaluate(self)
        return super().__len__() if length is None else length


class _Tracer(fx.Tracer):
    """Writes each node down as it is made, so that C can say what a branch or a loop does."""

    proxy_buffer_attributes = True

    def __init__(self, module: nn.Module, inputs: list[dict[str, object]]) -> None:
        super().__init__(autowrap_functions=_FACTORIES)
        self._autowrap_search.append(torch)
        self._members: dict[str, Any] = dict(module.named_modules(prefix="module"))
        self._members |= module.named_parameters("module", remove_duplicate=False)
        self._members |= module.named_buffers("module", remove_duplicate=False)
        self._inputs = inputs
        self._nodes: list[dict[str, object]] = []
        self._values: dict[fx.Node, object] = {}
        self.written = {"inputs": inputs, "nodes": self._nodes}

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        node = super().create_node(*args, **kwargs)
        if node.op == "get_attr":
            path = str(node.target)
            value = self._members.get(path)
            constant = self._encode(
                operator.attrgetter(path)(self.root) if value is None else value
            )
            named = {"name": path.removeprefix("module.")}
            self._values[node] = constant | named if isinstance(constant, dict) else constant
        elif any(source.op == "placeholder" for source in node.all_input_nodes):
            self._values[node] = {"value": node.args[1]}
        elif node.op.startswith("call"):
            self._values[node] = {"value": len(self._inputs) + len(self._nodes)}
            self._nodes.append(self._describe(node))
        return node

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def to_bool(self, obj: fx.Proxy) -> bool:
        value = self.evaluate(obj)
        return super().to_bool(obj) if value is None else bool(value)

    def iter(self, obj: fx.Proxy) -> Iterator[Any]:
        length = self.evaluate(obj)
        return super().iter(obj) if length is None else (obj[i] for i in range(length))  # type: ignore[index]

    def evaluate(self, proxy: fx.Proxy) -> int | None:
        """A number's value or a list's length, if no unknown size has a part in it."""
        known = self._values[proxy.node]
        if not isinstance(known, dict) or known.get("value", -1) < len(self._inputs):
            return None
        nodes = self._nodes[: known["value"] - len(self._inputs) + 1]
        value: int | None = _ask(_library.muntin_shapes_evaluate, self.written | {"nodes": nodes})
        return value

    def _describe(self, node: fx.Node) -> dict[str, object]:
        name, keywords = node.name, dict[str, object](node.kwargs)
        if node.op == "call_module":
            layer = self._members[str(node.target)]
            name = str(node.target).removeprefix("module.")
            op, keywords = f"nn.{type(layer).__name__}", _attributes(layer) | keywords
        else:
            op = node.target if isinstance(node.target, str) else _function_name(node.target)
        return {
            "op": op,
            "name": name,
            "source": _user_line(traceback.walk_stack(inspect.currentframe())),
            "args": self._encode(list(node.args)),
            "kwargs": {key: self._encode(value) for key, value in keywords.items()},
        }

    def _encode(self, value: object) -> object:
        match value:
            case fx.Node():
                return self._values[value]
            case torch.Tensor() if not nn.parameter.is_lazy(value):
                return {"tensor": list(value.shape), "boolean": value.dtype == torch.bool}
            case tuple():
                return {"tuple": self._encode(list(value))}
            case list():
                return [self._encode(item) for item in value]
            case slice():
                return {"slice": self._encode([value.start, value.stop, value.step])}
            case None | int() | str():
                return value
            case numbers.Integral():
                return int(value)
            case float() if math.isfinite(value):
                return value
        return {"ellipsis": True} if value is ... else {}


def _input_names(module: nn.Module, count: int) -> list[str]:
    try:
        bound = inspect.signature(module.forward).bind(*range(count)).arguments
    except TypeError as error:
        raise ShapeError(f"ranks must have one rank for each input of forward(): {error}") from None
    names: list[str] = []
    for name, given in bound.items():
        names += [f"{name}[{i}]" for i in range(len(given))] if isinstance(given, tuple) else [name]
    return names


def infer_input_shapes(module: nn.Module, ranks: Sequence[int]) -> list[tuple[int | None, ...]]:
    """The smallest shapes that `module` accepts for inputs of those ranks. None marks a free size.

    Raises ShapeError, naming the demands that conflict or the operations that have no rule.
    """
    if isinstance(module, torch.jit.ScriptModule):
        raise ShapeError("torch.fx cannot trace a script module: give the module it was made from")
    pairs = zip(_input_names(module, len(ranks)), ranks, strict=True)
    tracer = _Tracer(module, [{"name": name, "rank": operator.index(rank)} for name, rank in pairs])
    try:
        tracer.trace(_Root(module, len(ranks)))
    except ShapeError:
        raise
    except Exception as error:
        line = _user_line(list(traceback.walk_tb(error.__traceback__))[:0:-1])
        place = f" at {line}" if line else ""
        raise ShapeError(f"torch.fx cannot trace the module{place}: {error}") from error
    return [tuple(shape) for shape in _ask(_library.muntin_shapes_infer, tracer.written)]
