/* Device memory that belongs to no context: stream-ordered pools, and virtual memory management (VMM). */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

enum { GRANULARITY = 2 << 20, ALLOCATION_PINNED = 1, LOCATION_DEVICE = 1, ACCESS_READ_WRITE = 3 };

typedef struct {
  int type, id;
} location;

typedef struct {
  int type, handle_types;
  location location;
  void *windows_only;
  uint64_t flags; /* compression, RDMA, use as a tile pool, and four reserved bytes */
} allocation_properties;

typedef struct {
  location location;
  int flags;
} access_description;

typedef struct {
  int fd, device;
  size_t size;
} physical_memory;

/* A range of addresses that fault, and a second one for the data, so that neighbouring mappings stay neighbours. */
typedef struct reservation {
  struct reservation *next;
  char *base, *bytes;
  size_t size;
} reservation;

static reservation *reservations;

int cuMemAlloc_v2(char **address, size_t size);

int cuMemAllocAsync(char **address, size_t size, stream *s) {
  (void)s;
  ENTER;
  int result = cuMemAlloc_v2(address, size);
  if (result) return result;
  block *b = find(*address);
  b->origin = POOLED;
  b->context = 0;
  b->granted = 1ULL << b->device;
  return OK;
}

/* Unlike the real one it waits for the device, having no pool to keep the memory in. */
int cuMemFreeAsync(char *address, stream *s) {
  (void)s;
  ENTER;
  return drop(address, DEVICE, INVALID_VALUE);
}

int cuMemGetAllocationGranularity(size_t *granularity, const allocation_properties *properties, int option) {
  (void)properties, (void)option;
  *granularity = GRANULARITY;
  return OK;
}

static char *reserve(size_t size) { return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int cuMemAddressReserve(char **address, size_t size, size_t alignment, char *wanted, unsigned long long flags) {
  (void)alignment, (void)wanted;
  LOCK;
  if (!size || size % GRANULARITY || flags) return INVALID_VALUE;
  reservation *r = malloc(sizeof *r);
  *r = (reservation){.next = reservations, .base = reserve(size), .bytes = reserve(size), .size = size};
  reservations = r;
  *address = r->base;
  return OK;
}

int reservation_around(const char *address, char **base, size_t *size) {
  reservation *r = reservations;
  while (r && (address < r->base || address >= r->base + r->size)) r = r->next;
  if (r) {
    *base = r->base;
    *size = r->size;
  }
  return r != NULL;
}

int cuMemAddressFree(char *address, size_t size) {
  LOCK;
  reservation **link = &reservations;
  while (*link && (*link)->base != address) link = &(*link)->next;
  reservation *r = *link;
  if (!r || r->size != size) return INVALID_VALUE;
  for (block *b = blocks; b; b = b->next)
    if (b->base >= address && b->base < address + size) return INVALID_VALUE;
  munmap(r->base, size);
  munmap(r->bytes, size);
  *link = r->next;
  free(r);
  return OK;
}

int cuMemCreate(physical_memory **handle, size_t size, const allocation_properties *properties,
                unsigned long long flags) {
  LOCK;
  if (!size || size % GRANULARITY || flags || properties->location.type != LOCATION_DEVICE) return INVALID_VALUE;
  if (properties->type != ALLOCATION_PINNED || properties->windows_only || properties->flags) return INVALID_VALUE;
  charge(ALLOCATION_MICROS);
  if (!has_room(properties->location.id, size)) return OUT_OF_MEMORY;
  int fd = memfd_create("device", MFD_CLOEXEC);
  if (fd < 0 || ftruncate(fd, size)) abort();
  *handle = malloc(sizeof **handle);
  **handle = (physical_memory){.fd = fd, .device = properties->location.id, .size = size};
  return OK;
}

int cuMemRelease(physical_memory *handle) {
  close(handle->fd);
  free(handle);
  return OK;
}

int cuMemMap(char *address, size_t size, size_t offset, physical_memory *handle, unsigned long long flags) {
  LOCK;
  reservation *r = reservations;
  while (r && (address < r->base || address + size > r->base + r->size)) r = r->next;
  if (!r || offset || flags || size != handle->size || find(address)) return INVALID_VALUE;
  char *bytes = mmap(r->bytes + (address - r->base), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, handle->fd, 0);
  block *b = add((block){.kind = DEVICE, .origin = VIRTUAL, .base = address, .bytes = bytes, .size = size});
  b->context = 0;
  b->device = handle->device;
  return OK;
}

static int is_all_mapped(const char *address, size_t size) {
  block *first = find(address);
  return first && first->origin == VIRTUAL && first->base == address && locate(address, size, 1);
}

int cuMemSetAccess(char *address, size_t size, const access_description *descriptions, size_t count) {
  LOCK;
  if (!is_all_mapped(address, size)) return INVALID_VALUE;
  for (char *at = address; at < address + size; at += find(at)->size)
    for (size_t i = 0; i < count; i++) {
      uint64_t device = 1ULL << descriptions[i].location.id;
      if (descriptions[i].flags == ACCESS_READ_WRITE) find(at)->granted |= device;
      else find(at)->granted &= ~device;
    }
  return OK;
}

int cuMemUnmap(char *address, size_t size) {
  LOCK;
  if (!is_all_mapped(address, size)) return INVALID_VALUE;
  for (char *at = address, *next; at < address + size; at = next) {
    next = at + find(at)->size;
    drop(at, DEVICE, INVALID_VALUE);
  }
  return OK;
}
