/* Symbolic integers: sizes, indices and conditions.
 *
 * A Size is a polynomial over atoms in canonical form, so equal polynomials compare equal. It is an
 * immutable value that refers to no graph: a variable is a number with its range. A condition is a
 * Size that is 0 or 1. Arithmetic wraps like int64; ranges saturate, with INT64_MIN and INT64_MAX
 * standing for no bound. Results may share memory with their operands.
 *
 * A product that would have very many terms keeps a factor in brackets, as max(factor, INT64_MIN).
 * It has the right value, but may compare unequal to the same product in another order. */
#pragma once

#include <stdint.h>

#include "support/text.h"

typedef struct Atom Atom;

typedef struct {
    int64_t coefficient;
    size_t atom_count;
    const Atom *const *atoms; /* a product; a power repeats its atom */
} Term;

typedef struct {
    size_t count;
    Term items[];
} Terms;

typedef struct {
    int64_t constant;
    const Terms *terms; /* added to the constant; NULL if there are none */
} Size;

typedef struct {
    const Size *items;
    size_t count;
} SizeList;

typedef struct {
    int64_t min;
    int64_t max;
} Range;

typedef enum {
    ATOM_VARIABLE,
    ATOM_FLOORDIV, /* rounds down. By zero it evaluates to 0, but simplifying may assume no zero */
    ATOM_MOD,      /* has the sign of `right`; by zero it is `left` */
    ATOM_MIN,
    ATOM_MAX,
    ATOM_IS_ZERO,     /* left == 0 */
    ATOM_NONNEGATIVE, /* left >= 0 */
} AtomKind;

struct Atom {
    AtomKind kind;
    uint32_t variable;
    const char *name; /* of a variable, or NULL */
    Size left;
    Size right; /* for a variable: if not constant, a value that it stays below */
    Range range;
    uint64_t hash;
    size_t weight; /* atoms in the whole expression */
};

static inline Size size_constant(int64_t value) {
    return (Size){.constant = value};
}

static inline bool size_is_constant(Size size) {
    return !size.terms;
}

static inline bool size_is(Size size, int64_t value) {
    return !size.terms && size.constant == value;
}

Size size_variable(Arena *arena, uint32_t variable, const char *name, Range range);
/* A variable in [0, extent): a loop's counter. It lets (i * n + j) / n simplify to i. */
Size size_counter(Arena *arena, uint32_t variable, Size extent);
/* The atom, if the size is exactly one variable; or else NULL. */
const Atom *size_as_variable(Size size);
/* The name of that variable, or NULL. */
const char *size_name(Size size);
Size size_of_atom(Arena *arena, const Atom *atom);

Size size_add(Arena *arena, Size a, Size b);
Size size_sub(Arena *arena, Size a, Size b);
Size size_mul(Arena *arena, Size a, Size b);
Size size_offset(Size a, int64_t amount);
Size size_scale(Arena *arena, Size a, int64_t factor);
Size size_floordiv(Arena *arena, Size a, Size b);
Size size_ceildiv(Arena *arena, Size a, Size b); /* for b > 0 */
Size size_mod(Arena *arena, Size a, Size b);
Size size_min(Arena *arena, Size a, Size b);
Size size_max(Arena *arena, Size a, Size b);
Size size_product(Arena *arena, const Size *sizes, size_t count);

/* Conditions. Each is a constant whenever ranges decide it. */
Size size_eq(Arena *arena, Size a, Size b);
Size size_le(Arena *arena, Size a, Size b);
Size size_lt(Arena *arena, Size a, Size b);
Size size_not(Arena *arena, Size condition);
Size size_or(Arena *arena, Size a, Size b); /* size_mul is "and" */
Size size_select(Arena *arena, Size condition, Size a, Size b);

/* The same polynomial. */
bool size_equal(Size a, Size b);
bool sizes_equal(SizeList a, SizeList b);
uint64_t size_hash(Size size);
Range size_range(Size size);
size_t size_weight(Size size);

/* `values` is indexed by variable. */
int64_t size_evaluate(Size size, const int64_t *values);
bool size_mentions(Size size, uint32_t variable);
void size_visit_variables(Size size, void (*visit)(void *context, const Atom *variable),
                          void *context);
/* Rebuilds a size with each variable replaced by what `replace` returns for it. */
Size size_rewrite(Arena *arena, Size size, Size (*replace)(void *context, const Atom *variable),
                  void *context);
Size size_substitute(Arena *arena, Size size, uint32_t variable, Size replacement);
/* Splits `size` into `*slope * variable + *rest`, neither of which mentions the variable. */
bool size_split_linear(Arena *arena, Size size, uint32_t variable, Size *slope, Size *rest);
/* A copy that shares no memory with the original. */
Size size_copy(Arena *arena, Size size);
void size_print(Text *text, Size size);

int64_t floor_divide(int64_t a, int64_t b);
int64_t floor_modulo(int64_t a, int64_t b);
