# Dtypes, devices, layouts and memory formats are values of their own kinds, as in Python.
# input x = torch.randn(2, 4)
import torch

WIDTHS = {torch.uint8: 8, 0: -1, torch.float32: 32, 6: -2}


def reinterpreted(x, how):
    return x.view(how)


def filled(dtype=None):
    return torch.full((2,), 200, dtype=dtype or torch.float32) + 100


def main(x):
    here, numbered = x.device, torch.device("cuda", 1)
    truths = [
        bool(torch.uint8),
        bool(torch.contiguous_format),
        bool(x.layout),
        torch.uint8 == 0,
        torch.uint8 == torch.strided,
        torch.contiguous_format == torch.strided,
        x.dtype in (6, 7),
        x.dtype is torch.float,
        x.dtype == float,
        isinstance(x.dtype, int),
        isinstance(x.dtype, torch.dtype),
        isinstance(6, torch.dtype),
        isinstance(here, str),
        isinstance(here, torch.device),
        isinstance("cpu", torch.device),
        isinstance(x.layout, torch.layout),
        here == "cpu",
        here == torch.device("cpu"),
        here == torch.device("cpu:0"),
        here == numbered,
        here.type == "cpu",
        here.index is None,
        numbered.type == "cuda",
        numbered.index == 1,
        str(x.dtype) == "torch.float32",
        f"{torch.long} {here} {x.layout}" == "torch.int64 cpu torch.strided",
        repr([here, numbered]) == "[device(type='cpu'), device(type='cuda', index=1)]",
        str(numbered) == "cuda:1",
        x.dtype.is_floating_point,
        torch.cfloat.is_floating_point,
        torch.cfloat.is_complex,
        torch.uint8.is_signed,
    ]
    sizes = [WIDTHS[torch.uint8], WIDTHS[0], WIDTHS[x.dtype], torch.cdouble.itemsize]
    chosen = torch.int64 if x.sum() > 0 else torch.float64
    return (
        torch.tensor(truths),
        torch.tensor(sizes),
        filled(torch.uint8),
        reinterpreted(x, torch.int32),
        reinterpreted(x, 8),
        x.to(chosen).to(here).to("cpu", torch.float32),
    )
