"""The library gives each result memory of its own. Where a script returns a view of an argument,
this makes that view of the caller's tensor or array."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def _repeat(tensor: Any, name: str, *lists: list[int]) -> Any:
    """None for a step that has no counterpart here."""
    is_array = isinstance(tensor, np.ndarray)
    if name == "alias":
        return tensor[...]
    if name == "reshape":
        return tensor.reshape(lists[0])
    if name == "permute":
        return tensor.transpose(lists[0]) if is_array else tensor.permute(lists[0])
    if name == "detach":
        return tensor if is_array else tensor.detach()
    if name == "broadcast":
        return None if is_array else tensor.expand(lists[0])
    starts, strides, sizes = lists
    if min(strides) < 1 or min(sizes) < 1:
        return None
    return tensor[tuple(slice(at, at + n * by, by) for at, by, n in zip(starts, strides, sizes))]


def _with_item(tree: Any, path: Sequence[Any], item: Any) -> Any:
    if not path:
        return item
    changed = list(tree) if isinstance(tree, tuple) else tree
    changed[path[0]] = _with_item(tree[path[0]], path[1:], item)
    return tuple(changed) if isinstance(tree, tuple) else changed


def with_view(result: Any, path: Sequence[Any], base: Any, steps: Sequence[tuple[Any, ...]]) -> Any:
    view = np.asarray(base) if isinstance(base, np.ndarray) else base
    for step in steps:
        view = _repeat(view, *step)
        if view is None:
            return result
    return _with_item(result, path, view)
