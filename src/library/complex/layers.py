# The layers of complex networks, and products that are added to something.


@helper
def complex_convolution(function, input: Complex, weight: Complex, bias, *geometry) -> Complex:
    product = bilinear_product(lambda x, w: function(x, w, None, *geometry), input, weight)
    return product if bias is None else product + bias.reshape([-1] + [1] * (weight.dim() - 2))


def convolution(input: Complex, weight: Complex, bias: Complex | None, *geometry) -> Complex:
    return complex_convolution(torch.convolution, input, weight, bias, *geometry)


def conv1d(input: Complex, weight: Complex, bias=None, stride=1, padding=0, dilation=1, groups=1):
    return complex_convolution(F.conv1d, input, weight, bias, stride, padding, dilation, groups)


def conv2d(input: Complex, weight: Complex, bias=None, stride=1, padding=0, dilation=1, groups=1):
    return complex_convolution(F.conv2d, input, weight, bias, stride, padding, dilation, groups)


def conv3d(input: Complex, weight: Complex, bias=None, stride=1, padding=0, dilation=1, groups=1):
    return complex_convolution(F.conv3d, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Complex, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    geometry = (stride, padding, output_padding, groups, dilation)
    return complex_convolution(F.conv_transpose1d, input, weight, bias, *geometry)


def conv_transpose2d(
    input: Complex, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    geometry = (stride, padding, output_padding, groups, dilation)
    return complex_convolution(F.conv_transpose2d, input, weight, bias, *geometry)


def conv_transpose3d(
    input: Complex, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    geometry = (stride, padding, output_padding, groups, dilation)
    return complex_convolution(F.conv_transpose3d, input, weight, bias, *geometry)


def normalize(input: Complex, p: float = 2.0, dim: int | List[int] = 1, eps: float = 1e-12):
    return input / torch.linalg.vector_norm(input, p, dim, True).clamp_min(eps)


@helper
def with_complex_addend(addend, product: Complex, beta, alpha) -> Complex:
    if prim.provably(beta == 0):
        return product * alpha
    return product * alpha + addend.expand(product.shape) * beta


def addmm(self: Complex, mat1: Complex, mat2: Complex, *, beta=1, alpha=1) -> Complex:
    return with_complex_addend(self, mm(mat1, mat2), beta, alpha)


def addmv(self: Complex, mat: Complex, vec: Complex, *, beta=1, alpha=1) -> Complex:
    return with_complex_addend(self, mv(mat, vec), beta, alpha)


def addr(self: Complex, vec1: Complex, vec2: Complex, *, beta=1, alpha=1) -> Complex:
    return with_complex_addend(self, outer(vec1, vec2), beta, alpha)


def baddbmm(self: Complex, batch1: Complex, batch2: Complex, *, beta=1, alpha=1) -> Complex:
    return with_complex_addend(self, bmm(batch1, batch2), beta, alpha)


def addbmm(self: Complex, batch1: Complex, batch2: Complex, *, beta=1, alpha=1) -> Complex:
    return with_complex_addend(self, bmm(batch1, batch2).sum(0), beta, alpha)
