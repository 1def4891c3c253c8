# SPDX-License-Identifier: MIT
"""The nesting of a model's arguments and results, as a file stores it.

A file only names its container classes, and nothing is imported on its word. One that
this process does not know becomes a named tuple, or a plain one.
"""

import collections
import json
from typing import Any

from torch.utils import _pytree as pytree


def name_tuples(spec: pytree.TreeSpec) -> None:
    """PyTorch saves a named tuple only if its class has been given a name."""
    kind = spec.context if spec.type is collections.namedtuple else None
    if kind and kind not in pytree.SUPPORTED_SERIALIZED_TYPES:
        pytree._register_namedtuple(
            kind, serialized_type_name=f"{kind.__module__}.{kind.__qualname__}"
        )
    for child in spec.children():
        name_tuples(child)


def _stand_in(node: dict[str, Any], children: list[Any]) -> Any:
    keys = json.loads(node["context"]) if node["context"].startswith("[") else []
    if len(keys) != len(children) or not all(isinstance(key, str) for key in keys):
        return tuple(children)
    return collections.namedtuple("Output", keys, rename=True)(*children)


def _parse(node: dict[str, Any]) -> pytree.TreeSpec:
    children = [_parse(child) for child in node["children_spec"]]
    try:
        known = pytree._json_to_treespec(node | {"children_spec": []})
    except NotImplementedError:
        examples = [child.unflatten([0] * child.num_leaves) for child in children]
        return pytree.tree_structure(_stand_in(node, examples))
    return known if known.is_leaf() else pytree.TreeSpec(known.type, known.context, children)


def parse(text: str) -> pytree.TreeSpec:
    _version, root = json.loads(text)
    return _parse(root)
