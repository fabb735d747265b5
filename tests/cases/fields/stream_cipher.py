# The ChaCha block function on 32-bit words, a checksum, and modular powers.
# input key = torch.randint(0, 2 ** 32, (12,))
# input message = torch.randint(0, 256, (50,), dtype=torch.uint8)
# input rounds = 8
import torch
from torch import Tensor

MASK = 0xFFFF_FFFF
SIGMA = (0x61707865, 0x3320646E, 0x79622D32, 0x6B206574)


def rotate(x: Tensor, bits: int) -> Tensor:
    return (x << bits | x >> (32 - bits)) & MASK


def mix(state: Tensor) -> None:
    a, b, c, d = state[0], state[1], state[2], state[3]
    for first, second in ((16, 12), (8, 7)):
        a.add_(b).bitwise_and_(MASK)
        d.copy_(rotate(d ^ a, first))
        c.add_(d).bitwise_and_(MASK)
        b[:] = rotate(b ^ c, second)


def main(key: Tensor, message: Tensor, rounds: int) -> tuple[Tensor, int, int]:
    start = torch.cat([torch.tensor(SIGMA), key]).view(4, 4)
    state = start.clone()
    for turn in range(rounds):
        mix(state)
        for row in range(1, 4):
            state[row] = state[row].roll(row if turn & 1 else -row)
    stream = ((state + start) & MASK).to(torch.int32).flatten().view(torch.uint8)
    cipher = message ^ stream[: len(message)]
    running = (1 + cipher.cumsum(0)) % 65521
    checksum = int(running.sum() % 65521) << 16 | int(running[-1])
    return cipher, checksum, pow(checksum % 1009, 17, 1009)
