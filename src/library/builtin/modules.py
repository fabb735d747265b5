# The methods of nn.Module. A script's own module does not know its parameters, so a conversion of
# one is accepted only where it changes nothing.


@helper
def convert_floats(value, dtype: torch.dtype):
    fields = prim.named_fields(value)
    if "<parameters>" in fields:
        for name, part in fields.items():
            if not isinstance(part, Tensor):
                if "<parameters>" in prim.named_fields(part):
                    convert_floats(part, dtype)
            elif part.is_floating_point() and part.dtype != dtype:
                if name in fields["<parameters>"]:
                    part.data = part.to(dtype)
                elif name in fields["<buffers>"]:
                    prim.set_field(value, name, part.to(dtype))
        return
    if isinstance(value, Tensor):
        assert not value.is_floating_point() or value.dtype == dtype, (
            "a script cannot change the dtype of a module: make its tensors with dtype="
        )
    for part in value if isinstance(value, list) else prim.fields(value):
        convert_floats(part, dtype)


def _module_to(self, *targets, device=None, dtype=None, non_blocking: bool = False):
    for target in (*targets, dtype):
        if isinstance(target, (Tensor, torch.dtype)):
            convert_floats(self, target.dtype if isinstance(target, Tensor) else target)
    return self


def _module_cpu(self):
    return self


def _module_float(self):
    convert_floats(self, torch.float32)
    return self


def _module_double(self):
    convert_floats(self, torch.float64)
    return self


def _module_half(self):
    convert_floats(self, torch.float16)
    return self


def _module_bfloat16(self):
    convert_floats(self, torch.bfloat16)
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


@helper
def listed_tensors(module, field: str, prefix: str, recurse: bool) -> list:
    fields = prim.named_fields(module)
    assert field in fields, "only a module of a loaded PyTorch model lists its tensors"
    prefix = prefix + "." if prefix else ""
    found = [(prefix + name, fields[name]) for name in fields[field] if fields[name] is not None]
    for name, value in fields.items():
        if recurse and field in prim.named_fields(value):
            found += listed_tensors(value, field, prefix + name, True)
    # PyTorch loads an exported program's tied weights as tensors of their own.
    if "training" not in fields:
        return found
    distinct = []
    for name, value in found:
        if not any([value is other for _, other in distinct]):
            distinct.append((name, value))
    return distinct


def _module_named_parameters(self, prefix: str = "", recurse: bool = True):
    return torch.ops.lazy.iter(listed_tensors(self, "<parameters>", prefix, recurse))


def _module_named_buffers(self, prefix: str = "", recurse: bool = True):
    return torch.ops.lazy.iter(listed_tensors(self, "<buffers>", prefix, recurse))


def _module_parameters(self, recurse: bool = True):
    return torch.ops.lazy.iter([value for _, value in _module_named_parameters(self, "", recurse)])


def _module_buffers(self, recurse: bool = True):
    return torch.ops.lazy.iter([value for _, value in _module_named_buffers(self, "", recurse)])


def _module_requires_grad_(self, requires_grad: bool = True):
    for parameter in _module_parameters(self):
        parameter.requires_grad_(requires_grad)
    return self
