# The methods of nn.Module. Those that move or convert it are accepted where they change nothing.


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


def _module_train(self, mode: bool = True):
    for name, value in prim.named_fields(self).items():
        if name == "training":
            prim.set_field(self, name, mode)
        for part in value if isinstance(value, list) else [value]:
            _module_train(part, mode)
    return self


def _module_eval(self):
    return _module_train(self, False)


def _module_named_parameters(self, prefix: str = "", recurse: bool = True):
    fields = prim.named_fields(self)
    assert "<parameters>" in fields, "only a module of a loaded PyTorch model has parameters()"
    prefix = prefix + "." if prefix else ""
    found = [(prefix + name, fields[name]) for name in fields["<parameters>"]]
    for name, value in fields.items():
        if recurse and "<parameters>" in prim.named_fields(value):
            found += list(_module_named_parameters(value, prefix + name))
    distinct = []
    for name, value in found:
        if value is not None and not any([value is other for _, other in distinct]):
            distinct.append((name, value))
    return torch.ops.lazy.iter(distinct)


def _module_parameters(self, recurse: bool = True):
    return torch.ops.lazy.iter([value for _, value in _module_named_parameters(self, "", recurse)])


def _module_requires_grad_(self, requires_grad: bool = True):
    for parameter in _module_parameters(self):
        parameter.requires_grad_(requires_grad)
    return self
