#include "codegen/tile/byte_block.h"

#include "codegen/math/math.h"
#include "codegen/tile/dot.h"
#include "codegen/tile/panel.h"
#include "support/memory.h"

enum {
    FLAG_BITS = 64,
    /* An outlier is its widened word, and then the i32 offsets of its sums and of its weights. */
    OUTLIER_SUMS = 2,
    OUTLIER_WEIGHTS = 3,
};

/* NULL if the target can only widen. */
static const Dot *byte_pairs_of(const Target *target) {
    const Dot *dot = dot_for_encoding(target, ENCODING_QUADS);
    return dot->form == DOT_BYTE_PAIRS ? dot : NULL;
}

static LLVMValueRef viewed_as(Code *code, DType dtype, LLVMValueRef vector, int words) {
    int count = words * WORD_BYTES / (int)dtype_size(dtype);
    return LLVMBuildBitCast(code->builder, vector, lanes_type(code, dtype, count), "");
}

static LLVMValueRef narrowed(Code *code, DType dtype, LLVMValueRef index) {
    return LLVMBuildTrunc(code->builder, index, lanes_type(code, dtype, 1), "");
}

/* max(a - b, 0), for unsigned vectors. */
static LLVMValueRef excess(Code *code, LLVMValueRef a, LLVMValueRef b) {
    LLVMTypeRef type = LLVMTypeOf(a);
    return code_intrinsic(code, "llvm.usub.sat", &type, 1, ARGUMENTS(a, b));
}

/* Each word becomes two: its even bytes, and then its odd ones. */
static LLVMValueRef widen_words(Code *code, LLVMValueRef vector, int words) {
    int picks[CACHE_LINE_BYTES];
    for (int i = 0; i < words * WORD_BYTES; i++)
        picks[i] = i / 4 * 4 + i % 2 * 2 + i / 2 % 2;
    LLVMValueRef bytes = viewed_as(code, DTYPE_U8, vector, words);
    return emit_cast(code, DTYPE_U8, DTYPE_I16,
                     lanes_shuffle(code, bytes, NULL, picks, words * WORD_BYTES));
}

static LLVMValueRef origin_for(Code *code, const BytePlan *plan, LLVMValueRef method,
                               LLVMValueRef zero) {
    LLVMValueRef margin = code_int(code, UINT8_MAX);
    for (int i = 0; i < WIDENS; i++)
        margin = code_select(code, int_equal(code, method, code_int(code, i)),
                             code_int(code, plan->margins[i]), margin);
    return int_max(code, int_sub(code, zero, margin), code_int(code, 0));
}

/* The parameters of the routine that stages, which returns the method and the count of outliers. */
enum {
    STAGE_SOURCE,
    STAGE_WORDS,
    STAGE_STAGED,
    STAGE_FLAGS,
    STAGE_OUTLIERS,
    STAGE_ZERO,
    STAGE_METHOD,
    STAGE_ROW_WORDS,
    STAGE_STRIP_WIDTH,
    STAGE_PANEL_WIDTH,
    STAGE_TOLERATED, /* one for each method but the last */
    METHOD_BITS = 2,
};

/* The flags of a vector of words take at least a byte. */
static int flag_slot(int lanes) {
    return lanes < 8 ? 8 : lanes;
}

/* Copies the words, less `origin` unless that is NULL, and flags the outliers. With ADDS_FOUR, the
 * first word of two answers for the sums of both. */
static void flag_outliers(Code *code, const BytePlan *plan, const LLVMValueRef *parameters,
                          LLVMValueRef method, LLVMValueRef origin) {
    LLVMBuilderRef builder = code->builder;
    int lanes = register_lanes(code, DTYPE_I32);
    LLVMTypeRef slot = LLVMIntTypeInContext(code->context, flag_slot(lanes));
    LLVMValueRef adds_four = int_equal(code, method, code_int(code, ADDS_FOUR));
    LLVMValueRef partners =
        code_splat(code, LLVMBuildSExt(builder, adds_four, code->i64, ""), lanes / 2);
    if (origin)
        origin = code_splat(code, narrowed(code, DTYPE_U8, origin), lanes * WORD_BYTES);
    LLVMValueRef next = local_create(code, parameters[STAGE_FLAGS]);
    for (VectorLoop part = vector_loop(code, parameters[STAGE_WORDS], lanes, true);
         vector_loop_next(&part);) {
        LLVMValueRef from = code_element(code, DTYPE_I32, parameters[STAGE_SOURCE], part.first);
        LLVMValueRef codes =
            viewed_as(code, DTYPE_U8, load_lanes(code, DTYPE_I32, from, part.lanes), lanes);
        LLVMValueRef staged = origin ? excess(code, codes, origin) : codes;
        store_lanes(code, DTYPE_U8,
                    code_element(code, DTYPE_I32, parameters[STAGE_STAGED], part.first),
                    (Lanes){lanes * WORD_BYTES, NULL}, staged);
        LLVMValueRef sums = emit_byte_pairs(code, byte_pairs_of(code->target), NULL, staged,
                                            lanes_constant(code, DTYPE_I8, 1, lanes * WORD_BYTES));
        LLVMValueRef more =
            int_binary(code, LLVMLShr, viewed_as(code, DTYPE_I64, sums, lanes), code_int(code, 32));
        sums =
            int_add(code, sums, viewed_as(code, DTYPE_I16, int_and(code, more, partners), lanes));
        LLVMValueRef faults = viewed_as(
            code, DTYPE_I32,
            excess(code, sums, lanes_constant(code, DTYPE_I16, plan->largest_sum, 2 * lanes)),
            lanes);
        if (origin)
            faults = int_binary(code, LLVMOr, faults,
                                viewed_as(code, DTYPE_I32, excess(code, origin, codes), lanes));
        LLVMValueRef flags = LLVMBuildIsNotNull(builder, faults, "");
        if (part.lanes.mask)
            flags = int_and(code, flags, part.lanes.mask);
        flags = LLVMBuildBitCast(builder, flags, LLVMIntTypeInContext(code->context, lanes), "");
        LLVMValueRef to = local_get(code, next);
        LLVMBuildStore(builder, LLVMBuildZExtOrBitCast(builder, flags, slot, ""), to);
        local_set(code, next, code_advance(code, DTYPE_U8, to, flag_slot(lanes) / 8));
    }
    LLVMSetAlignment(LLVMBuildStore(builder, code_int(code, 0), local_get(code, next)), 1);
}

/* Opens a loop over the i64s of flags, for loop_end to close. */
static LLVMValueRef loop_flags(Code *code, const LLVMValueRef *parameters, LLVMValueRef *flags) {
    int lanes = register_lanes(code, DTYPE_I32);
    LLVMValueRef words = code_int(code, FLAG_BITS / flag_slot(lanes) * lanes);
    LLVMValueRef index = loop_count(code, int_ceildiv(code, parameters[STAGE_WORDS], words));
    *flags = load_lanes(code, DTYPE_I64,
                        code_element(code, DTYPE_I64, parameters[STAGE_FLAGS], index), ONE_LANE);
    return int_mul(code, index, words);
}

static LLVMValueRef count_bits(Code *code, LLVMValueRef bits) {
    return code_intrinsic(code, "llvm.ctpop", &code->i64, 1, &bits, 1);
}

static LLVMValueRef count_outliers(Code *code, const LLVMValueRef *parameters) {
    LLVMValueRef count = local_create(code, code_int(code, 0));
    LLVMValueRef flags;
    loop_flags(code, parameters, &flags);
    local_set(code, count, int_add(code, local_get(code, count), count_bits(code, flags)));
    loop_end(code);
    return local_get(code, count);
}

static void take_outlier(Code *code, const LLVMValueRef *parameters, LLVMValueRef word,
                         LLVMValueRef origin, LLVMValueRef outlier) {
    LLVMValueRef codes = load_lanes(
        code, DTYPE_I32, code_element(code, DTYPE_I32, parameters[STAGE_SOURCE], word), ONE_LANE);
    store_lanes(code, DTYPE_I16, outlier, (Lanes){WORD_BYTES, NULL},
                int_sub(code, widen_words(code, codes, 1), narrowed(code, DTYPE_I16, origin)));
    store_lanes(code, DTYPE_I32, code_element(code, DTYPE_I32, parameters[STAGE_STAGED], word),
                ONE_LANE, code_i32(code, 0));
    LLVMValueRef index = narrowed(code, DTYPE_I32, word);
    LLVMValueRef row_words = narrowed(code, DTYPE_I32, parameters[STAGE_ROW_WORDS]);
    store_lanes(code, DTYPE_I32, code_advance(code, DTYPE_I32, outlier, OUTLIER_SUMS), ONE_LANE,
                int_mul(code, int_binary(code, LLVMUDiv, index, row_words),
                        narrowed(code, DTYPE_I32, parameters[STAGE_STRIP_WIDTH])));
    store_lanes(code, DTYPE_I32, code_advance(code, DTYPE_I32, outlier, OUTLIER_WEIGHTS), ONE_LANE,
                int_mul(code, int_binary(code, LLVMURem, index, row_words),
                        narrowed(code, DTYPE_I32, parameters[STAGE_PANEL_WIDTH])));
}

static void take_outliers(Code *code, const LLVMValueRef *parameters, LLVMValueRef origin) {
    int lanes = register_lanes(code, DTYPE_I32);
    LLVMValueRef next = local_create(code, parameters[STAGE_OUTLIERS]);
    LLVMValueRef flags;
    LLVMValueRef first = loop_flags(code, parameters, &flags);
    LLVMValueRef rest = local_create(code, flags);
    loop_count(code, count_bits(code, flags));
    flags = local_get(code, rest);
    LLVMValueRef bit = code_intrinsic(code, "llvm.cttz", &code->i64, 1,
                                      ARGUMENTS(flags, LLVMConstAllOnes(code->i1)));
    local_set(code, rest, int_and(code, flags, int_offset(code, flags, -1)));
    if (lanes != flag_slot(lanes)) {
        LLVMValueRef lane = int_peel(code, &bit, code_int(code, flag_slot(lanes)));
        bit = int_add(code, int_scale(code, bit, lanes), lane);
    }
    LLVMValueRef outlier = local_get(code, next);
    take_outlier(code, parameters, int_add(code, first, bit), origin, outlier);
    local_set(code, next, code_advance(code, DTYPE_U8, outlier, OUTLIER_BYTES));
    loop_end(code);
    loop_end(code);
}

static void stage_widened(Code *code, const LLVMValueRef *parameters) {
    int lanes = register_lanes(code, DTYPE_I32);
    for (VectorLoop part = vector_loop(code, parameters[STAGE_WORDS], lanes, true);
         vector_loop_next(&part);) {
        LLVMValueRef from = code_element(code, DTYPE_I32, parameters[STAGE_SOURCE], part.first);
        store_lanes(code, DTYPE_I16,
                    code_element(code, DTYPE_I64, parameters[STAGE_STAGED], part.first),
                    (Lanes){lanes * WORD_BYTES, NULL},
                    widen_words(code, load_lanes(code, DTYPE_I32, from, part.lanes), lanes));
    }
}

static void emit_stage(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const ByteBlock *block = variant;
    if (byte_pairs_of(code->target)) {
        LLVMValueRef method = loop_begin(code, parameters[STAGE_METHOD], code_int(code, WIDENS), 1);
        LLVMValueRef origin = origin_for(code, block->plan, method, parameters[STAGE_ZERO]);
        flag_outliers(code, block->plan, parameters, method, block->zero ? origin : NULL);
        LLVMValueRef count = count_outliers(code, parameters);
        LLVMValueRef tolerated = code_select(code, int_equal(code, method, code_int(code, 0)),
                                             parameters[STAGE_TOLERATED + ADDS_FOUR],
                                             parameters[STAGE_TOLERATED + ADDS_TWO]);
        branch_begin(code, int_compare(code, LLVMIntSLE, int_scale(code, count, 1024),
                                       int_mul(code, tolerated, parameters[STAGE_WORDS])));
        take_outliers(code, parameters, origin);
        branch_return(code, int_add(code, int_scale(code, count, 1 << METHOD_BITS), method));
        loop_end(code);
    }
    stage_widened(code, parameters);
    LLVMBuildRet(code->builder, code_int(code, WIDENS));
}

void stage_bytes(Code *code, ByteBlock *block, LLVMValueRef source, LLVMValueRef rows) {
    const BytePlan *plan = block->plan;
    int64_t row_words = plan->depth / WORD_BYTES;
    LLVMValueRef zero = block->zero ? block->zero : code_int(code, 0);
    const char *name = arena_format(code->arena, "stage_%sbytes_within%d",
                                    block->zero ? "centred_" : "", plan->largest_sum);
    block->outlier_count = call_routine(
        code, code->i64, name, emit_stage, block,
        ARGUMENTS(source, int_scale(code, rows, row_words), block->staged, block->flags,
                  block->outliers, zero, block->method, code_int(code, row_words),
                  code_int(code, plan->strip.width), code_int(code, plan->panel_width),
                  code_int(code, plan->tolerated[ADDS_FOUR]),
                  code_int(code, plan->tolerated[ADDS_TWO])));
    block->method = int_peel(code, &block->outlier_count, code_int(code, 1 << METHOD_BITS));
    block->origin = origin_for(code, plan, block->method, zero);
}

/* The parameters of the routine that multiplies. */
enum {
    TILES_STAGED,
    TILES_WEIGHTS,
    TILES_ROW_WORDS,
    TILES_FIRST_ROW,
    TILES_END_ROW,
    TILES_METHOD,
    TILES_SUMS,
    TILES_INITIAL,
    TILES_AHEAD,
    TILES_OUTLIERS,
    TILES_OUTLIER_COUNT,
};

typedef struct {
    Code *code;
    const BytePlan *plan;
    int vectors;
    int rows;
    ByteMethod method;
    /* Locals, or addresses at the current word. */
    LLVMValueRef sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
    LLVMValueRef left[MAX_TILE_ROWS];
    LLVMValueRef weights;
} ByteTile;

static LLVMValueRef load_weights(const ByteTile *tile, int word, int vector) {
    int lanes = tile->plan->tile.lanes;
    LLVMValueRef address = code_advance(tile->code, DTYPE_I32, tile->weights,
                                        word * tile->plan->panel_width + vector * lanes);
    return load_lanes(tile->code, DTYPE_I32, address, (Lanes){lanes, NULL});
}

static LLVMValueRef broadcast_word(const ByteTile *tile, int row, int word) {
    Code *code = tile->code;
    LLVMValueRef address = code_advance(code, DTYPE_I32, tile->left[row], word);
    return code_splat(code, load_lanes(code, DTYPE_I32, address, ONE_LANE), tile->plan->tile.lanes);
}

/* Every product loads its weights again, which takes no instruction and no register. */
static void add_narrow_products(const ByteTile *tile, int first, int count) {
    Code *code = tile->code;
    for (int row = 0; row < tile->rows; row++) {
        LLVMValueRef left[2];
        for (int i = 0; i < count; i++)
            left[i] = broadcast_word(tile, row, first + i);
        for (int vector = 0; vector < tile->vectors; vector++) {
            LLVMValueRef pairs = NULL;
            for (int i = 0; i < count; i++)
                pairs = emit_byte_pairs(code, byte_pairs_of(code->target), pairs, left[i],
                                        load_weights(tile, first + i, vector));
            LLVMValueRef sum = tile->sums[row][vector];
            local_set(code, sum, add_byte_pairs(code, local_get(code, sum), pairs));
        }
    }
}

/* The even or the odd bytes, in 16 bits each. Where one shift will do, it spares the multipliers.
 */
static LLVMValueRef widen_weights(const ByteTile *tile, LLVMValueRef weights, int parity) {
    Code *code = tile->code;
    int lanes = tile->plan->tile.lanes;
    LLVMValueRef halves = viewed_as(code, DTYPE_I16, weights, lanes);
    LLVMValueRef shift = lanes_constant(code, DTYPE_I16, 8, 2 * lanes);
    if (!parity && byte_pairs_of(code->target))
        return emit_byte_pairs(code, byte_pairs_of(code->target), NULL,
                               lanes_constant(code, DTYPE_I16, 1, 2 * lanes), halves);
    return int_binary(code, LLVMAShr, parity ? halves : int_binary(code, LLVMShl, halves, shift),
                      shift);
}

static void add_wide_products(const ByteTile *tile, int word) {
    Code *code = tile->code;
    const Dot *dot = dot_for_encoding(code->target, ENCODING_PAIRS);
    for (int parity = 0; parity < 2; parity++) {
        LLVMValueRef weights[MAX_TILE_VECTORS];
        for (int vector = 0; vector < tile->vectors; vector++)
            weights[vector] = widen_weights(tile, load_weights(tile, word, vector), parity);
        for (int row = 0; row < tile->rows; row++) {
            LLVMValueRef left = broadcast_word(tile, row, 2 * word + parity);
            for (int vector = 0; vector < tile->vectors; vector++) {
                LLVMValueRef sum = tile->sums[row][vector];
                local_set(code, sum,
                          emit_dot(code, dot, local_get(code, sum), left, weights[vector]));
            }
        }
    }
}

static void add_products(const ByteTile *tile, int words) {
    int step = tile->method == ADDS_FOUR ? 2 : 1;
    for (int word = 0; word < words; word += step) {
        if (tile->method == WIDENS)
            add_wide_products(tile, word);
        else
            add_narrow_products(tile, word, step);
    }
}

/* Each row starts from the sums at `from`. */
static void load_sums(ByteTile *tile, LLVMValueRef from) {
    Code *code = tile->code;
    Lanes lanes = {tile->plan->tile.lanes, NULL};
    for (int vector = 0; vector < tile->vectors; vector++) {
        LLVMValueRef address = code_advance(code, DTYPE_I32, from, vector * lanes.count);
        for (int row = 0; row < tile->rows; row++)
            tile->sums[row][vector] =
                local_create(code, load_lanes(code, DTYPE_I32, address, lanes));
    }
}

static void store_sums(const ByteTile *tile, LLVMValueRef to) {
    Code *code = tile->code;
    Lanes lanes = {tile->plan->tile.lanes, NULL};
    for (int row = 0; row < tile->rows; row++) {
        for (int vector = 0; vector < tile->vectors; vector++)
            store_lanes(code, DTYPE_I32,
                        code_advance(code, DTYPE_I32, to,
                                     row * tile->plan->strip.width + vector * lanes.count),
                        lanes, local_get(code, tile->sums[row][vector]));
    }
}

/* Gives a pointer's value, and moves it on. */
static LLVMValueRef advance(Code *code, LLVMValueRef local, LLVMValueRef bytes) {
    LLVMValueRef pointer = local_get(code, local);
    local_set(code, local, code_element(code, DTYPE_U8, pointer, bytes));
    return pointer;
}

/* Whole tiles share out the prefetching of the next weights. A single row may be all there is, so
 * it prefetches its own. */
static void multiply_rows(ByteTile tile, const LLVMValueRef *parameters, Span rows) {
    Code *code = tile.code;
    int64_t word_bytes = tile.method == WIDENS ? 2 * WORD_BYTES : WORD_BYTES;
    int64_t weight_bytes = tile.plan->panel_width * WORD_BYTES;
    int unrolled = tile.method == ADDS_FOUR && tile.rows > 1 ? 4 : 2;
    LLVMValueRef words = parameters[TILES_ROW_WORDS];
    LLVMValueRef row_bytes = int_scale(code, words, word_bytes);
    LLVMValueRef ahead = local_create(code, parameters[TILES_AHEAD]);
    LLVMValueRef share =
        int_ceildiv(code, code_int(code, unrolled * tile.plan->tile.width * WORD_BYTES * tile.rows),
                    int_sub(code, rows.end, rows.begin));
    share = int_min(code, share, code_int(code, CACHE_LINE_BYTES));
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, tile.rows);
    load_sums(&tile, parameters[TILES_INITIAL]);
    LLVMValueRef left =
        local_create(code, code_step(code, DTYPE_U8, parameters[TILES_STAGED], row, row_bytes));
    LLVMValueRef weights = local_create(code, parameters[TILES_WEIGHTS]);
    for (int step = unrolled; step >= 2; step /= 2) {
        loop_begin(code, code_int(code, 0),
                   int_and(code, words, code_int(code, step == unrolled ? -step : step)), step);
        tile.left[0] = advance(code, left, code_int(code, step * word_bytes));
        for (int i = 1; i < tile.rows; i++)
            tile.left[i] = code_step(code, DTYPE_U8, tile.left[0], row_bytes, code_int(code, i));
        tile.weights = advance(code, weights, code_int(code, step * weight_bytes));
        if (tile.rows > 1)
            prefetch(code, advance(code, ahead, share), READ_LATER);
        else
            prefetch_bytes(code, code_advance(code, DTYPE_U8, tile.weights, LEAD_BYTES),
                           step * weight_bytes, READ_NOW);
        add_products(&tile, step);
        loop_end(code);
    }
    store_sums(&tile, code_step(code, DTYPE_I32, parameters[TILES_SUMS], row,
                                code_int(code, tile.plan->strip.width)));
    loop_end(code);
}

static LLVMValueRef outlier_offset(Code *code, LLVMValueRef outlier, int field) {
    LLVMValueRef address = code_advance(code, DTYPE_I32, outlier, field);
    return emit_cast(code, DTYPE_I32, DTYPE_I64, load_lanes(code, DTYPE_I32, address, ONE_LANE));
}

static void multiply_outliers(ByteTile tile, const LLVMValueRef *parameters) {
    Code *code = tile.code;
    LLVMValueRef end = int_scale(code, parameters[TILES_OUTLIER_COUNT], OUTLIER_BYTES);
    LLVMValueRef outlier = code_element(code, DTYPE_U8, parameters[TILES_OUTLIERS],
                                        loop_begin(code, code_int(code, 0), end, OUTLIER_BYTES));
    LLVMValueRef sums = code_element(code, DTYPE_I32, parameters[TILES_SUMS],
                                     outlier_offset(code, outlier, OUTLIER_SUMS));
    tile.rows = 1;
    tile.left[0] = outlier;
    tile.weights = code_element(code, DTYPE_I32, parameters[TILES_WEIGHTS],
                                outlier_offset(code, outlier, OUTLIER_WEIGHTS));
    load_sums(&tile, sums);
    add_wide_products(&tile, 0);
    store_sums(&tile, sums);
    loop_end(code);
}

static void emit_tiles(Code *code, const void *variant, const LLVMValueRef *parameters) {
    ByteTile tile = *(const ByteTile *)variant;
    tile.code = code;
    Span rows = {parameters[TILES_FIRST_ROW], parameters[TILES_END_ROW]};
    LLVMValueRef count = int_sub(code, rows.end, rows.begin);
    LLVMValueRef middle =
        int_sub(code, rows.end, int_peel(code, &count, code_int(code, tile.plan->tile.rows)));
    for (int method = byte_pairs_of(code->target) ? 0 : WIDENS; method <= WIDENS; method++) {
        branch_begin(code, int_equal(code, parameters[TILES_METHOD], code_int(code, method)));
        tile.method = (ByteMethod)method;
        tile.rows = tile.plan->tile.rows;
        multiply_rows(tile, parameters, (Span){rows.begin, middle});
        tile.rows = 1;
        multiply_rows(tile, parameters, (Span){middle, rows.end});
        branch_end(code);
    }
    multiply_outliers(tile, parameters);
}

void multiply_bytes(Code *code, const ByteBlock *block, ByteColumns columns) {
    const BytePlan *plan = block->plan;
    LLVMValueRef arguments[] = {
        [TILES_STAGED] = block->staged,
        [TILES_WEIGHTS] = columns.weights,
        [TILES_ROW_WORDS] = code_int(code, plan->depth / WORD_BYTES),
        [TILES_FIRST_ROW] = columns.rows.begin,
        [TILES_END_ROW] = columns.rows.end,
        [TILES_METHOD] = block->method,
        [TILES_SUMS] = columns.sums,
        [TILES_INITIAL] = columns.initial,
        [TILES_AHEAD] = columns.ahead,
        [TILES_OUTLIERS] = block->outliers,
        [TILES_OUTLIER_COUNT] = block->outlier_count,
    };
    int64_t last = (plan->columns - 1) % plan->tile.width + 1;
    int64_t widths[] = {clamp(plan->columns, 1, plan->tile.width), last};
    LLVMValueRef functions[2];
    for (int i = 0; i < 2; i++) {
        ByteTile tile = {.plan = plan, .vectors = (int)divide_up(widths[i], plan->tile.lanes)};
        const char *name = arena_format(code->arena, "byte_tiles_%dx%dx%d_of%d_packed%d_into%d",
                                        plan->tile.rows, tile.vectors, plan->tile.lanes,
                                        plan->tile.width, plan->panel_width, plan->strip.width);
        functions[i] = routine(code, NULL, name, emit_tiles, &tile, arguments, COUNT_OF(arguments));
    }
    LLVMValueRef is_whole = int_less(code, code_int(code, last), columns.columns);
    code_call(code, NULL, code_select(code, is_whole, functions[0], functions[1]), arguments,
              COUNT_OF(arguments));
}
