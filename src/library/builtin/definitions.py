# What the script compiler calls for caches, enumerations and a few other constructs.


@helper
def is_own_key(arguments) -> bool:
    """Python keeps a lone int apart from an equal float or bool."""
    return (
        len(arguments) == 1 and isinstance(arguments[0], int) and not isinstance(arguments[0], bool)
    )


def _memoizing(function, maxsize: int | None = 128, typed: bool = False):
    """functools.lru_cache. The dict's order is that of the latest uses."""
    assert not typed, "a typed lru_cache is not supported"
    results = {}

    def call(*arguments):
        key = arguments[0] if is_own_key(arguments) else arguments
        if key not in results:
            results[key] = function(*arguments)
        result = results[key]
        if maxsize is not None:
            results[key] = results.pop(key)
            if len(results) > maxsize:
                results.pop(list(results)[0])
        return result

    return call


@helper
def cache_text(value, is_result: bool) -> str | None:
    """Equal arguments have one text, and results only if their types agree too."""
    if isinstance(value, (tuple, list)) and prim.is_constant(len(value)):
        parts = [cache_text(item, is_result) for item in value]
        return None if None in parts else "(" + ",".join(parts) + ")"
    if isinstance(value, Scalar) and prim.is_constant(value):
        return str(value if is_result or abs(value) > 2**53 else float(value))
    if is_result and is_tensor(value):
        return str(value.dtype)
    if isinstance(value, str):
        return "str" if is_result else f"{len(value)}'" + value
    return str(value) if value is None or isinstance(value, torch.dtype) else None


def _cached(name: str | None, result, *arguments):
    """A cached function that is run again in place of keeping a cache. A typed one has no name."""
    for value in (result, *arguments):
        prim.freeze(value)
    key = None if name is None or is_own_key(arguments) else cache_text(arguments, False)
    text = None if key is None else cache_text(result, True)
    assert text is None or prim.repeats(name + key, text), (
        "the cache would give the result for equal arguments of other types; pass typed=True"
    )


def _enum_member(member, name: str, value):
    member.name = name
    member.value = value
    member._value_ = value
    return member


def _labelled(value, label: str):
    return prim.labelled(value, label)


def _as_member(argument, *members):
    """The member that a host means by a value."""
    for member in members:
        if isinstance(argument, (Scalar, str)) and argument == member.value:
            return member
    return argument


def _in_set(items, item) -> bool:
    """`item in {a, b}`. A set finds a tensor by its identity."""
    if isinstance(item, Tensor):
        return any([member is item for member in items])
    return item in [member for member in items if not isinstance(member, Tensor)]


def _format_arguments(values, count: int):
    """The right side of `"..." % values`."""
    items = values if isinstance(values, tuple) else (values,)
    assert len(items) == count, f"the format takes {count} values, not {len(items)}"
    return items


def _joined(separator, items) -> str:
    """The line that `print` makes."""
    return (" " if separator is None else separator).join([str(item) for item in items])


def _searched(iterable):
    """What the generator in `any` or `all` walks. It is run to its end, where Python may stop."""
    if not prim.is_iterator(iterable):
        return iterable
    items = list(iterable)

    def refuse():
        raise ValueError("using an iterator again after any() or all() is not supported")

    iterable.remaining = refuse
    return items


def _is_tensor_of(value, dtype: torch.dtype) -> bool:
    """`isinstance(value, torch.LongTensor)` and its like."""
    return is_tensor(value) and value.dtype == dtype


def _is_parameter(value) -> bool:
    assert not is_tensor(value), "scripts cannot tell a Parameter from another tensor"
    return False


def _parameter_list(values=()):
    parameters = list(values)
    for parameter in parameters:
        assert not is_tensor(parameter) or parameter.requires_grad, (
            "wrap each tensor of a ParameterList in nn.Parameter"
        )
    return parameters


def _require_no_method(attribute):
    """Python would pass the object to a function that its class holds."""
    assert not prim.is_script_function(attribute), (
        "a method must be written with def or lambda, and not be computed"
    )


def _inverted_flags(flags, keeps_gaps: bool, *members):
    """An IntFlag also sets the bits between its members."""
    mask = 0
    for member in members:
        if keeps_gaps or member.value & (member.value - 1) == 0:
            mask |= member.value
    mask = 2 ** mask.bit_length() - 1 if keeps_gaps else mask
    assert flags.value & ~mask == 0, "flags with bits that no member has cannot be inverted"
    return mask ^ flags.value
