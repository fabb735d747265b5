# Bunch and Kaufman's factorization of a symmetric or Hermitian matrix, in the form that LAPACK's
# `sytrf` gives. Matrices are held transposed, so the lower triangle's columns are dense rows.

PIVOT_THRESHOLD = (1 + sqrt(17.0)) / 8


@inline
def mirrored(x, is_hermitian):
    return conj(x) if is_hermitian else x


@inline
def inverse_of_pair(first, below, above, last):
    """Of the block [[first, above], [below, last]], in factors that cannot overflow."""
    leading, trailing = quotient(first, above), quotient(last, below)
    scale = quotient(1.0, leading * trailing - 1)
    return leading, trailing, quotient(scale, above), quotient(scale, below)


@inline
def times_inverse(x, y, inverse):
    leading, trailing, first_scale, second_scale = inverse
    return first_scale * (trailing * x - y), second_scale * (leading * y - x)


def find_column(column, packed, k, chosen, lower, scaled, is_hermitian: Static):
    """From `k` on, with the updates that have been delayed."""
    for j in range(k, chosen):
        column[j] = mirrored(packed[j, chosen], is_hermitian)
    copy_row(column[chosen:], packed[chosen, chosen:])
    for j in lanes(k, len(column), 4):
        column[j] = remainder_at(column, mirrored(scaled[:, chosen], is_hermitian), lower, j)
    if is_hermitian:
        column[chosen] = column[chosen].real


def choose_pivot(first, second, packed, k, lower, scaled, is_hermitian: Static):
    """Gives the row to swap in and the side of the block, whose columns it leaves in the first two
    arguments."""
    find_column(first, packed, k, k, lower, scaled, is_hermitian)
    diagonal, beside = magnitude(first[k]), largest_magnitude(first[k + 1 :])
    chosen, width = k, 1
    if diagonal < PIVOT_THRESHOLD * beside:
        other = k + 1 + int(place_of_largest(first[k + 1 :]))
        find_column(second, packed, k, other, lower, scaled, is_hermitian)
        across = max(largest_magnitude(second[k:other]), largest_magnitude(second[other + 1 :]))
        if diagonal < PIVOT_THRESHOLD * beside * (beside / across):
            chosen, width = other, 2
            if magnitude(second[other]) >= PIVOT_THRESHOLD * across:
                copy_row(first[k:], second[k:])
                width = 1
    return chosen, width


def move_column(packed, source, target, is_hermitian: Static):
    """Half of a symmetric exchange. The source is about to be overwritten."""
    packed[target, target] = packed[source, source]
    for j in range(source + 1, target):
        packed[j, target] = mirrored(packed[source, j], is_hermitian)
    copy_row(packed[target, target + 1 :], packed[source, target + 1 :])


def divide_by_pivot(lower, scaled, width, is_hermitian: Static):
    """The columns start at the diagonal. The block itself is only copied."""
    copy_block(lower[:width, :width], scaled)
    if width == 1:
        pivot = 1.0 if scaled[0, 0] == 0 else scaled[0, 0]
        for j in lanes(1, len(lower.T)):
            lower[0, j] = quotient(scaled[0, j], pivot)
        return
    below = scaled[0, 1]
    inverse = inverse_of_pair(scaled[0, 0], below, mirrored(below, is_hermitian), scaled[1, 1])
    for j in lanes(2, len(lower.T)):
        lower[0, j], lower[1, j] = times_inverse(scaled[0, j], scaled[1, j], inverse)


def ldl(a, packed, pivots, lower, scaled, is_hermitian: Static):
    """`lower` collects columns of L, and `scaled` those of L D, until one product applies them."""
    side = len(a)
    copy_upper(packed, a)
    k, used = 0, 0
    for _ in range(side):
        if k == side:
            break
        if used + 2 > len(lower):
            factors = mirrored(scaled[:used, k:].T, is_hermitian)
            subtract_upper_product(packed[k:, k:], factors, lower[:used, k:])
            used = 0
        first, second = scaled[used], scaled[used + 1]
        chosen, width = choose_pivot(first, second, packed, k, lower, scaled[:used], is_hermitian)
        last = k + width - 1
        if chosen != last:
            move_column(packed, last, chosen, is_hermitian)
            swap_rows(lower[:used, last], lower[:used, chosen])
            swap_rows(scaled[: used + width, last], scaled[: used + width, chosen])
        divide_by_pivot(lower[used:, k:], scaled[used:, k:], width, is_hermitian)
        for i in range(k, last + 1):
            fill_row(packed[i, :i], 0.0)
            copy_row(packed[i, i:], lower[used + i - k, i:])
            pivots[0, i] = chosen + 1 if width == 1 else -chosen - 1
        k, used = k + width, used + width


@inline
def undo_pivot(x, k, pivot):
    other = min(max(max(pivot, -pivot) - 1, 0), len(x) - 1)
    x[k], x[other] = x[other], x[k]


def solve_lower_and_blocks(packed, pivots, x, is_hermitian: Static):
    k = 0
    for _ in range(len(x)):
        if k == len(x):
            break
        pivot = int(pivots[0, k].real)
        end = min(k + 2, len(x)) if pivot < 0 else k + 1
        undo_pivot(x, end - 1, pivot)
        for i in range(k, end):
            add_multiple(x[end:], -x[i], packed[i, end:])
        if end == k + 1:
            x[k] = quotient(x[k], packed[k, k])
        else:
            below = packed[k, k + 1]
            above = mirrored(below, is_hermitian)
            inverse = inverse_of_pair(packed[k, k], above, below, packed[k + 1, k + 1])
            x[k], x[k + 1] = times_inverse(x[k], x[k + 1], inverse)
        k = end


def solve_mirrored_lower(packed, pivots, x, is_hermitian: Static):
    end = len(x)
    for _ in range(len(x)):
        if end == 0:
            break
        pivot = int(pivots[0, end - 1].real)
        k = max(end - 2, 0) if pivot < 0 else end - 1
        for i in range(k, end):
            x[i] -= dot(x[end:], mirrored(packed[i, end:], is_hermitian))
        undo_pivot(x, end - 1, pivot)
        end = k


def solve_ldl(factors, pivots, b, x, packed, is_hermitian: Static):
    """Each right-hand side is a row."""
    copy_upper(packed, factors)
    copy(x, b)
    for first, last in threads(len(x), len(x) * len(packed) * len(packed) // 4):
        for i in range(first, last):
            solve_lower_and_blocks(packed, pivots, x[i], is_hermitian)
            solve_mirrored_lower(packed, pivots, x[i], is_hermitian)
