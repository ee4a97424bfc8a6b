/* What the parts of the stand-in share. All of it is guarded by one lock, which every driver call takes. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include "ptx.h"

enum {
  OK,
  INVALID_VALUE,
  OUT_OF_MEMORY,
  NO_DEVICE = 100,
  INVALID_DEVICE,
  INVALID_CONTEXT = 201,
  MAP_FAILED_ = 205,
  INVALID_PTX = 218,
  INVALID_HANDLE = 400,
  ILLEGAL_STATE,
  NOT_FOUND = 500,
  NOT_READY = 600,
  TOO_MANY_PEERS = 711,
  ALREADY_REGISTERED,
  NOT_REGISTERED,
  NOT_SUPPORTED = 801,
  SYSTEM_DRIVER_MISMATCH = 803,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED,
  CAPTURE_IMPLICIT = 906,
  CAPTURED_EVENT
};

enum { MAX_DEVICES = 256 };

/* What STANDIN_COSTS charges. */
enum { CONTEXT_MICROS = 300000, MODULE_MICROS = 10000, ALLOCATION_MICROS = 200, STREAM_MICROS = 200 };

/* The bits of STANDIN_CORRUPT. */
enum { CORRUPT_COPIES = 1, CORRUPT_KERNELS = 2 };

enum kind { DEVICE, IMPORTED, PINNED };

/* How device memory was made. Only PLAIN memory has IPC handles, and POOLED and VIRTUAL memory has no context. */
enum origin { PLAIN, MANAGED, POOLED, VIRTUAL };

/* `base` is the address that callers see. For device memory it faults, and `bytes` holds the data. */
typedef struct block {
  struct block *next;
  enum kind kind;
  enum origin origin;
  char *base, *bytes;
  size_t size;
  uint64_t id;
  int fd, pid, device, opens;
  uint64_t granted; /* for POOLED and VIRTUAL memory, a bit for each device that can reach it */
  intptr_t context;
} block;

typedef struct stream {
  struct stream *next;
  struct op *head, *tail;
  uint64_t queued, done;
  uint64_t runs_to;  /* work up to here goes on with nobody waiting for it */
  int64_t busy_until; /* when its long work ends, in nanoseconds */
  int polled, blocking, destroyed, capturing, capture_mode;
  pthread_t capturer;
  intptr_t context;
} stream;

typedef struct {
  stream *stream;
  uint64_t position;
  intptr_t context;
  int captured;
} event;

/* One piece of queued work: a copy, a fill, a kernel or a write to a flag, or else only something to wait for. */
typedef struct op {
  struct op *next;
  char *to, *snapshot;
  const char *from;
  size_t size;
  int fill, pull, corrupt, device;
  launch *kernel;
  uint32_t *written, *awaited, value;
  unsigned comparison;
  int64_t not_before;
  event after, ahead_in_hardware;
} op;

#pragma GCC visibility push(hidden)

/* libcuda.c */
extern block *blocks;
int setting(const char *name, int otherwise);
int has_context(void);
int current_device(void);
block *find(const char *address);
block *add(block fields);
int drop(const char *base, enum kind kind, int missing);
char *locate(const char *address, size_t size, int on_device);
int is_granted(const char *address, size_t size, int device);
int is_peers(const block *b, int device);

/* queue.c */
extern stream default_stream, *streams;
extern int flag_operations;
int lock_driver(const char *function);
void unlock_driver(int *unused);
stream *resolve(stream *s);
int enqueue(stream *s, op fields);
int enqueue_long_work(stream *s, int64_t nanoseconds);
int poll_until(stream *s, uint64_t position);
void run_until(stream *s, uint64_t position);
void run_all(void);
void block_if_asked(void);
void destroy_stream(stream *s);

/* capture.c */
int spoils_capture(void);
int joins_capture(stream *s);

/* pause.c */
void charge(int micros);
void pause_if_asked(const char *function);

/* virtual.c */
int reservation_around(const char *address, char **base, size_t *size);

/* limits.c */
size_t device_capacity(void);
size_t device_bytes_used(int device);
size_t device_bytes_peak(void);
int has_room(int device, size_t size);
int admits_peer(int pid);

#pragma GCC visibility pop

#define LOCK __attribute__((cleanup(unlock_driver))) int held = lock_driver(__func__)
#define ENTER \
  LOCK;       \
  if (!has_context()) return INVALID_CONTEXT

/* For what cuda.h calls potentially unsafe during a capture: calls that wait, poll, or take or give back memory. */
#define UNSAFE_IN_CAPTURE \
  if (spoils_capture()) return CAPTURE_UNSUPPORTED
