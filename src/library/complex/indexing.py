# Writing to chosen elements of complex tensors.


def masked_fill(self: Complex, mask: Tensor, value) -> Complex:
    return linear_in_all(lambda x, v: x.masked_fill(mask, v), self, value)


def masked_scatter(self: Complex, mask: Tensor, source: Complex) -> Complex:
    return linear_in_all(lambda x, v: x.masked_scatter(mask, v), self, source)


def index_add(self: Complex, dim: int, index: Tensor, source: Complex, *, alpha=1) -> Complex:
    added = source if prim.provably(alpha == 1) else source * alpha
    return linear_in_all(lambda x, v: x.index_add(dim, index, v), self, added)


def index_copy(self: Complex, dim: int, index: Tensor, source: Complex) -> Complex:
    return linear_in_all(lambda x, v: x.index_copy(dim, index, v), self, source)


def index_fill(self: Complex, dim: int, index: Tensor, value) -> Complex:
    return linear_in_all(lambda x, v: x.index_fill(dim, index, v), self, value)


def index_put(self: Complex, indices, values: Complex, accumulate: bool = False) -> Complex:
    return linear_in_all(lambda x, v: x.index_put(indices, v, accumulate), self, values)


def put(self: Complex, index: Tensor, source: Complex, accumulate: bool = False) -> Complex:
    return linear_in_all(lambda x, v: x.put(index, v, accumulate), self, source)


def scatter(self: Complex, dim: int, index: Tensor, src) -> Complex:
    return linear_in_all(lambda x, v: x.scatter(dim, index, v), self, src)


def scatter_add(self: Complex, dim: int, index: Tensor, src: Complex) -> Complex:
    return linear_in_all(lambda x, v: x.scatter_add(dim, index, v), self, src)
