# Casts to and from the dtypes of 8 bits or fewer, by integer arithmetic on their codes.

# Bits in all, bits of mantissa, exponent bias, and the codes of the largest value, of an overflow
# and of a NaN. A NaN code of 0x80 means that there is no negative zero.
LOW_PRECISION_FLOATS = {
    torch.float8_e4m3fn: (8, 3, 7, 0x7E, 0x7F, 0x7F),
    torch.float8_e4m3fnuz: (8, 3, 8, 0x7F, 0x80, 0x80),
    torch.float8_e5m2: (8, 2, 15, 0x7B, 0x7C, 0x7E),
    torch.float8_e5m2fnuz: (8, 2, 16, 0x7F, 0x80, 0x80),
    torch.float4_e2m1fn: (4, 1, 1, 0x7, 0x7, 0x8),
}

LOW_PRECISION_INTEGER_BITS = {torch.uint4: 4, torch.int4: 4, torch.uint2: 2, torch.int2: 2}


def decode_low_precision_float(code: Tensor, dtype: torch.dtype) -> Tensor:
    bits, mantissa, bias, largest, overflow, nan = LOW_PRECISION_FLOATS[dtype]
    sign = 1 << (bits - 1)
    magnitude = code & (sign - 1)
    normal = prim.bitcast((magnitude << (23 - mantissa)) + ((127 - bias) << 23), torch.float32)
    subnormal = magnitude.float() * 2.0 ** (1 - bias - mantissa)
    value = prim.select(magnitude < (1 << mantissa), subnormal, normal)
    if nan == 0x80:
        value = prim.select(code == nan, math.nan, value)
    elif overflow > largest:
        value = prim.select(magnitude > largest, math.nan, value)
        value = value if overflow == nan else prim.select(magnitude == overflow, math.inf, value)
    return prim.select((code & sign) != 0, -value, value)


def decode_low_precision(x: Tensor) -> Tensor:
    dtype = prim.dtype(x)
    if dtype in LOW_PRECISION_INTEGER_BITS:
        sign = 1 << (LOW_PRECISION_INTEGER_BITS[dtype] - 1)
        if prim.is_signed(dtype):
            return ((prim.bitcast(x, torch.int8) & (2 * sign - 1)) ^ sign) - sign
        return prim.bitcast(x, torch.uint8) & (2 * sign - 1)
    code = prim.cast(prim.bitcast(x, torch.uint8), torch.int32)
    if dtype != torch.float8_e8m0fnu:
        return decode_low_precision_float(code, dtype)
    power = prim.bitcast(prim.max(code << 23, 1 << 22), torch.float32)
    return prim.select(code == 0xFF, math.nan, power)


def encode_low_precision_float(x: Tensor, dtype: torch.dtype, saturates: bool) -> Tensor:
    bits, mantissa, bias, largest, overflow, nan = LOW_PRECISION_FLOATS[dtype]
    dropped = 23 - mantissa
    size = prim.abs(x)
    raw = prim.bitcast(size, torch.int32)
    to_even = (1 << (dropped - 1)) - 1 + ((raw >> dropped) & 1)
    normal = ((raw + to_even) >> dropped) - ((127 - bias) << mantissa)
    subnormal = prim.cast(prim.round(size * 2.0 ** (bias + mantissa - 1)), torch.int32)
    code = prim.select(size < 2.0 ** (1 - bias), subnormal, normal)
    code = prim.select(code > largest, largest if saturates else overflow, code)
    is_negative = prim.bitcast(x, torch.int32) < 0
    if nan == 0x80:
        is_negative = is_negative & (code != 0)
    code = prim.select(x != x, nan, prim.select(is_negative, code | (1 << (bits - 1)), code))
    return prim.bitcast(prim.cast(code, torch.uint8), dtype)


def encode_power_of_two(x: Tensor, round_mode: str, saturate: int) -> Tensor:
    carry = onnx_choice("round_mode", round_mode, {"up": 0x7FFFFF, "nearest": 0x400000, "down": 0})
    raw = prim.bitcast(prim.abs(x), torch.int32)
    # The smallest value, 2 ** -127, is a subnormal f32.
    code = prim.select(raw <= 1 << 22, 0, (raw + carry) >> 23)
    code = prim.select(x != x, 0xFF, prim.min(code, 0xFE if saturate else 0xFF))
    return prim.bitcast(prim.cast(code, torch.uint8), torch.float8_e8m0fnu)


def encode_low_precision(x: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype == torch.float8_e8m0fnu:
        return encode_power_of_two(prim.cast(x, torch.float32), "nearest", 0)
    if dtype in LOW_PRECISION_FLOATS:
        # This is the only one that PyTorch saturates.
        return encode_low_precision_float(
            prim.cast(x, torch.float32), dtype, dtype == torch.float8_e4m3fn
        )
    code = prim.cast(x, torch.int32) & ((1 << LOW_PRECISION_INTEGER_BITS[dtype]) - 1)
    return prim.bitcast(prim.cast(code, torch.uint8), dtype)


def onnx_cast(x: Tensor, dtype: torch.dtype, saturate: int, round_mode: str = "up") -> Tensor:
    if prim.dtype(x) == dtype:
        return x
    if dtype == torch.float8_e8m0fnu:
        wide = prim.cast(x, torch.float32)
        if not saturate:
            wide = prim.select(prim.abs(wide) < 2.0**-127, math.nan, wide)
        return encode_power_of_two(wide, round_mode, saturate)
    if dtype in LOW_PRECISION_INTEGER_BITS and prim.is_float(x.dtype):
        # The specification leaves a float out of range open, and ONNX's tests expect 0.
        least, most = QUANTIZED_RANGES[dtype]
        wide = at_least_f32(x)
        return prim.cast(prim.select((wide > least - 1) & (wide < most + 1), wide, 0.0), dtype)
    if dtype in LOW_PRECISION_FLOATS:
        return encode_low_precision_float(prim.cast(x, torch.float32), dtype, bool(saturate))
    return prim.cast(x, dtype)
