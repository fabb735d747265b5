/* Sorting a row. Each element becomes a signed 64-bit key that orders as the element does, so one
 * routine sorts for a whole module.
 *
 * A few keys are ranked by comparing all pairs, and more by a radix sort, so neither branches on
 * the data. For a top-k, the keys that beat the k-th best so far collect in a buffer, which is
 * sorted and cut back to k whenever it fills.
 *
 * A list of items is an array of keys and, `stride` words later, an array of their positions. */
#include "codegen/kernel/emitter.h"

enum { MOST_RANKED = 64, SMALLEST_BUFFER = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    Code *code;
    LLVMValueRef items;
    LLVMValueRef count;
    LLVMValueRef stride;
    Lanes lanes;
} Sorter;

static LLVMValueRef at(Code *code, LLVMValueRef words, LLVMValueRef index) {
    return code_element(code, DTYPE_I64, words, index);
}

static LLVMValueRef word(Code *code, LLVMValueRef words, LLVMValueRef index) {
    return load_word(code, at(code, words, index), 0);
}

static LLVMValueRef positions_of(const Sorter *sorter, LLVMValueRef items) {
    return at(sorter->code, items, sorter->stride);
}

static LLVMValueRef spare_items(const Sorter *sorter) {
    return positions_of(sorter, positions_of(sorter, sorter->items));
}

static void put_item(const Sorter *sorter, LLVMValueRef items, LLVMValueRef place, LLVMValueRef key,
                     LLVMValueRef position) {
    Code *code = sorter->code;
    LLVMBuildStore(code->builder, key, at(code, items, place));
    LLVMBuildStore(code->builder, position, at(code, positions_of(sorter, items), place));
}

static void move_item(const Sorter *sorter, LLVMValueRef from, LLVMValueRef index, LLVMValueRef to,
                      LLVMValueRef place) {
    Code *code = sorter->code;
    LLVMValueRef key = word(code, from, index);
    put_item(sorter, to, place, key, word(code, positions_of(sorter, from), index));
}

static LLVMValueRef rank_sort(const Sorter *sorter) {
    Code *code = sorter->code;
    int lanes = sorter->lanes.count;
    LLVMValueRef first = loop_begin(code, code_int(code, 0), sorter->count, lanes);
    LLVMValueRef keys = load_lanes(code, DTYPE_I64, at(code, sorter->items, first), sorter->lanes);
    LLVMValueRef places = int_add(code, first, lanes_iota(code, lanes));
    LLVMValueRef ranks = local_create(code, LLVMConstNull(LLVMTypeOf(keys)));

    LLVMValueRef other = loop_count(code, sorter->count);
    LLVMValueRef key = code_splat(code, word(code, sorter->items, other), lanes);
    LLVMValueRef wins_tie =
        int_and(code, int_equal(code, key, keys), int_less(code, other, places));
    LLVMValueRef precedes = int_binary(code, LLVMOr, int_less(code, key, keys), wins_tie);
    local_set(code, ranks,
              int_add(code, local_get(code, ranks),
                      LLVMBuildZExt(code->builder, precedes, LLVMTypeOf(keys), "")));
    loop_end(code);

    LLVMValueRef found = local_create(code, local_get(code, ranks));
    LLVMValueRef index =
        loop_begin(code, first, int_min(code, int_offset(code, first, lanes), sorter->count), 1);
    move_item(sorter, sorter->items, index, spare_items(sorter),
              word(code, found, int_sub(code, index, first)));
    loop_end(code);
    loop_end(code);
    return spare_items(sorter);
}

/* How many bits the keys take, once the least is subtracted. */
static LLVMValueRef measure_keys(const Sorter *sorter, LLVMValueRef *least) {
    Code *code = sorter->code;
    LLVMValueRef low = local_create(code, code_int(code, INT64_MAX));
    LLVMValueRef high = local_create(code, code_int(code, INT64_MIN));
    LLVMValueRef key = word(code, sorter->items, loop_count(code, sorter->count));
    local_set(code, low, int_min(code, local_get(code, low), key));
    local_set(code, high, int_max(code, local_get(code, high), key));
    loop_end(code);
    *least = local_get(code, low);
    LLVMValueRef arguments[] = {int_sub(code, local_get(code, high), *least),
                                LLVMConstNull(code->i1)};
    return int_sub(code, code_int(code, 64),
                   code_intrinsic(code, "llvm.ctlz", &code->i64, 1, arguments, 2));
}

/* Adds 1 to the count of the key's digit, and returns what it was. */
static LLVMValueRef count_digit(Code *code, LLVMValueRef histogram, LLVMValueRef key,
                                LLVMValueRef least, LLVMValueRef shift) {
    LLVMValueRef high = int_binary(code, LLVMLShr, int_sub(code, key, least), shift);
    LLVMValueRef digit = int_and(code, high, code_int(code, DIGITS - 1));
    LLVMValueRef old = word(code, histogram, digit);
    LLVMBuildStore(code->builder, int_offset(code, old, 1), at(code, histogram, digit));
    return old;
}

static void histogram_to_offsets(Code *code, LLVMValueRef histogram) {
    LLVMValueRef total = local_create(code, code_int(code, 0));
    LLVMValueRef digit = loop_count(code, code_int(code, DIGITS));
    LLVMValueRef start = local_get(code, total);
    local_set(code, total, int_add(code, start, word(code, histogram, digit)));
    LLVMBuildStore(code->builder, start, at(code, histogram, digit));
    loop_end(code);
}

static LLVMValueRef radix_sort(const Sorter *sorter) {
    Code *code = sorter->code;
    LLVMValueRef histogram = local_words(code, DIGITS);
    LLVMValueRef sides[] = {local_create(code, sorter->items),
                            local_create(code, spare_items(sorter))};
    LLVMValueRef least;
    LLVMValueRef shift =
        loop_begin(code, code_int(code, 0), measure_keys(sorter, &least), DIGIT_BITS);
    LLVMValueRef from = local_get(code, sides[0]);
    LLVMValueRef to = local_get(code, sides[1]);
    LLVMBuildMemSet(code->builder, histogram, LLVMConstNull(code->i8),
                    code_int(code, DIGITS * sizeof(int64_t)), sizeof(int64_t));
    count_digit(code, histogram, word(code, from, loop_count(code, sorter->count)), least, shift);
    loop_end(code);
    histogram_to_offsets(code, histogram);
    LLVMValueRef index = loop_count(code, sorter->count);
    move_item(sorter, from, index, to,
              count_digit(code, histogram, word(code, from, index), least, shift));
    loop_end(code);
    local_set(code, sides[0], to);
    local_set(code, sides[1], from);
    loop_end(code);
    return local_get(code, sides[0]);
}

/* (items, count, stride) gives the address of the sorted items. */
static void emit_sort_items(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    Sorter sorter = {
        code, parameters[0], parameters[1], parameters[2], {register_lanes(code, DTYPE_I64), NULL}};
    LLVMValueRef sorted = code_local(code, code->pointer);
    branch_begin(code, int_less(code, code_int(code, MOST_RANKED), sorter.count));
    local_set(code, sorted, radix_sort(&sorter));
    branch_else(code);
    local_set(code, sorted, rank_sort(&sorter));
    branch_end(code);
    LLVMBuildRet(code->builder, local_get(code, sorted));
    code_keep_selects(code);
}

/* Takes the keys below `worst`, from `next` on, until the buffer has `capacity` items or a few
 * more. The buffer lies over keys that have been read. `next` and `filled` are locals. */
static void fill_buffer(const Sorter *sorter, LLVMValueRef worst, LLVMValueRef capacity,
                        LLVMValueRef next, LLVMValueRef filled) {
    Code *code = sorter->code;
    LLVMValueRef first =
        loop_begin(code, local_get(code, next), sorter->count, sorter->lanes.count);
    LLVMValueRef end = int_offset(code, first, sorter->lanes.count);
    LLVMValueRef keys = load_lanes(code, DTYPE_I64, at(code, sorter->items, first), sorter->lanes);
    branch_begin(code, lanes_any(code, int_less(code, keys, worst)));
    LLVMValueRef index = loop_begin(code, first, int_min(code, end, sorter->count), 1);
    LLVMValueRef key = word(code, sorter->items, index);
    LLVMValueRef place = local_get(code, filled);
    put_item(sorter, sorter->items, place, key, index);
    LLVMValueRef is_taken = LLVMBuildZExt(code->builder, int_less(code, key, worst), code->i64, "");
    local_set(code, filled, int_add(code, place, is_taken));
    loop_end(code);
    branch_end(code);
    local_set(code, next, end);
    loop_end_while(code, int_less(code, local_get(code, filled), capacity));
}

/* (memory, count, limit). The first array of `memory` holds `count` keys. Gives the address of
 * their positions, in stable order. Only the first `limit` of those are there; it is at least 1,
 * unless there are no keys. */
static void emit_order_keys(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef limit = parameters[2];
    Sorter sorter = {code,
                     parameters[0],
                     parameters[1],
                     int_offset(code, parameters[1], ORDERING_PADDING),
                     {register_lanes(code, DTYPE_I64), NULL}};
    LLVMValueRef capacity =
        int_max(code, int_add(code, limit, limit), code_int(code, SMALLEST_BUFFER));
    LLVMValueRef start = int_min(code, sorter.count, capacity);
    LLVMValueRef first = loop_begin(code, code_int(code, 0), start, sorter.lanes.count);
    store_lanes(code, DTYPE_I64, at(code, positions_of(&sorter, sorter.items), first), sorter.lanes,
                int_add(code, first, lanes_iota(code, sorter.lanes.count)));
    loop_end(code);

    LLVMValueRef next = local_create(code, start);
    LLVMValueRef filled = local_create(code, start);
    LLVMValueRef result = local_create(code, sorter.items);
    loop_count(code, code_int(code, INT64_MAX));
    LLVMValueRef sorted =
        call_routine(code, code->pointer, "sort_items", emit_sort_items, NULL,
                     ARGUMENTS(sorter.items, local_get(code, filled), sorter.stride));
    local_set(code, result, sorted);
    LLVMValueRef has_more = int_less(code, local_get(code, next), sorter.count);
    branch_begin(code, has_more);
    LLVMValueRef index = loop_count(code, limit);
    move_item(&sorter, sorted, index, sorter.items, index);
    loop_end(code);
    local_set(code, filled, limit);
    fill_buffer(&sorter, word(code, sorter.items, int_offset(code, limit, -1)), capacity, next,
                filled);
    branch_end(code);
    loop_end_while(code, has_more);
    LLVMBuildRet(code->builder, positions_of(&sorter, local_get(code, result)));
    code_keep_selects(code);
}

/* Negative floats order against their bits, -0 equals 0, and NaN comes last. */
static LLVMValueRef float_key(Code *code, DType dtype, LLVMValueRef value) {
    LLVMBuilderRef builder = code->builder;
    int lanes = lane_count(value);
    DType whole = dtype == DTYPE_F32 ? DTYPE_I32 : DTYPE_I64;
    LLVMValueRef largest = lanes_constant(code, whole, identity_bits(PRIM_min, whole), lanes);
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, LLVMTypeOf(largest), "");
    LLVMValueRef magnitude = int_and(code, bits, largest);
    LLVMValueRef key = code_select(code, int_equal(code, bits, magnitude), magnitude,
                                   LLVMBuildNeg(builder, magnitude, ""));
    return code_select(code, LLVMBuildFCmp(builder, LLVMRealUNO, value, value, ""), largest, key);
}

static LLVMValueRef sort_key(Code *code, DType dtype, LLVMValueRef value) {
    int lanes = lane_count(value);
    if (dtype == DTYPE_U64)
        return int_binary(code, LLVMXor, value, code_int(code, INT64_MIN));
    bool is_float = dtype_is_float(dtype);
    return LLVMBuildIntCast2(code->builder, is_float ? float_key(code, dtype, value) : value,
                             lanes_type(code, DTYPE_I64, lanes), is_float || dtype_is_signed(dtype),
                             "");
}

void emit_sort(Kernel *kernel, const Node *sort, const Expression *store, Loop loop) {
    Code *code = kernel->code;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef count = int_max(code, kernel_size(kernel, loop.extent), zero);
    int lanes =
        choose_width(kernel->pool, (ExpressionVector){store->operands, 1, 1}, loop, false).lanes;
    Lanes whole = {lanes < ORDERING_PADDING ? lanes : ORDERING_PADDING, NULL};
    Width width = {whole.count, whole.count};
    for (KernelLoop part = kernel_loop(kernel, loop, width, (Span){zero, count});
         kernel_loop_next(&part);) {
        LLVMValueRef key =
            sort_key(code, store->dtype, emit_expression(kernel, store->operands[0]));
        if (node_int(sort, ATTR_descending))
            key = LLVMBuildNot(code->builder, key, "");
        store_lanes(code, DTYPE_I64, code_element(code, DTYPE_I64, kernel->scratch, part.first),
                    whole, key);
    }

    LLVMValueRef limit = count;
    if (node_find(sort, ATTR_count))
        limit = int_min(code, count, code_int(code, node_int(sort, ATTR_count)));
    LLVMValueRef positions = call_routine(code, code->pointer, "order_keys", emit_order_keys, NULL,
                                          ARGUMENTS(kernel->scratch, count, limit));
    for (KernelLoop part = kernel_loop(kernel, loop, (Width){1, 1}, (Span){zero, limit});
         kernel_loop_next(&part);)
        emit_store(kernel, DTYPE_I64, kernel->outputs[0], store->position, NULL, store->inductions,
                   load_word(code, code_element(code, DTYPE_I64, positions, part.first), 0));
}
