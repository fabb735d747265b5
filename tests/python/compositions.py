"""Random compositions of transforms, products, factorizations and graph operators, at sizes that
get their own kernels, against PyTorch. Usage: compositions.py FIRST_SEED COUNT"""

import random
import sys
import warnings

import irjit
import torch
from torch.utils._pytree import tree_leaves

PRELUDE = """import torch
import torch.nn.functional as F
from torch import fft, linalg
from torch.func import grad, jvp, vmap

def fixed(x, *shape):
    count = 1
    for size in shape:
        count *= size
    return torch.arange(count, dtype=torch.float64).mul(0.77).square().sin().view(shape).to(x.dtype)

def positions(count, bound):
    return torch.arange(count) * 7919 % 1009 % bound

def definite(x):
    return x @ x.mH / x.shape[-1] + torch.eye(x.shape[-2], dtype=x.dtype)

def real(x):
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
"""
# a and b are tensors, d and e are axes of a, n is a size and k a small one.
EXPRESSIONS = """a + b; a * b; a * 0.5 + 1; a / (1 + b.abs().square()); a.sin(); a.abs()
a.real; a.imag
a.conj(); a * 1j; torch.complex(a, b); torch.polar(a.exp(), b); a.tanh(); a.sigmoid(); F.silu(a)
(a * a + 1) ** -1.5; (a * a + 1) ** b.tanh(); a / (a.abs().max() + 1); torch.where(a > 0, a * a, 0)
a.transpose(d, e); a.mT; a.flatten(0, 1); a.unflatten(d, (k, -1)); a.unsqueeze(d); a.flip(d)
a.roll(k, d); a[..., :n]; a[..., ::k]; a[:n]; a[k:]; a.select(d, 0); a.narrow(d, 1, k)
torch.cat([a, b], d); torch.stack([a, b], d); F.pad(a, (k, n)); F.pad(a, (k, k), mode='circular')
a.unfold(d, n, k); a.diff(dim=d); a.tril(); a.diagonal(0, -1, -2); a.repeat_interleave(k, d)
a.sum(d); a.mean(d, keepdim=True); a.cumsum(d); a.softmax(d); a.logsumexp(d); a.norm(dim=d)
F.layer_norm(a, a.shape[-1:]); a - a.mean(d, keepdim=True); a.var(d)
fft.fft(a, dim=d); fft.ifft(a, dim=d); fft.rfft(a, dim=d); fft.irfft(a, dim=d); fft.fft(a, n, d)
fft.rfft(a, n, d); fft.irfft(a, n, d); fft.fft2(a); fft.ifftn(a); fft.rfft2(a); fft.irfft2(a)
fft.hfft(a); fft.fftshift(a); fft.rfft(a).abs(); fft.irfft(fft.rfft(a) * fft.rfft(b))
torch.stft(a, n + 2, k, window=fixed(a, n + 2), return_complex=True)
a @ b; a @ b.mT; a.mT @ b; a @ fixed(a, a.shape[-1], n); fixed(a, n, a.shape[-2]) @ a
a @ fixed(a, a.shape[-1], n).tril(1).triu(); a @ fixed(a, a.shape[-1], k) @ fixed(a, k, n)
torch.einsum('...i,...j->...ij', a[..., :k], b); linalg.cross(a[..., :3], b[..., :3])
torch.einsum('...i,...j,ijk->...k', a[..., :3], b[..., :5], (fixed(a, 3, 5, k) - 0.8).relu())
F.scaled_dot_product_attention(a, b, b); F.scaled_dot_product_attention(a, a, b, is_causal=True)
(a @ b.mT / 8).softmax(-1) @ b; torch.cdist(a, b + 1)
F.conv1d(a, fixed(a, n, a.shape[-2], k), padding=k, dilation=k); F.avg_pool1d(a, k)
F.conv1d(a, fixed(a, a.shape[-2], 1, k), groups=a.shape[-2]); F.interpolate(a, scale_factor=2.0)
F.conv_transpose1d(a, fixed(a, a.shape[-2], n, 2 * k), stride=k)
F.conv2d(a, fixed(a, n, a.shape[-3], 3, 3), padding=1); F.conv2d(a, fixed(a, n, a.shape[-3], k, 1))
a[positions(n * k, len(a))]; a.index_select(d, positions(n, a.shape[d]))
a.new_zeros((n,) + a.shape[1:]).index_add(0, positions(len(a), n), a)
a[positions(len(a), len(a))] * b; a.index_add(0, positions(len(b), len(a)), b)
linalg.cholesky(definite(a)); linalg.inv(definite(a)); linalg.solve(definite(a), b)
linalg.solve_triangular(linalg.cholesky(definite(a)), a, upper=False); linalg.eigvalsh(definite(a))
linalg.svdvals(a); linalg.qr(a)[1].abs(); linalg.matrix_exp(definite(a.sin()) / -8)"""
EXPRESSIONS = EXPRESSIONS.replace("\n", "; ").split("; ")
SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 31, 32, 48, 64, 65, 100, 128, 256, 300, 1000)
MOST_ELEMENTS = 60_000
# In the last, y is the tangent.
MAINS = (
    "f(x, y)",
    "f(x, y)",
    "grad(lambda x, y: sum([real(z).sin().sum() for z in f(x, y)]), (0, 1))(x, y)",
    "jvp(lambda x: f(x, y), (x,), (y,))",
    "vmap(f, (0, None))(torch.stack([x, y, x * y]), y)",
)
# PyTorch's own vmap gives wrong results for some factorizations.
LOOPED = "[torch.stack(z) for z in zip(*[f(w, y) for w in (x, y, x * y)])]"
ENGINE = irjit.Engine(threads=2)


def evaluate(text, scope):
    """None if PyTorch refuses it."""
    try:
        return eval(text, scope)
    except (RuntimeError, IndexError, ValueError, TypeError, AssertionError):
        return None


def make_function(rng, x, y):
    """Each statement is tried first on tensors that have no elements, to bound its size."""
    scope = {}
    exec(PRELUDE, scope)
    values, lines = {"x": x, "y": y}, []
    for _ in range(400):
        a = rng.choice(list(values)[-2:])
        b, rank = rng.choice(list(values)), max(values[a].dim(), 1)
        numbers = {"d": rng.randrange(rank), "e": rng.randrange(rank)}
        numbers |= {"n": rng.choice(SIZES), "k": rng.randint(1, 5)}
        head = ", ".join(f"{name}={number}" for name, number in numbers.items())
        text = f"(lambda a, b, {head}: {rng.choice(EXPRESSIONS)})({a}, {b})"
        with torch.device("meta"):
            shaped = evaluate(text, scope | {name: z.to("meta") for name, z in values.items()})
        if shaped is None or not 0 < shaped.numel() <= MOST_ELEMENTS or shaped.dim() > 5:
            continue
        value = evaluate(text, scope | values)
        if value is None or not 1e-3 < value.abs().max() < 1e3:
            continue
        values[f"v{len(lines)}"] = value
        lines.append(f"    v{len(lines)} = {text}\n")
        if len(lines) >= rng.randint(3, 9):
            break
    results = f"{rng.choice(list(values))} * 2, {list(values)[-1]}"
    return f"def f(x, y):\n{''.join(lines)}    return {results}\n"


def expected(text, main, x, y):
    """PyTorch's results in f64, and how far those in f32 and for nearby inputs lie from them."""
    scope = {}
    exec(text, scope)
    main = LOOPED if main.startswith("vmap") else main
    inputs = [(x.double(), y.double()), (x.float(), y.float())]
    inputs.append([z.double() + 1e-7 * torch.randn_like(z) for z in (x, y)])
    results = [evaluate(main, scope | {"x": x, "y": y}) for x, y in inputs]
    if any(result is None for result in results):
        return []
    leaves = zip(*map(tree_leaves, results))
    return [
        (z, (z - rough).norm() + (z - near).norm() + 1e-7 * z.norm()) for z, rough, near in leaves
    ]


def find_fault(seed):
    """The program and what is wrong with it, or None."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    shape = [MOST_ELEMENTS + 1]
    while torch.Size(shape).numel() > MOST_ELEMENTS // 2:
        shape = [rng.choice(SIZES) for _ in range(rng.randint(1, 4))]
    dtype, name = rng.choice([(torch.float32, "f32"), (torch.float64, "f64")])
    x, y = torch.randn(2, *shape, dtype=dtype).unbind()
    main = rng.choice(MAINS)
    text = f"{PRELUDE}\n{make_function(rng, x, y)}\ndef main(x, y):\n    return {main}\n"
    declared = f"{name}[{','.join(rng.choice([str(n)] * 4 + [f's{n}']) for n in shape)}]"
    wanted = expected(text, main, x, y)
    if not wanted or not all(noise <= 1e-3 * z.norm() for z, noise in wanted):
        return None
    report = f"seed {seed}, {declared}:\n{text[len(PRELUDE) :]}"
    try:
        module = ENGINE.parse(text, "composition.py")
        results = tree_leaves(module.function(shapes={"x": declared, "y": declared})(x, y))
    except irjit.Error as error:
        return report + str(error)
    for got, (want, noise) in zip(results, wanted, strict=True):
        if got.shape != want.shape:
            return report + f"the shape is {got.shape}, not {want.shape}"
        if not (got - want).norm() <= noise * (20 if dtype == torch.float32 else 1e-4):
            return report + f"the error is {(got - want).norm():.2g}, and the noise {noise:.2g}"
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[1:])
    faults = 0
    for fault in filter(None, map(find_fault, range(first, first + count))):
        print(fault, flush=True)
        faults += 1
    print(f"{count} programs, {faults} failed")
    sys.exit(faults > 0)
