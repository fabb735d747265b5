/* Builds one LLVM function: its structured control flow, its local variables and its calls.
 *
 * Loops and branches open regions. The block before a region stays unterminated until the region
 * closes, so loop-invariant code can still be appended there. State that crosses iterations lives
 * in locals, which LLVM turns into registers. */
#pragma once

#include <llvm-c/Core.h>

#include "optimize/target.h"

/* A list of values, for the last two parameters of a function that takes an array and a count. */
#define ARGUMENTS(...)                                                                             \
    (LLVMValueRef[]){__VA_ARGS__}, sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef)

typedef struct Region Region;

struct Region {
    Region *parent;
    int depth;
    LLVMBasicBlockRef before; /* the parent's last block */
    LLVMBasicBlockRef body;
    LLVMBasicBlockRef otherwise; /* of a branch that has an else */
    LLVMBasicBlockRef after;
    LLVMValueRef condition; /* of a branch; NULL for a loop */
    LLVMValueRef index;
    LLVMValueRef start;
    LLVMValueRef end;
    int64_t step;
};

typedef struct {
    Arena *arena;
    const Target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMValueRef function;
    LLVMTypeRef i1;
    LLVMTypeRef i8;
    LLVMTypeRef i32;
    LLVMTypeRef i64;
    LLVMTypeRef pointer;
    Region *region;
    bool is_lean;
} Code;

/* Adds an internal function and starts its body, with a builder that `arena` owns. */
Code *code_create(Arena *arena, LLVMModuleRef module, const Target *target, const char *name,
                  LLVMTypeRef type);
/* For changes to a finished function. The builder has no position. */
Code *code_reopen(Arena *arena, const Target *target, LLVMValueRef function);
/* Before the body is emitted: trades a few instructions for half the time to compile it. */
void code_make_lean(Code *code);
LLVMBasicBlockRef code_block(Code *code);
/* The module's read-only data of that name, added on first use. It is 8-byte aligned. */
LLVMValueRef code_data(Code *code, const char *name, const void *data, size_t size);

/* Counts from `start` while below `end`, both i64, and returns the index. It may run no times. */
LLVMValueRef loop_begin(Code *code, LLVMValueRef start, LLVMValueRef end, int64_t step);
/* The same from 0, in steps of 1. */
LLVMValueRef loop_count(Code *code, LLVMValueRef count);
void loop_end(Code *code);
/* The loop also ends after an iteration in which the condition is false. */
void loop_end_while(Code *code, LLVMValueRef condition);
/* Just before the end of a loop of step 1: runs two iterations at once, if the body is
 * straight-line code. Iterations must be independent. An odd last one is paired with itself. */
void loop_interleave(Code *code);
void branch_begin(Code *code, LLVMValueRef condition);
void branch_else(Code *code);
void branch_end(Code *code);
/* Ends the branch by returning from the function. */
void branch_return(Code *code, LLVMValueRef result);
void return_if(Code *code, LLVMValueRef condition, LLVMValueRef result);

/* Moves the builder to the end of what an enclosing region has so far, and back. */
typedef struct {
    Region *region;
    Region *child;
    LLVMBasicBlockRef block;
} Hoist;
Hoist hoist_begin(Code *code, Region *region);
void hoist_end(Code *code, Hoist hoist);

/* Stack memory, allocated once at the function's entry. */
LLVMValueRef code_local(Code *code, LLVMTypeRef type);
/* A local variable, which gets its first value at the current place. */
LLVMValueRef local_create(Code *code, LLVMValueRef value);
LLVMValueRef local_get(Code *code, LLVMValueRef local);
void local_set(Code *code, LLVMValueRef local, LLVMValueRef value);

/* Here and below, a `result` of NULL means void. This calls a function or a pointer to one. */
LLVMValueRef code_call(Code *code, LLVMTypeRef result, LLVMValueRef function,
                       const LLVMValueRef *arguments, size_t count);
/* Calls a function of the system's libraries. */
LLVMValueRef code_import_call(Code *code, LLVMTypeRef result, const char *symbol,
                              const LLVMValueRef *arguments, size_t count);
/* Inline assembly, which counts as having side effects. */
LLVMValueRef code_assembly(Code *code, LLVMTypeRef result, const char *text,
                           const char *constraints, const LLVMValueRef *arguments, size_t count);
/* Calls an intrinsic, such as "llvm.fma". `overloads` are the types in its full name. */
LLVMValueRef code_intrinsic(Code *code, const char *name, const LLVMTypeRef *overloads,
                            size_t overload_count, const LLVMValueRef *arguments, size_t count);

/* A routine is a helper function that a whole module shares. Its body is emitted on first use, so
 * its name must say all that `variant` does. A body with a result emits its own return. */
typedef void RoutineBody(Code *code, const void *variant, const LLVMValueRef *parameters);
/* Only the types of the arguments matter here. */
LLVMValueRef routine(Code *caller, LLVMTypeRef result, const char *name, RoutineBody *body,
                     const void *variant, const LLVMValueRef *arguments, size_t count);
LLVMValueRef call_routine(Code *code, LLVMTypeRef result, const char *name, RoutineBody *body,
                          const void *variant, const LLVMValueRef *arguments, size_t count);

/* Gives a function an attribute that has no value, such as "noinline". */
void add_function_attribute(LLVMValueRef function, const char *name);
/* Attaches metadata that has no content, such as "invariant.load". */
void code_mark(const Code *code, LLVMValueRef instruction, const char *name);
/* Stops LLVM from turning the selects so far into branches, which data would mispredict. */
void code_keep_selects(Code *code);
