# Python's arithmetic on constants and on numbers that come at run time.
# input x = torch.tensor([-7.5, 2.0, 3.0], dtype=torch.float64)
# input n = -7


def arithmetic(a, b):
    return [
        a + b,
        a - b,
        a * b,
        a / b,
        a // b,
        a % b,
        -a,
        abs(a),
        min(a, b),
        max(a, b),
        a < b,
        a == b,
    ]


def main(x, n: int):
    a, b, c = x[0].item(), x[1].item(), int(x[2])
    bits = [n & c, n | c, n ^ c, n << c, n >> 1, ~n, c**3, 2**-1, int(a), float(c), True + True]
    words = [f"{3.14159:8.2f}|{42:05d}|{'a':>3}|{1234567:,}" == "    3.14|00042|  a|1,234,567"]
    return (
        arithmetic(a, b)
        + arithmetic(n, c)
        + arithmetic(-7.5, 2.0)
        + arithmetic(7, -2)
        + bits
        + words
    )
