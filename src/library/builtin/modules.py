# The methods of nn.Module that move or convert it. They are accepted where they change nothing.


@helper
def require_floats_of(value, dtype: torch.dtype):
    if isinstance(value, Tensor):
        assert not value.is_floating_point() or value.dtype == dtype, (
            "a script cannot change the dtype of a module: make its tensors with dtype="
        )
    for part in value if isinstance(value, list) else prim.fields(value):
        require_floats_of(part, dtype)


def _module_to(self, *targets, device=None, dtype=None, non_blocking: bool = False):
    for target in (*targets, dtype):
        if isinstance(target, (Tensor, torch.dtype)):
            require_floats_of(self, target.dtype if isinstance(target, Tensor) else target)
    return self


def _module_cpu(self):
    return self


def _module_float(self):
    require_floats_of(self, torch.float32)
    return self


def _module_double(self):
    require_floats_of(self, torch.float64)
    return self


def _module_half(self):
    require_floats_of(self, torch.float16)
    return self


def _module_bfloat16(self):
    require_floats_of(self, torch.bfloat16)
    return self
