# view_as_real, view_as_complex, real, imag and conj share memory with their operand.
# input x = torch.randn(3, 5)
import torch


def main(x):
    z = torch.complex(x, x * 2)
    row = z[-1]
    pairs = torch.view_as_real(z)
    pairs[0] = 1
    z *= 2j
    z.real.add_(1)
    z.imag.contiguous().zero_()

    stacked = torch.stack([x, -x], -1)
    joined = torch.view_as_complex(stacked)
    joined.contiguous().mul_(1j)
    torch.view_as_real(joined)[..., 0] += 3

    w = torch.complex(x, x + 1)
    mirrored, resolved = w.conj(), w.conj().resolve_conj()
    power = torch.view_as_real(w[1:]).square().sum()
    mirrored[0] = 1 + 2j
    w[-1] *= 1j

    wide = x.double()
    wide.to(torch.complex128).add_(1)
    return power, row.real, pairs, stacked, w.imag, mirrored.imag.clone(), resolved.imag, wide
