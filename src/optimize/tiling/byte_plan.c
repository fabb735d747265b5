#include "optimize/tiling/byte_plan.h"

#include "optimize/tiling/matmul_plan.h"
#include "support/memory.h"

enum {
    MOST_ROWS = 4, /* of a tile. It reads its weights from memory, so more would save nothing */
    STRIP_COLUMNS = 32,
    FEWEST_BLOCK_ROWS = 24,
    SHALLOW_BLOCK_ROWS = 64,
    MOST_BLOCK_ROWS = 128,
};

static void describe_windows(Arena *arena, const Node *conv, BytePlan *plan) {
    const Type *image = conv->inputs[0]->type;
    SizeList taps = node_sizes(conv, ATTR_taps);
    int64_t joined = line_is_one_run(arena, conv) ? taps.items[taps.count - 1].constant : 1;
    plan->run = image->sizes[image->rank - 1].constant * joined;
    plan->runs = size_product(arena, taps.items, taps.count).constant / joined;
}

/* A tile keeps no weights in registers, so it can be wide, and broadcast fewer words. */
int byte_panel_width(const Target *target, int64_t columns) {
    TileShape shape = tile_shape(target, DTYPE_I32, size_constant(columns));
    bool doubles = !target->panel_bytes && shape.vectors == 2 && columns > shape.width;
    return doubles ? 2 * shape.width : shape.width;
}

static void choose_shapes(const Target *target, BytePlan *plan) {
    TileShape tile = tile_shape(target, DTYPE_I32, size_constant(plan->columns));
    plan->panel_width = byte_panel_width(target, plan->columns);
    tile.vectors = vectors_in_a_pass(target, plan->panel_width / tile.lanes, MAX_TILE_ROWS);
    tile.width = tile.vectors * tile.lanes;
    tile.rows = (int)clamp((target->vector_registers - 4) / tile.vectors - 1, 1, MOST_ROWS);
    plan->tile = plan->strip = tile;
    int tiles = (int)clamp(STRIP_COLUMNS / tile.width, 1, divide_up(plan->columns, tile.width));
    plan->strip.vectors *= tiles;
    plan->strip.width *= tiles;
}

/* A shallow block stays in the L1 cache with its sums, and a deep one in the L2 cache. */
static void choose_block(const Target *target, BytePlan *plan) {
    int64_t rows = SHALLOW_BLOCK_ROWS;
    if (rows * plan->depth > (int64_t)target->l1_bytes / 2)
        rows =
            clamp((int64_t)target->l2_bytes / 2 / plan->depth, FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS);
    plan->block_tiles = divide_up(rows, plan->tile.rows);
    if (size_is_constant(plan->rows))
        plan->block_tiles =
            even_part(divide_up(plan->rows.constant, plan->tile.rows), plan->block_tiles);
}

/* For codes that are spread normally around the zero point, these margins make one that is too low
 * as rare as a sum that is too high. Any two bytes fit beside narrow weights. */
static void choose_room(BytePlan *plan, bool has_narrow_weights) {
    plan->largest_sum =
        has_narrow_weights ? INT16_MAX / LARGEST_NARROW_WEIGHT : INT16_MIN / INT8_MIN;
    plan->margins[ADDS_FOUR] = has_narrow_weights ? 86 : 43;
    plan->margins[ADDS_TWO] = has_narrow_weights ? UINT8_MAX : 75;
}

/* Costs count instructions, for one word and one vector of columns. */
static void choose_limits(BytePlan *plan) {
    static const double savings[WIDENS] = {[ADDS_FOUR] = 0.6, [ADDS_TWO] = 1.5};
    enum { MULTIPLYING = 12, LISTING = 40 };
    double outlier = MULTIPLYING + LISTING / (double)divide_up(plan->columns, plan->tile.lanes);
    for (int method = 0; method < WIDENS; method++)
        plan->tolerated[method] =
            clamp((int64_t)(1024 * savings[method] / outlier), 0, 1024 / WORDS_AN_OUTLIER);
}

static void reserve_scratch(Arena *arena, BytePlan *plan) {
    int64_t rows = plan->block_tiles * plan->tile.rows;
    int64_t bytes = round_up(rows * plan->depth, CACHE_LINE_BYTES);
    const struct {
        Size *offset;
        int64_t bytes;
    } buffers[] = {
        {&plan->sums_offset, rows * plan->strip.width * WORD_BYTES},
        {&plan->initial_offset, plan->tile.width * WORD_BYTES},
        {&plan->padding_offset, plan->run},
        {&plan->table_offset, rows * plan->runs * (int64_t)sizeof(int64_t)},
        {&plan->windows_offset, plan->runs ? bytes : 0},
        {&plan->flags_offset, bytes / 16 + (int64_t)sizeof(int64_t)},
        {&plan->staged_offset, 2 * bytes},
        {&plan->outliers_offset, bytes / WORD_BYTES / WORDS_AN_OUTLIER * OUTLIER_BYTES},
    };
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        *buffers[i].offset = scratch_reserve(arena, &plan->cost.scratch_bytes, DTYPE_U8,
                                             size_constant(buffers[i].bytes));
}

BytePlan plan_byte_matmul(Arena *arena, const Node *contraction, const Target *target) {
    const Type *result = contraction->outputs[0]->type;
    BytePlan plan = {.rows = size_product(arena, result->sizes, result->rank - 1),
                     .columns = result->sizes[result->rank - 1].constant,
                     .depth = contraction->inputs[1]->type->sizes[1].constant * WORD_BYTES};
    if (node_find(contraction, ATTR_taps))
        describe_windows(arena, contraction, &plan);
    choose_shapes(target, &plan);
    choose_block(target, &plan);
    choose_room(&plan, node_int(contraction, ATTR_bits) < 8);
    choose_limits(&plan);
    reserve_scratch(arena, &plan);
    plan.cost.flops = size_scale(arena, type_count(arena, result), 2 * plan.depth);
    return plan;
}
