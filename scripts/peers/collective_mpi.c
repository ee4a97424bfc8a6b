/* Times MPI_Allgather or MPI_Allreduce (float32 sum) by the method in docs/performance.md.
 * Usage: collective_mpi allgather|allreduce BYTES_PER_RANK...
 * Prints one "bytes,microseconds" line per size. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 7 };
static const double BATCH_SECONDS = 0.04;
static int rank, world, reducing, rewriting;
/* With VARY, every second call uses these instead, which are one element longer for each rank. */
static float *other_send, *other_recv;

static float value(int owner, size_t i, int round) { return (float)((owner * 31 + i + round) % 1021); }

static void fill(float *send, size_t count, int round) {
  for (size_t i = 0; i < count; i++) send[i] = value(rank, i, round);
}

/* Seconds per call on the slowest rank. */
static double batch(float *send, float *recv, size_t count, long calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (long i = 0; i < calls; i++) {
    if (rewriting) memset(send, 0x3f + (i & 1), count * sizeof(float));
    int other = other_send && i % 2;
    float *from = other ? other_send : send, *to = other ? other_recv : recv;
    if (reducing) MPI_Allreduce(from, to, count + other, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else MPI_Allgather(from, count + other, MPI_FLOAT, to, count + other, MPI_FLOAT, MPI_COMM_WORLD);
  }
  double mine = (MPI_Wtime() - start) / calls, slowest;
  MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return slowest;
}

static int correct(const float *recv, size_t count, int round) {
  for (size_t i = 0; i < count; i++) {
    float sum = 0;
    for (int owner = 0; owner < world; owner++) {
      sum += value(owner, i, round);
      if (!reducing && recv[owner * count + i] != value(owner, i, round)) return 0;
    }
    if (reducing && recv[i] != sum) return 0;
  }
  return 1;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world);
  reducing = strcmp(argv[1], "allreduce") == 0;
  for (int arg = 2; arg < argc; arg++) {
    size_t bytes = strtoull(argv[arg], NULL, 10), count = bytes / sizeof(float);
    float *send, *recv;
    if (posix_memalign((void **)&send, 4096, bytes) || posix_memalign((void **)&recv, 4096, bytes * world))
      MPI_Abort(MPI_COMM_WORLD, 2);
    fill(send, count, 0);
    if (getenv("VARY")) {
      size_t longer = bytes + sizeof(float);
      if (posix_memalign((void **)&other_send, 4096, longer) || posix_memalign((void **)&other_recv, 4096, longer * world))
        MPI_Abort(MPI_COMM_WORLD, 2);
      fill(other_send, count + 1, 0);
    }
    rewriting = getenv("REWRITE") != NULL;
    batch(send, recv, count, 2);
    long calls = 2;
    while (batch(send, recv, count, calls) * calls < BATCH_SECONDS) calls *= 2;
    double times[BATCHES];
    for (int b = 0; b < BATCHES; b++) times[b] = batch(send, recv, count, calls);
    fill(send, count, 1);
    rewriting = 0;
    batch(send, recv, count, 1);
    if (!correct(recv, count, 1)) {
      fprintf(stderr, "rank %d: wrong result at %zu bytes\n", rank, bytes);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("%zu,%.3f\n", bytes, times[BATCHES / 2] * 1e6), fflush(stdout);
    free(send), free(recv), free(other_send), free(other_recv);
  }
  return MPI_Finalize();
}
