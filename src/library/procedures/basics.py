# What all procedures use: numbers that may be complex, work on whole rows, and products.

ZERO = complex(0.0, 0.0) if COMPLEX else 0.0
COPIED_ROWS = 64


@inline
def round_up(count, multiple):
    return (count + multiple - 1) // multiple * multiple


@inline
def first_half(count, multiple):
    """Of a count that is more than the multiple."""
    return max((count + multiple) // (2 * multiple), 1) * multiple


@inline
def from_both_ends(turn, count):
    """An order in which the rows of a triangle make equal shares."""
    return turn // 2 if turn % 2 == 0 else count - 1 - turn // 2


@inline
def squared(z):
    return z.real * z.real + z.imag * z.imag if is_complex(z) else z * z


@inline
def magnitude(z):
    """The modulus within a factor of the root of 2, as LAPACK compares complex numbers."""
    return abs(z.real) + abs(z.imag) if is_complex(z) else abs(z)


@inline
def with_sign(size, model):
    return size if model >= 0 else -size


@inline
def unit_of(size):
    """A power of two near the size. Numbers that are divided by it lose no digit, and their squares
    neither overflow nor vanish."""
    return exponent(max(size, TINY))


@inline
def quotient(x, divisor):
    if is_complex(divisor):
        shrink = 1 / unit_of(magnitude(divisor))
        near_one = divisor * shrink
        return x * shrink * conj(near_one) / squared(near_one)
    return x / divisor


@inline
def swap_rows(x, y):
    for j in lanes(len(x)):
        x[j], y[j] = y[j], x[j]


@inline
def copy_row(to, source):
    for j in lanes(len(to)):
        to[j] = source[j]


def fill_row(x, value):
    for j in lanes(len(x)):
        x[j] = value


def set_identity(x):
    for i in range(len(x)):
        fill_row(x[i], 0.0)
        if i < len(x.T):
            x[i, i] = 1.0


@inline
def dot(x, y):
    total = ZERO if is_complex(x) else 0.0
    for j in lanes(0, len(x), 2):
        total += x[j] * y[j]
    return total


@inline
def add_multiple(y, factor, x):
    for j in lanes(len(y)):
        y[j] += factor * x[j]


@inline
def largest_magnitude(x):
    """It passes over NaN."""
    largest = 0.0
    for j in lanes(len(x)):
        largest = max(largest, magnitude(x[j]))
    return largest


@inline
def remainder_at(y, factors, rows, j):
    """Of `y - factors @ rows`."""
    total = y[j]
    for k in range(len(factors)):
        total -= factors[k] * rows[k, j]
    return total


@inline
def eliminate(y, factors, rows, divisor):
    for j in lanes(0, len(y), 4):
        y[j] = quotient(remainder_at(y, factors, rows, j), divisor)


def copy_block(to, source: Strided):
    rows, columns = to.shape
    if INTERLEAVED:
        for i in range(rows):
            copy_row(to[i], source[i])
    elif is_dense(source):
        for i in range(rows):
            copy_row(to[i], dense(source[i]))
    else:
        # Few enough of the source's lines are open at once that any stride keeps them in the cache.
        for first in range(0, columns, 8):
            last = min(first + 8, columns)
            for i in range(rows):
                copy_row(to[i, first:last], source[i, first:last])


def copy(to, source: Strided):
    rows, columns = to.shape
    if INTERLEAVED:
        copy_block(to, source)
        return
    for begin, end in threads(rows, rows * columns // 4):
        for first in range(begin, end, COPIED_ROWS):
            last = min(first + COPIED_ROWS, end)
            copy_block(to[first:last], source[first:last])


@inline
def column_of_share(share, shares, rows, columns):
    """Divides the upper triangle of a matrix that is not tall into equal areas."""
    height = float(rows)
    area = height * (columns - height / 2) * share / shares
    column = sqrt(2 * area) if 2 * area < height * height else height / 2 + area / height
    return columns if share == shares else min(int(column + 8) // 16 * 16, columns)


def multiply(c, a: Strided, b: Strided, scale, keeps, is_upper):
    """`c = scale * a @ b`, plus `c` if it keeps that. If only its upper triangle is wanted, what
    lies below is left undefined."""
    rows, columns = c.shape
    if rows == 0 or columns == 0:
        return
    by_rows = rows > columns
    grain = 12 if by_rows else 16
    shares = (max(rows, columns) + grain - 1) // grain
    for first, last in threads(shares, rows * columns * len(b) // 32):
        top, bottom, left, right = 0, rows, 0, columns
        if by_rows:
            top, bottom = min(first * grain, rows), min(last * grain, rows)
        elif is_upper:
            left = column_of_share(first, shares, rows, columns)
            right = column_of_share(last, shares, rows, columns)
        else:
            left, right = min(first * grain, columns), min(last * grain, columns)
        diagonal = top - left if is_upper else -rows
        part = c[top:bottom, left:right]
        tiled_product(part, a[top:bottom], b[:, left:right], scale, keeps, diagonal)


@inline
def set_product(c, a, b):
    multiply(c, a, b, 1.0, False, False)


@inline
def subtract_product(c, a, b):
    multiply(c, a, b, -1.0, True, False)


@inline
def subtract_upper_product(c, a, b):
    multiply(c, a, b, -1.0, True, True)


def gram_matrix(a, c):
    side = len(c)
    multiply(c, a.T, a, 1.0, False, True)
    for first in range(0, side, 16):
        last = min(first + 16, side)
        copy_block(c[last:, first:last], c[first:last, last:].T)
        for i in range(first, last):
            for j in range(first, i):
                c[i, j] = c[j, i]
