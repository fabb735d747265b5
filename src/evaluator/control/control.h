/* The evaluator's layer of calls, branches and loops. Its files call each other in a cycle, as the
 * constructs of a script nest. */
#pragma once

#include "evaluator/control/call.h"

/* Fills the results of one side: 0 if the condition holds, and 1 if not. */
typedef void Arm(Evaluator *evaluator, void *context, int side, Object *results);

/* create.c */
Evaluator *evaluator_create(Arena *arena, Registry *registry, Graph *graph, Mode mode);
/* One with a graph of its own, which the collector may replace. */
Evaluator *interpreter_create(Arena *arena, const Call *call, const Interpreter *interpreter);

/* nodes.c */
void evaluate_block(Evaluator *evaluator, const Block *block);
/* Any node but a prim::If. */
void evaluate_node(Evaluator *evaluator, const Node *node);
/* The rest of a block, from this node on. */
void evaluate_from(Evaluator *evaluator, const Node *first);
/* The same for nodes that only decided branches separate from the block `scope`. These return false
 * if a branch has gone on to the end of that scope, so that nothing is left to evaluate in it. */
bool evaluate_in_scope(Evaluator *evaluator, const Node *first, const Block *scope);
bool evaluate_block_in_scope(Evaluator *evaluator, const Block *block, const Block *scope);

/* branch.c */
/* Evaluates both sides of an undecided condition, starting with `first_side`, and joins them. */
void branch(Evaluator *evaluator, Size condition, int first_side, Arm *arm, void *context,
            Object *results, size_t count);
/* Takes over the error of a branch or a loop on this condition, and fails with it: as an
 * ERROR_DYNAMIC, if it is recoverable. */
_Noreturn void give_up(Evaluator *evaluator, Size condition, Error *error, const DebugInfo *debug);
/* Takes a prim::If or an onnx::If. For the rest, see evaluate_in_scope. */
bool evaluate_if(Evaluator *evaluator, const Node *node, const Block *scope);

/* typical.c */
typedef enum {
    TAKES_FIRST,
    TAKES_SECOND,
    TAKES_EITHER, /* data decides */
    TAKES_BOTH,   /* it changes as a loop goes on */
} TypicalSide;

TypicalSide typical_side(Evaluator *evaluator, Size condition);

/* kinds.c */
/* Evaluates the block from this node on under a branch on a kind, if one is wanted here. */
bool try_split_by_kind(Evaluator *evaluator, const Node *first);
/* Applies one of Python's operators for each kind, if its operands are numbers and one is a choice.
 */
bool try_arithmetic_on_choices(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                               Object *result);

/* loop.c */
/* Runs the body once on `carried` (NULL for the slots of the outputs), updates that, and returns
 * the condition for another iteration. */
Size run_iteration(Evaluator *evaluator, const Node *loop, Size iteration, Object *carried);
/* How many iterations the loop makes in all, if nothing changes after the first `done`. */
Size current_iterations(Evaluator *evaluator, const Node *loop, Size done);
bool has_live_length(const Evaluator *evaluator, const Node *loop);
void evaluate_loop(Evaluator *evaluator, const Node *node);

/* native_loop.c */
/* Emits the iterations from `first` on as a prim::Loop. If it cannot, it changes nothing and
 * returns why. */
Error *emit_native_loop(Evaluator *evaluator, const Node *source, int64_t first, Size iterations,
                        Size proceeds, Object *carried);
