/* Every kind of split becomes one or more tests of one kind: whether a key exceeds a threshold.
 *
 * A key is an unsigned integer that orders as its double does. A column of keys is one feature,
 * with its missing values made the lowest key or the highest, so a test needs no case for them. */
#include "frontend/onnx/forest.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/map.h"
#include "support/memory.h"
#include "support/vector.h"

typedef struct {
    bool is_test;
    enum { UNSEEN, OPEN, PLACED } state;
    uint64_t threshold;
    size_t next[2]; /* for a key that is at most the threshold, and for one above it */
    uint32_t index; /* a test's column, or a leaf's number */
    uint32_t pair;  /* the slot of next[0], which that of next[1] follows */
    uint32_t depth;
    uint32_t tree; /* the first that reaches it */
} Vertex;

typedef struct {
    size_t node;
    int64_t target;
    double value;
} Weight;

typedef struct {
    size_t node;
    size_t slot;
    size_t first_leaf;
    size_t leaf_count; /* 0 if it shares nodes with an earlier tree */
} Tree;

struct Forest {
    Arena *arena;
    int64_t target_count;
    int64_t feature_count;
    size_t leaf_count;
    VECTOR(Vertex) vertices;
    VECTOR(Weight) weights;
    VECTOR(Tree) trees;
    VECTOR(size_t) slots;    /* the vertex that each row of the table is a copy of */
    VECTOR(int64_t) columns; /* twice the feature, plus 1 if its missing values are high */
    Map column_numbers;
};

Forest *forest_create(Arena *arena, size_t node_count, int64_t target_count) {
    if (target_count < 1 || target_count > INT32_MAX)
        fail(ERROR_INVALID, "it cannot have %" PRId64 " targets or classes", target_count);
    Forest *forest = NEW(arena, Forest);
    *forest = (Forest){.arena = arena,
                       .target_count = target_count,
                       .vertices = {NEW_ARRAY(arena, Vertex, node_count), node_count, node_count}};
    return forest;
}

static uint64_t key_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

/* The two zeros are equal, but have two keys. */
static uint64_t last_key_up_to(double value) {
    return key_of(value == 0 ? 0.0 : value);
}

static uint64_t last_key_below(double value) {
    return key_of(value == 0 ? -0.0 : value) - 1;
}

static Vertex make_test(Forest *forest, const Branch *branch, uint64_t threshold, size_t low,
                        size_t high, bool is_missing_high) {
    int64_t column = 2 * branch->feature + is_missing_high;
    uint32_t *number = map_get_number(&forest->column_numbers, (uint64_t)column);
    if (!number) {
        number = NEW(forest->arena, uint32_t);
        *number = (uint32_t)forest->columns.count;
        map_put_number(forest->arena, &forest->column_numbers, (uint64_t)column, number);
        PUSH(forest->arena, forest->columns, column);
    }
    return (Vertex){.is_test = true, .threshold = threshold, .next = {low, high}, .index = *number};
}

static size_t add_vertex(Forest *forest, Vertex vertex) {
    PUSH(forest->arena, forest->vertices, vertex);
    return forest->vertices.count - 1;
}

/* A binary search of sorted values. A missing value is found at once, or else keeps going low. */
static Vertex make_search(Forest *forest, Branch branch) {
    size_t middle = branch.value_count / 2;
    Branch halves[] = {branch, branch};
    halves[0].value_count = middle;
    halves[1].values += middle + 1;
    halves[1].value_count -= middle + 1;
    size_t sides[] = {branch.if_false, branch.if_false};
    for (int i = 0; i < 2; i++)
        if (halves[i].value_count)
            sides[i] = add_vertex(forest, make_search(forest, halves[i]));
    double value = branch.values[middle];
    size_t rest = add_vertex(
        forest, make_test(forest, &branch, last_key_up_to(value), branch.if_true, sides[1], false));
    return make_test(forest, &branch, last_key_below(value), sides[0], rest,
                     branch.is_true_if_missing);
}

static int compare_reals(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Vertex make_branch(Forest *forest, Branch branch) {
    if (branch.split == SPLIT_NEQ)
        branch = (Branch){SPLIT_EQ, branch.feature,  branch.values, 1,
                          false,    branch.if_false, branch.if_true};
    if (!branch.value_count || isnan(*branch.values))
        return make_test(forest, &branch, UINT64_MAX - 1, branch.if_false, branch.if_true,
                         branch.is_true_if_missing);
    if (branch.split == SPLIT_EQ || branch.split == SPLIT_MEMBER) {
        qsort(branch.values, branch.value_count, sizeof(double), compare_reals);
        return make_search(forest, branch);
    }
    bool is_equal_low = branch.split == SPLIT_LEQ || branch.split == SPLIT_GT;
    uint64_t threshold = (is_equal_low ? last_key_up_to : last_key_below)(*branch.values);
    if (branch.split == SPLIT_LEQ || branch.split == SPLIT_LT)
        return make_test(forest, &branch, threshold, branch.if_true, branch.if_false,
                         !branch.is_true_if_missing);
    return make_test(forest, &branch, threshold, branch.if_false, branch.if_true,
                     branch.is_true_if_missing);
}

void forest_set_branch(Forest *forest, size_t node, Branch branch) {
    if (branch.feature < 0 || branch.feature > INT32_MAX)
        fail(ERROR_INVALID, "a tree reads the feature %" PRId64, branch.feature);
    if (branch.feature >= forest->feature_count)
        forest->feature_count = branch.feature + 1;
    Vertex vertex = make_branch(forest, branch);
    forest->vertices.items[node] = vertex;
}

void forest_add_weight(Forest *forest, size_t node, int64_t target, double weight) {
    if (target < 0 || target >= forest->target_count)
        fail(ERROR_INVALID, "a leaf has a weight for target %" PRId64 ", but there are %" PRId64,
             target, forest->target_count);
    PUSH(forest->arena, forest->weights, (Weight){node, target, weight});
}

void forest_add_root(Forest *forest, size_t node) {
    PUSH(forest->arena, forest->trees, (Tree){.node = node});
}

static void open_vertex(Forest *forest, Vertex *vertex, uint32_t tree) {
    vertex->state = OPEN;
    vertex->tree = tree;
    if (!vertex->is_test) {
        vertex->index = (uint32_t)forest->leaf_count++;
        return;
    }
    if (forest->slots.count > INT32_MAX)
        fail(ERROR_LIMIT, "the trees have more than %d nodes", INT32_MAX);
    vertex->pair = (uint32_t)forest->slots.count;
    for (int i = 0; i < 2; i++)
        PUSH(forest->arena, forest->slots, vertex->next[i]);
}

/* Lays a tree out depth first. `path` has room for every vertex, since a tree may be a chain. */
static void place_tree(Forest *forest, uint32_t number, size_t *path) {
    Vertex *vertices = forest->vertices.items;
    Tree *tree = &forest->trees.items[number];
    tree->slot = forest->slots.count;
    tree->first_leaf = forest->leaf_count;
    PUSH(forest->arena, forest->slots, tree->node);
    bool shares = false;
    size_t length = 0;
    if (vertices[tree->node].state == UNSEEN)
        path[length++] = tree->node;
    while (length) {
        Vertex *vertex = &vertices[path[length - 1]];
        if (vertex->state == UNSEEN)
            open_vertex(forest, vertex, number);
        bool is_done = true;
        for (int i = 0; i < 2 && vertex->is_test && is_done; i++) {
            const Vertex *child = &vertices[vertex->next[i]];
            if (child->state == OPEN)
                fail(ERROR_INVALID, "a path through tree %" PRIu32 " never reaches a leaf", number);
            is_done = child->state == PLACED;
            if (!is_done)
                path[length++] = vertex->next[i];
            else if (child->depth >= vertex->depth)
                vertex->depth = child->depth + 1;
            shares |= is_done && child->tree != number;
        }
        if (is_done) {
            vertex->state = PLACED;
            length--;
        }
    }
    tree->leaf_count = shares ? 0 : forest->leaf_count - tree->first_leaf;
}

static Tensor *make_zeros(const Forest *forest, DType dtype, int rank, const int64_t *sizes) {
    Tensor *tensor = tensor_give(forest->arena, tensor_create(dtype, rank, sizes));
    memset(tensor->data, 0, tensor_bytes(tensor));
    return tensor;
}

static int64_t power_of_two_from(size_t count) {
    int64_t power = 1;
    while ((size_t)power < count)
        power *= 2;
    return power;
}

static Tensor *pack_nodes(const Forest *forest) {
    int64_t count = power_of_two_from(forest->slots.count);
    Tensor *nodes = make_zeros(forest, DTYPE_I64, 2, (int64_t[]){2, count});
    uint64_t *thresholds = nodes->data;
    uint64_t *links = thresholds + count;
    for (size_t slot = 0; slot < forest->slots.count; slot++) {
        const Vertex *vertex = &forest->vertices.items[forest->slots.items[slot]];
        thresholds[slot] = vertex->is_test ? vertex->threshold : UINT64_MAX;
        links[slot] = (vertex->is_test ? vertex->pair : slot) << 32 | vertex->index;
    }
    return nodes;
}

static Tensor *pack_roots(const Forest *forest) {
    Tensor *roots = make_zeros(forest, DTYPE_I64, 2, (int64_t[]){(int64_t)forest->trees.count, 2});
    int64_t *words = roots->data;
    for (size_t i = 0; i < forest->trees.count; i++) {
        words[2 * i] = (int64_t)forest->trees.items[i].slot;
        words[2 * i + 1] = forest->vertices.items[forest->trees.items[i].node].depth;
    }
    return roots;
}

/* Row 0 has each column's feature, and row 1 its key for a missing value. */
static Tensor *pack_columns(const Forest *forest) {
    int64_t count = power_of_two_from(forest->columns.count);
    Tensor *columns = make_zeros(forest, DTYPE_I64, 2, (int64_t[]){2, count});
    int64_t *words = columns->data;
    for (size_t i = 0; i < forest->columns.count; i++) {
        words[i] = forest->columns.items[i] / 2;
        words[count + i] = forest->columns.items[i] % 2 ? -1 : 0;
    }
    return columns;
}

/* A leaf holds the weights of `width` consecutive targets, from its place on. */
typedef struct {
    int64_t width;
    Tensor *places;
    Tensor *weights;
    Tensor *marks; /* which of those the model gives */
} Leaves;

/* -1 for a weight that no row can get. */
static int64_t leaf_of(const Forest *forest, const Weight *weight) {
    const Vertex *vertex = &forest->vertices.items[weight->node];
    return vertex->is_test || vertex->state != PLACED ? -1 : (int64_t)vertex->index;
}

static Leaves place_leaves(const Forest *forest) {
    int64_t count = (int64_t)forest->leaf_count;
    Leaves leaves = {.width = 1, .places = make_zeros(forest, DTYPE_I64, 1, &count)};
    int64_t *places = leaves.places->data;
    int64_t *ends = NEW_ARRAY(forest->arena, int64_t, count);
    for (size_t i = 0; i < forest->weights.count; i++) {
        int64_t leaf = leaf_of(forest, &forest->weights.items[i]);
        int64_t target = forest->weights.items[i].target;
        if (leaf < 0)
            continue;
        if (!ends[leaf] || target < places[leaf])
            places[leaf] = target;
        if (target >= ends[leaf])
            ends[leaf] = target + 1;
        if (ends[leaf] - places[leaf] > leaves.width)
            leaves.width = ends[leaf] - places[leaf];
    }
    for (int64_t leaf = 0; leaf < count; leaf++)
        if (places[leaf] > forest->target_count - leaves.width)
            places[leaf] = forest->target_count - leaves.width;
    return leaves;
}

static Leaves pack_leaves(const Forest *forest, DType dtype, Combine combine) {
    Leaves leaves = place_leaves(forest);
    int64_t sizes[] = {(int64_t)forest->leaf_count, leaves.width};
    leaves.weights = make_zeros(forest, dtype, 2, sizes);
    leaves.marks = make_zeros(forest, DTYPE_BOOL, 2, sizes);
    char *data = leaves.weights->data;
    size_t size = dtype_size(dtype);
    for (int64_t i = 0; combine != COMBINE_SUM && i < sizes[0] * sizes[1]; i++)
        element_from_real(dtype, data + i * size, combine == COMBINE_MIN ? INFINITY : -INFINITY);
    for (size_t i = 0; i < forest->weights.count; i++) {
        const Weight *weight = &forest->weights.items[i];
        int64_t leaf = leaf_of(forest, weight);
        if (leaf < 0)
            continue;
        int64_t at = leaf * leaves.width + weight->target - ((int64_t *)leaves.places->data)[leaf];
        double old = element_as_real(dtype, data + at * size);
        element_from_real(dtype, data + at * size,
                          combine == COMBINE_SUM   ? old + weight->value
                          : combine == COMBINE_MIN ? fmin(old, weight->value)
                                                   : fmax(old, weight->value));
        ((bool *)leaves.marks->data)[at] = true;
    }
    return leaves;
}

static bool has_weight(const Leaves *leaves, size_t leaf, int64_t target) {
    int64_t offset = target - ((const int64_t *)leaves->places->data)[leaf];
    return offset >= 0 && offset < leaves->width &&
           ((const bool *)leaves->marks->data)[leaf * leaves->width + offset];
}

/* The targets that every row gets a weight for, because all the leaves of some tree have one. */
static Tensor *find_sure_targets(const Forest *forest, const Leaves *leaves) {
    Tensor *sure = make_zeros(forest, DTYPE_BOOL, 1, &forest->target_count);
    for (size_t i = 0; i < forest->trees.count; i++) {
        const Tree *tree = &forest->trees.items[i];
        for (int64_t offset = 0; tree->leaf_count && offset < leaves->width; offset++) {
            int64_t target = ((const int64_t *)leaves->places->data)[tree->first_leaf] + offset;
            size_t count = 0;
            while (count < tree->leaf_count && has_weight(leaves, tree->first_leaf + count, target))
                count++;
            ((bool *)sure->data)[target] |= count == tree->leaf_count;
        }
    }
    return sure;
}

void forest_pack(Forest *forest, DType dtype, Combine combine, Attribute fields[FOREST_FIELDS]) {
    if (!forest->trees.count)
        fail(ERROR_INVALID, "it has no trees");
    size_t *path = NEW_ARRAY(forest->arena, size_t, forest->vertices.count);
    for (uint32_t i = 0; i < forest->trees.count; i++)
        place_tree(forest, i, path);
    Leaves leaves = pack_leaves(forest, dtype, combine);
    Tensor *sure = find_sure_targets(forest, &leaves);
    bool has_unsure_targets = false;
    bool has_several_targets = false;
    bool has_negative_weights = false;
    for (size_t i = 0; i < forest->weights.count; i++) {
        const Weight *weight = &forest->weights.items[i];
        has_unsure_targets |= !((const bool *)sure->data)[weight->target];
        has_several_targets |= weight->target != forest->weights.items[0].target;
        has_negative_weights |= weight->value < 0;
    }
    Tensor *tables[] = {
        leaves.weights, leaves.places, pack_nodes(forest), pack_roots(forest), pack_columns(forest),
        leaves.marks,   sure};
    int64_t numbers[] = {forest->feature_count, has_unsure_targets, has_several_targets,
                         has_negative_weights};
    _Static_assert(COUNT_OF(tables) + COUNT_OF(numbers) == FOREST_FIELDS, "a field is missing");
    for (size_t i = 0; i < FOREST_FIELDS; i++)
        fields[i] = i < COUNT_OF(tables) ? attribute_tensor(ATTR_value, tables[i])
                                         : attribute_int(ATTR_value, numbers[i - COUNT_OF(tables)]);
}
