#define _GNU_SOURCE
#include "ptx.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum opcode { LD, ST, MOV, CVT, ADD, SUB, MUL, DIV, MIN, MAX, AND, OR, XOR, SHL, SHR, BFE, BFI, SETP, SELP, BRA, RET, OPCODES };
static const char *opcodes[] = {"ld", "st", "mov", "cvt", "add", "sub", "mul", "div", "min", "max", "and", "or", "xor",
                                "shl", "shr", "bfe", "bfi", "setp", "selp", "bra", "ret"};
enum modifier { LT, GT, EQ, GE, IS_NAN, PARAM, WIDE, V2, V4, GLOBAL, LO, RN, RZ, NE, MODIFIERS };
static const char *modifiers[] = {"lt", "gt", "eq", "ge", "nan", "param", "wide", "v2", "v4", "global", "lo", "rn", "rz", "ne"};

/* Registers, literals, parameters and labels are all slots with a name and a first value. */
enum { SLOTS = 192, CODE = 2048, ALWAYS = -1 };
typedef struct { char kind; int bits; } type;
typedef struct { enum opcode opcode; int modifiers, guard, operands[5]; type type, source; } instruction;
struct program { char name[64], names[SLOTS][24]; uint64_t values[SLOTS]; int slots, parameters, length; instruction code[CODE]; };

static int index_of(const char *word, const char **list, int length) {
  while (length-- && strcmp(word, list[length])) {}
  return length;
}

static int slot(program *p, const char *name) {
  for (int i = 0; i < p->slots; i++)
    if (!strcmp(p->names[i], name)) return i;
  if (p->slots == SLOTS) abort();
  snprintf(p->names[p->slots], sizeof *p->names, "%s", name);
  p->values[p->slots] = *name == '%' ? 0xBADBADBADBADBAD : strtoull(name, NULL, 0);
  return p->slots++;
}

static int parse_statement(program *p, char *text) {
  static const char blanks[] = " \n,[]{}";
  char *rest, *word = strtok_r(text, blanks, &rest);
  for (; word && word[strlen(word) - 1] == ':'; word = strtok_r(NULL, blanks, &rest)) {
    word[strlen(word) - 1] = 0;
    int label = slot(p, word);
    p->values[label] = p->length;
  }
  if (!word || !strcmp(word, ".reg")) return 1;
  if (p->length == CODE) return 0;
  instruction *in = &p->code[p->length++];
  in->guard = ALWAYS;
  if (*word == '@') in->guard = slot(p, word + 1), word = strtok_r(NULL, blanks, &rest);
  int opcode = index_of(strsep(&word, "."), opcodes, OPCODES);
  if (opcode < 0) return 0;
  in->opcode = opcode;
  for (char *part; (part = strsep(&word, "."));) {
    int modifier = index_of(part, modifiers, MODIFIERS);
    if (modifier >= 0) in->modifiers |= 1 << modifier;
    else if (strchr("busf", *part) && atoi(part + 1)) *(in->type.kind ? &in->source : &in->type) = (type){*part, atoi(part + 1)};
    else return 0;
  }
  for (int i = 0; i < 5 && (word = strtok_r(NULL, blanks, &rest)); i++) in->operands[i] = slot(p, word);
  return 1;
}

/* The first slots are the four special registers, then the parameters. */
program *ptx_parse(const char *text) {
  program *p = calloc(1, sizeof *p);
  char *copy = strdup(text), *body = strchr(copy, '{'), name[24];
  *body++ = 0;
  slot(p, "%ctaid.x"), slot(p, "%tid.x"), slot(p, "%nctaid.x"), slot(p, "%ntid.x");
  int good = sscanf(strstr(copy, ".entry"), ".entry %63[^(]", p->name) == 1;
  for (char *at = copy; (at = strstr(at, ".param")); at++, p->parameters++)
    if ((good &= sscanf(at, ".param .u64 %23[^,)]", name) == 1)) slot(p, name);
  for (char *statement; good && (statement = strsep(&body, ";"));) good = parse_statement(p, statement);
  free(copy);
  return good ? p : (free(p), NULL);
}

const char *ptx_name(const program *p) { return p->name; }
int ptx_parameters(const program *p) { return p->parameters; }

static uint64_t extend(uint64_t value, char kind, int bits) {
  return kind == 's' ? (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits)) : value << (64 - bits) >> (64 - bits);
}

static double to_double(uint64_t value, int bits) {
  union { uint64_t bits; double wide; float single; } u = {value};
  if (bits > 16) return bits == 64 ? u.wide : u.single;
  int exponent = value >> 10 & 31, fraction = value & 1023;
  double size = exponent == 31 ? (fraction ? NAN : INFINITY) : exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  return value & 0x8000 ? -size : size;
}

/* A float32 sum, product or quotient that was computed as a double rounds to the same value. */
static uint64_t from_double(double value, int bits) {
  union { uint64_t bits; double wide; float single; } u = {0};
  if (isnan(value)) return extend(-1, 'u', bits - 1);
  if (bits > 16) return bits == 64 ? (u.wide = value) : (u.single = value), u.bits;
  uint64_t sign = signbit(value) ? 0x8000 : 0;
  if (fabs(value) >= 65520) return sign | 0x7C00;
  int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
  return sign | (((exponent + 14) << 10) + (int)nearbyint(ldexp(fabs(value), 10 - exponent)));
}

#define HAS(modifier) (in->modifiers >> (modifier) & 1)
#define COMPARE(a, b) (HAS(LT) ? (a) < (b) : HAS(GT) ? (a) > (b) : HAS(EQ) ? (a) == (b) : HAS(GE) ? (a) >= (b) : HAS(NE) ? (a) < (b) || (a) > (b) : (a) != (a) || (b) != (b))

static uint64_t compute(const instruction *in, const uint64_t *slots) {
  int bits = in->type.bits;
  char kind = in->type.kind;
  uint64_t a = slots[in->operands[1]], b = slots[in->operands[2]], c = slots[in->operands[3]], d = slots[in->operands[4]];
  if (in->opcode == CVT) {
    a = extend(a, in->source.kind, in->source.bits);
    if (kind != 'f') return extend(a, kind, bits);
    double exact = in->source.kind == 'f' ? to_double(a, in->source.bits) : (double)(int64_t)a;
    uint64_t nearest = from_double(exact, bits);
    return nearest - (HAS(RZ) && fabs(to_double(nearest, bits)) > fabs(exact));
  }
  if (kind == 'f') {
    double x = to_double(a, bits), y = to_double(b, bits);
    switch (in->opcode) {
      case ADD: return from_double(x + y, bits);
      case MUL: return from_double(x * y, bits);
      case DIV: return from_double(x / y, bits);
      case SETP: return COMPARE(x, y);
      default: abort();
    }
  }
  a = extend(a, kind, bits), b = extend(b, kind, bits);
  int less = kind == 's' ? (int64_t)a < (int64_t)b : a < b;
  switch (in->opcode) {
    case MOV: case LD: return a;
    case ADD: return extend(a + b, kind, bits);
    case SUB: return extend(a - b, kind, bits);
    case MUL: return extend(a * b, kind, HAS(WIDE) ? 2 * bits : bits);
    case MIN: return less ? a : b;
    case MAX: return less ? b : a;
    case AND: return a & b;
    case OR: return a | b;
    case XOR: return a ^ b;
    case SHL: return extend(a << b, kind, bits);
    case SHR: return a >> b;
    case BFE: return extend(a >> b, kind, c);
    case BFI: return (b & ~(extend(-1, 'u', d) << c)) | extend(a, 'u', d) << c;
    case SETP: return COMPARE(a, b);
    case SELP: return c ? a : b;
    default: abort();
  }
}

static void access_memory(const instruction *in, uint64_t *slots, char *(*memory)(uint64_t, size_t)) {
  int lanes = HAS(V4) ? 4 : HAS(V2) ? 2 : 1, size = in->type.bits / 8;
  uint64_t address = slots[in->operands[in->opcode == ST ? 0 : lanes]];
  char *bytes = memory(address, lanes * size);
  if (!bytes || address % (lanes * size))
    fprintf(stderr, "stand-in: a kernel made %s access\n", bytes ? "a misaligned" : "an illegal"), abort();
  for (int i = 0; i < lanes; i++, bytes += size) {
    uint64_t value = 0;
    if (in->opcode == ST) memcpy(bytes, &slots[in->operands[1 + i]], size);
    else memcpy(&value, bytes, size), slots[in->operands[i]] = extend(value, in->type.kind, in->type.bits);
  }
}

void ptx_run(const launch *l, char *(*memory)(uint64_t, size_t)) {
  const program *p = l->program;
  uint64_t slots[SLOTS];
  for (uint64_t thread = 0; thread < (uint64_t)l->blocks * l->threads; thread++) {
    memcpy(slots, p->values, p->slots * sizeof *slots);
    slots[0] = thread / l->threads, slots[1] = thread % l->threads, slots[2] = l->blocks, slots[3] = l->threads;
    memcpy(slots + 4, l->parameters, p->parameters * sizeof *slots);
    for (const instruction *next = p->code, *in; (in = next++)->opcode != RET;) {
      if (in->guard != ALWAYS && !slots[in->guard]) continue;
      if (in->opcode == BRA) next = p->code + slots[in->operands[0]];
      else if (HAS(GLOBAL)) access_memory(in, slots, memory);
      else slots[in->operands[0]] = compute(in, slots);
    }
  }
}
