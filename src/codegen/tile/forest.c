/* The kernel of prim::forest. Tasks share out rows, and take a block of them through one tree after
 * another, so that a tree stays in the cache. The totals wait in scratch for the epilogue.
 *
 * A step is a few scalar instructions and no branch. Vectors would need three gathers for it, which
 * most CPUs run more slowly than the same loads one by one. */
#include "codegen/kernel/kernel.h"
#include "optimize/tiling/forest_plan.h"

/* From this depth on, a tile stops as soon as all its rows are at leaves. Before it, the test and
 * its mispredicted branch would cost more than they save. */
enum { UNTESTED_STEPS = 8 };

typedef struct {
    const Type *type;
    LLVMValueRef data;
    LLVMValueRef strides[2];
} Table;

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *node;
    DType dtype;
    int64_t target_count;
    Table tables[FOREST_INPUTS];
    Span block;
    LLVMValueRef root;
    LLVMValueRef depth;
} Emitter;

static Table table_of(Kernel *kernel, Value *operand) {
    Size strides[2] = {0};
    Table table = {.type = operand->type, .data = kernel_operand(kernel, operand, strides)};
    for (int axis = 0; axis < 2; axis++)
        table.strides[axis] = kernel_size(kernel, strides[axis]);
    return table;
}

static LLVMValueRef address_in(Code *code, const Table *table, LLVMValueRef row,
                               LLVMValueRef column) {
    DType dtype = table->type->dtype;
    return code_step(code, dtype, code_step(code, dtype, table->data, row, table->strides[0]),
                     column, table->strides[1]);
}

static LLVMValueRef word_in(Code *code, const Table *table, LLVMValueRef row, LLVMValueRef column) {
    return load_lanes(code, DTYPE_I64, address_in(code, table, row, column), ONE_LANE);
}

static LLVMValueRef last_column(const Code *code, const Table *table) {
    return code_int(code, table->type->sizes[1].constant - 1);
}

static LLVMValueRef at_most(Code *code, LLVMValueRef index, LLVMValueRef last) {
    return code_select(code, int_within(code, index, last), index, last);
}

/* Half 0 of a node's link is its column or its leaf, and half 1 its first child. */
static LLVMValueRef load_link(const Emitter *emitter, LLVMValueRef node, int half) {
    Code *code = emitter->code;
    LLVMValueRef link = address_in(code, &emitter->tables[FOREST_NODES], code_int(code, 1), node);
    LLVMValueRef word =
        load_lanes(code, DTYPE_U32, code_advance(code, DTYPE_U32, link, half), ONE_LANE);
    return LLVMBuildZExt(code->builder, word, code->i64, "");
}

/* `keys` starts at the tile's first row. */
static LLVMValueRef step_down(const Emitter *emitter, const Table *keys, int row,
                              LLVMValueRef node) {
    Code *code = emitter->code;
    const Table *nodes = &emitter->tables[FOREST_NODES];
    LLVMValueRef column = int_and(code, load_link(emitter, node, 0), last_column(code, keys));
    LLVMValueRef is_above =
        int_compare(code, LLVMIntULT, word_in(code, nodes, code_int(code, 0), node),
                    word_in(code, keys, code_int(code, row), column));
    LLVMValueRef child = int_add(code, load_link(emitter, node, 1),
                                 LLVMBuildZExt(code->builder, is_above, code->i64, ""));
    return int_and(code, child, last_column(code, nodes));
}

/* Takes a step in each of the locals, and returns whether any has moved. */
static LLVMValueRef step_tile(const Emitter *emitter, const Table *keys, const LLVMValueRef *nodes,
                              int count) {
    Code *code = emitter->code;
    LLVMValueRef changes = code_int(code, 0);
    for (int i = 0; i < count; i++) {
        LLVMValueRef node = local_get(code, nodes[i]);
        LLVMValueRef next = step_down(emitter, keys, i, node);
        local_set(code, nodes[i], next);
        changes = int_binary(code, LLVMOr, changes, int_binary(code, LLVMXor, node, next));
    }
    return LLVMBuildIsNotNull(code->builder, changes, "");
}

static LLVMValueRef totals_of(const Emitter *emitter, LLVMValueRef row) {
    Code *code = emitter->code;
    return code_step(code, emitter->dtype, emitter->kernel->scratch,
                     int_sub(code, row, emitter->block.begin),
                     code_int(code, emitter->target_count));
}

static Symbol combining_operator(const Emitter *emitter) {
    return combine_operator((Combine)node_int(emitter->node, ATTR_combine));
}

static void combine_weights(const Emitter *emitter, LLVMValueRef totals, LLVMValueRef leaf,
                            LLVMValueRef first, int count) {
    Code *code = emitter->code;
    const Table *leaves = &emitter->tables[FOREST_LEAVES];
    DType dtype = emitter->dtype;
    Lanes lanes = {count, NULL};
    LLVMValueRef weights =
        load_strided(code, dtype, address_in(code, leaves, leaf, first), leaves->strides[1], lanes);
    totals = code_element(code, dtype, totals, first);
    store_lanes(code, dtype, totals, lanes,
                emit_binary(code, combining_operator(emitter), dtype,
                            load_lanes(code, dtype, totals, lanes), weights));
}

/* The end of a leaf goes in ever shorter vectors, since a load waits long for a masked store. */
static void add_leaf(const Emitter *emitter, LLVMValueRef row, LLVMValueRef node) {
    Code *code = emitter->code;
    const Size *sizes = emitter->tables[FOREST_LEAVES].type->sizes;
    int64_t width = sizes[1].constant;
    LLVMValueRef leaf =
        at_most(code, load_link(emitter, node, 0), code_int(code, sizes[0].constant - 1));
    LLVMValueRef place = word_in(code, &emitter->tables[FOREST_PLACES], leaf, code_int(code, 0));
    LLVMValueRef totals =
        code_element(code, emitter->dtype, totals_of(emitter, row),
                     at_most(code, place, code_int(code, emitter->target_count - width)));
    int lanes = register_lanes(code, emitter->dtype);
    int64_t done = width / lanes * lanes;
    if (done) {
        combine_weights(emitter, totals, leaf,
                        loop_begin(code, code_int(code, 0), code_int(code, done), lanes), lanes);
        loop_end(code);
    }
    for (; lanes; lanes /= 2)
        if (done + lanes <= width) {
            combine_weights(emitter, totals, leaf, code_int(code, done), lanes);
            done += lanes;
        }
}

static void descend_tiles(const Emitter *emitter, Span rows, int count) {
    Code *code = emitter->code;
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, count);
    Table keys = emitter->tables[FOREST_KEYS];
    keys.data = address_in(code, &keys, row, code_int(code, 0));
    LLVMValueRef nodes[FOREST_TILE_ROWS];
    for (int i = 0; i < count; i++)
        nodes[i] = local_create(code, emitter->root);
    LLVMValueRef untested = int_min(code, emitter->depth, code_int(code, UNTESTED_STEPS));
    loop_count(code, untested);
    step_tile(emitter, &keys, nodes, count);
    loop_end(code);
    loop_begin(code, untested, emitter->depth, 1);
    loop_end_while(code, step_tile(emitter, &keys, nodes, count));
    for (int i = 0; i < count; i++)
        add_leaf(emitter, int_offset(code, row, i), local_get(code, nodes[i]));
    loop_end(code);
}

static void run_trees(Emitter *emitter) {
    Code *code = emitter->code;
    const Table *roots = &emitter->tables[FOREST_ROOTS];
    LLVMValueRef last = last_column(code, &emitter->tables[FOREST_NODES]);
    Span block = emitter->block;
    LLVMValueRef tiled = int_and(code, block.end, code_int(code, -FOREST_TILE_ROWS));
    LLVMValueRef tree = loop_count(code, kernel_size(emitter->kernel, roots->type->sizes[0]));
    emitter->root = int_and(code, word_in(code, roots, tree, code_int(code, 0)), last);
    emitter->depth = at_most(code, word_in(code, roots, tree, code_int(code, 1)), last);
    descend_tiles(emitter, (Span){block.begin, tiled}, FOREST_TILE_ROWS);
    descend_tiles(emitter, (Span){tiled, block.end}, 1);
    loop_end(code);
}

static void clear_totals(const Emitter *emitter) {
    Code *code = emitter->code;
    DType dtype = emitter->dtype;
    LLVMValueRef rows = int_sub(code, emitter->block.end, emitter->block.begin);
    LLVMValueRef position = loop_count(code, int_scale(code, rows, emitter->target_count));
    store_lanes(code, dtype, code_element(code, dtype, emitter->kernel->scratch, position),
                ONE_LANE,
                lanes_constant(code, dtype, identity_bits(combining_operator(emitter), dtype), 1));
    loop_end(code);
}

static void finish_totals(const Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const Type *type = emitter->node->outputs[0]->type;
    Size *axes = NEW_ARRAY(kernel->arena, Size, 2);
    for (int axis = 0; axis < 2; axis++)
        axes[axis] = kernel_induction(kernel, type->sizes[axis]);
    LLVMValueRef row = loop_begin(code, emitter->block.begin, emitter->block.end, 1);
    kernel_set(kernel, axes[0], row);
    LLVMValueRef target = loop_count(code, code_int(code, emitter->target_count));
    kernel_set(kernel, axes[1], target);
    LLVMValueRef total = code_element(code, type->dtype, totals_of(emitter, row), target);
    kernel_finish(kernel, emitter->node, index_at(kernel->arena, type_shape(type), axes),
                  load_lanes(code, type->dtype, total, ONE_LANE));
    loop_end(code);
    loop_end(code);
}

void emit_forest(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    const Type *type = contraction->outputs[0]->type;
    Emitter emitter = {kernel, code, contraction, type->dtype,
                       .target_count = type->sizes[1].constant};
    for (int i = 0; i < FOREST_INPUTS; i++)
        emitter.tables[i] = table_of(kernel, contraction->inputs[i]);
    int64_t block_rows = plan_forest(kernel->arena, contraction, code->target).block_rows;
    LLVMValueRef rows = kernel_extent(kernel, type->sizes[0]);
    Span tiles = kernel_share(kernel, int_ceildiv(code, rows, code_int(code, FOREST_TILE_ROWS)));
    LLVMValueRef end = int_min(code, int_scale(code, tiles.end, FOREST_TILE_ROWS), rows);
    LLVMValueRef first =
        loop_begin(code, int_scale(code, tiles.begin, FOREST_TILE_ROWS), end, block_rows);
    emitter.block = (Span){first, int_min(code, int_offset(code, first, block_rows), end)};
    clear_totals(&emitter);
    run_trees(&emitter);
    finish_totals(&emitter);
    loop_end(code);
}
