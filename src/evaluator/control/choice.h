/* Objects whose kind depends on data: a number that is an int on one path and a float on another,
 * or a gradient that is None on some paths.
 *
 * Such an object has the wider kind and the right value, so most code can take it as it is. Code
 * that could tell the kinds apart settles it first. That assumes the wider kind, under a run-time
 * check. The specializer then tries once more, with a branch on the kind around all that follows
 * in the block, so that nothing need be assumed. */
#pragma once

#include "evaluator/evaluator.h"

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

Object make_choice(Evaluator *evaluator, Size condition, Object wide, Object narrow);
/* Of two numbers that differ in kind, the first if the condition holds. */
Object choose_number(Evaluator *evaluator, Size condition, Object first, Object second);

static inline Choice choice_of(const Evaluator *evaluator, Object object) {
    return evaluator->choices.items[object.choice - 1];
}

/* As far as the facts decide. */
Object resolve_choice(Evaluator *evaluator, Object object);
/* An object of one kind. */
Object settle_choice(Evaluator *evaluator, Object object);
/* As a node's operand. No operator takes None for a tensor, so a gradient is settled. */
Object read_choice(Evaluator *evaluator, Object object);
/* Settles what the type could tell apart, also in a list, which it then copies. */
Object settle_for_type(Evaluator *evaluator, Object object, const Type *type, bool is_strict);
/* result_dtype, for operands that may be choices. */
DType settled_result_dtype(Evaluator *evaluator, const Object *operands, size_t count);
/* operand_value, for a number that is a choice. */
Value *choice_value(Evaluator *evaluator, Object number, DType dtype);
/* The number as one of the wider kind, with a check that it loses no digit. */
Object widen_exactly(Evaluator *evaluator, Object number);
/* For a place where only the narrow kind is valid. */
Object require_narrow(Evaluator *evaluator, Object object, const char *message);

/* Calls a function of one or two numbers for each kind that they may have, and joins the results.
 */
typedef Object NumberFunction(Evaluator *evaluator, const void *context, const Object *numbers);
Object apply_by_kind(Evaluator *evaluator, NumberFunction *function, const void *context,
                     const Object *numbers, size_t count);
/* Applies one of Python's operators so, if its operands are numbers and one is a choice. */
bool try_arithmetic_on_choices(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                               Object *result);

/* Evaluates the block from this node on under a branch on a kind, if one is wanted here. */
bool try_split_by_kind(Evaluator *evaluator, const Node *first);
