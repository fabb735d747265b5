/* What the files that emit procedures share.
 *
 * Every subroutine takes a context first: the leading words of a driver's state, in which the
 * task count says how many threads it may use. */
#pragma once

#include "codegen/driver.h"
#include "ir/procedure.h"

/* The code of a procedure, in which each real is a vector over so many matrices. */
typedef struct {
    DType dtype;
    int matrices;
} Interleaving;

/* subroutine.c */
/* The first argument is the context. Gives a structure of the results, if there are any. */
LLVMValueRef call_subroutine(Code *code, Interleaving interleaving, const Subroutine *subroutine,
                             LLVMValueRef *arguments);

/* team.c */
/* A state with room for so many operands, which has the frame and the scratch of `context`. */
LLVMValueRef create_team(Code *code, LLVMValueRef context, size_t operand_count);
/* Runs `function(team, task)` in tasks that share out so many units of work. */
void launch_team(Code *code, LLVMValueRef team, LLVMValueRef function, LLVMValueRef threads,
                 LLVMValueRef units, LLVMValueRef cycles);
/* The context of one of those tasks. */
LLVMValueRef join_team(Code *code, LLVMValueRef team, LLVMValueRef task);
Span team_share(Code *code, LLVMValueRef team, LLVMValueRef task);
enum { TEAM_THREADS = STATE_OPERANDS, TEAM_UNITS, TEAM_OPERANDS };

/* product.c */
/* The arguments are the task's scratch, and then the operands of DO_MULTIPLY. */
void call_product(Code *code, DType dtype, const LLVMValueRef *arguments);
