# How a scripted module's attributes last from call to call; see frontend/torch/attributes.c.


def require_attributes(lost: Tensor):
    assert not lost, (
        "an earlier call gave an attribute of the module another shape, dtype or kind, which "
        "cannot be kept; load the module again, or pass that state as an argument"
    )


def snapshot(value):
    return value.copy() if isinstance(value, (list, dict)) else value


@helper
def is_unchanged(before, after) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return is_unchanged(before.items(), after.items())
    if isinstance(before, (list, tuple)) and isinstance(after, (list, tuple)):
        return len(before) == len(after) and all(map(is_unchanged, before, after))
    if isinstance(before, (Scalar, str)) and isinstance(after, (Scalar, str)):
        return prim.provably(before == after)
    return before is after


@helper
def unshared(value):
    """The same value, in tensors that no later write reaches."""
    if isinstance(value, dict):
        return {key: unshared(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [unshared(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return prim.copy(value) if isinstance(value, Tensor) else value


@helper
def fits_holder(holder, before, after) -> bool:
    if isinstance(before, Scalar):
        return isinstance(after, Scalar)
    if not isinstance(holder, Tensor) or not isinstance(after, Tensor):
        return False
    return after.dtype == holder.dtype and after.shape == holder.shape


def store_attributes(result, lost: Tensor, *attributes):
    """Each attribute is its holder, its value before the call, and its value now."""
    changes = [
        (holder, before, unshared(after))
        for holder, before, after in attributes
        if not is_unchanged(before, after)
    ]
    kept = unshared(result) if len(changes) > 0 else result
    for holder, before, after in changes:
        if fits_holder(holder, before, after):
            prim.assign(holder, after.detach() if isinstance(after, Tensor) else after)
        else:
            prim.assign(lost, True)
    return kept
