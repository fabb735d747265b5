/* The rules that choose layouts and kernels, and what they share. */
#pragma once

#include "ir/builder.h"
#include "ir/passes/fold_constants.h"
#include "optimize/fusion/index.h"
#include "optimize/tiling/contraction.h"
#include "optimize/tiling/tile_shape.h"

/* A list of sizes, written in place. */
#define SHAPE(...) ((SizeList){(Size[]){__VA_ARGS__}, sizeof((Size[]){__VA_ARGS__}) / sizeof(Size)})

typedef struct {
    Arena *arena; /* the graph's */
    Graph *graph;
    const Target *target;
    bool strict;
    bool allows_bf16;
    Constancy constancy;
    Map layouts;  /* the permutes that propagate_layout may move */
    Map unmerged; /* for unmerge_group_norm: values in the shape of the image that they came from */
    Map fills;    /* for attend_to_fill: how many keys each mask shows */
    Builder builder; /* just before the node that is being rewritten */
} Rewriter;

/* A rule gives a value to replace the node's, or NULL. What it builds in vain is dead code. */
typedef Value *SelectionRule(Rewriter *rewriter, Node *node);

SelectionRule multiply_blocks;
SelectionRule multiply_dequantized;
SelectionRule fold_output_scale;
SelectionRule pool_codes;
SelectionRule concatenate_codes;
SelectionRule store_codes;
SelectionRule choose_fft;
SelectionRule absorb_fft_consumers;
SelectionRule multiply_channels;
SelectionRule lower_convolution;
SelectionRule unmerge_group_norm;
SelectionRule propagate_layout;
SelectionRule narrow_convolution;
SelectionRule match_expansion;
SelectionRule flatten_pointwise;
SelectionRule choose_convolution;
SelectionRule keep_image_dense;
SelectionRule attend_to_fill;
SelectionRule share_right_operand;
SelectionRule match_attention;
SelectionRule attend_in_bf16;
SelectionRule choose_matmul;
SelectionRule gather_from_packed;

bool is_constant(Rewriter *rewriter, Value *value);
double estimate(const Rewriter *rewriter, Size size);
/* An axis counted from the end if it is negative. */
Size extent_of(const Value *value, int axis);

/* A node with one result, of the given type. */
Value *build_kernel_node(Rewriter *rewriter, Symbol op, Value *const *inputs, size_t input_count,
                         const Type *type);
/* `a op b`, where `b` is broadcast to the shape of `a`, or is a number. */
Value *with_value(Builder *builder, Symbol op, Value *a, Value *b);
Value *with_number(Builder *builder, Symbol op, Value *a, double number);
/* Broadcasts two values of one rank against each other, multiplies them, and sums over the axes. */
Value *build_sum_of_products(Builder *builder, Value *a, Value *b, uint32_t axes,
                             const Type *result);
/* Reshapes `count` axes from `first` into others. */
Value *build_regroup(Rewriter *rewriter, Value *x, int first, int count, SizeList sizes);
/* Moves one axis to another place. */
Value *build_move_axis(Rewriter *rewriter, Value *x, int from, int to);
/* Pads an axis with zeros, and splits it into [parts, length]. */
Value *build_split_axis(Rewriter *rewriter, Value *x, int axis, int64_t length);
/* From [.., depth, columns] to [.., panels, depth, width]. */
Value *build_panels(Rewriter *rewriter, Value *matrix, int width);
/* The value as a contiguous buffer: computed at compile time if it can be. */
Value *build_materialized(Rewriter *rewriter, Value *x);
/* Marks the permute as one that propagate_layout may move, unless it changes no order. */
Value *build_layout(Rewriter *rewriter, Value *x, const int *axes);

/* The matmul as a sum of elementwise products, which fuses. */
Value *multiply_by_loops(Rewriter *rewriter, Value *left, Value *right);
/* Whether one row times these weights is so little work that a tile would mostly wait. */
bool suits_single_row(Rewriter *rewriter, Size rows, Value *weights);
/* That product as loops, for a row of [taps, depth] and weights of [taps, depth, columns]. */
Value *multiply_taps(Rewriter *rewriter, Value *row, Value *weights);
const Type *matmul_type(Arena *arena, const Value *left, const Value *right);
/* Stores `packed` and `scales`, which may be NULL, and repeats them over the batch of `left`. */
Value *build_packed_matmul(Rewriter *rewriter, Value *left, Value *packed, Value *scales,
                           const Type *result, int encoding, int64_t run);

/* False if each convolution only mixes the channels of many pixels. As a matmul it can then take
 * its image as it is, which saves transposing that. */
bool wants_channels_last(const Rewriter *rewriter, const Block *block);
/* Of a kernel::conv. */
bool is_unpadded(const Node *conv);
bool is_pointwise(const Node *conv);
/* True also if its groups have a few channels each, and keep their number. */
bool is_depthwise(const Rewriter *rewriter, const Node *conv);
/* Gives a new contraction the geometry of the kernel::conv. */
Value *build_convolution_kernel(Rewriter *rewriter, Symbol op, const Node *conv,
                                Value *const *inputs, size_t input_count);
/* The weights of a kernel::conv, as [groups, taps * channels of a group, outputs of a group]. */
Value *build_filters(Rewriter *rewriter, Value *weights, int64_t groups);
/* The same, in panels. */
Value *pack_filters(Rewriter *rewriter, Value *weights, int64_t groups);
/* The image of a kernel::conv, with its channels next to each other. */
Value *build_dense_image(Rewriter *rewriter, Value *image);
/* [channels], from the result of pack_filters: see winograd_gains.c. */
Value *build_channel_gains(Rewriter *rewriter, Value *packed, int64_t taps);
/* kernel::winograd for the kernel::conv, if that is possible and quicker than a direct one that has
 * so many `terms` to an instruction; or else NULL. */
Value *convolve_by_winograd(Rewriter *rewriter, const Node *conv, int terms);
