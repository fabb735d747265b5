/* Decision trees, from any description of their nodes to the tables that prim::forest reads. */
#pragma once

#include "ir/attribute.h"
#include "ir/primitive.h"

/* In the order of TreeEnsemble's codes. */
typedef enum {
    SPLIT_LEQ,
    SPLIT_LT,
    SPLIT_GTE,
    SPLIT_GT,
    SPLIT_EQ,
    SPLIT_NEQ,
    SPLIT_MEMBER
} SplitMode;

typedef struct {
    SplitMode split;
    int64_t feature;
    double *values; /* one threshold, or the members of a set, which get sorted */
    size_t value_count;
    bool is_true_if_missing;
    size_t if_true;
    size_t if_false;
} Branch;

/* Nodes are numbered from 0, and each is a leaf until it is made a branch. All lives in `arena`. */
typedef struct Forest Forest;
Forest *forest_create(Arena *arena, size_t node_count, int64_t target_count);
void forest_set_branch(Forest *forest, size_t node, Branch branch);
/* A weight on a branch is ignored, as in ONNX Runtime: old converters wrote some. */
void forest_add_weight(Forest *forest, size_t node, int64_t target, double weight);
void forest_add_root(Forest *forest, size_t node);

enum { FOREST_FIELDS = 11 };

/* Gives the fields of `Forest` in library/onnx_ml/trees.py, as the values of constants. Fails if a
 * path has a cycle. */
void forest_pack(Forest *forest, DType dtype, Combine combine, Attribute fields[FOREST_FIELDS]);
