# Matmuls with broadcasting, and the operands of ONNX's.

SMALLEST_GRAM_SIDE = 96


def gram_matrix_gradient(grad, result, x):
    return (x @ (grad + grad.mT),)


@derivative(gram_matrix_gradient)
def gram_matrix(x: Tensor) -> Tensor:
    """`x.mT @ x`, in half the work."""
    depth, side = x.shape[-2:]
    return run_procedure("gram_matrix", [x], [[side, side]], [], depth * side * side // 32, False)[
        0
    ]


def is_gram_product(a: Tensor, b: Tensor) -> bool:
    """And one that is deep enough to gain more than fusing it with what follows would."""
    depth, side = b.shape[-2:]
    if not prim.provably(side >= SMALLEST_GRAM_SIDE) or prim.provably(depth < side):
        return False
    is_plain = (a.dtype == torch.float32 or a.dtype == torch.float64) and not prim.autocasts()
    return is_plain and prim.are_varying_transposes(a, b)


def batched_product(a: Tensor, b: Tensor) -> Tensor:
    """Of matrices whose inner sizes are checked, in the working dtype."""
    left = prim.shape(a)
    right = prim.shape(b)
    # Weights are packed only if they keep their own sizes.
    inner = right[-2] if prim.is_constant(right[-2]) else left[-1]
    if len(right) == 2:
        # One tall matrix makes better tiles than a batch of short ones.
        rows = prim.reshape(upcast_half(a), [count_of(left[:-1]), left[-1]])
        rows = prim.conform(rows, [len(rows), inner])
        product = prim.matmul(rows, prim.conform(upcast_half(b), [inner, right[1]]))
        return prim.reshape(product, left[:-1] + [right[1]])
    batch = prim.broadcast_shapes(left[:-2], right[:-2])
    columns = prim.conform(upcast_half(b), right[:-2] + [inner, right[-1]])
    return prim.matmul(
        prim.expand(prim.conform(upcast_half(a), left[:-1] + [inner]), batch + [left[-2], inner]),
        prim.expand(columns, batch + [inner, right[-1]]),
    )


def working_product(a: Tensor, b: Tensor) -> Tensor:
    left = prim.shape(a)
    right = prim.shape(b)
    assert len(left) > 0 and len(right) > 0 and prim.dtype(a) == prim.dtype(b), (
        f"cannot multiply {prim.describe(a)} by {prim.describe(b)}"
    )
    inner = right[-min(len(right), 2)]
    assert left[-1] == inner, (
        f"cannot multiply {prim.describe(a)} by {prim.describe(b)}: "
        f"inner sizes {left[-1]} and {inner} differ"
    )
    if len(right) == 1:
        if len(left) == 1:
            return whole_reduction(upcast_half(a) * upcast_half(prim.conform(b, left)), "sum")
        return prim.reshape(batched_product(a, prim.reshape(b, [inner, 1])), left[:-1])
    if len(left) == 1:
        return prim.reshape(batched_product(with_rank(a, 2), b), right[:-2] + right[-1:])
    return gram_matrix(b) if is_gram_product(a, b) else batched_product(a, b)


def gemm_scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1.0 else cast_like(as_real(x) * factor, x)


def matmul_operand(x: Tensor, transposes: int, batch_is_inner: int) -> Tensor:
    matrices = movedim(x, 0, -2) if batch_is_inner else x
    return transpose(matrices, -2, -1) if transposes and x.dim() > 1 else matrices
