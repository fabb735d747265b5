"""Factorizations and solvers on hard matrices, held to their defining equations, and their
derivatives, held to PyTorch's. A function's first size is compiled as a constant, which gives small
matrices a lane each. Later sizes are symbolic."""

import math
import unittest

import irjit
import torch
from torch.testing import assert_close

COMPILED, THREADED = irjit.Engine(threads=1), irjit.Engine(threads=3)
INTERPRETED = irjit.Engine(interpret=True)


def numbers(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def widened(x):
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def hard_matrices(rows, columns, dtype, hermitian=False):
    side, info = min(rows, columns), torch.finfo(dtype)
    random = widened(numbers(rows, columns, dtype=dtype))
    left = torch.linalg.qr(random).Q
    right = left.mH if hermitian else torch.linalg.qr(random.mT).Q.mT
    steps = torch.linspace(0, 1, side, dtype=torch.float64)
    spectra = [1 + 100 * info.eps * steps, info.eps**steps, (3 * steps).floor(), 1.0 * (steps == 0)]
    matrices = [left * spectrum @ right for spectrum in spectra]
    row, column = torch.arange(rows)[:, None], torch.arange(columns)
    # Copies of Wilkinson's matrix, whose eigenvalues come in close pairs, glued together.
    beside = torch.where(torch.maximum(row, column) % 21 == 0, info.eps**0.5, 1.0)
    glued = (row == column) * (row % 21 - 10).abs() + ((row - column).abs() == 1) * beside
    graded = random * info.tiny ** ((row + column).double() / (rows + columns))
    matrices += [random, random * (info.max / 1e4), random * info.tiny * 1e8, graded, glued]
    matrices += [graded.flip(0, 1), 0 * random, row == column, row >= 0 * column, row + 1 == column]
    stacked = torch.stack([matrix.to(dtype) for matrix in matrices])
    return (stacked + stacked.mH) / 2 if hermitian else stacked


def positive_definite(*shape, dtype=torch.float64):
    root = numbers(*shape, shape[-1], dtype=dtype)
    return root @ root.mH + torch.eye(shape[-1])


def hermitian_eigensystem(a):
    return torch.linalg.eigh(a), torch.linalg.eigvalsh(a, "U")


def singular_system(a):
    return torch.linalg.svd(a), torch.linalg.svdvals(a)


def general_eigensystem(a):
    return torch.linalg.eig(a), torch.linalg.eigvals(a)


def orthogonal_and_triangular(a):
    return torch.linalg.qr(a, "complete"), torch.linalg.lu(a)


def solutions(a, b):
    factor = torch.linalg.cholesky(a)
    general = a.tril() + 2 * a.triu(1).flip(-1)
    return (
        factor,
        torch.cholesky_solve(b, factor),
        torch.cholesky_inverse(factor),
        torch.linalg.solve(general, b),
        torch.linalg.inv(general),
        torch.linalg.solve_triangular(a, b[..., :1], upper=True),
        torch.linalg.solve_triangular(a[0].mT, b[..., :1], upper=False),
        *torch.linalg.slogdet(general),
    )


def fits(a, b):
    fit = torch.linalg.lstsq(a, b, 1e-10, driver="gelsd")
    return fit.solution, fit.rank, torch.linalg.pinv(a, rtol=1e-10)


class Equations(unittest.TestCase):
    def assert_small(self, error, scale, dtype):
        """For each matrix, within a few roundings of the scale's norm."""
        if error.numel():
            norms = widened(scale).abs().sum(-1).amax(-1).clamp_min(1e-307)
            roundings = error.abs().amax([-2, -1]) / norms / torch.finfo(dtype).eps
            self.assertLess(roundings.max(), 20 + max(error.shape[-2:]), roundings)

    def assert_unitary(self, q):
        identity = torch.eye(q.size(-1), dtype=torch.float64)
        self.assert_small(widened(q).mH @ widened(q) - identity, identity, q.dtype)

    def each_case(self, function, shapes, check, hermitian=False):
        """Only f64 is compiled for every shape, and the rest for the last."""
        compiled = irjit.script(engine=COMPILED)(function)
        interpreted = irjit.script(engine=INTERPRETED)(function)
        cases = [(compiled, shape, torch.float64) for shape in shapes]
        cases += [(compiled, shapes[-1], dtype) for dtype in [torch.float32, torch.complex128]]
        cases += [(interpreted, (side, side), torch.float32) for side in [0, 1, 2]]
        for call, shape, dtype in cases:
            with self.subTest(dtype=dtype, shape=shape):
                a = hard_matrices(*shape, dtype, hermitian)
                check(a, *call(a))
        a = hard_matrices(18, 18, torch.float64, hermitian)[4]
        check(a, *interpreted(a))

    def test_eigh(self):
        def check(a, system, alone):
            values, vectors = [widened(part) for part in system]
            self.assert_unitary(system[1])
            self.assert_small(vectors * values[..., None, :] @ vectors.mH - a, a, a.dtype)
            self.assert_small((alone - values)[..., None], values[..., None], a.dtype)
            self.assertTrue(torch.all(values.diff() >= 0))

        self.each_case(hermitian_eigensystem, [(9, 9), (19, 19), (70, 70)], check, True)

    def test_svd(self):
        def check(a, system, alone):
            u, values, vh = [widened(part) for part in system]
            self.assert_unitary(system[0])
            self.assert_unitary(system[2])
            side = values.size(-1)
            product = u[..., :side] * values[..., None, :] @ vh[..., :side, :]
            self.assert_small(product - a, a, a.dtype)
            self.assert_small((alone - values)[..., None], values[..., None], a.dtype)
            self.assertTrue(torch.all(values.diff() <= 0) and torch.all(values >= 0))

        self.each_case(singular_system, [(13, 11), (50, 19), (70, 69)], check)

    def test_eig(self):
        def check(a, system, alone):
            values, vectors = [widened(part) for part in system]
            residual = a.to(vectors.dtype) @ vectors - vectors * values[..., None, :]
            self.assert_small(residual, a, a.dtype)
            assert_close(system[1].norm(dim=-2), torch.ones_like(system[0].real))
            assert_close(alone, system[0])

        self.each_case(general_eigensystem, [(4, 4), (100, 100)], check)

    def test_qr_and_lu(self):
        def check(a, qr, lu):
            self.assert_unitary(qr[0])
            self.assert_small(widened(qr[0]) @ widened(qr[1]) - a, a, a.dtype)
            p, lower, upper = [widened(part) for part in lu]
            self.assert_small(p @ lower @ upper - a, a, a.dtype)
            self.assertTrue(torch.all(lower.abs() < 1.5))

        self.each_case(orthogonal_and_triangular, [(4, 5), (70, 53)], check)


class Answers(unittest.TestCase):
    def test_solvers(self):
        compiled = irjit.script(engine=COMPILED)(solutions)
        for side, dtype in [(5, torch.float64), (61, torch.float64), (30, torch.complex128)]:
            a, b = positive_definite(9, side, dtype=dtype), numbers(9, side, 7, dtype=dtype)
            assert_close(compiled(a, b), solutions(a, b))

    def test_least_squares_of_any_rank(self):
        compiled = irjit.script(engine=COMPILED)(fits)
        for rows, columns, rank in [
            (4, 3, 2),
            (40, 20, 20),
            (40, 20, 7),
            (20, 30, 20),
            (20, 30, 7),
        ]:
            a, b = numbers(rows, rank) @ numbers(rank, columns, seed=1), numbers(rows, 2, seed=2)
            assert_close(compiled(a, b), fits(a, b))

    def test_the_default_driver_finds_the_rank_and_the_least_norm(self):
        def fit(a, b):
            found = torch.linalg.lstsq(a, b)
            return found.solution, found.rank

        def of_ranks(rows, columns, ranks, dtype):
            left = numbers(len(ranks), rows, columns, dtype=dtype)
            kept = torch.arange(columns) < torch.tensor(ranks)[:, None, None]
            return left * kept @ numbers(columns, columns, dtype=dtype, seed=1)

        # The diagonal of Kahan's triangle hides that it is singular, even with pivoting.
        steps = torch.arange(130, dtype=torch.float64)
        kahan = 0.95 ** steps[:, None] * (torch.eye(130) - 0.3122 * torch.ones(130, 130).triu(1))
        compiled = irjit.script(engine=THREADED)(fit)
        for call, a in [
            (irjit.script(engine=INTERPRETED)(fit), of_ranks(9, 9, [9, 4, 0], torch.float64)),
            (compiled, of_ranks(90, 75, [75, 70, 33, 32, 1, 0], torch.float64) * 1e150),
            (compiled, of_ranks(40, 70, [39, 7], torch.float64)),
            (compiled, of_ranks(45, 41, [41, 35, 2], torch.complex128)),
        ]:
            b = numbers(*a.shape[:-1], 2, dtype=a.dtype, seed=2) * a.abs().max()
            wanted = torch.linalg.lstsq(a, b, driver="gelsd")
            assert_close(call(a, b), (wanted.solution, wanted.rank))
        self.assertEqual(torch.linalg.matrix_rank(kahan), 129)
        self.assertLess(compiled(kahan[None], numbers(1, 130, 2))[1], 130)

    def test_indefinite_systems(self):
        def solve(a, b, hermitian: bool):
            packed, pivots, info = torch.linalg.ldl_factor_ex(a, hermitian=hermitian)
            x = torch.linalg.ldl_solve(packed[:2], pivots[:2], b, hermitian=hermitian)
            return packed, pivots, info, x

        compiled = irjit.script(engine=THREADED)(solve)
        for call, side, dtype, hermitian in [
            (irjit.script(engine=INTERPRETED)(solve), 7, torch.float64, False),
            (compiled, 101, torch.float64, False),
            (compiled, 50, torch.complex128, False),
            (compiled, 50, torch.complex128, True),
        ]:
            a, b = numbers(3, side, side, dtype=dtype), numbers(side, 3, dtype=dtype)
            a[1].fill_diagonal_(0)
            a[2, 3] = a[2, :, 3] = 0
            assert_close(call(a, b, hermitian), solve(a, b, hermitian))

    def test_a_sketch_finds_all_of_a_low_rank(self):
        def sketched(a):
            return torch.svd_lowrank(a, 5), torch.pca_lowrank(a), torch.svd_lowrank(a, M=a[:1])

        for rows, columns, dtype in [(40, 25, torch.float64), (9, 30, torch.complex128)]:
            a = numbers(rows, 5, dtype=dtype) @ numbers(5, columns, dtype=dtype, seed=1)
            systems = irjit.script(engine=INTERPRETED)(sketched)(a)
            for (u, values, v), wanted in zip(systems, [a, a - a.mean(0), a - a[:1]], strict=True):
                assert_close(u * values @ v.mH, wanted)
                assert_close(values, torch.linalg.svdvals(wanted)[: len(values)])

    def test_faults_are_found_in_any_block(self):
        def faults(a):
            return torch.linalg.cholesky_ex(a).info, torch.linalg.lu_factor_ex(a)[2]

        a = positive_definite(5, 50)
        for matrix, place in zip(a, [0, 13, 30, 49]):
            matrix[place] = matrix[:, place] = 0
        assert_close(irjit.script(engine=COMPILED)(faults)(a), faults(a))

    def test_nan_spreads_or_is_refused(self):
        def spread(a):
            factor = torch.linalg.cholesky_ex(a).L
            return torch.linalg.inv_ex(a).inverse, torch.linalg.qr(a).R, factor

        a = positive_definite(30)
        a[7, 2] = math.nan
        for result in irjit.script(engine=COMPILED)(spread)(a):
            self.assertTrue(result.isnan().any())
        for function in [hermitian_eigensystem, singular_system, general_eigensystem]:
            with self.assertRaisesRegex(irjit.Error, "needs finite numbers"):
                irjit.script(engine=INTERPRETED)(function)(a)

    def test_threads_change_no_bit(self):
        def large(a):
            square = a @ a.mT + torch.eye(len(a))
            factor = torch.linalg.cholesky(square)
            return factor, torch.linalg.inv(a), *torch.linalg.eigh(square), *torch.linalg.svd(a)

        a = numbers(530, 530)
        alone, shared = [irjit.script(engine=engine)(large)(a) for engine in [COMPILED, THREADED]]
        assert_close(shared, alone, rtol=0, atol=0)
        factor, inverse, values, vectors, u, sizes, vh = shared
        assert_close(factor @ factor.mT, vectors * values @ vectors.mT)
        assert_close(u * sizes @ vh @ inverse, torch.eye(len(a), dtype=a.dtype))

    def test_vmap_shares_what_has_no_batch(self):
        def mapped(a, b):
            each_matrix = torch.func.vmap(torch.linalg.solve, (0, None))(a, b[0])
            each_side = torch.func.vmap(torch.linalg.solve, (None, 0))(a[0], b)
            each_stack = torch.func.vmap(lambda one: torch.linalg.solve(one, b))(a)
            return each_matrix, each_side, each_stack, torch.func.jacfwd(torch.linalg.inv)(a[0])

        a, b = numbers(5, 3, 3), numbers(4, 3, 2)
        assert_close(irjit.script(engine=COMPILED)(mapped)(a, b), mapped(a, b))

    def test_the_exponential_of_a_skew_matrix_turns_by_its_eigenvalues(self):
        def exponential(a):
            return torch.matrix_exp(a)

        skew = (numbers(40, 40) - numbers(40, 40).T) * torch.tensor([0, 0.01, 1, 9])[:, None, None]
        angles, modes = torch.linalg.eigh(1j * skew)
        expected = (modes * torch.exp(-1j * angles)[:, None] @ modes.mH).real
        for dtype in [torch.float32, torch.float64]:
            found = irjit.script(engine=INTERPRETED)(exponential)(skew.to(dtype))
            assert_close(found.double(), expected, rtol=0, atol=500 * torch.finfo(dtype).eps)

    def test_a_chain_is_multiplied_from_its_cheap_end(self):
        def chain(column, row):
            return torch.linalg.multi_dot([column, row, column, row, column])

        column = torch.ones(2**20, 1) / 2**10  # from the left, it would need 4 TB
        assert_close(irjit.script(engine=COMPILED)(chain)(column, column.T), column)


def definite_losses(a):
    square = a @ a.mH + torch.eye(len(a))
    factor = torch.linalg.cholesky(square)
    values, vectors = torch.linalg.eigh(square)
    return [
        factor,
        torch.cholesky_solve(a[:, :2], factor),
        torch.cholesky_inverse(factor),
        vectors * values.sqrt() @ vectors.mH,
        torch.linalg.eigvalsh(square),
        torch.linalg.det(square / 10),
        torch.mul(*torch.linalg.slogdet(a[:, : len(a)])),
    ]


def general_losses(a):
    u, values, vh = torch.linalg.svd(a, full_matrices=False)
    return [
        u @ vh,
        values,
        *torch.linalg.qr(a),
        torch.linalg.inv(a[:, : len(a)]),
        torch.linalg.lu_factor(a)[0],
        torch.linalg.lu_factor(a.mT)[0],
        torch.linalg.pinv(a),
        torch.linalg.lstsq(a.mT, a[:2].mT.square(), driver="gels").solution,
    ]


def gram_matrices(a):
    wide = a[0].T.sin()
    return [a.mT @ a, wide @ wide.T]


class Derivatives(unittest.TestCase):
    def agree(self, function, a, order):
        def derivatives(f):
            x = a.clone().requires_grad_()
            found = f(x)
            for _ in range(order):
                weights = [numbers(*part.shape, dtype=part.dtype, seed=3) for part in found]
                found = torch.autograd.grad(found, x, weights, create_graph=order > 1)
            return found

        assert_close(derivatives(irjit.script(engine=INTERPRETED)(function)), derivatives(function))

    def test_first_order(self):
        for function in [definite_losses, general_losses]:
            self.agree(function, numbers(14, 17), 1)
            self.agree(function, numbers(3, 4, dtype=torch.complex128), 1)

    def test_a_gram_matrix(self):
        self.agree(gram_matrices, numbers(2, 130, 101), 2)

    def test_second_order(self):
        for function in [definite_losses, general_losses]:
            self.agree(function, numbers(3, 4), 2)
