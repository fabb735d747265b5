"""The library gives each result memory of its own. Where a script returns a view of an argument,
this makes that view of the caller's tensor or array."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

Steps = Sequence[tuple[Any, ...]]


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


def _with_items(tree: Any, items: Sequence[tuple[Sequence[Any], Any]]) -> Any:
    """Puts each item at its path."""
    branches = defaultdict(list)
    for path, item in items:
        if not path:
            return item
        branches[path[0]].append((path[1:], item))
    changed = list(tree) if isinstance(tree, tuple) else tree
    for key, inner in branches.items():
        changed[key] = _with_items(tree[key], inner)
    return tuple(changed) if isinstance(tree, tuple) else changed


def _view_of(base: Any, steps: Steps) -> Any:
    view = np.asarray(base) if isinstance(base, np.ndarray) else base
    for step in steps:
        view = None if view is None else _repeat(view, *step)
    return view


def with_views(result: Any, views: Sequence[tuple[Any, Sequence[Any], Steps]]) -> Any:
    """Each view is given as its base, its path in the result, and the steps that make it."""
    made = [(path, _view_of(base, steps)) for base, path, steps in views]
    items = [(path, view) for path, view in made if view is not None]
    return _with_items(result, items) if items else result
