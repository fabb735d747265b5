# The cell transmission model of a road with a light and an on-ramp.
# input density = torch.rand(12) * 0.8
# input demand = torch.rand(30) * 0.3
# input cycle = 8
# grad density, demand
import torch
from torch import Tensor

CAPACITY, JAM, WAVE = 0.25, 1.0, 1 / 3


def main(density: Tensor, demand: Tensor, cycle: int) -> tuple[Tensor, Tensor]:
    queue = demand.new_zeros(())
    delay = 0
    rho = density.clone()
    for t, arriving in enumerate(demand):
        send = rho.clamp(max=CAPACITY)
        receive = torch.clamp(WAVE * (JAM - rho), 0, CAPACITY)
        flow = torch.empty(rho.numel() + 1)
        flow[1:-1] = torch.min(send[:-1], receive[1:])
        flow[0] = min(queue + arriving, receive[0])
        flow[-1] = send[-1]
        if t % cycle >= cycle // 2:
            flow[7] = 0.0
        queue = queue + arriving - flow[0]
        rho = rho - flow.diff()
        rho[3] += 0.02 * (rho[3] < 0.7)
        delay += (rho - flow[1:]).sum() + queue
    return delay, rho
