# The scopes of PyTorch's profiler, which do nothing here.


def _record_function_enter(name: str, args: str | None = None) -> Tensor:
    return filled([], 0, torch.uint8)


def _record_function_enter_new(name: str, args: str | None = None) -> Tensor:
    return filled([], 0, torch.uint8)


def _record_function_exit(*record):
    return None
