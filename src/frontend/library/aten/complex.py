# A complex tensor is a pair of real ones.


class Complex(NamedTuple):
    real: Tensor
    imag: Tensor
