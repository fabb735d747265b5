/* What is known of sizes and values, and the guards and checks that make more known. */
#pragma once

#include "evaluator/value/evaluator.h"

typedef enum { DECIDED_FALSE, DECIDED_TRUE, UNDECIDED } Decision;

enum { HEAVIEST_SIZE = 64 }; /* a size of more terms gets a variable in its place */

/* Distinct values, in the order of their arrival. Start with `ValueSet set = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    ValueVector values;
    Map seen;
} ValueSet;

/* facts.c */
/* It fits node_visit_operands, and passes over NULL. */
void value_set_add(void *set, Value *value);
/* By constants and facts alone. */
Decision prove(Evaluator *evaluator, Size condition);
/* By hints too, which adds a guard. */
Decision decide(Evaluator *evaluator, Size condition);
bool size_hint(const Evaluator *evaluator, Size size, int64_t *hint);
bool size_comes_from_data(const Evaluator *evaluator, Size size);
/* From an int argument, which unlike a tensor's size may be negative. */
bool size_comes_from_int(const Evaluator *evaluator, Size size);
int64_t known_size(Evaluator *evaluator, Size size);
double known_real(Evaluator *evaluator, Object number);
Value *condition_value(Evaluator *evaluator, Size condition);
/* Notes the small arguments that a size depends on, if it depends on no others. */
void want_inputs_of(Evaluator *evaluator, Size size);
Size bind_variable(Evaluator *evaluator, Value *value, Range range);
/* The size, or a variable in its place if it has grown too large to be worth keeping. */
Size limit_weight(Evaluator *evaluator, Size size);
Size is_nonzero(Evaluator *evaluator, Size size);
/* A 0-d value of the number's own dtype. */
Value *number_value(Evaluator *evaluator, Object number);
/* Gives a variable the value of an integer tensor of rank 0. */
Size bind_to(Evaluator *evaluator, Value *value, Size variable);

/* checks.c */
/* Fails now or at run time unless the condition holds. */
void require(Evaluator *evaluator, Size condition, Object message);
void emit_check(Evaluator *evaluator, Value *condition, Object message);
_Noreturn void raise_error(Evaluator *evaluator, Object message);
const char *known_string(Evaluator *evaluator, Object string);

/* pending.c */
ValueInfo *info_of(Evaluator *evaluator, const Value *value);
void note_data(Evaluator *evaluator, const Value *value, Tensor *data);
/* The data of a value that depends on no placeholder, or else NULL. */
Tensor *try_compute(Evaluator *evaluator, Value *value);
/* For the interpreter: computes all of these at once, and runs `effect` too unless it is NULL. */
void compute_all(Evaluator *evaluator, Value *const *values, size_t count, Node *effect);
