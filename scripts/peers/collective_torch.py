"""Times a torch.distributed collective (float32) by the method in docs/performance.md.

Usage: collective_torch.py gloo|nccl cpu|cuda RANKS allgather|allreduce BYTES_PER_RANK...
Prints one "bytes,microseconds" line per size.
"""

import os
import statistics
import sys
import tempfile
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

BATCHES = 7
BATCH_SECONDS = 0.04


def values(owner: int, count: int, round_: int, device: str) -> torch.Tensor:
    return ((torch.arange(count, device=device) + owner * 31 + round_) % 1021).float()


def run(rank: int, backend: str, device: str, world: int, op: str, sizes: list[int], store: str) -> None:
    # NCCL refuses two ranks on one GPU of one host; distinct host ids put it on its socket transport.
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_HOSTID=f"host{rank}")
    torch.set_num_threads(1)
    dist.init_process_group(backend, init_method=f"file://{store}", rank=rank, world_size=world)
    control = dist.new_group(backend="gloo")

    def batch(send: torch.Tensor, recv: torch.Tensor, calls: int) -> float:
        """Seconds per call on the slowest rank."""
        dist.barrier(control)
        start = time.perf_counter()
        for _ in range(calls):
            dist.all_reduce(send) if op == "allreduce" else dist.all_gather_into_tensor(recv, send)
        if device == "cuda":
            torch.cuda.synchronize()
        slowest = torch.tensor([(time.perf_counter() - start) / calls], dtype=torch.float64)
        dist.all_reduce(slowest, dist.ReduceOp.MAX, control)
        return slowest.item()

    for size in sizes:
        count = size // 4
        send, recv = values(rank, count, 0, device), torch.empty(count * world, device=device)
        batch(send, recv, 2)
        calls = 2
        while batch(send, recv, calls) * calls < BATCH_SECONDS:
            calls *= 2
        median = statistics.median(batch(send, recv, calls) for _ in range(BATCHES))
        send = values(rank, count, 1, device)
        batch(send, recv, 1)
        parts = [values(owner, count, 1, device) for owner in range(world)]
        if not (torch.equal(send, sum(parts)) if op == "allreduce" else torch.equal(recv, torch.cat(parts))):
            sys.exit(f"rank {rank}: wrong result at {size} bytes")
        if rank == 0:
            print(f"{size},{median * 1e6:.3f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    backend, device, ranks, op, *sizes = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        mp.spawn(run, (backend, device, int(ranks), op, [int(s) for s in sizes], f"{folder}/store"), int(ranks))
