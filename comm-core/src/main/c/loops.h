/* What Java asks of the C library. NativeLoops.java has the same numbers. */
#include <stddef.h>
#include <stdint.h>

enum level { PLAIN, AVX2, AVX512 };

/* In the order of BuiltInOp, and then the jobs that are no operator. */
enum job { SUM, PRODUCT, MIN, MAX, AVG, BIT_AND, BIT_OR, BIT_XOR, DIVIDE = 16, MOVE_STRING, STREAM, FIND_LEVEL };

/* In the order of DataType. */
enum type { INT8, UINT8, INT16, INT32, UINT32, INT64, UINT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };

/*
 * Sets `into` to `left` combined with `right`, to `left` divided, or to a copy of `left`. Any alignment will do. `into`
 * may be exactly an operand of arithmetic, and overlaps nothing otherwise. `argument` is AVG's halvings, as in
 * Halvings.java, or the bits of the float that DIVIDE divides by.
 */
typedef void loops(enum job job, enum type type, const char *left, const char *right, char *into, size_t bytes,
                   uint32_t argument);

/* loops.c, compiled for each level. */
loops loops_plain, loops_avx2, loops_avx512;
