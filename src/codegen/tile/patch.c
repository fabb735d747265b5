#include "codegen/tile/patch.h"

#include "codegen/builder/stage.h"
#include "support/text.h"

enum {
    /* The windows of a patch may differ by this many powers of two. Those of a trained ResNet
     * differ by up to a factor of 10. */
    WIDEST_SPREAD = 4,
};

const char *transform_name(Arena *arena, const char *kind, const Transform *transform) {
    Text name = {.arena = arena};
    text_format(&name, "winograd_%s", kind);
    for (int i = 0; i < 2; i++) {
        WinogradAxis axis = transform->axes[i];
        text_format(&name, "_%dx%dof%d", axis.outputs, axis.segment_taps, axis.taps);
    }
    text_format(&name, "_%d%s%s", transform->lanes, dtype_name(transform->dtype),
                transform->is_ragged ? "_ragged" : "");
    return text_string(&name);
}

/* A level is the leading 32 bits of a magnitude. As integers, levels grow like logarithms, and
 * those of infinity and NaN are the highest. */
static int level_lanes(const Transform *transform) {
    return transform->lanes * (int)(dtype_size(transform->dtype) / sizeof(int32_t));
}

static LLVMValueRef levels_of(Code *code, const Transform *transform, LLVMValueRef reals) {
    bool is_wide = transform->dtype == DTYPE_F64;
    LLVMValueRef mask =
        is_wide ? code_int(code, (int64_t)INT32_MAX << 32) : code_i32(code, INT32_MAX);
    mask = code_splat(code, mask, transform->lanes);
    LLVMValueRef bits = LLVMBuildBitCast(code->builder, reals, LLVMTypeOf(mask), "");
    return LLVMBuildBitCast(code->builder, int_and(code, bits, mask),
                            lanes_type(code, DTYPE_I32, level_lanes(transform)), "");
}

static LLVMValueRef higher(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return emit_binary(code, PRIM_max, DTYPE_I32, a, b);
}

/* `tops` has a vector of levels for each line of pixels and each window across it. */
static LLVMValueRef top_at(Code *code, const Transform *transform, LLVMValueRef tops,
                           LLVMValueRef line, LLVMValueRef window) {
    LLVMValueRef entry = int_add(code, int_scale(code, line, transform->axes[1].outputs), window);
    return code_step(code, DTYPE_I32, tops, entry, code_int(code, level_lanes(transform)));
}

/* The windows of a long filter overlap so much that one outlier may lie in them all. So the *rim*,
 * the pixels that some window lacks, counts as a window too. */
typedef struct {
    const LLVMValueRef *extents;
    LLVMValueRef level; /* a local */
} Rim;

static LLVMValueRef is_in_rim(Code *code, const Transform *transform, const Rim *rim, int axis,
                              LLVMValueRef position) {
    if (transform->axes[axis].points == 1)
        return LLVMConstNull(code->i1);
    return int_binary(code, LLVMOr,
                      int_less(code, int_offset(code, position, 1), rim->extents[axis]),
                      int_less(code, code_int(code, transform->axes[axis].taps - 1), position));
}

static void add_to_rim(Code *code, const Transform *transform, const Rim *rim, LLVMValueRef line,
                       int x, LLVMValueRef level) {
    LLVMValueRef counts = int_binary(code, LLVMOr, is_in_rim(code, transform, rim, 0, line),
                                     is_in_rim(code, transform, rim, 1, code_int(code, x)));
    LLVMValueRef before = local_get(code, rim->level);
    local_set(code, rim->level, code_select(code, counts, higher(code, before, level), before));
}

static LLVMValueRef measure_lines(Code *code, const Transform *transform, PatchInput patch,
                                  LLVMValueRef gains, const Rim *rim) {
    const WinogradAxis *across = &transform->axes[1];
    int lines = transform->axes[0].outputs + transform->axes[0].taps - 1;
    int reach = across->outputs + across->taps - 1;
    DType dtype = transform->dtype;
    Lanes lanes = {level_lanes(transform), NULL};
    LLVMValueRef tops = code_local(
        code, LLVMArrayType2(lanes_type(code, DTYPE_I32, lanes.count), lines * across->outputs));
    LLVMValueRef line = loop_count(code, code_int(code, lines));
    LLVMValueRef pixels[MAX_WINOGRAD_OUTPUTS + MAX_WINOGRAD_TAPS];
    LLVMValueRef levels[MAX_WINOGRAD_OUTPUTS + MAX_WINOGRAD_TAPS] = {0};
    for (int x = 0; x < reach; x++) {
        pixels[x] = table_get(code, patch.pixels,
                              int_offset(code, int_scale(code, line, across->pixels), x));
        levels[x] = local_create(code, lanes_constant(code, DTYPE_I32, 0, lanes.count));
    }
    for (VectorLoop part =
             vector_loop(code, patch.channels, transform->lanes, transform->is_ragged);
         vector_loop_next(&part);) {
        LLVMValueRef gain =
            load_lanes(code, dtype, code_element(code, dtype, gains, part.first), part.lanes);
        for (int x = 0; x < reach; x++) {
            LLVMValueRef address = code_element(code, dtype, pixels[x], part.first);
            LLVMValueRef elements = load_lanes(code, dtype, address, part.lanes);
            LLVMValueRef level =
                levels_of(code, transform, LLVMBuildFMul(code->builder, elements, gain, ""));
            local_set(code, levels[x], higher(code, local_get(code, levels[x]), level));
        }
    }
    for (int x = 0; x < reach && has_one_axis(transform); x++)
        add_to_rim(code, transform, rim, line, x, local_get(code, levels[x]));
    for (int x = 0; x < across->outputs; x++) {
        LLVMValueRef top = local_get(code, levels[x]);
        for (int tap = 1; tap < across->taps; tap++)
            top = higher(code, top, local_get(code, levels[x + tap]));
        store_lanes(code, DTYPE_I32, top_at(code, transform, tops, line, code_int(code, x)), lanes,
                    top);
    }
    loop_end(code);
    return tops;
}

/* As an i64. */
static LLVMValueRef highest_lane(Code *code, LLVMValueRef levels) {
    LLVMTypeRef type = LLVMTypeOf(levels);
    LLVMValueRef top = code_intrinsic(code, "llvm.vector.reduce.smax", &type, 1, &levels, 1);
    return LLVMBuildZExt(code->builder, top, code->i64, "");
}

static LLVMValueRef window_level(Code *code, const Transform *transform, LLVMValueRef tops,
                                 LLVMValueRef line, LLVMValueRef window) {
    LLVMValueRef top = NULL;
    for (int tap = 0; tap < transform->axes[0].taps; tap++) {
        LLVMValueRef address = top_at(code, transform, tops, int_offset(code, line, tap), window);
        LLVMValueRef part =
            load_lanes(code, DTYPE_I32, address, (Lanes){level_lanes(transform), NULL});
        top = top ? higher(code, top, part) : part;
    }
    return highest_lane(code, top);
}

/* A window of zeros passes only if the whole patch is zero. */
static LLVMValueRef are_similar(Code *code, DType dtype, LLVMValueRef lowest,
                                LLVMValueRef highest) {
    LLVMBuilderRef builder = code->builder;
    int64_t doubling = INT64_C(1) << (dtype == DTYPE_F64 ? 20 : 23);
    LLVMValueRef infinity = code_int(code, (INT64_C(1) << 31) - doubling);
    LLVMValueRef limit =
        int_min(code, int_offset(code, lowest, WIDEST_SPREAD * doubling), infinity);
    limit = code_select(code, LLVMBuildIsNull(builder, lowest, ""), code_int(code, 1), limit);
    return int_less(code, highest, limit);
}

/* (pixels, channels, gains, windows down, windows across, passed) */
static void emit_check(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Transform *transform = variant;
    Rim rim = {parameters + 3,
               local_create(code, lanes_constant(code, DTYPE_I32, 0, level_lanes(transform)))};
    LLVMValueRef tops = measure_lines(code, transform, (PatchInput){parameters[0], parameters[1]},
                                      parameters[2], &rim);
    LLVMValueRef lowest =
        local_create(code, has_one_axis(transform) ? highest_lane(code, local_get(code, rim.level))
                                                   : code_int(code, INT32_MAX));
    LLVMValueRef highest = local_create(code, code_int(code, 0));
    LLVMValueRef line = loop_count(code, parameters[3]);
    LLVMValueRef level = window_level(code, transform, tops, line, loop_count(code, parameters[4]));
    local_set(code, lowest, int_min(code, local_get(code, lowest), level));
    local_set(code, highest, int_max(code, local_get(code, highest), level));
    loop_end(code);
    loop_end(code);
    LLVMValueRef passes =
        are_similar(code, transform->dtype, local_get(code, lowest), local_get(code, highest));
    LLVMValueRef count = int_add(code, load_word(code, parameters[5], 0),
                                 LLVMBuildZExt(code->builder, passes, code->i64, ""));
    store_word(code, parameters[5], 1, count);
}

void check_patch(Code *code, const Transform *transform, PatchInput patch, LLVMValueRef gains,
                 const LLVMValueRef *extents, LLVMValueRef passed) {
    call_routine(code, NULL, transform_name(code->arena, "check", transform), emit_check, transform,
                 ARGUMENTS(patch.pixels, patch.channels, gains, extents[0], extents[1], passed));
}

typedef struct {
    const Transform *transform;
    TileShape shape;
} Direct;

/* (filters, channels, columns, destination). A vector's worth of channels at a time is transposed
 * into the room after the panel, and its rows then go to their taps. */
static void emit_staging(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Direct *direct = variant;
    const TileShape *shape = &direct->shape;
    int taps = tap_count(direct->transform);
    DType dtype = shape->dtype;
    LLVMValueRef channels = parameters[1];
    LLVMValueRef width = code_int(code, shape->width);
    LLVMValueRef depth = int_scale(code, channels, taps);
    LLVMValueRef spare = code_step(code, dtype, parameters[3], depth, width);
    LLVMValueRef first = loop_begin(code, code_int(code, 0), channels, shape->lanes);
    LLVMValueRef count =
        int_min(code, int_sub(code, channels, first), code_int(code, shape->lanes));
    Matrix source = {.data = code_step(code, dtype, parameters[0], first, code_int(code, taps)),
                     .rows = int_scale(code, count, taps),
                     .columns = parameters[2],
                     .row_stride = code_int(code, 1),
                     .column_stride = depth};
    stage_matrix(code, dtype, shape->lanes, DENSE_IN_COLUMNS, source, spare, shape->width);
    LLVMValueRef tap = loop_count(code, code_int(code, taps));
    Matrix rows = {.data = code_step(code, dtype, spare, tap, width),
                   .rows = count,
                   .columns = width,
                   .row_stride = int_scale(code, width, taps),
                   .column_stride = code_int(code, 1)};
    LLVMValueRef row = int_add(code, int_mul(code, tap, channels), first);
    stage_matrix(code, dtype, shape->lanes, DENSE_IN_ROWS, rows,
                 code_step(code, dtype, parameters[3], row, width), shape->width);
    loop_end(code);
    loop_end(code);
}

void stage_filters(Code *code, const Transform *transform, TileShape shape, LLVMValueRef filters,
                   LLVMValueRef channels, LLVMValueRef columns, LLVMValueRef destination) {
    const char *name =
        arena_format(code->arena, "winograd_filters_%d_%dx%d%s", tap_count(transform),
                     shape.vectors, shape.lanes, dtype_name(shape.dtype));
    call_routine(code, NULL, name, emit_staging, &(Direct){transform, shape},
                 ARGUMENTS(filters, channels, columns, destination));
}

/* A table with the address of each tap of each window. */
static LLVMValueRef list_taps(Code *code, const Transform *transform, LLVMValueRef pixels) {
    const WinogradAxis *across = &transform->axes[1];
    int taps = tap_count(transform);
    int windows = transform->axes[0].outputs * across->outputs;
    LLVMValueRef table = table_create(code, windows * taps);
    LLVMValueRef window = loop_count(code, code_int(code, windows));
    LLVMValueRef line = window;
    LLVMValueRef column = int_peel(code, &line, code_int(code, across->outputs));
    LLVMValueRef corner = int_add(code, int_scale(code, line, across->pixels), column);
    for (int tap = 0; tap < taps; tap++) {
        int offset = tap / across->taps * across->pixels + tap % across->taps;
        table_set(code, table, int_offset(code, int_scale(code, window, taps), tap),
                  table_get(code, pixels, int_offset(code, corner, offset)));
    }
    loop_end(code);
    return table;
}

/* (pixels, channels, filters, outputs). The depth goes in chunks of one line of taps. */
static void emit_direct(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Direct *direct = variant;
    TileShape shape = direct->shape;
    int windows = direct->transform->axes[0].outputs * direct->transform->axes[1].outputs;
    Microkernel micro = microkernel_for(shape, size_constant(windows), size_constant(shape.width));
    micro.left = ROWS_IN_RUNS;
    Tiling tiling = tiling_of(code, code_int(code, windows), shape.rows);
    LLVMValueRef taps = list_taps(code, direct->transform, parameters[0]);
    int across = direct->transform->axes[1].taps;
    LLVMValueRef depth = int_scale(code, parameters[1], across);
    LLVMValueRef line = loop_count(code, code_int(code, direct->transform->axes[0].taps));
    MicrokernelCall call = {.left = code_step(code, DTYPE_I64, taps, line, code_int(code, across)),
                            .left_row = code_int(code, tap_count(direct->transform)),
                            .left_step = parameters[1],
                            .right = {.data = code_step(code, shape.dtype, parameters[2], line,
                                                        int_scale(code, depth, shape.width)),
                                      .depth = depth},
                            .sums = parameters[3],
                            .sums_row = code_int(code, shape.width),
                            .accumulates = line};
    loop_tiles(code, &micro, &tiling, (Span){code_int(code, 0), tiling.count}, tiling.origin, false,
               &call);
    call_microkernel(code, &micro, call);
    loop_end(code);
    loop_end(code);
}

void convolve_patch(Code *code, const Transform *transform, TileShape shape, PatchInput patch,
                    LLVMValueRef filters, LLVMValueRef outputs) {
    const char *kind = arena_format(code->arena, "direct%d", shape.vectors);
    call_routine(code, NULL, transform_name(code->arena, kind, transform), emit_direct,
                 &(Direct){transform, shape},
                 ARGUMENTS(patch.pixels, patch.channels, filters, outputs));
}
