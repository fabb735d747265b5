/* Structured control flow and index arithmetic in one LLVM function.
 *
 * Loops and branches open regions. The block before a region stays unterminated until the region
 * closes, so invariant code can still be appended there. State that crosses iterations lives in
 * locals, which mem2reg turns into registers. */
#pragma once

#include "codegen/math/math.h"
#include "ir/size.h"

typedef struct Region Region;

struct Region {
    Region *parent;
    int depth;
    bool is_branch;
    LLVMBasicBlockRef before; /* the parent's last block */
    LLVMBasicBlockRef body;
    LLVMBasicBlockRef otherwise; /* of a branch that has an else */
    LLVMBasicBlockRef after;
    LLVMValueRef condition;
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
    MathEmitter math;
    LLVMTypeRef i8;
    LLVMTypeRef i32;
    LLVMTypeRef i64;
    LLVMTypeRef pointer;
    Region *region;
} Code;

/* Adds an internal function and starts its body, with a builder that `arena` owns. */
Code *code_create(Arena *arena, LLVMModuleRef module, const Target *target, const char *name,
                  LLVMTypeRef type);

/* Counts from `start` while below `end`, both i64, and returns the index. It may run no times. */
LLVMValueRef loop_begin(Code *code, LLVMValueRef start, LLVMValueRef end, int64_t step);
void loop_end(Code *code);
/* Just before the end of a loop of step 1: runs two iterations at once, if the body is
 * straight-line code. Iterations must be independent. An odd last one is paired with itself. */
void loop_interleave(Code *code);
/* The loop also ends after an iteration in which the condition is false. */
void loop_end_while(Code *code, LLVMValueRef condition);
void branch_begin(Code *code, LLVMValueRef condition);
void branch_else(Code *code);
void branch_end(Code *code);

/* Moves the builder to the end of what an enclosing region has so far, and back. */
typedef struct {
    Region *region;
    Region *child;
    LLVMBasicBlockRef block;
} Hoist;
Hoist hoist_begin(Code *code, Region *region);
void hoist_end(Code *code, Hoist hoist);

/* Attaches metadata that has no content, such as "invariant.load". */
void code_mark(const Code *code, LLVMValueRef instruction, const char *name);
/* Stops LLVM from turning the selects so far into branches, which data would mispredict. */
void code_keep_selects(Code *code);

LLVMBasicBlockRef code_block(Code *code);
/* Stack memory, allocated once at the function's entry. */
LLVMValueRef code_local(Code *code, LLVMTypeRef type);
LLVMValueRef code_int(const Code *code, int64_t value);           /* i64 */
LLVMValueRef int_min(Code *code, LLVMValueRef a, LLVMValueRef b); /* signed */
LLVMValueRef int_max(Code *code, LLVMValueRef a, LLVMValueRef b);
/* 1 for a scalar. */
int lane_count(LLVMValueRef value);
/* A scalar in every lane. A vector, or any value if `lanes` is 1, stays as it is. */
LLVMValueRef code_splat(Code *code, LLVMValueRef value, int lanes);
/* The address `offset` elements after `pointer`. */
LLVMValueRef code_element(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef offset);
/* An entry of an array of eight-byte words: its address, and its content. */
LLVMValueRef code_word(Code *code, LLVMValueRef words, size_t index);
LLVMValueRef code_load_word(Code *code, LLVMTypeRef type, LLVMValueRef words, size_t index);
/* `overloads` are the types in the intrinsic's full name. */
LLVMValueRef code_intrinsic(Code *code, const char *name, LLVMTypeRef *overloads,
                            size_t overload_count, LLVMValueRef *arguments, size_t argument_count);

/* Which lanes of a vector hold elements. One lane means a scalar, not a vector of one. */
typedef struct {
    int count;
    LLVMValueRef mask; /* of i1; NULL if all do */
} Lanes;

/* The first `active` (an i64, which may exceed `count`) lanes. */
Lanes lanes_first(Code *code, int count, LLVMValueRef active);
/* Whether any lane of a vector of i1 holds. */
LLVMValueRef lanes_any(Code *code, LLVMValueRef mask);
/* The register type of that many elements. */
LLVMTypeRef lanes_type(const Code *code, DType dtype, int count);
/* Consecutive elements, aligned only as one element is. Idle lanes load as zero. */
LLVMValueRef load_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes);
void store_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes, LLVMValueRef value);
/* The same for elements that lie `stride` (an i64) apart. */
LLVMValueRef load_strided(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef stride,
                          Lanes lanes);
void store_strided(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef stride, Lanes lanes,
                   LLVMValueRef value);
/* The same for a vector of addresses. */
LLVMValueRef load_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes);
void store_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes,
                     LLVMValueRef value);
/* The i64 vector 0, 1, 2.. */
LLVMValueRef lanes_iota(const Code *code, int count);
/* `count` lanes of a vector: `first`, `first + step`.. */
LLVMValueRef lanes_select(Code *code, LLVMValueRef vector, int first, int step, int count);
/* Lane 0 of each vector, then lane 1 of each, and so on. */
LLVMValueRef lanes_interleave(Code *code, const LLVMValueRef *vectors, int count);
