/* An interpreter for as much PTX as comm-cuda writes. It checks the kernels' logic, not what a GPU makes of them. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { MAX_PARAMETERS = 32 };
typedef struct program program;
typedef struct { const program *program; unsigned blocks, threads; uint64_t parameters[MAX_PARAMETERS]; } launch;

/* One block for free(), or NULL if an instruction is unknown. */
program *ptx_parse(const char *text);
const char *ptx_name(const program *p);
int ptx_parameters(const program *p);

/* `memory` gives NULL for what is not device memory. That, or a misaligned access, ends the process. */
void ptx_run(const launch *l, char *(*memory)(uint64_t address, size_t size));
