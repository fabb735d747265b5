# Products of matrices.


def MatMul(A: Tensor, B: Tensor) -> Tensor:
    return matmul(A, B)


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
    product = (upcast_half(input)[:, None, :, None] * upcast_half(chosen)).sum(2)
    addend = None if bias is None else gathered_at(bias, 0, groups)
    return cast_like(plus_optional(product, addend), input)


def Einsum(*Inputs: Tensor, equation: str) -> Tensor:
    return cast_like(einsum(equation, list(Inputs)), Inputs[0])


def Det(X: Tensor) -> Tensor:
    return cast_like(linalg_det(at_least_f32(X)), X)
