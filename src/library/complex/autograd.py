# Autograd by complex tensors. PyTorch's gradient of one has the gradients of its parts as its own.


def requires_grad(self: Complex) -> bool:
    return self.real.requires_grad or self.imag.requires_grad


def requires_grad_(self: Complex, requires_grad: bool = True) -> Complex:
    for part in parts_of(self):
        part.requires_grad_(requires_grad)
    return self


def _set_requires_grad(self: Complex, value: bool):
    requires_grad_(self, value)


def _set_data(self: Complex, value: Complex):
    for part, data in zip(parts_of(self), parts_of(value)):
        part.data = data
