/* Copies and reductions, a vector at a time. The results have the bits that the Java kernels give. */
#include "loops.h"

#if defined __aarch64__
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#if defined __aarch64__
#define LOOPS loops_plain
#define WIDTH 16
#elif defined __AVX512F__
#define LOOPS loops_avx512
#define WIDTH 64
#define STORE_STREAMING(to, v) _mm512_stream_si512((void *)(to), (__m512i)(v))
#elif defined __AVX2__
#define LOOPS loops_avx2
#define WIDTH 32
#define STORE_STREAMING(to, v) _mm256_stream_si256((void *)(to), (__m256i)(v))
#else
#define LOOPS loops_plain
#define WIDTH 16
#define STORE_STREAMING(to, v) _mm_stream_si128((void *)(to), (__m128i)(v))
#endif

#define INLINE static inline __attribute__((always_inline))
#define VECTOR(name, element) typedef element name __attribute__((vector_size(WIDTH)))

VECTOR(i8s, int8_t);
VECTOR(u8s, uint8_t);
VECTOR(i16s, int16_t);
VECTOR(u16s, uint16_t);
VECTOR(i32s, int32_t);
VECTOR(u32s, uint32_t);
VECTOR(i64s, int64_t);
VECTOR(u64s, uint64_t);
VECTOR(f32s, float);
VECTOR(f64s, double);

/* A vector whose type is not known. */
typedef u32s bits;

/* What AVG multiplies its operands by, and what DIVIDE divides by. */
struct scale {
  float left, right, divisor;
};

/* The hardware's prefetcher stops at each page, so the reductions ask for their lines AHEAD bytes early. */
enum { LINE = 64, AHEAD = 1024 };

INLINE bits load(const char *from) {
  bits v;
  __builtin_memcpy(&v, from, WIDTH);
  return v;
}

INLINE void store(char *to, bits v) { __builtin_memcpy(to, &v, WIDTH); }

#define COPY_PIECE(size)                                                                                               \
  if (bytes & size) __builtin_memcpy(to, from, size), from += size, to += size;

/* Copies less than a line. The pieces have fixed sizes, so that none becomes a call of the system's memcpy. */
INLINE void copy_short(const char *from, char *to, size_t bytes) {
  COPY_PIECE(32) COPY_PIECE(16) COPY_PIECE(8) COPY_PIECE(4) COPY_PIECE(2) COPY_PIECE(1)
}

INLINE size_t bytes_before_line(const char *address, size_t limit) {
  size_t bytes = -(uintptr_t)address % LINE;
  return bytes < limit ? bytes : limit;
}

/* Each copies whole lines to a line's start. */

#if defined __aarch64__
static void move_lines(const char *from, char *to, size_t bytes) {
  for (size_t i = 0; i < bytes; i += LINE) __builtin_memcpy(to + i, from + i, LINE);
}

/* Unlike x86's streaming stores, these are ordered by the release that announces them, so they need no fence. */
static void stream_lines(const char *from, char *to, size_t bytes) {
  for (size_t i = 0; i < bytes; i += 2 * WIDTH) {
    bits first = load(from + i), second = load(from + i + WIDTH);
    __asm__ volatile("stnp %q0, %q1, [%2]" : : "w"(first), "w"(second), "r"(to + i) : "memory");
  }
}
#else
static void move_lines(const char *from, char *to, size_t bytes) {
  __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(bytes) : : "memory");
}

static void stream_lines(const char *from, char *to, size_t bytes) {
  for (size_t i = 0; i < bytes; i += WIDTH) STORE_STREAMING(to + i, load(from + i));
  /* Streaming stores are not ordered with the store that announces them. */
  _mm_sfence();
}
#endif

static void copy(enum job job, const char *from, char *to, size_t bytes) {
  size_t head = bytes_before_line(to, bytes);
  size_t body = (bytes - head) / LINE * LINE;
  copy_short(from, to, head);
  (job == STREAM ? stream_lines : move_lines)(from + head, to + head, body);
  copy_short(from + head + body, to + head + body, bytes - head - body);
}

INLINE bits pick(bits mask, bits if_set, bits if_clear) { return (mask & if_set) | (~mask & if_clear); }

/* Sums and products wrap around, which C defines only for unsigned numbers. */
#define INTEGER_ARITHMETIC(name, compared, wrapping)                                                                   \
  INLINE bits name(enum job job, bits a, bits b, struct scale scale __attribute__((unused))) {                         \
    switch (job) {                                                                                                     \
    case SUM: return (bits)((wrapping)a + (wrapping)b);                                                                \
    case PRODUCT: return (bits)((wrapping)a * (wrapping)b);                                                            \
    case MIN: return pick((bits)((compared)a < (compared)b), a, b);                                                    \
    case MAX: return pick((bits)((compared)a > (compared)b), a, b);                                                    \
    case BIT_AND: return a & b;                                                                                        \
    case BIT_OR: return a | b;                                                                                         \
    default: return a ^ b;                                                                                             \
    }                                                                                                                  \
  }

/* As Java's Math.min and Math.max: a NaN wins, and -0 is below +0. */
#define FLOAT_ARITHMETIC(name, floats, element)                                                                        \
  INLINE bits name(enum job job, bits a, bits b, struct scale scale) {                                                 \
    floats x = (floats)a, y = (floats)b;                                                                               \
    switch (job) {                                                                                                     \
    case SUM: return (bits)(x + y);                                                                                    \
    case AVG: return (bits)(x * (element)scale.left + y * (element)scale.right);                                       \
    case PRODUCT: return (bits)(x * y);                                                                                \
    case MIN: return pick((bits)(x < y) | (bits)(x != x), a, b) | (a & (bits)(x == y));                                \
    case MAX: return pick((bits)(x > y) | (bits)(x != x), a, b) & (a | ~(bits)(x == y));                               \
    default: return (bits)(x / (element)scale.divisor);                                                                \
    }                                                                                                                  \
  }

INTEGER_ARITHMETIC(int8, i8s, u8s)
INTEGER_ARITHMETIC(uint8, u8s, u8s)
INTEGER_ARITHMETIC(int16, i16s, u16s)
INTEGER_ARITHMETIC(int32, i32s, u32s)
INTEGER_ARITHMETIC(uint32, u32s, u32s)
INTEGER_ARITHMETIC(int64, i64s, u64s)
INTEGER_ARITHMETIC(uint64, u64s, u64s)
FLOAT_ARITHMETIC(float32, f32s, float)
FLOAT_ARITHMETIC(float64, f64s, double)

/* Rounds to nearest even, in the upper half. A NaN needs no care: its lower half is zero, so nothing carries. */
INLINE bits round_bfloat16(bits wide) { return wide + 0x7fff + (wide >> 16 & 1); }

/* A bfloat16 is the upper half of a float32, so each half of a word is worked on in that place. */
INLINE bits bfloat16(enum job job, bits a, bits b, struct scale scale) {
  bits lower = round_bfloat16(float32(job, a << 16, b << 16, scale));
  bits upper = round_bfloat16(float32(job, a & 0xffff0000, b & 0xffff0000, scale));
  return lower >> 16 | (upper & 0xffff0000);
}

/* widen gives one half of a vector's float16s as float32s, and narrow rounds both halves back to nearest even. */
#if defined __aarch64__
INLINE bits widen(bits v, int half) {
  return (bits)vcvt_f32_f16(half ? vget_high_f16((float16x8_t)v) : vget_low_f16((float16x8_t)v));
}

INLINE bits narrow(bits first, bits second) {
  return (bits)vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)first), (float32x4_t)second);
}
#elif defined __AVX512F__
INLINE bits widen(bits v, int half) {
  return (bits)_mm512_cvtph_ps(half ? _mm512_extracti64x4_epi64((__m512i)v, 1) : _mm512_castsi512_si256((__m512i)v));
}

INLINE bits narrow(bits first, bits second) {
  __m512i low = _mm512_castsi256_si512(_mm512_cvtps_ph((__m512)first, _MM_FROUND_TO_NEAREST_INT));
  return (bits)_mm512_inserti64x4(low, _mm512_cvtps_ph((__m512)second, _MM_FROUND_TO_NEAREST_INT), 1);
}
#elif defined __AVX2__
INLINE bits widen(bits v, int half) {
  return (bits)_mm256_cvtph_ps(half ? _mm256_extracti128_si256((__m256i)v, 1) : _mm256_castsi256_si128((__m256i)v));
}

INLINE bits narrow(bits first, bits second) {
  __m256i low = _mm256_castsi128_si256(_mm256_cvtps_ph((__m256)first, _MM_FROUND_TO_NEAREST_INT));
  return (bits)_mm256_inserti128_si256(low, _mm256_cvtps_ph((__m256)second, _MM_FROUND_TO_NEAREST_INT), 1);
}
#else
INLINE bits widen(bits v, int half) {
  bits narrow = half ? v >> 16 : v & 0xffff, magnitude = narrow & 0x7fff;
  /* Scaling corrects the exponent's bias, and makes subnormals normal. */
  bits finite = (bits)((f32s)(magnitude << 13) * 0x1p112f);
  bits special = magnitude << 13 | 0x7f800000 | ((bits)(magnitude > 0x7c00) & 0x400000);
  return (narrow & 0x8000) << 16 | pick((bits)(magnitude < 0x7c00), finite, special);
}

INLINE bits round_float16(bits wide) {
  enum { SMALLEST_NORMAL = 113 << 23, TOO_LARGE = 143 << 23, INFINITE = 255 << 23, ONE_HALF = 126 << 23 };
  bits magnitude = wide & 0x7fffffff;
  /* Beside a half, a float32's last place is a float16's smallest step, so the addition does the rounding. */
  bits subnormal = (bits)((f32s)magnitude + 0.5f) - ONE_HALF;
  bits normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  bits special = 0x7c00 | ((bits)(magnitude > INFINITE) & (0x200 | (magnitude >> 13 & 0x3ff)));
  bits finite = pick((bits)(magnitude < SMALLEST_NORMAL), subnormal, normal);
  return (wide >> 16 & 0x8000) | pick((bits)(magnitude < TOO_LARGE), finite, special);
}

INLINE bits narrow(bits first, bits second) { return round_float16(first) | round_float16(second) << 16; }
#endif

INLINE bits float16(enum job job, bits a, bits b, struct scale scale) {
  return narrow(float32(job, widen(a, 0), widen(b, 0), scale), float32(job, widen(a, 1), widen(b, 1), scale));
}

typedef bits arithmetic(enum job job, bits a, bits b, struct scale scale);

/* Inlined with constants for `step` and `job`, so that each pair of them has its own loop over whole lines. */
INLINE void sweep(arithmetic *step, enum job job, const char *left, const char *right, char *into, size_t bytes,
                  struct scale scale) {
  for (size_t i = 0; i < bytes; i += LINE) {
    if (i + AHEAD < bytes) {
      __builtin_prefetch(left + i + AHEAD, 0), __builtin_prefetch(right + i + AHEAD, 0);
      __builtin_prefetch(into + i + AHEAD, 1);
    }
#pragma GCC unroll 4
    for (int at = 0; at < LINE; at += WIDTH) {
      store(into + i + at, step(job, load(left + i + at), load(right + i + at), scale));
    }
  }
}

#define SWEEP(step, job)                                                                                               \
  case job: sweep(step, job, left, right, into, bytes, scale); return;

#define TYPE(type, step, more)                                                                                         \
  case type:                                                                                                           \
    switch (job) {                                                                                                     \
      SWEEP(step, SUM) SWEEP(step, PRODUCT) SWEEP(step, MIN) SWEEP(step, MAX) more default : return;                   \
    }

static void compute_lines(enum job job, enum type type, const char *left, const char *right, char *into, size_t bytes,
                          struct scale scale) {
  switch (job) {
    SWEEP(uint64, BIT_AND)
    SWEEP(uint64, BIT_OR)
    SWEEP(uint64, BIT_XOR)
  default: break;
  }
  switch (type) {
    TYPE(INT8, int8, )
    TYPE(UINT8, uint8, )
    TYPE(INT16, int16, )
    TYPE(INT32, int32, )
    TYPE(UINT32, uint32, )
    TYPE(INT64, int64, )
    TYPE(UINT64, uint64, )
    TYPE(FLOAT16, float16, SWEEP(float16, AVG) SWEEP(float16, DIVIDE))
    TYPE(BFLOAT16, bfloat16, SWEEP(bfloat16, AVG) SWEEP(bfloat16, DIVIDE))
    TYPE(FLOAT32, float32, SWEEP(float32, AVG) SWEEP(float32, DIVIDE))
    TYPE(FLOAT64, float64, SWEEP(float64, AVG) SWEEP(float64, DIVIDE))
  }
}

void LOOPS(enum job job, enum type type, const char *left, const char *right, char *into, size_t bytes,
           uint32_t argument) {
  if (job == MOVE_STRING || job == STREAM) {
    copy(job, left, into, bytes);
    return;
  }
  struct scale scale = {1, 1, 1};
  if (job == AVG) scale.left /= 1 << (argument & 0xff), scale.right /= 1 << (argument >> 8);
  if (job == DIVIDE) __builtin_memcpy(&scale.divisor, &argument, sizeof argument);
  size_t rest = bytes % LINE, body = bytes - rest;
  if (body > 0) compute_lines(job, type, left, right, into, body, scale);
  if (rest > 0) {
    char a[LINE] = {0}, b[LINE] = {0};
    copy_short(left + body, a, rest), copy_short(right + body, b, rest);
    compute_lines(job, type, a, b, a, LINE, scale);
    copy_short(a, into + body, rest);
  }
}
