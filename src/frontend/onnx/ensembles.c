/* The lists in which the three tree operators of ai.onnx.ml describe their nodes. They are packed
 * as the model is read, since the library would take far too long over a million nodes. */
#include "frontend/onnx/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "support/memory.h"

typedef struct {
    OnnxStorage *storage;
    const Map *attributes;
    DType dtype; /* f64 once a list of doubles has been read */
} Ensemble;

typedef struct {
    double *items;
    size_t count;
} Reals;

static const size_t any_count = SIZE_MAX;

bool onnx_is_ensemble(Symbol op) {
    return symbol_is_in(op, "onnx_ml") &&
           is_one_of(symbol_name(op), "TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor");
}

bool onnx_describes_trees(Symbol op, const char *attribute) {
    if (!onnx_is_ensemble(op))
        return false;
    if (is_one_of(attribute, "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_modes "
                             "nodes_missing_value_tracks_true nodes_truenodeids"))
        return true;
    if (!strcmp(symbol_name(op), "TreeEnsemble"))
        return is_one_of(attribute, "leaf_targetids leaf_weights membership_values nodes_splits "
                                    "nodes_falseleafs nodes_trueleafs tree_roots");
    const char *prefix = strcmp(symbol_name(op), "TreeEnsembleClassifier") ? "target_" : "class_";
    if (starts_with(attribute, prefix))
        return is_one_of(attribute + strlen(prefix),
                         "ids nodeids treeids weights weights_as_tensor");
    return is_one_of(attribute, "nodes_hitrates_as_tensor nodes_nodeids nodes_treeids nodes_values "
                                "nodes_values_as_tensor");
}

/* An absent attribute is an empty one. */
static const OnnxAttribute *find(const Ensemble *ensemble, const char *name) {
    static const OnnxAttribute absent = ONNX_ATTRIBUTE__INIT;
    const OnnxAttribute *attribute = map_get_string(ensemble->attributes, name);
    return attribute ? attribute : &absent;
}

static void require_count(const char *name, size_t count, size_t wanted) {
    if (wanted != any_count && count != wanted)
        fail(ERROR_INVALID, "'%s' has %zu items, and must have %zu", name, count, wanted);
}

static const int64_t *read_integers(const Ensemble *ensemble, const char *name, size_t count) {
    require_count(name, find(ensemble, name)->n_integers, count);
    return find(ensemble, name)->integers;
}

/* From a list or a tensor of that name, or from the tensor NAME_as_tensor. */
static Reals read_reals(Ensemble *ensemble, const char *name, size_t count) {
    Arena *arena = ensemble->storage->arena;
    const OnnxAttribute *list = find(ensemble, name);
    const OnnxTensor *message = find(ensemble, arena_format(arena, "%s_as_tensor", name))->tensor;
    if (message && list->n_reals)
        fail(ERROR_INVALID, "it has both '%s' and '%s_as_tensor'", name, name);
    message = message ? message : list->tensor;
    const Tensor *tensor = message ? onnx_tensor(ensemble->storage, message) : NULL;
    if (tensor && !dtype_info(tensor->dtype)->computes && !dtype_is_half(tensor->dtype))
        fail(ERROR_INVALID, "'%s' cannot hold %s", name, dtype_name(tensor->dtype));
    if (tensor && !tensor_is_aligned(tensor))
        tensor = tensor_give(arena, tensor_clone(tensor));
    if (tensor && tensor->dtype == DTYPE_F64)
        ensemble->dtype = DTYPE_F64;
    Reals reals = {.count = tensor ? (size_t)tensor_count(tensor) : list->n_reals};
    require_count(name, reals.count, count);
    reals.items = NEW_ARRAY(arena, double, reals.count);
    for (size_t i = 0; i < reals.count; i++)
        reals.items[i] = tensor ? element_as_real(tensor->dtype, tensor_element(tensor, (int64_t)i))
                                : list->reals[i];
    return reals;
}

/* The list may be short, or absent. */
static bool is_true_if_missing(const OnnxAttribute *tracks, size_t node) {
    return node < tracks->n_integers && tracks->integers[node] == 1;
}

static SplitMode split_named(const char *name) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return (SplitMode)i;
    fail(ERROR_INVALID, "'%s' is not a mode of a tree's node", name);
}

/* The older operators name a node by its tree's id and its own. */
typedef struct {
    const int64_t *ids;
    Map positions; /* to the node's item in `ids` */
} NodeNames;

static uint64_t name_of(int64_t tree, int64_t id) {
    if ((uint64_t)tree > UINT32_MAX || (uint64_t)id > UINT32_MAX)
        fail(ERROR_INVALID, "there can be no node %" PRId64 " in tree %" PRId64, id, tree);
    return (uint64_t)tree << 32 | (uint64_t)id;
}

static size_t node_named(const NodeNames *names, int64_t tree, int64_t id) {
    const int64_t *item = map_get_number(&names->positions, name_of(tree, id));
    if (!item)
        fail(ERROR_INVALID, "tree %" PRId64 " has no node %" PRId64, tree, id);
    return item - names->ids;
}

static void read_named_weights(Ensemble *ensemble, Forest *forest, const NodeNames *names,
                               const char *prefix) {
    Arena *arena = ensemble->storage->arena;
    Reals weights = read_reals(ensemble, arena_format(arena, "%s_weights", prefix), any_count);
    size_t count = weights.count;
    const int64_t *trees =
        read_integers(ensemble, arena_format(arena, "%s_treeids", prefix), count);
    const int64_t *ids = read_integers(ensemble, arena_format(arena, "%s_nodeids", prefix), count);
    const int64_t *targets = read_integers(ensemble, arena_format(arena, "%s_ids", prefix), count);
    for (size_t i = 0; i < count; i++)
        forest_add_weight(forest, node_named(names, trees[i], ids[i]), targets[i],
                          weights.items[i]);
}

/* A tree's root is the first of its nodes. */
static Forest *read_named_nodes(Ensemble *ensemble, const char *prefix, int64_t target_count) {
    Arena *arena = ensemble->storage->arena;
    const OnnxAttribute *modes = find(ensemble, "nodes_modes");
    const OnnxAttribute *tracks = find(ensemble, "nodes_missing_value_tracks_true");
    size_t count = modes->n_texts;
    const int64_t *trees = read_integers(ensemble, "nodes_treeids", count);
    const int64_t *features = read_integers(ensemble, "nodes_featureids", count);
    const int64_t *if_true = read_integers(ensemble, "nodes_truenodeids", count);
    const int64_t *if_false = read_integers(ensemble, "nodes_falsenodeids", count);
    double *thresholds = read_reals(ensemble, "nodes_values", count).items;
    NodeNames names = {.ids = read_integers(ensemble, "nodes_nodeids", count)};
    Forest *forest = forest_create(arena, count, target_count);
    Map rooted = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t name = name_of(trees[i], names.ids[i]);
        if (map_get_number(&names.positions, name))
            fail(ERROR_INVALID, "tree %" PRId64 " has two nodes %" PRId64, trees[i], names.ids[i]);
        map_put_number(arena, &names.positions, name, &names.ids[i]);
        if (map_get_number(&rooted, (uint64_t)trees[i]))
            continue;
        map_put_number(arena, &rooted, (uint64_t)trees[i], forest);
        forest_add_root(forest, i);
    }
    for (size_t i = 0; i < count; i++)
        if (strcmp(modes->texts[i], "LEAF") != 0)
            forest_set_branch(forest, i,
                              (Branch){split_named(modes->texts[i]), features[i], &thresholds[i], 1,
                                       is_true_if_missing(tracks, i),
                                       node_named(&names, trees[i], if_true[i]),
                                       node_named(&names, trees[i], if_false[i])});
    read_named_weights(ensemble, forest, &names, prefix);
    return forest;
}

/* TreeEnsemble numbers its branches and its leaves apart. Here the leaves come last. */
static size_t node_numbered(int64_t number, bool is_leaf, size_t branch_count, size_t leaf_count) {
    if ((uint64_t)number >= (is_leaf ? leaf_count : branch_count))
        fail(ERROR_INVALID, "there is no %s %" PRId64, is_leaf ? "leaf" : "node", number);
    return (is_leaf ? branch_count : 0) + (size_t)number;
}

/* Each set ends with a NaN, though the last need not. */
static void take_members(Reals *sets, Branch *branch) {
    if (!sets->count)
        fail(ERROR_INVALID, "'membership_values' has too few sets");
    size_t count = 0;
    while (count < sets->count && !isnan(sets->items[count]))
        count++;
    branch->values = sets->items;
    branch->value_count = count;
    count += count < sets->count;
    *sets = (Reals){sets->items + count, sets->count - count};
}

static Forest *read_numbered_nodes(Ensemble *ensemble) {
    Reals modes = read_reals(ensemble, "nodes_modes", any_count);
    Reals weights = read_reals(ensemble, "leaf_weights", any_count);
    Reals sets = read_reals(ensemble, "membership_values", any_count);
    size_t count = modes.count;
    double *thresholds = read_reals(ensemble, "nodes_splits", count).items;
    const OnnxAttribute *tracks = find(ensemble, "nodes_missing_value_tracks_true");
    const int64_t *features = read_integers(ensemble, "nodes_featureids", count);
    const int64_t *if_true = read_integers(ensemble, "nodes_truenodeids", count);
    const int64_t *if_false = read_integers(ensemble, "nodes_falsenodeids", count);
    const int64_t *true_leaves = read_integers(ensemble, "nodes_trueleafs", count);
    const int64_t *false_leaves = read_integers(ensemble, "nodes_falseleafs", count);
    const int64_t *targets = read_integers(ensemble, "leaf_targetids", weights.count);
    Forest *forest = forest_create(ensemble->storage->arena, count + weights.count,
                                   find(ensemble, "n_targets")->integer);
    for (size_t i = 0; i < count; i++) {
        if (!(modes.items[i] >= SPLIT_LEQ && modes.items[i] <= SPLIT_MEMBER))
            fail(ERROR_INVALID, "%g is not a mode of a tree's node", modes.items[i]);
        Branch branch = {(SplitMode)modes.items[i],
                         features[i],
                         &thresholds[i],
                         1,
                         is_true_if_missing(tracks, i),
                         node_numbered(if_true[i], true_leaves[i], count, weights.count),
                         node_numbered(if_false[i], false_leaves[i], count, weights.count)};
        if (branch.split == SPLIT_MEMBER)
            take_members(&sets, &branch);
        forest_set_branch(forest, i, branch);
    }
    for (size_t i = 0; i < weights.count; i++)
        forest_add_weight(forest, count + i, targets[i], weights.items[i]);
    const OnnxAttribute *roots = find(ensemble, "tree_roots");
    for (size_t i = 0; i < roots->n_integers; i++)
        forest_add_root(forest, node_numbered(roots->integers[i], false, count, 0));
    return forest;
}

/* TreeEnsemble gives it by number, and TreeEnsembleRegressor by name. */
static Combine read_aggregate(const Ensemble *ensemble) {
    enum { AGGREGATE_MIN = 2, AGGREGATE_MAX = 3 };
    const OnnxAttribute *aggregate = find(ensemble, "aggregate_function");
    if (aggregate->integer == AGGREGATE_MIN || !strcmp(aggregate->text, "MIN"))
        return COMBINE_MIN;
    if (aggregate->integer == AGGREGATE_MAX || !strcmp(aggregate->text, "MAX"))
        return COMBINE_MAX;
    return COMBINE_SUM;
}

void onnx_read_ensemble(OnnxStorage *storage, Symbol op, const Map *attributes,
                        Attribute fields[FOREST_FIELDS]) {
    Ensemble ensemble = {storage, attributes, DTYPE_F32};
    Forest *forest;
    if (!strcmp(symbol_name(op), "TreeEnsemble"))
        forest = read_numbered_nodes(&ensemble);
    else if (!strcmp(symbol_name(op), "TreeEnsembleRegressor"))
        forest = read_named_nodes(&ensemble, "target", find(&ensemble, "n_targets")->integer);
    else
        forest = read_named_nodes(&ensemble, "class",
                                  (int64_t)find(&ensemble, "classlabels_int64s")->n_integers);
    forest_pack(forest, ensemble.dtype, read_aggregate(&ensemble), fields);
}
