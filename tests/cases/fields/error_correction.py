# A CRC of a byte message, and Hamming(7,4) coding that mends one flipped bit in each word.
# input message = torch.randint(0, 256, (6,), dtype=torch.uint8)
# input flips = torch.randint(0, 7, (12,))
from typing import Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def crc8(message: Tensor) -> int:
    crc = 0
    for byte in message.tolist():
        crc ^= byte
        for _ in range(8):
            crc = ((crc << 1) ^ 0x07) & 0xFF if crc & 0x80 else crc << 1
    return crc


def main(message: Tensor, flips: Tensor) -> Tuple[Tensor, int, bool]:
    nibbles = torch.stack([message >> 4, message & 15], dim=1).flatten()
    bits = (nibbles.unsqueeze(1) >> torch.arange(4)) & 1
    parity = torch.tensor([[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]])
    words = torch.cat([bits, bits @ parity % 2], 1)
    words ^= F.one_hot(flips, 7)
    check = torch.cat([parity, torch.eye(3, dtype=torch.long)])
    syndrome = (words @ check).remainder(2)
    words = words ^ (syndrome[:, None] == check).all(-1)
    decoded = (words[:, :4] * 2 ** torch.arange(4)).sum(1).view(-1, 2)
    restored = (decoded[:, 0] * 16 + decoded[:, 1]).to(torch.uint8)
    return restored, crc8(restored), bool((restored == message).all())
