# Operators that nobody writes, but that tracing and scripting leave in an archive.


def _shape_as_tensor(self: Tensor) -> Tensor:
    return prim.tensor(prim.shape(self), torch.int64)


def _get_tracing_state() -> bool:
    return False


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
