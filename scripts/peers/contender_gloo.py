"""Gloo's side of `paired`: each rank sleeps on its pipe, and times one batch for each order.

Usage: contender_gloo.py RANK RANKS PIPES
"""

import ctypes
import os
import sys
import time
import warnings

import torch
import torch.distributed as dist

LIBC = ctypes.CDLL(None)
for function in LIBC.memset, LIBC.memchr:
    function.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t]


class Contender:
    def __init__(self, op: str, count: int) -> None:
        self.op = op
        self.count = count
        self.rank: int = dist.get_rank()
        self.world: int = dist.get_world_size()
        self.send = torch.empty(count * (self.world if op in ("reduce_scatter", "alltoall") else 1))
        gathered = count * (self.world if op in ("allgather", "alltoall") else 1)
        self.recv = self.send if op == "allreduce" else torch.empty(gathered)  # Gloo reduces in place only.

    def call(self, turn: int) -> None:
        root = turn % self.world
        if self.op == "allgather":
            dist.all_gather_into_tensor(self.recv, self.send)
        elif self.op == "allreduce":
            dist.all_reduce(self.send)
        elif self.op == "reduce_scatter":
            dist.reduce_scatter_tensor(self.recv, self.send)
        elif self.op == "broadcast":
            dist.broadcast(self.send if self.rank == root else self.recv, root)
        elif self.op == "alltoall":
            dist.all_to_all_single(self.recv, self.send)
        else:
            sent = dist.isend(self.send, (self.rank + 1) % self.world)
            dist.recv(self.recv, (self.rank - 1) % self.world)
            sent.wait()

    def check(self) -> None:
        inputs = [((torch.arange(len(self.send)) + 31 * owner) % 1021).float() for owner in range(self.world)]
        own = slice(self.rank * self.count, (self.rank + 1) * self.count)
        expected = {
            "allgather": torch.cat(inputs),
            "allreduce": torch.stack(inputs).sum(0),
            "reduce_scatter": torch.stack(inputs).sum(0)[own],
            "broadcast": inputs[0],
            "alltoall": torch.cat([each[own] for each in inputs]),
            "sendrecv": inputs[self.rank - 1],
        }[self.op]
        self.send.copy_(inputs[self.rank])
        self.call(0)
        if not (self.op == "broadcast" and self.rank == 0 or torch.equal(self.recv, expected)):
            sys.exit(f"Gloo's {self.op} is wrong on rank {self.rank}")

    def batch(self, calls: int) -> float:
        """Seconds for each call, on the slowest rank."""
        dist.barrier()
        start = time.perf_counter()
        for turn in range(calls):
            if self.op != "broadcast" or self.rank == turn % self.world:
                LIBC.memset(self.send.data_ptr(), 0x3F + turn % 2, self.send.nbytes)
            self.call(turn)
            if self.op != "broadcast" or self.rank != turn % self.world:
                LIBC.memchr(self.recv.data_ptr(), 1, self.recv.nbytes)
        slowest = torch.tensor([(time.perf_counter() - start) / calls], dtype=torch.float64)
        dist.all_reduce(slowest, dist.ReduceOp.MAX)
        return float(slowest)


def main() -> None:
    rank, ranks, pipes = sys.argv[1:]
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    warnings.simplefilter("ignore", FutureWarning)  # Newer releases rename calls that older ones need.
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{pipes}.store", rank=int(rank), world_size=int(ranks))
    contender = Contender("allgather", 0)
    with open(f"{pipes}.{rank}") as orders:
        for order in orders:
            verb, op, _, number = order.split()
            seconds = 0.0
            if verb == "prepare":
                contender = Contender(op, int(number) // 4)
            elif verb == "check":
                contender.check()
            else:
                seconds = contender.batch(int(number))
            dist.barrier()
            if rank == "0":
                print("answer", seconds, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
