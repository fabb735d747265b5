/* Emits the loops that optimize/loops planned for a group. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "optimize/loops/nest.h"

void emit_nest(Kernel *kernel, const Nest *nest);
/* Computes and stores the outputs that lie inside all the loops. */
void emit_innermost(Kernel *kernel, const Nest *nest);
void emit_blocks(Kernel *kernel, const Nest *nest);
/* Sorts the row of the store's operand along the loop, and stores the positions. */
void emit_sort(Kernel *kernel, const Node *sort, const Expression *store, Loop loop);
