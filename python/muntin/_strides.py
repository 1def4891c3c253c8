# SPDX-License-Identifier: MIT
"""Arithmetic on strided tensors in host memory: their extents, overlaps and shared storage."""

from collections.abc import Sequence

import torch


def extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    """Elements from a view's first to its last, inclusive."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def same(tensor: torch.Tensor, strides: Sequence[int]) -> bool:
    """Whether these strides address the tensor as its own do."""
    axes = zip(tensor.shape, tensor.stride(), strides, strict=True)
    return all(size == 1 or own == other for size, own, other in axes)


def byte_range(tensor: torch.Tensor) -> tuple[int, int]:
    start = tensor.data_ptr()
    if tensor.is_contiguous():
        return start, start + tensor.nbytes
    return start, start + extent(tensor.shape, tensor.stride()) * tensor.element_size()


def overlapping(ranges: dict[int, tuple[int, int]]) -> list[list[int]]:
    """The keys in groups, such that ranges of different groups share nothing."""
    groups: list[list[int]] = []
    reach = 0
    for key in sorted(ranges, key=ranges.__getitem__):
        start, end = ranges[key]
        if start >= reach:
            groups.append([])
        groups[-1].append(key)
        reach = max(reach, end)
    return sorted(sorted(group) for group in groups)


def over(
    storage: torch.UntypedStorage, like: torch.Tensor, strides: Sequence[int], offset: int
) -> torch.Tensor:
    """A tensor in `storage` that autograd does not take for a view, so it can have a history."""
    return like.new_empty(0).set_(storage, offset, like.shape, strides)


def copy_together(parts: Sequence[tuple[torch.Tensor, Sequence[int], int]]) -> list[torch.Tensor]:
    """Copy each (value, strides, offset) into one new storage, where it has that geometry."""
    if len(parts) == 1:
        value, strides, _ = parts[0]
        if extent(value.shape, strides) > value.numel():  # gaps that nobody could see
            return [value.clone()]
        parts = [(value, strides, 0)]
    size = max((at + extent(v.shape, strides)) * v.element_size() for v, strides, at in parts)
    storage = torch.UntypedStorage(size)
    copies = []
    for value, strides, offset in parts:
        copy = over(storage, value, strides, offset)
        once = tuple(slice(None if stride else 1) for stride in strides)  # of a broadcast axis
        copy[once].copy_(value[once])
        copies.append(copy)
    return copies
