# Gaussian elimination with pivoting: slices whose sizes follow the counter of a native loop.
# input A = torch.randn(24, 24, dtype=torch.float64)
# input b = torch.randn(24, dtype=torch.float64)
# grad A, b
import torch


def main(A, b):
    n = A.size(0)
    M = torch.cat([A, b[:, None]], 1)
    for k in range(n):
        p = int(M[k:, k].abs().argmax()) + k
        if p != k:
            M[[k, p]] = M[[p, k]]
        piv = M[k].clone() / M[k, k].clone()
        M[k + 1 :] = M[k + 1 :].clone() - M[k + 1 :, k : k + 1].clone() * piv
    x = torch.zeros(n, dtype=A.dtype)
    for k in reversed(range(n)):
        x = x.clone()
        x[k] = (M[k, n] - M[k, k + 1 : n] @ x[k + 1 :].clone()) / M[k, k]
    return x
