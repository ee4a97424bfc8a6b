/* Calls that take time: what a real card charges, and pauses in which a test proves that the JVM can collect garbage. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum { MAX_FUNCTIONS = 256, PATIENCE_MILLIS = 20000 };

static int *paused;

void charge(int micros) {
  if (setting("STANDIN_COSTS", 0)) usleep(micros);
}

/* Not part of CUDA. From now on, the first call of each function sets the word and waits until the test clears it. */
void standin_pause_on(int *word) { paused = word; }

void pause_if_asked(const char *function) {
  static const char *seen[MAX_FUNCTIONS];
  if (!paused || strncmp(function, "cu", 2)) return;
  int at = 0;
  while (seen[at] && seen[at] != function) at++;
  if (seen[at]) return;
  seen[at] = function;
  __atomic_store_n(paused, 1, __ATOMIC_SEQ_CST);
  for (int waited = 0; __atomic_load_n(paused, __ATOMIC_SEQ_CST); waited++) {
    if (waited == PATIENCE_MILLIS) {
      fprintf(stderr, "stand-in: the test could not go on during %s\n", function);
      _exit(EXIT_FAILURE);
    }
    usleep(1000);
  }
}
