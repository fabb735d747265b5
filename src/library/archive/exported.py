# What an exported program assumes of its inputs, and states of its values.


def require_constant(given, exported, name: str):
    is_nan = isinstance(exported, float) and exported != exported
    assert given != given if is_nan else given == exported, (
        f"the program was exported with {name}={exported}, not {given}"
    )


def related_size(root: int, root_slope: int, root_offset: int, slope: int, offset: int) -> int:
    return (root - root_offset) // root_slope * slope + offset


def require_size(size: int, wanted: int, name: str, root: str):
    assert size == wanted, f"{name} is {size}, but the program needs {wanted} for this {root}"


def require_range(size: int, low: int, high: int, name: str):
    assert (size >= low) & (size <= high), (
        f"{name} is {size}, but the program was exported for {low} to {high}"
    )


def require_guard(holds, text: str):
    assert holds, f"the program was exported for inputs where {text}"


def require_dtype(value, stated: torch.dtype):
    if is_tensor(value):
        assert value.dtype == stated, (
            f"this gives {prim.describe(value)}, but the program states {prim.dtype_name(stated)}"
        )


def require_shape(value: Tensor | Complex, stated: list, dynamic: List[int], name: str):
    """The exporter takes each dynamic size to be at least 2. This adds no work to a call."""
    if not all([prim.provably(size >= 2) for size in dynamic]):
        return
    differs = len(stated) != value.dim() or any(
        [size is not None and prim.provably(size != own) for size, own in zip(stated, value.shape)]
    )
    assert not differs, f"'{name}' is {prim.describe(value)}, but the program states {stated}"


def mapped_rows(function, count: int, axes: List[int], arguments) -> list:
    """What lies under a vmap. `axes` says where each result has its batch."""
    columns = stacked_rows(lambda row: tuple(function(row, *arguments)), count, False)
    return [contiguous(movedim(column, 0, axis)) for column, axis in zip(columns, axes)]


def require_input(value, name: str, dtype, sizes):
    """What a host's call checks, for a model that a script calls. An open size is None."""
    assert is_tensor(value), f"the model's input '{name}' must be a tensor"
    assert dtype is None or value.dtype == dtype, (
        f"the model's input '{name}' must hold {prim.dtype_name(dtype)}, "
        f"but it is {prim.describe(value)}"
    )
    if sizes is None:
        return
    assert value.dim() == len(sizes), (
        f"the model's input '{name}' must have {len(sizes)} axes, but it is {prim.describe(value)}"
    )
    for axis, size in enumerate(sizes):
        assert size is None or value.shape[axis] == size, (
            f"axis {axis} of the model's input '{name}' must have size {size}, "
            f"not {value.shape[axis]}"
        )


def require_items(value, count: int, name: str):
    if isinstance(value, (list, tuple, dict)):
        assert len(value) == count, (
            f"the program was exported with {count} items in '{name}', not {len(value)}"
        )
    assert not is_tensor(value), f"the program was exported with items in '{name}'"


def item_of(value, label, position: int):
    if isinstance(value, (list, tuple)):
        return value[position]
    return value[label] if isinstance(value, dict) else prim.named_fields(value)[label]


def require_none(value):
    assert value is None, "the program was exported with None in the place of an argument"
