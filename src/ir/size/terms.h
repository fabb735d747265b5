/* What the parts of the size algebra share. */
#pragma once

#include "ir/size.h"

static inline size_t term_count(Size size) {
    return size.terms ? size.terms->count : 0;
}

/* An atom over operands, with no simplification. */
Size make_atom(Arena *arena, AtomKind kind, Size left, Size right, Range range);
/* The operation that an atom of this kind stands for, simplified. Not for a variable. */
Size apply_atom(Arena *arena, AtomKind kind, Size left, Size right);
/* The atom, if the size is exactly one atom; or else NULL. */
const Atom *size_as_atom(Size size);

Size size_of_term(Arena *arena, Term term);
/* A sum that does not try to join quotients with their remainders. */
Size add_terms(Arena *arena, Size a, Size b);
Size add_all(Arena *arena, const Size *parts, size_t count);
/* Joins k * b * (x / b) + k * (x % b) into k * x. */
Size join_remainders(Arena *arena, Size size);
/* True, with `*quotient` set, if `divisor` divides `term` exactly. */
bool divide_term(Arena *arena, Term term, Term divisor, Term *quotient);
/* The quotient of the terms that `divisor` divides. `*rest` gets the others and the constant. */
Size divide_terms(Arena *arena, Size size, Term divisor, Size *rest);
/* Splits `size` into `*slope * atom + *rest`. False if the atom is squared. */
bool split_on_atom(Arena *arena, Size size, const Atom *atom, Size *slope, Size *rest);

/* True only if the size is never negative. */
bool prove_nonnegative(Arena *arena, Size size);
int64_t greatest_common_divisor(int64_t a, int64_t b);

/* As size_print, with the name of each variable taken from a table unless that is NULL. */
void size_print_named(Text *text, Size size, const char *const *variables);
