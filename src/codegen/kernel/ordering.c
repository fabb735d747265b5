/* Few keys are ranked by comparing all pairs, and more by a radix sort, so neither branches on the
 * data. To find only the first few, keys pass a threshold into a buffer, which is sorted and cut
 * back whenever it fills.
 *
 * Items are an array of keys and, `stride` words on, one of positions. */
#include "codegen/kernel/ordering.h"

#include "support/memory.h"

enum { MOST_RANKED = 64, SMALLEST_BUFFER = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    Code *code;
    LLVMBuilderRef builder;
    LLVMValueRef items;
    LLVMValueRef count;
    LLVMValueRef stride;
    Lanes lanes;
} Routine;

static LLVMTypeRef routine_type(const Code *code) {
    LLVMTypeRef parameters[] = {code->pointer, code->i64, code->i64};
    return LLVMFunctionType(code->pointer, parameters, COUNT_OF(parameters), false);
}

static Routine begin_routine(const Code *caller, const char *name) {
    Code *code =
        code_create(caller->arena, caller->module, caller->target, name, routine_type(caller));
    return (Routine){code,
                     code->builder,
                     LLVMGetParam(code->function, 0),
                     LLVMGetParam(code->function, 1),
                     LLVMGetParam(code->function, 2),
                     {code->target->vector_bytes / (int)sizeof(int64_t), NULL}};
}

static LLVMValueRef end_routine(const Routine *routine, LLVMValueRef result) {
    LLVMBuildRet(routine->builder, result);
    code_keep_selects(routine->code);
    return routine->code->function;
}

static LLVMValueRef call_routine(Code *code, LLVMValueRef function, LLVMValueRef items,
                                 LLVMValueRef count, LLVMValueRef last) {
    return LLVMBuildCall2(code->builder, routine_type(code), function,
                          (LLVMValueRef[]){items, count, last}, 3, "");
}

static LLVMValueRef variable(const Routine *routine, LLVMValueRef value) {
    LLVMValueRef local = code_local(routine->code, LLVMTypeOf(value));
    LLVMBuildStore(routine->builder, value, local);
    return local;
}

static LLVMValueRef value_of(const Routine *routine, LLVMValueRef local) {
    return LLVMBuildLoad2(routine->builder, LLVMGetAllocatedType(local), local, "");
}

static LLVMValueRef at(const Routine *routine, LLVMValueRef words, LLVMValueRef index) {
    return code_element(routine->code, DTYPE_I64, words, index);
}

static LLVMValueRef word(const Routine *routine, LLVMValueRef words, LLVMValueRef index) {
    return LLVMBuildLoad2(routine->builder, routine->code->i64, at(routine, words, index), "");
}

static LLVMValueRef plus(const Routine *routine, LLVMValueRef a, int64_t b) {
    return LLVMBuildAdd(routine->builder, a, code_int(routine->code, b), "");
}

static LLVMValueRef is_less(const Routine *routine, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(routine->builder, LLVMIntSLT, code_splat(routine->code, a, lane_count(b)),
                         code_splat(routine->code, b, lane_count(a)), "");
}

static LLVMValueRef count_to(const Routine *routine, LLVMValueRef end, int step) {
    return loop_begin(routine->code, code_int(routine->code, 0), end, step);
}

static LLVMValueRef in_lanes(const Routine *routine, LLVMValueRef first) {
    int lanes = routine->lanes.count;
    return LLVMBuildAdd(routine->builder, code_splat(routine->code, first, lanes),
                        lanes_iota(routine->code, lanes), "");
}

static LLVMValueRef positions_of(const Routine *routine, LLVMValueRef items) {
    return at(routine, items, routine->stride);
}

static LLVMValueRef spare_items(const Routine *routine) {
    return positions_of(routine, positions_of(routine, routine->items));
}

static void put_item(const Routine *routine, LLVMValueRef items, LLVMValueRef place,
                     LLVMValueRef key, LLVMValueRef position) {
    LLVMBuildStore(routine->builder, key, at(routine, items, place));
    LLVMBuildStore(routine->builder, position, at(routine, positions_of(routine, items), place));
}

static void move_item(const Routine *routine, LLVMValueRef from, LLVMValueRef index,
                      LLVMValueRef to, LLVMValueRef place) {
    LLVMValueRef key = word(routine, from, index);
    put_item(routine, to, place, key, word(routine, positions_of(routine, from), index));
}

static LLVMValueRef sort_by_ranks(const Routine *routine) {
    Code *code = routine->code;
    LLVMBuilderRef builder = routine->builder;
    int lanes = routine->lanes.count;
    LLVMValueRef first = count_to(routine, routine->count, lanes);
    LLVMValueRef keys =
        load_lanes(code, DTYPE_I64, at(routine, routine->items, first), routine->lanes);
    LLVMValueRef places = in_lanes(routine, first);
    LLVMValueRef ranks = variable(routine, LLVMConstNull(LLVMTypeOf(keys)));

    LLVMValueRef other = count_to(routine, routine->count, 1);
    LLVMValueRef key = code_splat(code, word(routine, routine->items, other), lanes);
    LLVMValueRef wins_tie = LLVMBuildAnd(builder, LLVMBuildICmp(builder, LLVMIntEQ, key, keys, ""),
                                         is_less(routine, other, places), "");
    LLVMValueRef precedes = LLVMBuildOr(builder, is_less(routine, key, keys), wins_tie, "");
    LLVMBuildStore(builder,
                   LLVMBuildAdd(builder, value_of(routine, ranks),
                                LLVMBuildZExt(builder, precedes, LLVMTypeOf(keys), ""), ""),
                   ranks);
    loop_end(code);

    LLVMValueRef found = variable(routine, value_of(routine, ranks));
    LLVMValueRef index =
        loop_begin(code, first, int_min(code, plus(routine, first, lanes), routine->count), 1);
    move_item(routine, routine->items, index, spare_items(routine),
              word(routine, found, LLVMBuildSub(builder, index, first, "")));
    loop_end(code);
    loop_end(code);
    return spare_items(routine);
}

/* How many bits the keys take, once the least is subtracted. */
static LLVMValueRef measure_keys(const Routine *routine, LLVMValueRef *least) {
    Code *code = routine->code;
    LLVMValueRef low = variable(routine, code_int(code, INT64_MAX));
    LLVMValueRef high = variable(routine, code_int(code, INT64_MIN));
    LLVMValueRef key = word(routine, routine->items, count_to(routine, routine->count, 1));
    LLVMBuildStore(routine->builder, int_min(code, value_of(routine, low), key), low);
    LLVMBuildStore(routine->builder, int_max(code, value_of(routine, high), key), high);
    loop_end(code);
    *least = value_of(routine, low);
    LLVMValueRef arguments[] = {LLVMBuildSub(routine->builder, value_of(routine, high), *least, ""),
                                LLVMConstNull(LLVMInt1TypeInContext(code->context))};
    return LLVMBuildSub(routine->builder, code_int(code, 64),
                        code_intrinsic(code, "llvm.ctlz", &code->i64, 1, arguments, 2), "");
}

/* Adds 1 to the tally of the key's digit, and returns what it was. */
static LLVMValueRef tally(const Routine *routine, LLVMValueRef tallies, LLVMValueRef key,
                          LLVMValueRef least, LLVMValueRef shift) {
    LLVMBuilderRef builder = routine->builder;
    LLVMValueRef high = LLVMBuildLShr(builder, LLVMBuildSub(builder, key, least, ""), shift, "");
    LLVMValueRef digit = LLVMBuildAnd(builder, high, code_int(routine->code, DIGITS - 1), "");
    LLVMValueRef old = word(routine, tallies, digit);
    LLVMBuildStore(builder, plus(routine, old, 1), at(routine, tallies, digit));
    return old;
}

static void tallies_to_starts(const Routine *routine, LLVMValueRef tallies) {
    LLVMValueRef total = variable(routine, code_int(routine->code, 0));
    LLVMValueRef digit = count_to(routine, code_int(routine->code, DIGITS), 1);
    LLVMValueRef start = value_of(routine, total);
    LLVMBuildStore(routine->builder,
                   LLVMBuildAdd(routine->builder, start, word(routine, tallies, digit), ""), total);
    LLVMBuildStore(routine->builder, start, at(routine, tallies, digit));
    loop_end(routine->code);
}

static LLVMValueRef sort_by_digits(const Routine *routine) {
    Code *code = routine->code;
    LLVMValueRef tallies = code_local(code, LLVMArrayType2(code->i64, DIGITS));
    LLVMValueRef sides[] = {variable(routine, routine->items),
                            variable(routine, spare_items(routine))};
    LLVMValueRef least;
    LLVMValueRef shift = count_to(routine, measure_keys(routine, &least), DIGIT_BITS);
    LLVMValueRef from = value_of(routine, sides[0]);
    LLVMValueRef to = value_of(routine, sides[1]);
    LLVMBuildMemSet(routine->builder, tallies, LLVMConstNull(code->i8),
                    code_int(code, DIGITS * sizeof(int64_t)), sizeof(int64_t));
    tally(routine, tallies, word(routine, from, count_to(routine, routine->count, 1)), least,
          shift);
    loop_end(code);
    tallies_to_starts(routine, tallies);
    LLVMValueRef index = count_to(routine, routine->count, 1);
    move_item(routine, from, index, to,
              tally(routine, tallies, word(routine, from, index), least, shift));
    loop_end(code);
    LLVMBuildStore(routine->builder, to, sides[0]);
    LLVMBuildStore(routine->builder, from, sides[1]);
    loop_end(code);
    return value_of(routine, sides[0]);
}

/* `ptr sort_items(ptr items, i64 count, i64 stride)` returns where the sorted items are. */
static LLVMValueRef sort_function(const Code *caller) {
    Routine routine = begin_routine(caller, "sort_items");
    Code *code = routine.code;
    LLVMValueRef sorted = code_local(code, code->pointer);
    branch_begin(code, is_less(&routine, code_int(code, MOST_RANKED), routine.count));
    LLVMBuildStore(routine.builder, sort_by_digits(&routine), sorted);
    branch_else(code);
    LLVMBuildStore(routine.builder, sort_by_ranks(&routine), sorted);
    branch_end(code);
    return end_routine(&routine, value_of(&routine, sorted));
}

/* Takes the keys below `worst`, from `next` on, until the buffer has `capacity` items or a few
 * more. The buffer lies over keys that have been read. `next` and `filled` are variables. */
static void fill_buffer(const Routine *routine, LLVMValueRef worst, LLVMValueRef capacity,
                        LLVMValueRef next, LLVMValueRef filled) {
    Code *code = routine->code;
    LLVMValueRef first =
        loop_begin(code, value_of(routine, next), routine->count, routine->lanes.count);
    LLVMValueRef end = plus(routine, first, routine->lanes.count);
    LLVMValueRef keys =
        load_lanes(code, DTYPE_I64, at(routine, routine->items, first), routine->lanes);
    branch_begin(code, lanes_any(code, is_less(routine, keys, worst)));
    LLVMValueRef index = loop_begin(code, first, int_min(code, end, routine->count), 1);
    LLVMValueRef key = word(routine, routine->items, index);
    LLVMValueRef place = value_of(routine, filled);
    put_item(routine, routine->items, place, key, index);
    LLVMValueRef is_taken =
        LLVMBuildZExt(routine->builder, is_less(routine, key, worst), code->i64, "");
    LLVMBuildStore(routine->builder, LLVMBuildAdd(routine->builder, place, is_taken, ""), filled);
    loop_end(code);
    branch_end(code);
    LLVMBuildStore(routine->builder, end, next);
    loop_end_while(code, is_less(routine, value_of(routine, filled), capacity));
}

/* `ptr order_keys(ptr memory, i64 count, i64 limit)` */
static LLVMValueRef order_function(const Code *caller) {
    LLVMValueRef sort = sort_function(caller);
    Routine routine = begin_routine(caller, "order_keys");
    Code *code = routine.code;
    LLVMValueRef limit = routine.stride;
    routine.stride = plus(&routine, routine.count, ORDERING_PADDING);
    LLVMValueRef capacity = int_max(code, LLVMBuildAdd(routine.builder, limit, limit, ""),
                                    code_int(code, SMALLEST_BUFFER));
    LLVMValueRef start = int_min(code, routine.count, capacity);
    LLVMValueRef first = count_to(&routine, start, routine.lanes.count);
    store_lanes(code, DTYPE_I64, at(&routine, positions_of(&routine, routine.items), first),
                routine.lanes, in_lanes(&routine, first));
    loop_end(code);

    LLVMValueRef next = variable(&routine, start);
    LLVMValueRef filled = variable(&routine, start);
    LLVMValueRef result = variable(&routine, routine.items);
    count_to(&routine, code_int(code, INT64_MAX), 1);
    LLVMValueRef sorted =
        call_routine(code, sort, routine.items, value_of(&routine, filled), routine.stride);
    LLVMBuildStore(routine.builder, sorted, result);
    LLVMValueRef has_more = is_less(&routine, value_of(&routine, next), routine.count);
    branch_begin(code, has_more);
    LLVMValueRef index = count_to(&routine, limit, 1);
    move_item(&routine, sorted, index, routine.items, index);
    loop_end(code);
    LLVMBuildStore(routine.builder, limit, filled);
    fill_buffer(&routine, word(&routine, routine.items, plus(&routine, limit, -1)), capacity, next,
                filled);
    branch_end(code);
    loop_end_while(code, has_more);
    return end_routine(&routine, positions_of(&routine, value_of(&routine, result)));
}

LLVMValueRef emit_ordering(Code *code, LLVMValueRef memory, LLVMValueRef count,
                           LLVMValueRef limit) {
    LLVMValueRef function = LLVMGetNamedFunction(code->module, "order_keys");
    return call_routine(code, function ? function : order_function(code), memory, count, limit);
}
