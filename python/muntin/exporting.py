# SPDX-License-Identifier: MIT
"""muntin.export and muntin.compile: from a module to a file.

A program that the C compiler can lower is saved as torch.export made it. Any other is
traced again, by the same means as torch.compile's graphs, so both routes take the same programs.
"""

import contextlib
import io
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, SymIntArgument, TensorArgument

from . import _files, _interrupts, _onnx, _structure, _subclasses
from ._assertions import noting_checks, restore_words
from ._compiler import Call, compiling, give_file
from ._private import (
    Unsupported,
    eager_transforms,
    export_below_autograd,
    is_functorch_wrapped_tensor,
    keeping_assertions,
    leaving_transforms,
    pytree,
    register_stack_trace_anchor,
    script_converter,
)
from ._retracing import is_lowerable, retrace
from ._tracing import DATA_DEPENDENT, advise_on_data, first_line
from .errors import CompileError
from .options import COMPILING, Options

Exportable = Callable[..., Any] | ExportedProgram

_FAULTS = (AssertionError, AttributeError, KeyError, NotImplementedError, Unsupported)


class _Function(torch.nn.Module):
    """torch.export takes only modules."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function
        register_stack_trace_anchor(function)  # or only a `forward` would get source lines


def check_tuple(args: object) -> None:
    """A bare tensor would be unpacked along its first dimension."""
    if not isinstance(args, tuple):
        raise TypeError(f"the example inputs must be a tuple, such as (x,), not {type(args)}")


def _users_line(error: BaseException) -> str:
    frames = [*getattr(error, "real_stack", ()), *traceback.extract_tb(error.__traceback__)][::-1]
    libraries = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, __file__))
    for frame in frames:
        if not frame.filename.startswith((*libraries, "<")) and "contextlib" not in frame.filename:
            return f"\n{''.join(traceback.format_list([frame])).rstrip()}"
    return ""


def _quietly(tracer: Callable[..., ExportedProgram], *args: Any, **kwargs: Any) -> ExportedProgram:
    """PyTorch prints the graph so far when a trace fails, which would bury the cause."""
    printed, dump = io.StringIO(), ""
    try:
        with contextlib.redirect_stderr(printed), leaving_transforms(), noting_checks() as words:
            program = tracer(*args, **kwargs)
    except Exception as error:
        dump = f"{error.partial_fx_graph}\n" if hasattr(error, "partial_fx_graph") else ""
        raise
    finally:
        sys.stderr.write(printed.getvalue().replace(dump, ""))
    restore_words(program.graph_module, words)
    return program


def _trace(*args: Any, **kwargs: Any) -> ExportedProgram:
    """Traces torch.func's gradients below autograd.

    torch.export fails in them, or takes their argument for a constant that has no values.
    """
    try:
        program = _quietly(torch.export.export, *args, **kwargs)
        tensors = (value for value in program.constants.values() if isinstance(value, torch.Tensor))
        if not any(map(is_functorch_wrapped_tensor, tensors)):
            return program
    except Exception as error:
        files = (frame.filename for frame in traceback.extract_tb(error.__traceback__))
        if eager_transforms.__file__ not in files:
            raise
    return _quietly(export_below_autograd, *args, **kwargs | {"strict": False})


def _export(module: torch.nn.Module, args: Any, kwargs: Any, shapes: Any) -> ExportedProgram:
    """Dynamo reads some Python that a plain trace cannot, such as `assert`, so it goes second."""
    _subclasses.flatten(pytree.tree_leaves((args, kwargs)))  # refuses what it cannot open
    try:
        return _trace(module, args, kwargs, dynamic_shapes=shapes)
    except Exception as error:
        if not _is_pytorchs_limit(error):
            raise
        with contextlib.suppress(Exception), keeping_assertions():
            return _trace(module, args, kwargs, dynamic_shapes=shapes, strict=True)
        cause = f"PyTorch cannot export the model: {type(error).__name__}: {first_line(error)}"
        cause = advise_on_data(error) if isinstance(error, DATA_DEPENDENT) else cause
        raise CompileError(cause + _users_line(error)) from error


def _is_pytorchs_limit(error: BaseException) -> bool:
    """And not a mistake in the call, or the model's own exception, which are left as they are."""
    is_obscure = isinstance(error, (*DATA_DEPENDENT, *_FAULTS)) or type(error) is RuntimeError
    last = traceback.extract_tb(error.__traceback__)[-1]
    in_pytorch = last.filename.startswith(os.path.dirname(torch.__file__) + os.sep)
    return in_pytorch and (is_obscure or "FakeTensor" in str(error))


def _capture(
    model: Exportable, args: tuple[Any, ...], kwargs: dict[str, Any] | None, dynamic_shapes: Any
) -> ExportedProgram:
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise TypeError("an ExportedProgram has its shapes, and takes no dynamic_shapes")
        return model
    check_tuple(args)
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        if dynamic_shapes is not None:
            raise TypeError("a script module has fixed shapes, and takes no dynamic_shapes")
        converted: ExportedProgram = script_converter()(model, args, kwargs).convert()
        return converted
    module = model if isinstance(model, torch.nn.Module) else _Function(model)
    module = getattr(module, "_orig_mod", module)  # from torch.compile
    return _export(module, args, kwargs, dynamic_shapes)


def _check_scans(module: torch.fx.GraphModule) -> None:
    """Where a scan gets one tensor twice, torch.export makes its body read only the last."""
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.scan):
        body, starts, _, captured = node.args[:4]
        carried = getattr(module, body.target).graph.find_nodes(op="placeholder")
        for at, start in enumerate(starts):
            if start in (*starts[at + 1 :], *captured) and not carried[at].users:
                raise CompileError(
                    "PyTorch exports a scan wrongly if it starts from a tensor twice, or from one "
                    f"that its body also uses: start it from a clone()\n{node.stack_trace or ''}"
                )


@_interrupts.guarded()
def lowerable(
    model: Exportable,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None,
    dynamic_shapes: Any = None,
) -> ExportedProgram:
    program = _capture(model, args, kwargs, dynamic_shapes)
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            _check_scans(module)
    for spec in program.call_spec:
        _structure.name_tuples(spec)
    return program if is_lowerable(program) else retrace(program)


def export(
    model: Exportable,
    args: tuple[Any, ...],
    path: _files.StrPath,
    kwargs: dict[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
) -> ExportedProgram:
    """Save a module, function, traced script module or ExportedProgram for `muntin compile`."""
    with _files.replacing(path) as file:
        program = lowerable(model, args, kwargs, dynamic_shapes)
        with _interrupts.guarded():
            torch.export.save(program, file)
    return program


def by_input(
    program: ExportedProgram, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, torch.Tensor | int]:
    """The example of each tensor and dynamic integer that the program takes."""
    check_tuple(args)
    leaves = _subclasses.flatten(program.call_spec.in_spec.flatten_up_to((args, kwargs)))
    specs = [s.arg for s in program.graph_signature.input_specs if s.kind == InputKind.USER_INPUT]
    pairs = zip(specs, leaves, strict=True)
    return {s.name: leaf for s, leaf in pairs if isinstance(s, TensorArgument | SymIntArgument)}


def _give_program(
    call: Call, program: ExportedProgram, examples: Mapping[str, torch.Tensor | int]
) -> None:
    with tempfile.TemporaryFile() as archive:  # the compiler keeps it mapped
        with _interrupts.guarded():
            torch.export.save(program, archive)
        archive.flush()
        give_file(call, f"/proc/self/fd/{archive.fileno()}", examples)


def compile_program(
    program: ExportedProgram,
    examples: Mapping[str, torch.Tensor | int],
    options: Options,
    fd: int,
) -> None:
    with compiling(options, fd) as call:
        _give_program(call, program, examples)


def prepare(
    model: Exportable, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
) -> tuple[ExportedProgram, dict[str, torch.Tensor | int]]:
    """The program, and the examples that choose its dynamic sizes."""
    program = lowerable(model, args, kwargs)
    # Any other model has just been exported for these very inputs.
    chosen = isinstance(model, ExportedProgram) and (len(args) or kwargs)
    return program, by_input(program, args, kwargs or {}) if chosen else {}


def _give(
    call: Call,
    model: Exportable | _onnx.Source,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
) -> None:
    if _onnx.is_source(model):
        _onnx.give(call, model, args, kwargs)
    else:
        _give_program(call, *prepare(model, args, kwargs))


def compile(
    model: Exportable | _onnx.Source,
    args: tuple[Any, ...],
    path: _files.StrPath,
    kwargs: dict[str, Any] | None = None,
    **options: Any,
) -> None:
    """Export and compile to a .mun file. Options: `precision`, `hardware` and `skip_passes`."""
    settings = Options.parse(options, COMPILING)
    with _files.replacing(path) as file, compiling(settings, file.fileno()) as call:
        _give(call, model, args, kwargs)


def compile_entries(
    entries: Mapping[str, tuple[Any, ...]], path: _files.StrPath, **options: Any
) -> None:
    """Compile several models to one file. Each is a tuple: (model, args) or (model, args, kwargs).

    Equal weights are stored once. A buffer that one of them writes is shared by all that have
    a buffer of that name. The options are those of compile().
    """
    settings = Options.parse(options, COMPILING)
    with _files.replacing(path) as file, compiling(settings, file.fileno()) as call:
        for name, entry in entries.items():
            if not isinstance(entry, tuple):
                raise TypeError(f"the entry {name} must be a tuple, such as (model, (x,))")
            call("begin_entry", name.encode())
            _give(call, *entry)
