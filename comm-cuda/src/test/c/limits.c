/* What a device runs out of: memory and peers. Each process keeps its own books. */
#include "driver.h"

enum { DEFAULT_MEMORY_MIB = 8192, MAX_PEERS = 1024 };

static size_t peak;

size_t device_capacity(void) { return (size_t)setting("STANDIN_MEMORY_MIB", DEFAULT_MEMORY_MIB) << 20; }

/* Of all devices together if `device` is negative. */
size_t device_bytes_used(int device) {
  size_t used = 0;
  for (block *b = blocks; b; b = b->next)
    if (b->kind == DEVICE && (device < 0 || b->device == device)) used += b->size;
  return used;
}

size_t device_bytes_peak(void) { return peak; }

/* The caller goes on to take the memory, so it counts toward the peak. */
int has_room(int device, size_t size) {
  if (size > device_capacity() || device_bytes_used(device) + size > device_capacity()) return 0;
  size_t total = device_bytes_used(-1) + size;
  if (total > peak) peak = total;
  return 1;
}

/* A peer stays one after its handles are closed, as peer access stays enabled on a real device. */
int admits_peer(int pid) {
  static int peers[MAX_PEERS], count;
  for (int i = 0; i < count; i++)
    if (peers[i] == pid) return 1;
  if (count == MAX_PEERS || count >= setting("STANDIN_PEERS", MAX_PEERS)) return 0;
  peers[count++] = pid;
  return 1;
}
