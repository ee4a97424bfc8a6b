"""Times allgather and allreduce of torch.distributed on float32, by the method of the kit's Stopwatch.

It prints its figures as the kit's Finding lines. A PyTorch without CUDA can run Gloo alone, on host tensors.
"""

import argparse
import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable

if importlib.util.find_spec("torch") is None:
    print(f"kit\tunable\t{sys.executable} has no PyTorch; PYTHON can name another Python")
    sys.exit()

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

QUICK = "KIT_QUICK" in os.environ
BATCH_SECONDS = 0.0002 if QUICK else 0.01
LONG_BATCH_SECONDS = 0.1
TITLES = {"gloo": "Gloo", "nccl": "NCCL", "nccl-sockets": "NCCL, sockets"}


def say(*fields: str) -> None:
    print("kit", *fields, sep="\t", flush=True)


def size_name(size: int) -> str:
    if size % (1 << 20) == 0:
        return f"{size >> 20} MiB"
    return f"{size >> 10} KiB" if size % (1 << 10) == 0 else f"{size} B"


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):.10g}"


class Rank:
    """One process of a job."""

    def __init__(self, rank: int, ranks: int, backend: str, gpus: int, store: str) -> None:
        os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
        if backend == "nccl-sockets":
            # Ranks that NCCL takes for separate hosts use its socket transport, and may share a GPU.
            os.environ["NCCL_HOSTID"] = f"host{rank}"
        self.rank, self.ranks = rank, ranks
        self.device = f"cuda:{rank % gpus}" if gpus else "cpu"
        self.title = TITLES[backend] + ("" if gpus else " on host tensors")
        torch.set_num_threads(1)
        if gpus:
            torch.cuda.set_device(self.device)
        dist.init_process_group(backend.split("-")[0], init_method=f"file://{store}", rank=rank, world_size=ranks)
        self.control = dist.new_group(backend="gloo")

    def ramp(self, owner: int, count: int, shift: int) -> torch.Tensor:
        return ((torch.arange(count, device=self.device) + 31 * owner + shift) % 1021).float()

    def batch(self, call: Callable[[], object], calls: int) -> float:
        """Returns the seconds for so many calls on the slowest rank. The host waits once, after the last."""
        dist.barrier(self.control)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        if self.device != "cpu":
            torch.cuda.synchronize()
        slowest = torch.tensor([time.perf_counter() - start], dtype=torch.float64)
        dist.all_reduce(slowest, dist.ReduceOp.MAX, self.control)
        return float(slowest.item())

    def microseconds(self, call: Callable[[], object]) -> float:
        self.batch(call, 1)
        calls = 1
        while (seconds := self.batch(call, calls)) < BATCH_SECONDS:
            calls *= 2
        more = 0 if QUICK else 4 if seconds < LONG_BATCH_SECONDS else 2
        return statistics.median([seconds] + [self.batch(call, calls) for _ in range(more)]) / calls * 1e6

    def measure(self, operation: str, size: int) -> None:
        count = size // 4
        # PyTorch reduces in place, and sums of zeros stay finite however often they are taken.
        send = torch.zeros(count, device=self.device)
        gathered = torch.empty(count * self.ranks, device=self.device)

        def call() -> object:
            return dist.all_reduce(send) if operation == "allreduce" else dist.all_gather_into_tensor(gathered, send)

        microseconds = self.microseconds(call)
        send.copy_(self.ramp(self.rank, count, 1))
        self.batch(call, 1)
        shares = torch.stack([self.ramp(owner, count, 1) for owner in range(self.ranks)])
        result, expected = (send, shares.sum(0)) if operation == "allreduce" else (gathered, shares.flatten())
        if not torch.equal(result, expected):
            raise ValueError(f"rank {self.rank} got a wrong {operation} of {size} bytes")
        if self.rank == 0:
            table = f"{operation} on {self.ranks} ranks, µs, by bytes for each rank"
            say("figure", table, self.title, size_name(size), three_digits(microseconds))


def work(rank: int, ranks: int, backend: str, gpus: int, store: str, sizes: list[int]) -> None:
    member = Rank(rank, ranks, backend, gpus, store)
    for size in sizes:
        member.measure("allgather", size)
        member.measure("allreduce", size)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=TITLES)
    parser.add_argument("--ranks", type=int, nargs="+", required=True)
    parser.add_argument("--sizes", type=int, nargs="+", required=True, help="bytes for each rank")
    parser.add_argument("--cpu", action="store_true", help="leaves the GPUs alone")
    args = parser.parse_args()

    # Counting does not start CUDA, so the ranks can be forked, and none of them has to import PyTorch again.
    gpus = 0 if args.cpu else torch.cuda.device_count()
    say("remark", f"PyTorch is {torch.__version__}, with {gpus} GPUs. Its calls are queued, and waited for once a batch.")
    if args.backend != "gloo" and not (gpus and dist.is_nccl_available()):
        say("unable", "this PyTorch has no NCCL, or no GPU")
        return
    fitting = [ranks for ranks in args.ranks if args.backend != "nccl" or ranks <= gpus]
    if fitting != args.ranks:
        reason = f"NCCL refuses two ranks on one GPU, and this machine has {gpus}"
        say("remark" if fitting else "unable", reason)
    for ranks in fitting:
        with tempfile.TemporaryDirectory() as folder:
            arguments = (ranks, args.backend, gpus, f"{folder}/store", args.sizes)
            mp.start_processes(work, arguments, ranks, start_method="fork")


if __name__ == "__main__":
    main()
