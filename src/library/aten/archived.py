# Operators that nobody writes, but that tracing and scripting leave in an archive.


def _shape_as_tensor(self: Tensor) -> Tensor:
    return prim.tensor(prim.shape(self), torch.int64)


def _get_tracing_state() -> bool:
    return False


def matrix_H(self):
    return self.H


def _lu_with_info(self: Tensor, pivot: bool = True, check_errors: bool = True):
    """PyTorch ignores `check_errors` here."""
    return linalg_lu_factor_ex(self, pivot=pivot)


def __iand__(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return self.bitwise_and_(other)


def __ior__(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return self.bitwise_or_(other)


def __ixor__(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return self.bitwise_xor_(other)


def __ilshift__(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return self.bitwise_left_shift_(other)


def __irshift__(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return self.bitwise_right_shift_(other)


def _grouped_mm(
    self: Tensor, mat2: Tensor, offs: Tensor, bias: None = None, out_dtype: None = None
) -> Tensor:
    """Multiplies each run of rows, which ends at its offset, by a matrix of its own."""
    assert self.dim() == 2 and mat2.dim() == 3, "only a matrix by a stack of matrices is supported"
    rows = size(self, 0)
    result = new_zeros(self, [rows, size(mat2, 2)])
    start = 0
    for group, offset in enumerate(unbind(prim.conform(offs, [size(mat2, 0)]))):
        end = prim.bounded(clamp(offset.long(), 0, rows), 0, rows)
        result[start:end] = mm(self[start:end], mat2[group])
        start = end
    return result


# nn.TransformerEncoder makes a nested tensor of a padded batch, only to pass it through its layers.
# Here that is the padded batch with one more feature: -inf for padding, and inf for the rest.


def _nested_tensor_from_mask_left_aligned(t: Tensor, mask: Tensor) -> bool:
    return not (mask[:, 1:] & ~mask[:, :-1]).any()


def _nested_tensor_from_mask(t: Tensor, mask: Tensor, mask_check: bool = True) -> Tensor:
    if mask_check:
        assert _nested_tensor_from_mask_left_aligned(t, mask), "padding must follow the tokens"
    is_token = arange(size(t, 1)) < prim.conform(mask, t.shape[:2]).sum(1, keepdim=True)
    marks = prim.cast(prim.select(is_token, math.inf, -math.inf), t.dtype)
    return cat([t, marks[:, :, None]], 2)


@helper
def ragged_parts(nested: Tensor):
    marks = nested[:, :, -1]
    assert isinf(marks).all(), f"{prim.describe(nested)} is not a nested tensor of the right width"
    return nested[:, :, :-1], marks < 0


def to_padded_tensor(self: Tensor, padding: float, output_size: List[int]) -> Tensor:
    data, is_padding = ragged_parts(self)
    return prim.conform(masked_fill(data, is_padding[:, :, None], padding), output_size)
