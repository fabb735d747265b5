#include "codegen/fourier/butterflies.h"

#include <math.h>

#include "codegen/math/math.h"
#include "optimize/tiling/fft_plan.h"
#include "support/memory.h"

/* The words of a list of passes: a header, and then each pass, from the last to the first. A *run*
 * is as many elements as go through all their remaining passes together, in the L1 cache. */
enum { PASS_COUNT, RUN_LENGTH, RUN_COUNT, HEADER_WORDS };
enum { PASS_FUNCTION, PASS_RADIX, PASS_SPAN, PASS_TWIDDLES, PASS_WORDS };

static const int symbolic_radices[] = {8, 4, 2, 7, 5, 3};
_Static_assert(LARGEST_SYMBOLIC_RADIX == 7, "each prime up to it needs a pass");

LLVMValueRef block_at(Code *code, const LineBlock *block, LLVMValueRef offset) {
    return code_element(code, block->format.dtype, block->start, offset);
}

LLVMValueRef block_element(Code *code, const LineBlock *block, LLVMValueRef index) {
    return block_at(code, block, int_scale(code, index, 2 * (int64_t)block->format.width));
}

LLVMValueRef block_frequency(Code *code, const LineBlock *block, LLVMValueRef index) {
    LLVMValueRef position = code_element(code, DTYPE_I64, block->positions, index);
    return block_at(code, block, load_word(code, position, 0));
}

void begin_columns(Code *code, const LineBlock *block, LLVMValueRef rows[2]) {
    WorkFormat format = block->format;
    LLVMValueRef end = format.width == format.lanes ? code_int(code, 1) : block->columns;
    LLVMValueRef column = loop_begin(code, code_int(code, 0), end, format.lanes);
    for (int i = 0; i < 2; i++)
        rows[i] = code_element(code, format.dtype, rows[i], column);
}

ComplexLanes load_complex(Code *code, WorkFormat format, LLVMValueRef real_parts) {
    Lanes all = {format.lanes, NULL};
    ComplexLanes z = {load_lanes(code, format.dtype, real_parts, all), NULL};
    z.imaginary = load_lanes(code, format.dtype,
                             code_advance(code, format.dtype, real_parts, format.width), all);
    return z;
}

void store_complex(Code *code, WorkFormat format, LLVMValueRef real_parts, ComplexLanes z) {
    Lanes all = {format.lanes, NULL};
    store_lanes(code, format.dtype, real_parts, all, z.real);
    store_lanes(code, format.dtype, code_advance(code, format.dtype, real_parts, format.width), all,
                z.imaginary);
}

ComplexLanes load_root(Code *code, WorkFormat format, RootTable roots, LLVMValueRef index) {
    LLVMValueRef parts[] = {roots.real, roots.imaginary};
    for (int part = 0; part < 2; part++) {
        LLVMValueRef address = code_step(code, format.dtype, parts[part], index, roots.stride);
        parts[part] =
            code_splat(code, load_lanes(code, format.dtype, address, ONE_LANE), format.lanes);
    }
    return (ComplexLanes){parts[0], parts[1]};
}

static ComplexLanes on_both_parts(Code *code, LLVMOpcode opcode, ComplexLanes a, ComplexLanes b) {
    a.real = LLVMBuildBinOp(code->builder, opcode, a.real, b.real, "");
    a.imaginary = LLVMBuildBinOp(code->builder, opcode, a.imaginary, b.imaginary, "");
    return a;
}

ComplexLanes add_lanes(Code *code, ComplexLanes a, ComplexLanes b) {
    return on_both_parts(code, LLVMFAdd, a, b);
}

ComplexLanes subtract_lanes(Code *code, ComplexLanes a, ComplexLanes b) {
    return on_both_parts(code, LLVMFSub, a, b);
}

ComplexLanes conjugate_lanes(Code *code, ComplexLanes z) {
    return (ComplexLanes){z.real, LLVMBuildFNeg(code->builder, z.imaginary, "")};
}

ComplexLanes turn_lanes(Code *code, ComplexLanes z) {
    return conjugate_lanes(code, (ComplexLanes){z.imaginary, z.real});
}

static ComplexLanes multiply_add(Code *code, LLVMValueRef factor, ComplexLanes z,
                                 ComplexLanes addend) {
    z.real = emit_multiply_add(code, factor, z.real, addend.real);
    z.imaginary = emit_multiply_add(code, factor, z.imaginary, addend.imaginary);
    return z;
}

ComplexLanes multiply_lanes(Code *code, ComplexLanes a, ComplexLanes b) {
    ComplexLanes across = on_both_parts(code, LLVMFMul, (ComplexLanes){a.imaginary, a.real},
                                        (ComplexLanes){b.imaginary, b.imaginary});
    across.real = LLVMBuildFNeg(code->builder, across.real, "");
    return multiply_add(code, b.real, a, across);
}

ComplexLanes scale_lanes(Code *code, double factor, ComplexLanes z, const ComplexLanes *addend) {
    LLVMValueRef number = LLVMConstReal(LLVMGetElementType(LLVMTypeOf(z.real)), factor);
    number = splat_like(code, number, z.real);
    return addend ? multiply_add(code, number, z, *addend)
                  : on_both_parts(code, LLVMFMul, z, (ComplexLanes){number, number});
}

/* A radix of at most 8, whose roots are all eighths of a turn. `x` has a stride, and `y` none. */
static void even_butterfly(Code *code, const ComplexLanes *x, size_t stride, int radix,
                           ComplexLanes *y) {
    if (radix == 1) {
        *y = *x;
        return;
    }
    int half = radix / 2;
    even_butterfly(code, x, 2 * stride, half, y);
    even_butterfly(code, x + stride, 2 * stride, half, y + half);
    for (int k = 0; k < half; k++) {
        ComplexLanes even = y[k];
        ComplexLanes odd = 4 * k < radix ? y[half + k] : turn_lanes(code, y[half + k]);
        if (4 * k % radix) {
            odd = add_lanes(code, odd, turn_lanes(code, odd));
            y[k] = scale_lanes(code, M_SQRT1_2, odd, &even);
            y[half + k] = scale_lanes(code, -M_SQRT1_2, odd, &even);
        } else {
            y[k] = add_lanes(code, even, odd);
            y[half + k] = subtract_lanes(code, even, odd);
        }
    }
}

/* Elements j and radix - j meet the same cosines, and opposite sines. */
static void odd_butterfly(Code *code, const ComplexLanes *x, int radix, ComplexLanes *y) {
    ComplexLanes sums[LARGEST_RADIX];
    ComplexLanes differences[LARGEST_RADIX];
    y[0] = x[0];
    for (int j = 1; 2 * j < radix; j++) {
        sums[j] = add_lanes(code, x[j], x[radix - j]);
        differences[j] = subtract_lanes(code, x[j], x[radix - j]);
        y[0] = add_lanes(code, y[0], sums[j]);
    }
    for (int k = 1; 2 * k < radix; k++) {
        ComplexLanes cosines = x[0];
        ComplexLanes sines = {0};
        for (int j = 1; 2 * j < radix; j++) {
            double root[2];
            unit_root(j * k % radix, radix, root);
            cosines = scale_lanes(code, root[0], sums[j], &cosines);
            sines = scale_lanes(code, -root[1], differences[j], j > 1 ? &sines : NULL);
        }
        sines = turn_lanes(code, sines);
        y[k] = add_lanes(code, cosines, sines);
        y[radix - k] = subtract_lanes(code, cosines, sines);
    }
}

typedef struct {
    WorkFormat format;
    int radix;
    bool is_last; /* its span is 1, and it has no twiddles */
} PassKind;

/* `stride` counts numbers. */
static void emit_butterfly(Code *code, const PassKind *kind, LLVMValueRef first,
                           LLVMValueRef stride, LLVMValueRef twiddles) {
    WorkFormat format = kind->format;
    LLVMValueRef places[LARGEST_RADIX];
    ComplexLanes x[LARGEST_RADIX];
    ComplexLanes y[LARGEST_RADIX];
    for (int j = 0; j < kind->radix; j++) {
        places[j] = code_step(code, format.dtype, first, code_int(code, j), stride);
        x[j] = load_complex(code, format, places[j]);
    }
    if (kind->radix % 2)
        odd_butterfly(code, x, kind->radix, y);
    else
        even_butterfly(code, x, 1, kind->radix, y);
    for (int k = 0; k < kind->radix; k++) {
        if (k && twiddles) {
            RootTable pairs = {twiddles, code_advance(code, format.dtype, twiddles, 1),
                               code_int(code, 2)};
            y[k] =
                multiply_lanes(code, y[k], load_root(code, format, pairs, code_int(code, k - 1)));
        }
        store_complex(code, format, places[k], y[k]);
    }
}

/* (elements, their number, span, twiddles, columns). A butterfly takes elements a span apart. */
static void emit_pass(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const PassKind *kind = variant;
    WorkFormat format = kind->format;
    int64_t pitch = 2 * (int64_t)format.width;
    LLVMValueRef stride = int_scale(code, kind->is_last ? code_int(code, 1) : parameters[2], pitch);
    LLVMValueRef end = int_scale(code, parameters[1], pitch);
    LLVMValueRef start = local_create(code, code_int(code, 0));
    loop_count(code, end);
    LLVMValueRef offset = local_get(code, start);
    LLVMValueRef first = code_element(code, format.dtype, parameters[0], offset);
    LLVMValueRef twiddles = NULL;
    if (!kind->is_last) {
        LLVMValueRef step = loop_count(code, parameters[2]);
        first = code_step(code, format.dtype, first, step, code_int(code, pitch));
        twiddles =
            code_step(code, format.dtype, parameters[3], step, code_int(code, 2 * kind->radix - 2));
    }
    if (format.width > format.lanes)
        first = code_element(code, format.dtype, first,
                             loop_begin(code, code_int(code, 0), parameters[4], format.lanes));
    emit_butterfly(code, kind, first, stride, twiddles);
    if (format.width > format.lanes)
        loop_end(code);
    if (!kind->is_last)
        loop_end(code);
    offset = int_add(code, offset, int_scale(code, stride, kind->radix));
    local_set(code, start, offset);
    loop_end_while(code, int_less(code, offset, end));
}

static const char *format_name(Code *code, WorkFormat format) {
    return arena_format(code->arena, "%d%s", format.width, dtype_name(format.dtype));
}

static LLVMValueRef pass_function(Code *code, WorkFormat format, int radix, bool is_last) {
    const char *name = arena_format(code->arena, "%sradix%d_%s", is_last ? "last_" : "", radix,
                                    format_name(code, format));
    LLVMValueRef pointer = LLVMConstNull(code->pointer);
    LLVMValueRef number = code_int(code, 0);
    return routine(code, NULL, name, emit_pass, &(PassKind){format, radix, is_last},
                   ARGUMENTS(pointer, number, number, pointer, number));
}

static LLVMValueRef pass_at(Code *code, LLVMValueRef passes, LLVMValueRef index) {
    return code_element(code, DTYPE_I64, passes,
                        int_offset(code, int_scale(code, index, PASS_WORDS), HEADER_WORDS));
}

/* Loops over the passes in the order in which they run, and gives the words of each. */
static LLVMValueRef loop_over_passes(Code *code, LLVMValueRef passes) {
    LLVMValueRef count = load_word(code, passes, PASS_COUNT);
    return pass_at(code, passes,
                   int_sub(code, int_offset(code, count, -1), loop_count(code, count)));
}

/* `span` is a local: the product of the radices so far. */
static void add_pass(Code *code, LLVMValueRef passes, LLVMValueRef span, int radix,
                     LLVMValueRef function) {
    LLVMValueRef count = load_word(code, passes, PASS_COUNT);
    LLVMValueRef pass = pass_at(code, passes, count);
    store_word(code, pass, PASS_FUNCTION, function);
    store_word(code, pass, PASS_RADIX, code_int(code, radix));
    store_word(code, pass, PASS_SPAN, local_get(code, span));
    store_word(code, passes, PASS_COUNT, int_offset(code, count, 1));
    local_set(code, span, int_scale(code, local_get(code, span), radix));
}

/* Opens a region that repeats while `factor`, a local that the region multiplies by the radix, can
 * take one more and still divide `whole`. Gives that larger factor. */
static LLVMValueRef begin_factoring(Code *code, LLVMValueRef whole, LLVMValueRef factor, int radix,
                                    LLVMValueRef *divides) {
    loop_count(code, code_int(code, MOST_RADICES));
    LLVMValueRef larger = int_scale(code, local_get(code, factor), radix);
    *divides = LLVMBuildIsNull(code->builder, int_binary(code, LLVMURem, whole, larger), "");
    return larger;
}

static void emit_first_length(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef first = local_create(code, code_int(code, 1));
    for (size_t i = 0; i < COUNT_OF(symbolic_radices); i++) {
        LLVMValueRef fits;
        LLVMValueRef larger =
            begin_factoring(code, parameters[0], first, symbolic_radices[i], &fits);
        fits = int_and(code, fits,
                       int_compare(code, LLVMIntULE, int_mul(code, larger, larger),
                                   int_scale(code, parameters[0], 2)));
        local_set(code, first, code_select(code, fits, larger, local_get(code, first)));
        loop_end_while(code, fits);
    }
    LLVMBuildRet(code->builder, local_get(code, first));
}

LLVMValueRef choose_first_length(Code *code, LLVMValueRef size) {
    return call_routine(code, code->i64, "first_phase_length", emit_first_length, NULL,
                        ARGUMENTS(size));
}

/* (passes, length) lists the passes of any length that has only the symbolic radices. */
static void emit_listing(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const WorkFormat *format = variant;
    LLVMValueRef span = local_create(code, code_int(code, 1));
    for (size_t i = 0; i < COUNT_OF(symbolic_radices); i++) {
        int radix = symbolic_radices[i];
        LLVMValueRef divides;
        begin_factoring(code, parameters[1], span, radix, &divides);
        branch_begin(code, divides);
        /* Only a length without a factor of 4 ends in another radix, so that gets no special code.
         */
        LLVMValueRef function = pass_function(code, *format, radix, false);
        if (radix % 4 == 0)
            function = code_select(code, int_equal(code, local_get(code, span), code_int(code, 1)),
                                   pass_function(code, *format, radix, true), function);
        add_pass(code, parameters[0], span, radix, function);
        branch_end(code);
        loop_end_while(code, divides);
    }
}

static void list_passes(Code *code, const LineBlock *block) {
    WorkFormat format = block->format;
    store_word(code, block->passes, PASS_COUNT, code_int(code, 0));
    if (!LLVMIsAConstantInt(block->length)) {
        call_routine(code, NULL,
                     arena_format(code->arena, "list_passes_%s", format_name(code, format)),
                     emit_listing, &format, ARGUMENTS(block->passes, block->length));
        return;
    }
    int radices[MOST_RADICES];
    int count = fft_radices(LLVMConstIntGetSExtValue(block->length), radices);
    LLVMValueRef span = local_create(code, code_int(code, 1));
    for (int i = 0; i < count; i++)
        add_pass(code, block->passes, span, radices[i],
                 pass_function(code, format, radices[i], i == 0));
}

/* Copies the twiddles of a pass in the order of their use. `next` is a local, for where they go. */
static void fill_twiddles(Code *code, DType dtype, LLVMValueRef pass, RootTable roots,
                          LLVMValueRef order, LLVMValueRef next) {
    LLVMValueRef radix = load_word(code, pass, PASS_RADIX);
    LLVMValueRef span = load_word(code, pass, PASS_SPAN);
    LLVMValueRef unit = int_div(code, order, int_mul(code, radix, span));
    store_word(code, pass, PASS_TWIDDLES, local_get(code, next));
    LLVMValueRef turns = int_mul(code, loop_count(code, span), unit);
    turns = int_mul(code, turns, loop_begin(code, code_int(code, 1), radix, 1));
    ComplexLanes root = load_root(code, (WorkFormat){dtype, 1, 1}, roots, turns);
    store_complex(code, (WorkFormat){dtype, 1, 1}, local_get(code, next), root);
    local_set(code, next, code_advance(code, dtype, local_get(code, next), 2));
    loop_end(code);
    loop_end(code);
}

/* Sets each position from `begin` up to `end` to the one `gap` before it, plus `step`. */
static void extend_positions(Code *code, LLVMValueRef positions, Span span, LLVMValueRef gap,
                             LLVMValueRef step) {
    LLVMValueRef index = loop_begin(code, span.begin, span.end, 1);
    LLVMValueRef earlier = code_element(code, DTYPE_I64, positions, int_sub(code, index, gap));
    store_word(code, code_element(code, DTYPE_I64, positions, index), 0,
               int_add(code, load_word(code, earlier, 0), step));
    loop_end(code);
}

/* (passes, length, slots, positions, twiddles, pitch, longest run, the three of a RootTable, their
 * order) */
static void emit_tables(Code *code, const void *variant, const LLVMValueRef *parameters) {
    LLVMValueRef passes = parameters[0];
    LLVMValueRef length = parameters[1];
    LLVMValueRef positions = parameters[3];
    LLVMValueRef pitch = parameters[5];
    LLVMValueRef next = local_create(code, parameters[4]);
    LLVMValueRef known = local_create(code, code_int(code, 1));
    LLVMValueRef run = local_create(code, length);
    store_word(code, positions, 0, code_int(code, 0));
    LLVMValueRef pass = loop_over_passes(code, passes);
    fill_twiddles(code, *(const DType *)variant, pass,
                  (RootTable){parameters[7], parameters[8], parameters[9]}, parameters[10], next);
    LLVMValueRef span = load_word(code, pass, PASS_SPAN);
    Span digits = {local_get(code, known), NULL};
    digits.end = int_mul(code, digits.begin, load_word(code, pass, PASS_RADIX));
    extend_positions(code, positions, digits, digits.begin, int_mul(code, span, pitch));
    local_set(code, known, digits.end);
    LLVMValueRef is_long = int_less(code, parameters[6], local_get(code, run));
    local_set(code, run, code_select(code, is_long, span, local_get(code, run)));
    loop_end(code);
    /* The last frequency is its own reversal, so the slots after it follow in order. */
    extend_positions(code, positions, (Span){length, parameters[2]}, code_int(code, 1), pitch);
    store_word(code, passes, RUN_LENGTH, local_get(code, run));
    store_word(code, passes, RUN_COUNT, int_div(code, length, local_get(code, run)));
}

void prepare_passes(Code *code, LineBlock *block, RootTable roots, LLVMValueRef order) {
    WorkFormat format = block->format;
    int64_t pitch = 2 * (int64_t)format.width;
    int64_t longest_run = (int64_t)(code->target->l1_bytes / dtype_size(format.dtype)) / pitch;
    block->passes = local_words(code, HEADER_WORDS + MOST_RADICES * PASS_WORDS);
    list_passes(code, block);
    call_routine(code, NULL, arena_format(code->arena, "pass_tables_%s", dtype_name(format.dtype)),
                 emit_tables, &format.dtype,
                 ARGUMENTS(block->passes, block->length, block->slots, block->positions,
                           block->twiddles, code_int(code, pitch), code_int(code, longest_run),
                           roots.real, roots.imaginary, roots.stride, order));
}

/* (passes, block, bytes of an element, columns). Each run first gets the passes over more than a
 * run that start with it, so the order is depth first. */
static void emit_runs(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef passes = parameters[0];
    LLVMValueRef run = load_word(code, passes, RUN_LENGTH);
    LLVMValueRef start = int_mul(code, loop_count(code, load_word(code, passes, RUN_COUNT)), run);
    LLVMValueRef first = code_step(code, DTYPE_U8, parameters[1], start, parameters[2]);
    LLVMValueRef pass = loop_over_passes(code, passes);
    LLVMValueRef span = load_word(code, pass, PASS_SPAN);
    LLVMValueRef reach = int_mul(code, span, load_word(code, pass, PASS_RADIX));
    branch_begin(code,
                 LLVMBuildIsNull(code->builder, int_binary(code, LLVMURem, start, reach), ""));
    code_call(code, NULL, load_pointer(code, pass, PASS_FUNCTION),
              ARGUMENTS(first, int_max(code, reach, run), span,
                        load_pointer(code, pass, PASS_TWIDDLES), parameters[3]));
    branch_end(code);
    loop_end(code);
    loop_end(code);
}

void run_passes(Code *code, const LineBlock *block) {
    WorkFormat format = block->format;
    LLVMValueRef bytes = code_int(code, 2 * (int64_t)dtype_size(format.dtype) * format.width);
    call_routine(code, NULL, "run_passes", emit_runs, NULL,
                 ARGUMENTS(block->passes, block->start, bytes, block->columns));
}
