# The operators that prepare features: scaling, filling in, selecting and encoding them.


@helper
def per_feature(values: Optional[Tensor], x: Tensor, name: str) -> Tensor:
    count = count_of(values)
    assert count == 1 or (x.dim() > 0 and count == x.size(-1)), (
        f"'{name}' has {count} values, which do not fit the features of {prim.describe(x)}"
    )
    return values[0] if count == 1 else values


def Scaler(X: Tensor, *, offset: Tensor, scale: Tensor):
    x = prim.cast(X, torch.float64 if X.dtype == torch.float64 else torch.float32)
    scaled = (x - per_feature(offset, x, "offset")) * per_feature(scale, x, "scale")
    return prim.cast(scaled, torch.float32)


def Normalizer(X: Tensor, *, norm: str = "MAX"):
    """MAX divides by the largest value, and not by the largest magnitude."""
    assert norm in ["MAX", "L1", "L2"], f"'{norm}' is not a norm"
    x = prim.cast(as_rows(X), torch.float32)
    if norm == "MAX":
        size = where(isnan(x), -3.4028234663852886e38, x).amax(1, True)
    else:
        size = abs(x).sum(1, True) if norm == "L1" else sqrt((x * x).sum(1, True))
    return where(size == 0, x, x / size).reshape(X.shape)


def Imputer(
    X: Tensor,
    *,
    imputed_value_floats: Optional[Tensor] = None,
    imputed_value_int64s: Optional[Tensor] = None,
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
):
    if not prim.is_float(X.dtype):
        values = per_feature(imputed_value_int64s, X, "imputed_value_int64s")
        return where(X == replaced_value_int64, prim.cast(values, X.dtype), X)
    values = per_feature(imputed_value_floats, X, "imputed_value_floats")
    is_nan = replaced_value_float != replaced_value_float
    return where(isnan(X) if is_nan else X == replaced_value_float, prim.cast(values, X.dtype), X)


def Binarizer(X: Tensor, *, threshold: float = 0.0):
    return prim.cast(X > threshold, X.dtype)


def ArrayFeatureExtractor(X: Tensor, Y: Tensor):
    return (X.unsqueeze(0) if X.dim() == 1 else X).index_select(-1, Y.reshape(-1))


def FeatureVectorizer(*X: Tensor, inputdimensions: Tensor):
    """Each input is cut to its stated width, or filled up with zeros."""
    widths = prim.known(prim.items(inputdimensions))
    assert len(widths) == len(X), f"there are {len(widths)} inputdimensions for {len(X)} inputs"
    parts = []
    for x, width in zip(X, widths):
        rows = prim.cast(x.flatten(1) if x.dim() > 1 else x.reshape(1, x.numel()), torch.float32)
        parts.append(pad(rows, [0, width - rows.size(1)]))
    return cat(parts, 1)


def OneHotEncoder(X: Tensor, *, cats_int64s: Tensor, zeros: int = 1):
    matches = prim.cast(X, torch.int64).unsqueeze(-1) == cats_int64s
    if not zeros:
        assert bool(matches.any(-1).all()), "a value is in no category, and 'zeros' is 0"
    return prim.cast(matches, torch.float32)


@helper
def only_given(choices, name: str) -> Tensor:
    given = [choice for choice in choices if choice is not None]
    assert len(given) == 1, f"it needs one list of {name}, and has {len(given)}"
    return given[0].reshape(-1)


@helper
def comparable(x: Tensor) -> Tensor:
    """Integers that are equal if the values are, or are both NaN."""
    if not prim.is_float(x.dtype):
        return prim.cast(x, torch.int64)
    bits = prim.bitcast(prim.cast(x, torch.float64), torch.int64)
    return where(isnan(x), -1, where(x == 0, 0, bits))


@since(2)
def LabelEncoder(
    X: Tensor,
    *,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "",
    default_tensor: Optional[Tensor] = None,
    keys_floats: Optional[Tensor] = None,
    keys_int64s: Optional[Tensor] = None,
    keys_tensor: Optional[Tensor] = None,
    values_floats: Optional[Tensor] = None,
    values_int64s: Optional[Tensor] = None,
    values_tensor: Optional[Tensor] = None,
):
    """Of equal keys, the first counts."""
    keys = only_given([keys_floats, keys_int64s, keys_tensor], "keys")
    values = only_given([values_floats, values_int64s, values_tensor], "values")
    assert keys.numel() == values.numel(), f"{keys.numel()} keys have {values.numel()} values"
    assert prim.is_float(keys.dtype) == prim.is_float(X.dtype), (
        f"keys of {prim.dtype_name(keys.dtype)} cannot encode {prim.describe(X)}"
    )
    if default_tensor is None:
        number = default_float if prim.is_float(values.dtype) else default_int64
        default_tensor = prim.tensor(number, values.dtype)
    default = prim.cast(default_tensor.reshape([]), values.dtype)
    if not keys.numel():
        return default.expand(X.shape)
    order = prim.argsort(comparable(keys), 0, False)
    table, wanted = prim.gather(comparable(keys), [order]), comparable(X)
    found = [searchsorted(table, wanted)]
    encoded = prim.gather(prim.gather(values, [order]), found)
    return where(prim.gather(table, found) == wanted, encoded, default)
