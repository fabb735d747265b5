# PyTorch's gradient of softmax reads the result, which has been rounded since.
# input x = torch.randn(4)
# error 8


def main(x):
    weight = x.clone().requires_grad_()
    shares = weight.softmax(0)
    shares.data.round_()
    (shares * x).sum().backward()
    return weight.grad
