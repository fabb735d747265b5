/* The passes that know the target, in the order of the table in optimize.c. */
#pragma once

#include "ir/rewrite.h"
#include "optimize/schedule.h"

typedef struct {
    Arena *arena;   /* the schedule's */
    Arena *scratch; /* freed when the pass returns */
    Graph *graph;
    const CompileOptions *options;
    Map domains; /* from each kernel::group to its Domain, once fusion has run */
    Schedule *schedule;
    struct MemoryPlan *memory;
} Optimizer;

/* Leaves out the lines and frequencies of Fourier transforms that are unused or zero. */
void prune_ffts(Optimizer *optimizer);
/* Turns each Fourier transform into kernels, or into matmuls if those are faster. */
void select_ffts(Optimizer *optimizer);
/* Makes integer matmuls and convolutions of those whose operands were both dequantized. */
void select_integer_kernels(Optimizer *optimizer);
/* Turns each prim::dequantize that is left into arithmetic. */
RewriteRule expand_dequantize;
/* Gives convolutions channels-last images, and removes the transposes between them. */
void assign_layouts(Optimizer *optimizer);
void select_convolutions(Optimizer *optimizer);
/* Lets attention over a preallocated cache stop at the last key that its mask shows. */
void limit_attention(Optimizer *optimizer);
/* Lets attention read its keys and values in place, without scaling or repeating them. */
void group_query_heads(Optimizer *optimizer);
/* Makes one kernel of two matmuls that have only work on whole rows between them. */
void fuse_attention(Optimizer *optimizer);
/* Gathers and scatters each band of columns on its own, if rows are sliced or concatenated. */
void split_columns(Optimizer *optimizer);
/* Multiplies the rows of nodes instead of those of edges, where that gives the same sums. */
void move_products(Optimizer *optimizer);
/* Folds a small table into the weights that its rows are multiplied by. */
void fold_embeddings(Optimizer *optimizer);
/* Gives each round of message passing its own part of the work that all rounds share. */
void split_rounds(Optimizer *optimizer);
/* Vectorizes small and sparse products across a long axis, which it makes the last. */
void assign_lanes(Optimizer *optimizer);
/* Does costly work that depends only on an edge's length once for each distinct length. */
void share_lengths(Optimizer *optimizer);
/* Puts the work on a graph's edges into loops over blocks of them. */
void block_edges(Optimizer *optimizer);
void select_matmuls(Optimizer *optimizer);
/* Turns a power of a few halves into products and a square root. */
RewriteRule expand_half_power;
/* Lets a procedure read the transpose of a buffer where it lies. */
RewriteRule absorb_transposes;

/* Gives a reduction a first stage that threads can share, or that reads memory in its order. */
void split_reductions(Optimizer *optimizer);
/* Turns a concat into updates of an empty buffer, so that each part is written in its place. */
RewriteRule split_concat;
/* Has a table stored, in its own order, if a gather reads its rows many times. */
RewriteRule store_table;
/* Has the keys of a sort stored, and a contraction's result before it is transposed. A sort would
 * compute them, and an epilogue would store that, one element at a time. */
RewriteRule keep_vectors;
/* Tells an argsort, in its `count`, if only that many leading positions are used. */
RewriteRule limit_sort;
/* Lets a buffer start empty, if a loop writes all its rows and reads none. */
RewriteRule skip_fills;
/* Copies broadcasts and small sources into the blocks that use them, where they can fuse. */
RewriteRule sink_sources;
/* Contracts each multiplication whose one use is a sum into a multiply-add. */
RewriteRule form_multiply_add;

/* Leaves only groups, control nodes, constants, empty buffers and contiguous views. */
void fuse(Optimizer *optimizer);
/* Makes one kernel of groups that differ only in their numbers. Domains stay valid. */
void generalize_groups(Optimizer *optimizer);
/* Plans the loops or tiles of each distinct group, and lists the schedule's calls and checks. */
void plan_kernels(Optimizer *optimizer);
/* Gives each value its place, and the schedule its constants and sizes. */
void plan_memory(Optimizer *optimizer);
