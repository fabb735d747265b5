# New tensors, from options, from data and from numbers.


def require_cpu(device: torch.device | None):
    """A file that names a GPU as a torch.device runs here, as if it had been loaded to the CPU."""
    is_here = device == "cpu" if isinstance(device, str) else str(device) != "meta"
    assert is_here, f"the only device is 'cpu', not '{device}'"


def created(x: Tensor, device: torch.device | None, requires_grad: bool) -> Tensor:
    require_cpu(device)
    return requires_grad_(x) if requires_grad else x


def dtype_of_data(data) -> torch.dtype:
    if isinstance(data, Tensor):
        return prim.dtype(data)
    if isinstance(data, (list, tuple)):
        dtype = prim.dtype_of_numbers(data)
        if dtype is not None:
            return dtype
        dtype = prim.default_dtype() if len(data) == 0 else torch.bool
        for entry in data:
            dtype = prim.promote_types(dtype, dtype_of_data(entry))
        return dtype
    if isinstance(data, bool):
        return torch.bool
    return prim.default_dtype() if isinstance(data, float) else torch.int64


def holds_tensor(data) -> bool:
    if isinstance(data, Complex):
        return True
    if isinstance(data, (list, tuple)):
        for entry in data:
            if holds_tensor(entry):
                return True
    return isinstance(data, Tensor)


def tensor_from_data(data, dtype: torch.dtype) -> Tensor:
    assert not isinstance(data, Complex), "a real tensor cannot hold a complex number"
    if isinstance(data, Tensor):
        return prim.cast(prim.detach(data), dtype)
    if holds_tensor(data):
        return stack([tensor_from_data(entry, dtype) for entry in data])
    return prim.tensor(data, dtype)


def uniform_tensor(size: List[int], value: Tensor | Scalar, dtype: torch.dtype) -> Tensor:
    assert not isinstance(value, Tensor) or value.dim() == 0, (
        f"a fill value is one number, not {prim.describe(value)}"
    )
    return prim.copy(prim.expand(fitted(value, dtype), checked_shape(size)))


def diagonal_numbers(rows: int, columns: int) -> Tensor:
    """Which diagonal each element of a matrix lies on; those above the main one are positive."""
    extent = checked_shape([rows, columns])
    return prim.iota(extent, 1) - prim.iota(extent, 0)


def diagonals_of(x: Tensor) -> Tensor:
    assert x.dim() >= 2, f"{prim.describe(x)} is not a matrix or a batch of them"
    return diagonal_numbers(x.size(-2), x.size(-1))


def first_operand(input, other):
    if isinstance(input, Scalar) and isinstance(other, Scalar):
        return prim.tensor(input, prim.result_type(input, other))
    return input
