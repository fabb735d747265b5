/* The state of one kernel while it is emitted, and what all kinds of kernel use.
 *
 * Any value in the group can be evaluated at an Index over induction variables. An induction
 * variable is declared once and then set, as often as needed, to an i64 or to a run of lanes. What
 * is evaluated is memoized until an induction variable that it mentions is set again, and is
 * hoisted out of every loop that sets none of them, though never out of a branch. So control flow
 * around these calls must come from builder/code.h. */
#pragma once

#include "codegen/builder/memory.h"
#include "codegen/frame.h"
#include "codegen/math/math.h"
#include "optimize/loops/nest.h"

typedef struct {
    LLVMValueRef value; /* in the first lane */
    Lanes lanes;
    bool is_aligned;
    int depth;     /* of the region in which it was set */
    uint64_t time; /* by the kernel's clock */
} InductionValue;

/* A memoized value holds inside its region, until one of its induction variables is set again. */
typedef struct {
    const Region *region;
    uint64_t time;
} Validity;

/* What has been emitted for an expression: its value, or a row of its values in scratch. */
typedef struct {
    LLVMValueRef value;
    Validity computed;
    const CachedRow *row;
    Validity cached;
} Memo;

typedef struct {
    Code *code;
    Arena *arena;
    LLVMValueRef frame;
    LLVMValueRef *inputs; /* a pointer for each of the group's inputs */
    LLVMValueRef *outputs;
    LLVMValueRef task; /* i64, below task_count */
    LLVMValueRef task_count;
    LLVMValueRef scratch;    /* this task's own, 64-byte aligned */
    LLVMValueRef *variables; /* by variable of the graph: those read so far */
    /* Unless it is NULL, this i1 is kept up to date with whether any size has overflowed. */
    LLVMValueRef overflowed;

    /* Only the files of this folder use the rest. */
    ExpressionPool *pool;
    int floor; /* the depth of the region in which the kernel starts */
    uint64_t clock;
    InductionValue inductions[MAX_INDUCTIONS];
    VECTOR(Memo) memos;    /* by expression */
    const RowCache *cache; /* or NULL */
    bool is_pool_complete; /* no expression will get another user */
    Prefetches prefetches;
    LLVMValueRef cache_memory;
    const Span *row_span; /* all that a reduction runs over; or NULL */
} Kernel;

/* Starts at the current place in `code`. The caller fills in operands, tasks and scratch. */
Kernel *kernel_create(Code *code, ExpressionPool *pool, LLVMValueRef frame);

/* Each emits the body of a group's function, without the return: the loops that optimize/loops
 * planned, or one of the contractions in symbols/tiles.def. */
void emit_nest(Kernel *kernel, const Nest *nest);
void emit_matmul(Kernel *kernel, const Node *contraction);
void emit_block_matmul(Kernel *kernel, const Node *contraction);
void emit_byte_matmul(Kernel *kernel, const Node *contraction);
void emit_winograd(Kernel *kernel, const Node *contraction);
void emit_integer_winograd(Kernel *kernel, const Node *contraction);
void emit_depthwise(Kernel *kernel, const Node *contraction);
void emit_attention(Kernel *kernel, const Node *contraction);
void emit_fft(Kernel *kernel, const Node *contraction);
void emit_forest(Kernel *kernel, const Node *contraction);

/* This task's share of `units`, an i64. */
Span kernel_share(Kernel *kernel, LLVMValueRef units);
/* An address in the task's scratch, by its offset in bytes. */
LLVMValueRef scratch_at(Kernel *kernel, Size offset);

/* A new induction variable, always within [0, extent) in lanes that are not idle. A kernel has at
 * most 64. */
Size kernel_induction(Kernel *kernel, Size extent);
void kernel_set(Kernel *kernel, Size induction, LLVMValueRef value);
/* Lane i gets `first + i`. An index may mention one such induction variable. `is_aligned` promises
 * that `first` is a multiple of the lane count, which keeps a split into heads contiguous. */
void kernel_set_lanes(Kernel *kernel, Size induction, LLVMValueRef first, Lanes lanes,
                      bool is_aligned);
/* An i64: a size over the graph's variables and induction variables, in the first lane. */
LLVMValueRef kernel_size(Kernel *kernel, Size size);
/* The same, or 0 if that is negative. */
LLVMValueRef kernel_extent(Kernel *kernel, Size size);
/* LLVMAdd or LLVMMul on two sizes. It counts towards `overflowed`. */
LLVMValueRef kernel_size_binary(Kernel *kernel, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b);

/* An element of a value; or a vector of them, if it varies over lanes (see code_splat). */
LLVMValueRef kernel_evaluate(Kernel *kernel, const Value *value, Index index);
/* For an operand that is a buffer or strided: the address of its first element, and in `strides`
 * one stride for each axis, in elements. */
LLVMValueRef kernel_operand(Kernel *kernel, Value *operand, Size *strides);

/* Follows the contraction's element at `index` through the epilogue. Maps each value on the way to
 * the Index that the element has in it. */
Map epilogue_indices(Arena *arena, const Node *contraction, const Index *index);
/* Takes `result` as the contraction's value at `index`, runs the epilogue and stores every output.
 */
void kernel_finish(Kernel *kernel, const Node *contraction, Index index, LLVMValueRef result);
/* The same for one of a contraction's several outputs, which have no epilogue. */
void kernel_store_output(Kernel *kernel, const Value *output, Index index, LLVMValueRef result);

/* From now on `value`, such as a parameter of a contraction's block, is read from `pointer` with
 * these strides. Call it again, with the same strides, whenever the pointer or the content changes.
 */
void kernel_place(Kernel *kernel, const Value *value, LLVMValueRef pointer, const Size *strides);
/* Makes the later parameters of the contraction's block stand for its last inputs. */
void forward_extras(Kernel *kernel, const Node *contraction);

/* Rows of some values, along one induction variable of an index. */
typedef struct {
    Value *const *values;
    const LLVMValueRef *destinations; /* may be the rows that placed values are read from */
    size_t count;
    Index index;
    Size induction;
    /* Unless it is NULL, the stores and all reductions run over this part of the row alone. It
     * begins and ends at multiples of row_span_alignment, or at the row's end. */
    const Span *span;
    LLVMValueRef spare; /* a row in which costly values are cached between passes */
    size_t spare_bytes; /* for each element */
} RowStores;

static inline int row_span_alignment(const Code *code) {
    return code->target->vector_bytes;
}

/* Writes the rows in vectors. Reductions come first, each in a pass of its own. */
void kernel_store_rows(Kernel *kernel, const RowStores *stores);
