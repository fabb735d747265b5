# Products of matrices.


def MatMul(A: Tensor, B: Tensor) -> Tensor:
    return matmul(A, B)


@helper
def gemm_scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1.0 else cast_like(as_real(x) * factor, x)


@helper
def matmul_operand(x: Tensor, transposes: int, batch_is_inner: int) -> Tensor:
    matrices = movedim(x, 0, -2) if batch_is_inner else x
    return transpose(matrices, -2, -1) if transposes and x.dim() > 1 else matrices


def Gemm(
    A: Tensor,
    B: Tensor,
    C: Optional[Tensor] = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    require_rank(B, 2, "Gemm")
    product = gemm_scaled(matmul(matmul_operand(A, transA, 0), matmul_operand(B, transB, 0)), alpha)
    if C is None or beta == 0.0:
        return product
    return product + prim.expand(gemm_scaled(C, beta), product.shape)


@since(29)
def GroupedMatMul(
    input: Tensor,
    weights: Tensor,
    group_indices: Tensor,
    bias: Optional[Tensor] = None,
    *,
    transB: int = 0,
) -> Tensor:
    groups = checked_indices(group_indices, len(weights))
    chosen = gathered_at(matmul_operand(weights, transB, 0), 0, groups)
    product = (unhalved(input)[:, None, :, None] * unhalved(chosen)).sum(2)
    addend = None if bias is None else gathered_at(bias, 0, groups)
    return cast_like(plus_optional(product, addend), input)


def Einsum(*Inputs: Tensor, equation: str) -> Tensor:
    return cast_like(einsum(equation, list(Inputs)), Inputs[0])


def Det(X: Tensor) -> Tensor:
    return cast_like(linalg_det(at_least_f32(X)), X)
