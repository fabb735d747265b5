# What exporters wrote for an operator while the standard lacked it.


def Inverse(X: Tensor) -> Tensor:
    return cast_like(linalg_inv(at_least_f32(X)), X)


def Trilu(X: Tensor, k: Optional[Tensor] = None, *, upper: int = 1) -> Tensor:
    return torch.ops.onnx.Trilu(X, k, upper=upper)


def GridSample(
    X: Tensor,
    Grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
) -> Tensor:
    return torch.ops.onnx.GridSample(
        X, Grid, align_corners=align_corners, mode=mode, padding_mode=padding_mode
    )
