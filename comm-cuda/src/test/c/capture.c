/* Stream capture, as far as it restricts other calls. Captured work is dropped, and its graph is empty. */
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { NOT_CAPTURING, ACTIVE, INVALIDATED };

static __thread int thread_mode = GLOBAL;

int cuThreadExchangeStreamCaptureMode(int *mode) {
  if (*mode < GLOBAL || *mode > RELAXED) return INVALID_VALUE;
  int previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return OK;
}

int spoils_capture(void) {
  int spoilt = 0;
  for (stream *s = streams; s && thread_mode != RELAXED; s = s->next) {
    if (!s->capturing) continue;
    int forbids = pthread_equal(s->capturer, pthread_self()) ? s->capture_mode != RELAXED
                                                             : s->capture_mode == GLOBAL && thread_mode == GLOBAL;
    if (forbids) s->capturing = INVALIDATED;
    spoilt |= forbids;
  }
  return spoilt;
}

/* The legacy default stream waits for every blocking stream, so it cannot be used while one of those is captured. */
static stream *capture_behind(stream *s) {
  for (stream *other = streams; other && s == &default_stream; other = other->next)
    if (other->capturing && other->blocking) return other;
  return NULL;
}

int joins_capture(stream *s) {
  stream *captured = capture_behind(s);
  if (captured) captured->capturing = INVALIDATED;
  return captured != NULL;
}

int cuStreamBeginCapture_v2(stream *s, int mode) {
  ENTER;
  if (resolve(s) == &default_stream) return CAPTURE_UNSUPPORTED;
  if (s->capturing) return ILLEGAL_STATE;
  s->capturing = ACTIVE;
  s->capture_mode = mode;
  s->capturer = pthread_self();
  return OK;
}

int cuStreamIsCapturing(stream *s, int *status) {
  ENTER;
  if (capture_behind(resolve(s))) return CAPTURE_IMPLICIT;
  *status = resolve(s)->capturing;
  return OK;
}

int cuStreamEndCapture(stream *s, void **graph) {
  ENTER;
  int status = resolve(s)->capturing;
  if (status == NOT_CAPTURING) return ILLEGAL_STATE;
  s->capturing = NOT_CAPTURING;
  *graph = status == ACTIVE ? malloc(1) : NULL;
  return status == ACTIVE ? OK : CAPTURE_INVALIDATED;
}

int cuGraphDestroy(void *graph) {
  free(graph);
  return OK;
}
