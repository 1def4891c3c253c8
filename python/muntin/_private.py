# SPDX-License-Identifier: MIT
"""Every name that the package imports from PyTorch's private modules.

PyTorch may move them in any release. Other modules import them from here, so that
such a release gives one error, which says what to install. Lint bans them elsewhere.
"""

import contextlib
from collections.abc import Iterator

import torch

TESTED_VERSION = "2.14.1"


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"muntin was tested with PyTorch {TESTED_VERSION}, and needs a name that PyTorch "
            f"{torch.__version__} lacks ({error}): install torch=={TESTED_VERSION}"
        ) from error


with _importing():
    from torch._C import DispatchKey
    from torch._C import _AutoDispatchBelowAutograd as AutoDispatchBelowAutograd
    from torch._C import _PreserveDispatchKeyGuard as PreserveDispatchKeyGuard
    from torch._C._autograd import (  # type: ignore[attr-defined]
        _saved_tensors_hooks_enable,
        _saved_tensors_hooks_is_enabled,
    )
    from torch._C._functorch import (
        get_dynamic_layer_stack_depth,
        is_functorch_wrapped_tensor,
        pop_dynamic_layer_stack_and_undo_to_depth,
    )
    from torch._decomp import decomposition_table
    from torch._dispatch.python import enable_python_dispatcher
    from torch._dynamo.exc import Unsupported
    from torch._export.serde import serialize
    from torch._export.verifier import TrainingIRVerifier
    from torch._functorch import eager_transforms
    from torch._ops import HigherOrderOperator, OpOverload
    from torch._subclasses.fake_tensor import (
        DataDependentOutputException,
        DynamicOutputShapeException,
        FakeTensor,
        FakeTensorMode,
    )
    from torch.export._trace import _export as export_below_autograd
    from torch.fx.experimental.sym_node import SymNode
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
    from torch.fx.proxy import _register_stack_trace_anchor as register_stack_trace_anchor
    from torch.utils import _pytree as pytree
    from torch.utils._python_dispatch import TorchDispatchMode, is_traceable_wrapper_subclass
    from torch.utils._python_dispatch import _disable_current_modes as disable_current_modes


def script_converter() -> type:
    """TS2EPConverter, which is slow to import."""
    with _importing():
        from torch._export.converter import TS2EPConverter
    converter: type = TS2EPConverter
    return converter


@contextlib.contextmanager
def keeping_assertions() -> Iterator[None]:
    """A strict export otherwise drops an `assert` on a number that nothing else uses."""
    with _importing():
        from torch.export._trace import DEFAULT_EXPORT_DYNAMO_CONFIG as config
    dropped, config.do_not_emit_runtime_asserts = config.do_not_emit_runtime_asserts, False
    try:
        yield
    finally:
        config.do_not_emit_runtime_asserts = dropped


@contextlib.contextmanager
def leaving_transforms() -> Iterator[None]:
    """An export that fails inside vmap or grad otherwise leaves the thread inside them."""
    depth, had_hooks = get_dynamic_layer_stack_depth(), _saved_tensors_hooks_is_enabled()
    try:
        yield
    finally:
        pop_dynamic_layer_stack_and_undo_to_depth(depth)
        if had_hooks:
            _saved_tensors_hooks_enable()
