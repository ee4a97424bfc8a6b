/* Enough of stream capture for a caller to find out about it. Captured work is dropped, and its graph is empty. */
#include <stdlib.h>

#include "driver.h"

int cuStreamBeginCapture_v2(stream *s, int mode) {
  (void)mode;
  ENTER;
  if (resolve(s) == &default_stream) return CAPTURE_UNSUPPORTED;
  if (s->capturing) return ILLEGAL_STATE;
  s->capturing = 1;
  return OK;
}

int cuStreamIsCapturing(stream *s, int *status) {
  ENTER;
  *status = resolve(s)->capturing;
  return OK;
}

int cuStreamEndCapture(stream *s, void **graph) {
  ENTER;
  if (!resolve(s)->capturing) return ILLEGAL_STATE;
  s->capturing = 0;
  *graph = malloc(1);
  return OK;
}

int cuGraphDestroy(void *graph) {
  free(graph);
  return OK;
}
