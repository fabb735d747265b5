# Steps of evaluator/state/module.c, which keeps a module's objects from call to call.


def require_state(lost: Tensor):
    assert not lost, (
        "an earlier call changed the module in a way that cannot be kept; reset the state, or "
        "pass that value as an argument"
    )


def in_memory_order(whole: Tensor) -> Tensor:
    return whole if prim.is_contiguous(whole) else as_strided(whole, [numel(whole)], [1], 0)


def view_of(whole: Tensor, size: List[int], stride: List[int], offset: int, is_detached: bool):
    if size == list(whole.shape) and stride == prim.strides(whole) and offset == 0:
        view = alias(whole)
    else:
        view = as_strided(whole, size, stride, offset)
    return detach(view) if is_detached else view


def view_of(whole: Complex, size: List[int], stride: List[int], offset: int, is_detached: bool):
    strides = [2 * step for step in stride] + [1]
    return complex_view(view_of(view_as_real(whole), size + [2], strides, 2 * offset, is_detached))
