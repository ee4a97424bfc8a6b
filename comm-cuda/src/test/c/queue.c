/* When queued work runs: as late as it may, unless a flag or a setting says that it has to go on by itself. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "driver.h"

enum { WAIT_GEQ, WAIT_EQ, WAIT_AND, WAIT_NOR };
enum { BATCHED_WAIT = 1, BATCHED_WRITE, MAX_BATCH = 255 };
enum { BLOCKS_ALL_THREADS = 2 };
enum { SHORTEST_NAP_MICROS = 20, LONGEST_NAP_MICROS = 1000, LARGE_PULL_BYTES = 65536 };

stream default_stream, *streams = &default_stream;
int flag_operations;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static __thread int lock_depth;
static event latest_on_device[MAX_DEVICES];
static int running_device, running_corrupt;
static uint64_t finished_ops;

int lock_driver(const char *function) {
  if (!lock_depth++) pthread_mutex_lock(&lock);
  pause_if_asked(function);
  return 0;
}

void unlock_driver(int *unused) {
  (void)unused;
  if (!--lock_depth) pthread_mutex_unlock(&lock);
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Sleeps longer each time that nothing has finished meanwhile, since tests run many ranks on few cores. */
static void nap(void) {
  static __thread unsigned micros;
  static __thread uint64_t seen;
  uint64_t finished = __atomic_load_n(&finished_ops, __ATOMIC_RELAXED);
  if (seen != finished || !micros) micros = SHORTEST_NAP_MICROS;
  else if (micros < LONGEST_NAP_MICROS) micros += micros / 2;
  seen = finished;
  usleep(micros);
}

static void nap_unlocked(void) {
  pthread_mutex_unlock(&lock);
  nap();
  pthread_mutex_lock(&lock);
}

static int is_released(const op *o) {
  uint32_t flag = __atomic_load_n(o->awaited, __ATOMIC_ACQUIRE);
  switch (o->comparison) {
    case WAIT_GEQ: return (int32_t)(flag - o->value) >= 0;
    case WAIT_EQ: return flag == o->value;
    case WAIT_AND: return (flag & o->value) != 0;
    default: return ~(flag | o->value) != 0;
  }
}

/* A kernel reaches device memory and pinned host memory. */
static char *kernel_memory(uint64_t address, size_t size) {
  static char zeros[16];
  const char *start = (const char *)address;
  block *b = find(start);
  if (!b || !is_granted(start, size, running_device)) return NULL;
  return running_corrupt && is_peers(b, running_device) ? zeros : locate(start, size, 0);
}

static void copy_with_a_stop(const op *o) {
  size_t half = o->size / 2;
  memmove(o->to, o->from, half);
  unsetenv("STANDIN_STOP_IN_PULL");
  raise(SIGSTOP);
  memmove(o->to + half, o->from + half, o->size - half);
}

static void execute(const op *o) {
  running_device = o->device;
  running_corrupt = o->corrupt;
  if (o->kernel) ptx_run(o->kernel, kernel_memory);
  else if (o->corrupt) memset(o->to, 0, o->size);
  else if (o->written) __atomic_store_n(o->written, o->value, __ATOMIC_RELEASE);
  else if (o->pull && o->size >= LARGE_PULL_BYTES && setting("STANDIN_STOP_IN_PULL", 0)) copy_with_a_stop(o);
  else if (o->from) memmove(o->to, o->from, o->size);
  else if (o->to) memset(o->to, o->fill, o->size);
}

/* Runs what can run now of the work up to `position`, and says whether that was all of it. */
static int advance(stream *s, uint64_t position) {
  while (s && s->done < position) {
    op *o = s->head;
    if (!advance(o->ahead_in_hardware.stream, o->ahead_in_hardware.position)) return 0;
    if (!advance(o->after.stream, o->after.position)) return 0;
    if ((o->not_before && now() < o->not_before) || (o->awaited && !is_released(o))) return 0;
    execute(o);
    s->head = o->next;
    s->done++;
    s->polled = 0;
    __atomic_fetch_add(&finished_ops, 1, __ATOMIC_RELAXED);
    free(o->kernel);
    free(o->snapshot);
    free(o);
  }
  return 1;
}

static int advance_unattended_work(void) {
  int all = 1;
  for (stream *s = streams; s; s = s->next) all &= advance(s, s->runs_to);
  return all;
}

static void *be_the_device(void *unused) {
  LOCK;
  for (;;) {
    if (advance_unattended_work()) pthread_cond_wait(&work_arrived, &lock);
    else nap_unlocked();
  }
  return unused;
}

static void let_run(stream *s) {
  static pthread_t device;
  if (!device && pthread_create(&device, NULL, be_the_device, NULL)) abort();
  s->runs_to = s->queued;
  pthread_cond_signal(&work_arrived);
}

/* Other threads can make calls during the wait, so whatever the caller looked up before it may be stale. */
void run_until(stream *s, uint64_t position) {
  while (!advance(s, position)) nap_unlocked();
}

void run_all(void) {
  for (stream *s = streams; s; s = s->next) run_until(s, s->queued);
}

void block_if_asked(void) {
  int blocking = setting("STANDIN_BLOCKING", 0);
  for (stream *s = streams; s && blocking == BLOCKS_ALL_THREADS; s = s->next)
    while (!advance(s, s->queued)) {
      advance_unattended_work();
      nap();
    }
  if (blocking) run_all();
}

/* Its work goes on. It is never freed, since events may still point to it, and so that a later use can be caught. */
void destroy_stream(stream *s) {
  s->destroyed = 1;
  if (s->head) let_run(s);
  for (stream **link = &streams; *link;)
    if ((*link)->destroyed && !(*link)->head) *link = (*link)->next;
    else link = &(*link)->next;
}

/* The first look at unfinished work says so, and the second finishes what can be finished. */
int poll_until(stream *s, uint64_t position) {
  if (s && s->done < position && (setting("STANDIN_BUSY", 0) || !s->polled++)) return NOT_READY;
  return advance(s, position) ? OK : NOT_READY;
}

stream *resolve(stream *s) {
  if ((uintptr_t)s <= 2) return &default_stream;
  if (s->destroyed) {
    fputs("stand-in: a stream was used after cuStreamDestroy, which is undefined\n", stderr);
    abort();
  }
  return s;
}

/* Keeps the lock, so that every other thread's call waits too, as it may on a real driver. */
static void wait_for_room(stream *s) {
  uint64_t depth = setting("STANDIN_QUEUE_DEPTH", 0);
  while (depth && s->queued - s->done >= depth && !advance(s, s->queued - depth + 1)) {
    advance_unattended_work();
    nap();
  }
}

static void append(stream *s, op fields) {
  wait_for_room(s);
  op *o = malloc(sizeof *o);
  *o = fields;
  o->device = current_device();
  if (s->head) s->tail->next = o;
  else s->head = o;
  s->tail = o;
  s->queued++;
  if (setting("STANDIN_ONE_QUEUE", 0)) o->ahead_in_hardware = latest_on_device[o->device];
  latest_on_device[o->device] = (event){.stream = s, .position = s->queued};
}

int enqueue(stream *s, op fields) {
  s = resolve(s);
  int refused = joins_capture(s);
  if (s->capturing || refused) {
    free(fields.kernel);
    free(fields.snapshot);
    return refused ? CAPTURE_IMPLICIT : OK;
  }
  /* The default stream and blocking streams wait for each other's earlier work. */
  for (stream *other = streams; other; other = other->next)
    if (other->head && (s == &default_stream ? other->blocking : s->blocking && other == &default_stream))
      append(s, (op){.after = {.stream = other, .position = other->queued}});
  append(s, fields);
  /* Whoever watches a flag makes no call that would show it. */
  if (fields.written || setting("STANDIN_EAGER", 0)) let_run(s);
  return OK;
}

int enqueue_long_work(stream *s, int64_t nanoseconds) {
  s = resolve(s);
  int64_t start = now();
  s->busy_until = (s->busy_until > start ? s->busy_until : start) + nanoseconds;
  return enqueue(s, (op){.not_before = s->busy_until});
}

static int enqueue_on_flag(stream *s, char *address, uint32_t value, unsigned comparison, int writes) {
  if (!setting("STANDIN_MEMOPS", 1)) return NOT_SUPPORTED;
  uint32_t *flag = find(address) ? (uint32_t *)locate(address, sizeof *flag, 0) : NULL;
  if (!flag || (uintptr_t)address % sizeof *flag || comparison > WAIT_NOR) return INVALID_VALUE;
  op o = {.written = writes ? flag : NULL, .awaited = writes ? NULL : flag, .value = value, .comparison = comparison};
  return enqueue(s, o);
}

int cuStreamWaitValue32_v2(stream *s, char *address, uint32_t value, unsigned flags) {
  ENTER;
  flag_operations++;
  return enqueue_on_flag(s, address, value, flags, 0);
}

int cuStreamWriteValue32_v2(stream *s, char *address, uint32_t value, unsigned flags) {
  ENTER;
  flag_operations++;
  return flags > 1 ? INVALID_VALUE : enqueue_on_flag(s, address, value, 0, 1);
}

/* CUstreamBatchMemOpParams, for the operations on 32 bits. */
typedef union {
  struct {
    int operation;
    char *address;
    union {
      uint32_t value;
      uint64_t value64;
    };
    unsigned flags;
  };
  uint64_t pad[6];
} batched;

int cuStreamBatchMemOp_v2(stream *s, unsigned count, const batched *batch, unsigned flags) {
  ENTER;
  if (!count || count > MAX_BATCH || flags) return INVALID_VALUE;
  flag_operations++;
  int result = OK;
  for (const batched *b = batch; b < batch + count && !result; b++) {
    int writes = b->operation == BATCHED_WRITE;
    if (writes ? b->flags > 1 : b->operation != BATCHED_WAIT) return INVALID_VALUE;
    result = enqueue_on_flag(s, b->address, b->value, writes ? 0 : b->flags, writes);
  }
  return result;
}
