# Small codes packed into words. A group of codes is one number in their radix, and the bits of
# these numbers follow each other, lowest first.

PACKED_WORD_BITS = {torch.uint8: 8, torch.uint32: 32}


@helper
def code_places(bits: Optional[int], radix: Optional[int], group_size: Optional[int]):
    """The radix, the value of each place in a group, and the bits that a group takes."""
    assert (bits is None) != (radix is None) and (radix is None) == (group_size is None), (
        "either bits, or radix and group_size, must be given"
    )
    if bits is not None:
        assert 1 <= bits <= 8, f"bits must be from 1 to 8, not {bits}"
        return 1 << bits, [1], bits
    assert 2 <= radix <= 256 and 1 <= group_size <= 62, "radix or group_size is out of range"
    places, count = [], 1
    for _ in range(group_size):
        assert count <= 0x7FFFFFFFFFFFFFFF // radix, "a group does not fit in 63 bits"
        places.append(count)
        count = count * radix
    return radix, places, len([bit for bit in range(63) if (count - 1) >> bit])


@helper
def in_groups(x: Tensor, size: int) -> Tensor:
    """Splits the last axis, and fills the last group with zeros."""
    count = (x.size(-1) + size - 1) // size
    return unflatten(constant_pad_nd(x, [0, count * size - x.size(-1)], 0), -1, [count, size])


@helper
def repacked_bits(numbers: Tensor, width: int, new_width: int) -> Tensor:
    stream = flatten((unsqueeze(numbers, -1) >> prim.iota([width], 0)) & 1, -2)
    return (in_groups(stream, new_width) << prim.iota([new_width], 0)).sum(-1)


@since(29)
def Pack(
    X: Tensor, *, axis: int = -1, bits=None, group_size=None, output_type: int = 2, radix=None
) -> Tensor:
    _, places, width = code_places(bits, radix, group_size)
    dtype = onnx_choice("output_type", output_type, {2: torch.uint8, 12: torch.uint32})
    groups = in_groups(movedim(X, axis, -1).long(), len(places))
    numbers = (groups * prim.tensor(places, torch.int64)).sum(-1)
    words = repacked_bits(numbers, width, PACKED_WORD_BITS[dtype])
    return movedim(prim.cast(words, dtype), -1, axis)


@since(29)
def Unpack(
    X: Tensor, count: Tensor, *, axis: int = -1, bits=None, group_size=None, radix=None
) -> Tensor:
    base, places, width = code_places(bits, radix, group_size)
    assert X.dtype in PACKED_WORD_BITS, f"cannot unpack {prim.describe(X)}"
    numbers = repacked_bits(movedim(X, axis, -1).long(), PACKED_WORD_BITS[X.dtype], width)
    codes = flatten(unsqueeze(numbers, -1) // prim.tensor(places, torch.int64) % base, -2)
    wanted = narrow(codes, -1, 0, onnx_sizes([onnx_number(count)])[0])
    return movedim(prim.cast(wanted, torch.uint8), -1, axis)
