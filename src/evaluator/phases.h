/* State that changes its form, ahead of time: it may start as None or empty, or grow.
 *
 * A *phase* is the function specialized for one form of what calls carry on. The first has the form
 * at the start, and each later one the form that the one before leaves, until a phase leaves its
 * own. A number or a size that differs between two calls is widened into a run-time one, as at the
 * head of a loop. The object then holds the tensors of all phases, and the number of the next. */
#pragma once

#include "evaluator/ahead.h"

typedef struct Phases Phases;

/* `first` is a tuple with the form of what the first call takes. Each of its placeholders has its
 * first content in `tensor`, or NULL for zeros. `names` has a name or NULL for each item. */
Phases *phases_create(Arena *arena, const Datum *first, const char *const *names);
/* The next phase's arguments. The builder has all the other inputs, as it had in earlier phases. */
Datum *phases_bind(Phases *phases, ModelBuilder *builder);

typedef enum { PHASES_GO_ON, PHASES_DONE, PHASES_ENDLESS } PhaseProgress;

/* Takes a phase that has been specialized for those arguments, and sets the builder's outputs. */
PhaseProgress phases_add(Phases *phases, ModelBuilder *builder, Candidate *candidate);
/* Gives the last phase's builder one graph for them all. Returns NULL, or else why there is none.
 */
const char *phases_merge(Phases *phases, ModelBuilder *builder);
/* Last of all: lets each state of the model slide that gains by it. */
void slide_model_state(Arena *arena, AotModel *model);
