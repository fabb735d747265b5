/* A primitive graph after every pass: kernels in order, with their memory planned. */
#pragma once

#include "ir/passes/fold_constants.h"
#include "ir/primitive.h"
#include "optimize/target.h"

/* What a caller may choose about one compilation. */
typedef struct {
    const Target *target;
    ConstantPool *constants; /* or NULL */
    bool strict;             /* no Winograd, and no scales folded into weights */
    bool allows_bf16;        /* f32 products may round their operands to bf16 */
    bool verify;             /* verify the graph after every pass */
    bool profile;            /* time each kernel */
    bool ahead_of_time;      /* host kernels are external symbols */
} CompileOptions;

typedef struct {
    const Node *node;
    const char *name; /* of its function; equal kernels share one */
    Size flops;
    Size bytes;
} KernelCall;

typedef struct {
    Graph *graph;
    VECTOR(Tensor *) constants; /* contiguous */
    VECTOR(const HostKernel *) host_kernels;
    /* The node of each host kernel. One that fails leaves its index in details[0]. */
    VECTOR(const Node *) host_calls;
    VECTOR(const Node *) checks;
    VECTOR(KernelCall) kernel_calls;
    /* These mention parameter variables only, and evaluate to multiples of 64. */
    Size workspace_bytes;
    Size scratch_bytes;
    size_t allocation_sites; /* how many blocks from Frame.allocate are held at once */
    const struct MemoryPlan *memory;
} Schedule;
