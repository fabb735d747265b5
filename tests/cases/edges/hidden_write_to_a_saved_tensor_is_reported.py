# PyTorch's backward pass would read the doubled numbers.
# input x = torch.randn(4)
# error 8


def main(x):
    weight = x.clone().requires_grad_()
    loss = (weight * weight).sum()
    weight.data.mul_(2)
    loss.backward()
    return weight.grad
