/* Objects whose kind depends on data: a number that is an int on one path and a float on another,
 * or a gradient that is None on some paths.
 *
 * Such an object has the wider kind and the right value, so most code can take it as it is. Code
 * that could tell the kinds apart settles it first. That assumes the wider kind, under a run-time
 * check. The specializer then tries once more, with a branch on the kind around all that follows
 * in the block, so that nothing need be assumed. */
#pragma once

#include "evaluator/value/facts.h"

typedef struct Choice {
    Size condition;
    Object wide;   /* the object, if the condition holds */
    Object narrow; /* or else this, which may be a choice itself */
    const Node *origin;
    const Block *block;
} Choice;

/* What one specialization tells the next. */
typedef struct KindUses {
    Arena *arena;
    Map origins; /* the source nodes that made the choices which were settled */
    bool splits; /* those choices get a branch */
    int split_count;
    int split_depth;
} KindUses;

static inline Choice choice_of(const Evaluator *evaluator, Object object) {
    return evaluator->choices.items[object.choice - 1];
}

/* choice.c */
/* As far as the facts decide. */
Object resolve_choice(Evaluator *evaluator, Object object);
/* An object of one kind. */
Object settle_choice(Evaluator *evaluator, Object object);
/* Settles what the type could tell apart, also in a list, which it then copies. */
Object settle_for_type(Evaluator *evaluator, Object object, const Type *type, bool is_strict);
/* The number as one of the wider kind, with a check that it loses no digit. */
Object widen_exactly(Evaluator *evaluator, Object number);
/* Records that the kind of this choice showed, so that the next pass branches on it. */
void note_kind_use(Evaluator *evaluator, Object object);
/* Goes on as if the condition held, under a run-time check. */
void assume_wide(Evaluator *evaluator, Size condition, ObjectKind kind);
