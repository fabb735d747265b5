# Python's torch.add and its like make a tensor of two numbers. ATen's make a number, as the
# operator + and TorchScript need.


def add(input, other, *, alpha=1):
    return torch.add(first_operand(input, other), other, alpha=alpha)


def sub(input, other, *, alpha=1):
    return torch.sub(first_operand(input, other), other, alpha=alpha)


def mul(input, other):
    return torch.mul(first_operand(input, other), other)


def div(input, other, *, rounding_mode=None):
    return torch.div(first_operand(input, other), other, rounding_mode=rounding_mode)
