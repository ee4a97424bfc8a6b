/* The library's one function, since each further one would cost the JVM tens of milliseconds to link. */
#include "loops.h"

#if defined __aarch64__
/* Every such processor has Neon, so there is one level. */
static enum level find_level(void) { return PLAIN; }

static loops *loops_of(enum level level __attribute__((unused))) { return loops_plain; }
#else
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The widest vectors that the processor has and the system saves. */
static enum level find_level(void) {
  enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_F16C)) return PLAIN;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2) || !has_all(saved, SAVES_YMM)) return PLAIN;
  return has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ) && has_all(saved, SAVES_ZMM) ? AVX512 : AVX2;
}

static loops *loops_of(enum level level) {
  return level == AVX512 ? loops_avx512 : level == AVX2 ? loops_avx2 : loops_plain;
}
#endif

/* Some processors lower their clock for the widest vectors, which a short run does not repay. */
enum { WIDE_BYTES = 8192 };

/*
 * Each run of memory is a Java array, or null, and an offset from that. `task` has the job in its lowest byte, then the
 * type, the level, and in its upper half the job's argument. Returns the level that it used or found.
 */
__attribute__((visibility("default"))) int p2pcomm_loops(uintptr_t left, uintptr_t left_at, uintptr_t right,
                                                         uintptr_t right_at, uintptr_t into, uintptr_t into_at,
                                                         size_t bytes, uint64_t task) {
  enum job job = task & 0xff;
  enum level level = task >> 16 & 0xff;
  if (job == FIND_LEVEL) return find_level();
  if (level == AVX512 && bytes < WIDE_BYTES) level = AVX2;
  loops *run = loops_of(level);
  run(job, task >> 8 & 0xff, (const char *)(left + left_at), (const char *)(right + right_at), (char *)(into + into_at),
      bytes, task >> 32);
  return level;
}
