"""One of two ranks of PyTorch's DDP, with the model and the steps of StepTiming.java. Arguments: the rank, and a file to meet by."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

import torch
import torch.distributed as dist

LAYERS = 24
WIDTH = 1024
RANK_BATCH = 32
STEPS = 15
RATE = 1e-4


def time_steps(what: str, make: Callable[[Iterator[torch.nn.Parameter]], torch.optim.Optimizer]) -> None:
    layers = [part for _ in range(LAYERS) for part in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh())]
    for layer in layers[::2]:
        # As in DJL. PyTorch's smaller default would let gradients fade to subnormal numbers, which are slow.
        torch.nn.init.kaiming_normal_(layer.weight)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers), gradient_as_bucket_view=True)
    optimizer = make(model.parameters())
    seconds = []
    for _ in range(2 * STEPS):
        rows, targets = torch.randn(RANK_BATCH, WIDTH), torch.randn(RANK_BATCH, WIDTH)
        begin = time.perf_counter()
        torch.nn.functional.mse_loss(model(rows), targets).backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - begin)
    if dist.get_rank() == 0:
        print(f"PyTorch {torch.__version__}, {what}: {1e3 * median(seconds[STEPS:]):.0f} ms", flush=True)


def main() -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=int(sys.argv[1]), world_size=2)
    time_steps("SGD", lambda weights: torch.optim.SGD(weights, RATE, momentum=0.9))
    time_steps("SGD, fused", lambda weights: torch.optim.SGD(weights, RATE, momentum=0.9, fused=True))
    time_steps("Adam", lambda weights: torch.optim.Adam(weights, RATE))
    time_steps("Adam, fused", lambda weights: torch.optim.Adam(weights, RATE, fused=True))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
