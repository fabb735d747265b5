# What the code in a .pt means where a script would mean something else; see torchscript/code.c.


@helper
def divides_integers(operands) -> bool:
    return isinstance(operands[0], Tensor) and not any(
        [x.is_floating_point() if isinstance(x, Tensor) else isinstance(x, float) for x in operands]
    )


def truncating_div(self, other, *, out: Tensor | None = None):
    mode = "trunc" if divides_integers([self, other, out]) else None
    if mode is None and out is None:
        return div(self, other)
    return div(self, other, rounding_mode=mode, out=out)


def truncating_div_(self, other):
    return div_(self, other, rounding_mode="trunc" if divides_integers([self, other]) else None)


def floating_full(
    size: List[int],
    fill_value,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    out: Tensor | None = None,
):
    value = float(fill_value) if dtype is None and out is None else fill_value
    return full(size, value, dtype=dtype, layout=layout, device=device, out=out)


def view_by_code(self, shape_or_dtype):
    """TorchScript writes a shape as a list, so an int is a dtype."""
    if isinstance(shape_or_dtype, int):
        return view(self, dtype=shape_or_dtype)
    return view(self, shape_or_dtype)


def real_pow(base, exponent):
    return pow(float(base) if are_ints(base, exponent) else base, exponent)


def real_fmod(self, other):
    return math.fmod(self, other) if are_ints(self, other) else fmod(self, other)


@helper
def are_ints(a, b) -> bool:
    return isinstance(a, int) and isinstance(b, int)


@helper
def promoted_like(result, operands):
    return float(result) if any([isinstance(x, float) for x in operands]) else result


def promoting_min(*operands):
    return promoted_like(torch.ops.builtin.min(*operands), operands)


def promoting_max(*operands):
    return promoted_like(torch.ops.builtin.max(*operands), operands)


def enum_value(member):
    return member if isinstance(member, (Scalar, str)) else member.value


def enum_name(member, members: list):
    """`members` has the value and the name of each that it may be."""
    if not isinstance(member, (Scalar, str)):
        return member.name
    names = [
        name
        for value, name in members
        if isinstance(value, str) == isinstance(member, str)
        and isinstance(value, float) == isinstance(member, float)
        and value == member
    ]
    assert len(names) > 0 and all([name == names[0] for name in names]), (
        f"cannot tell the name of the member {member}, since several enumerations have that value"
    )
    return names[0]


def enum_text(member, members: list, enumeration: str) -> str:
    return f"Enum<{enumeration}.{enum_name(member, members)}>"


def refuse_enum_test(value):
    assert not isinstance(value, (Scalar, str)), "isinstance is not supported for an enumeration"
