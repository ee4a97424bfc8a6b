/* The MPI side of `paired`: each rank sleeps on its pipe, and times one batch for each order. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum op { ALLGATHER, ALLREDUCE, REDUCE_SCATTER, BROADCAST, ALLTOALL, SENDRECV, OPS };
static const char *NAMES[OPS] = {"allgather", "allreduce", "reduce_scatter", "broadcast", "alltoall", "sendrecv"};
static int rank, world;
static float *send, *recv;
static void *volatile found;
static size_t count, send_count, recv_count;

static float value(int owner, size_t i) { return (float)((owner * 31 + i) % 1021); }

static void call(enum op op, long turn) {
  switch (op) {
  case ALLGATHER: MPI_Allgather(send, count, MPI_FLOAT, recv, count, MPI_FLOAT, MPI_COMM_WORLD); break;
  case ALLREDUCE: MPI_Allreduce(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); break;
  case REDUCE_SCATTER: MPI_Reduce_scatter_block(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); break;
  case BROADCAST: MPI_Bcast(rank == turn % world ? send : recv, count, MPI_FLOAT, turn % world, MPI_COMM_WORLD); break;
  case ALLTOALL: MPI_Alltoall(send, count, MPI_FLOAT, recv, count, MPI_FLOAT, MPI_COMM_WORLD); break;
  default:
    MPI_Sendrecv(send, count, MPI_FLOAT, (rank + 1) % world, 0, recv, count, MPI_FLOAT, (rank + world - 1) % world, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static float expected(enum op op, size_t i) {
  float sum = 0;
  switch (op) {
  case ALLGATHER: return value(i / count, i % count);
  case ALLTOALL: return value(i / count, rank * count + i % count);
  case BROADCAST: return value(0, i);
  case SENDRECV: return value((rank + world - 1) % world, i);
  default:
    for (int owner = 0; owner < world; owner++) sum += value(owner, op == ALLREDUCE ? i : rank * count + i);
    return sum;
  }
}

static void prepare(enum op op, size_t bytes) {
  count = bytes / sizeof(float);
  send_count = count * (op == REDUCE_SCATTER || op == ALLTOALL ? world : 1);
  recv_count = count * (op == ALLGATHER || op == ALLTOALL ? world : 1);
  free(send), free(recv);
  if (posix_memalign((void **)&send, 4096, send_count * sizeof(float)) ||
      posix_memalign((void **)&recv, 4096, recv_count * sizeof(float)))
    MPI_Abort(MPI_COMM_WORLD, 2);
}

static void check(enum op op) {
  for (size_t i = 0; i < send_count; i++) send[i] = value(rank, i);
  call(op, 0);
  for (size_t i = 0; i < recv_count && !(op == BROADCAST && rank == 0); i++)
    if (recv[i] != expected(op, i)) MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Seconds for each call, on the slowest rank. */
static double batch(enum op op, long calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (long i = 0; i < calls; i++) {
    if (op != BROADCAST || rank == i % world) memset(send, 0x3f + (i & 1), send_count * sizeof(float));
    call(op, i);
    if (op != BROADCAST || rank != i % world) found = memchr(recv, 1, recv_count * sizeof(float));
  }
  double mine = (MPI_Wtime() - start) / calls, slowest;
  MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return slowest;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world);
  char path[4096], verb[16], name[32], memory[16];
  snprintf(path, sizeof path, "%s.%d", argv[1], rank);
  FILE *orders = fopen(path, "r");
  if (!orders) MPI_Abort(MPI_COMM_WORLD, 2);
  for (long number; fscanf(orders, "%15s %31s %15s %ld", verb, name, memory, &number) == 4;) {
    enum op op = 0;
    while (strcmp(NAMES[op], name)) op++;
    double seconds = 0;
    if (!strcmp(verb, "prepare")) prepare(op, number);
    else if (!strcmp(verb, "check")) check(op);
    else seconds = batch(op, number);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("answer %.12f\n", seconds), fflush(stdout);
  }
  return MPI_Finalize();
}
