/* A KV cache comes from memory. So its keys are cut into a few ranges, which are read side by side
 * as streams, and each key or value serves all rows while it is in the L1 cache. */
#include "codegen/tile/few_rows.h"

#include "codegen/math/math.h"

enum {
    LEAD_KEYS = 3,
    CHUNK_ROUNDS = 64, /* after which sums start anew, to keep their rounding error small */
};

/* The first parameters of both routines. */
enum { LEFT, LEFT_STRIDE, ROW_COUNT, CACHE, CACHE_STRIDE, KEY_COUNT, RESULT, RESULT_STRIDE, LAST };

typedef struct {
    DType dtype;
    int lanes;
    int width;      /* of a panel of sums */
    int64_t length; /* of a value */
    bool is_ragged;
} Variant;

/* One key from each stream. */
typedef struct {
    Code *code;
    const Variant *variant;
    const LLVMValueRef *parameters;
    LLVMValueRef length;
    int count;
    LLVMValueRef keys[STREAMS];
    LLVMValueRef data[STREAMS];
} Round;

static LLVMValueRef round_count(const Round *round) {
    return int_div(round->code, round->parameters[KEY_COUNT], code_int(round->code, STREAMS));
}

static void start_round(Round *round, LLVMValueRef first, int count) {
    Code *code = round->code;
    DType dtype = round->variant->dtype;
    const LLVMValueRef *parameters = round->parameters;
    round->count = count;
    for (int i = 0; i < count; i++) {
        round->keys[i] = int_add(code, first, int_scale(code, round_count(round), i));
        round->data[i] =
            code_step(code, dtype, parameters[CACHE], round->keys[i], parameters[CACHE_STRIDE]);
    }
    if (count == 1)
        return;
    LLVMValueRef lead = int_scale(code, parameters[CACHE_STRIDE], LEAD_KEYS);
    LLVMValueRef element = loop_begin(code, lead, int_add(code, lead, round->length),
                                      CACHE_LINE_BYTES / (int64_t)dtype_size(dtype));
    for (int i = 0; i < count; i++)
        prefetch(code, code_element(code, dtype, round->data[i], element), READ_NOW);
    loop_end(code);
}

/* Opens a loop with a round for each of the keys that the streams leave over. */
static void loop_last_keys(Round *round) {
    Code *code = round->code;
    LLVMValueRef first = int_scale(code, round_count(round), STREAMS);
    start_round(round, loop_begin(code, first, round->parameters[KEY_COUNT], 1), 1);
}

static VectorLoop loop_over_elements(const Round *round) {
    return vector_loop(round->code, round->length, round->variant->lanes,
                       round->variant->is_ragged);
}

static LLVMValueRef load_part(const Round *round, LLVMValueRef row, const VectorLoop *part) {
    DType dtype = round->variant->dtype;
    return load_lanes(round->code, dtype, code_element(round->code, dtype, row, part->first),
                      part->lanes);
}

static LLVMValueRef add_lanes(Code *code, DType dtype, LLVMValueRef vector) {
    for (int half = lane_count(vector) / 2; half > 0; half /= 2)
        vector = emit_binary(code, PRIM_add, dtype, lanes_select(code, vector, 0, 1, half),
                             lanes_select(code, vector, half, 1, half));
    return vector;
}

static void score_round(const Round *round) {
    Code *code = round->code;
    DType dtype = round->variant->dtype;
    const LLVMValueRef *parameters = round->parameters;
    LLVMValueRef row = loop_count(code, parameters[ROW_COUNT]);
    LLVMValueRef query = code_step(code, dtype, parameters[LEFT], row, parameters[LEFT_STRIDE]);
    LLVMValueRef sums[STREAMS];
    for (int i = 0; i < round->count; i++)
        sums[i] = local_create(code, lanes_constant(code, dtype, 0, round->variant->lanes));
    for (VectorLoop part = loop_over_elements(round); vector_loop_next(&part);) {
        LLVMValueRef factor = load_part(round, query, &part);
        for (int i = 0; i < round->count; i++)
            accumulate_product(code, sums[i], factor, load_part(round, round->data[i], &part));
    }
    LLVMValueRef scores =
        code_step(code, dtype, parameters[RESULT], row, parameters[RESULT_STRIDE]);
    for (int i = 0; i < round->count; i++)
        store_lanes(code, dtype, code_element(code, dtype, scores, round->keys[i]), ONE_LANE,
                    add_lanes(code, dtype, local_get(code, sums[i])));
    loop_end(code);
}

/* The last parameter is the length of a key. */
static void emit_scores(Code *code, const void *variant, const LLVMValueRef *parameters) {
    Round round = {code, variant, parameters, .length = parameters[LAST]};
    start_round(&round, loop_count(code, round_count(&round)), STREAMS);
    score_round(&round);
    loop_end(code);
    loop_last_keys(&round);
    score_round(&round);
    loop_end(code);
}

void score_keys(Code *code, DType dtype, DenseRows queries, DenseRows keys, LLVMValueRef length,
                DenseRows scores) {
    Variant variant = {dtype, register_lanes(code, dtype), .is_ragged = true};
    if (LLVMIsAConstantInt(length))
        variant.is_ragged = LLVMConstIntGetSExtValue(length) % variant.lanes != 0;
    const char *name = arena_format(code->arena, "score_keys_%s%s", dtype_name(dtype),
                                    variant.is_ragged ? "_masked" : "");
    call_routine(code, NULL, name, emit_scores, &variant,
                 ARGUMENTS(queries.data, queries.stride, queries.count, keys.data, keys.stride,
                           keys.count, scores.data, scores.stride, length));
}

/* The sums of the current chunk are rows of whole vectors. */
static LLVMValueRef chunk_sums(const Round *round, LLVMValueRef row) {
    const Variant *variant = round->variant;
    return code_step(round->code, variant->dtype, round->parameters[LAST], row,
                     code_int(round->code, round_up(variant->length, variant->lanes)));
}

static void mix_round(const Round *round) {
    Code *code = round->code;
    DType dtype = round->variant->dtype;
    Lanes lanes = {round->variant->lanes, NULL};
    const LLVMValueRef *parameters = round->parameters;
    LLVMValueRef row = loop_count(code, parameters[ROW_COUNT]);
    LLVMValueRef left = code_step(code, dtype, parameters[LEFT], row, parameters[LEFT_STRIDE]);
    LLVMValueRef weights[STREAMS];
    for (int i = 0; i < round->count; i++) {
        LLVMValueRef address = code_element(code, dtype, left, round->keys[i]);
        weights[i] = code_splat(code, load_lanes(code, dtype, address, ONE_LANE), lanes.count);
    }
    LLVMValueRef sums = chunk_sums(round, row);
    for (VectorLoop part = loop_over_elements(round); vector_loop_next(&part);) {
        LLVMValueRef address = code_element(code, dtype, sums, part.first);
        LLVMValueRef sum = local_create(code, load_lanes(code, dtype, address, lanes));
        for (int i = 0; i < round->count; i++)
            accumulate_product(code, sum, weights[i], load_part(round, round->data[i], &part));
        store_lanes(code, dtype, address, lanes, local_get(code, sum));
    }
    loop_end(code);
}

/* Adds the chunk's sums to the result, and clears them. The first time, it clears both. */
static void turn_chunk(const Round *round, bool is_first) {
    Code *code = round->code;
    const Variant *variant = round->variant;
    DType dtype = variant->dtype;
    Lanes lanes = {variant->lanes, NULL};
    LLVMValueRef row = loop_count(code, round->parameters[ROW_COUNT]);
    LLVMValueRef panel = loop_begin(code, code_int(code, 0), round->length, lanes.count);
    LLVMValueRef from = code_element(code, dtype, chunk_sums(round, row), panel);
    LLVMValueRef column = int_peel(code, &panel, code_int(code, variant->width));
    LLVMValueRef to =
        code_step(code, dtype, round->parameters[RESULT], panel, round->parameters[RESULT_STRIDE]);
    to = code_element(code, dtype, to, int_add(code, int_scale(code, row, variant->width), column));
    LLVMValueRef zero = lanes_constant(code, dtype, 0, lanes.count);
    store_lanes(code, dtype, to, lanes,
                is_first ? zero
                         : emit_binary(code, PRIM_add, dtype, load_lanes(code, dtype, to, lanes),
                                       load_lanes(code, dtype, from, lanes)));
    store_lanes(code, dtype, from, lanes, zero);
    loop_end(code);
    loop_end(code);
}

/* The last parameter is the spare memory. */
static void emit_mix(Code *code, const void *context, const LLVMValueRef *parameters) {
    const Variant *variant = context;
    Round round = {code, variant, parameters, .length = code_int(code, variant->length)};
    turn_chunk(&round, true);
    LLVMValueRef rounds = round_count(&round);
    LLVMValueRef first = loop_begin(code, code_int(code, 0), rounds, CHUNK_ROUNDS);
    LLVMValueRef end = int_min(code, int_offset(code, first, CHUNK_ROUNDS), rounds);
    start_round(&round, loop_begin(code, first, end, 1), STREAMS);
    mix_round(&round);
    loop_end(code);
    turn_chunk(&round, false);
    loop_end(code);
    loop_last_keys(&round);
    mix_round(&round);
    loop_end(code);
    turn_chunk(&round, false);
}

void mix_values(Code *code, TileShape shape, DenseRows weights, DenseRows values, int64_t length,
                LLVMValueRef sums, LLVMValueRef panel_stride, LLVMValueRef spare) {
    Variant variant = {shape.dtype, shape.lanes, shape.width, length, length % shape.lanes != 0};
    const char *name =
        arena_format(code->arena, "mix_values_%lld%s", (long long)length, dtype_name(shape.dtype));
    call_routine(code, NULL, name, emit_mix, &variant,
                 ARGUMENTS(weights.data, weights.stride, weights.count, values.data, values.stride,
                           values.count, sums, panel_stride, spare));
}
