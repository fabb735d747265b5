/* Sorting a row. Each element becomes an item: an unsigned key that orders as the element does, and
 * its position. One merge sort for the whole module, with no branch on the data, orders the items.
 */
#include "codegen/kernel/evaluator.h"
#include "codegen/kernel/nest.h"

static LLVMValueRef item_at(Code *code, LLVMValueRef items, LLVMValueRef index) {
    return LLVMBuildGEP2(code->builder, LLVMArrayType2(code->i64, 2), items, &index, 1, "");
}

static LLVMValueRef local_with(Code *code, LLVMValueRef value) {
    LLVMValueRef local = code_local(code, LLVMTypeOf(value));
    LLVMBuildStore(code->builder, value, local);
    return local;
}

static LLVMValueRef read_local(Code *code, LLVMValueRef local) {
    return LLVMBuildLoad2(code->builder, LLVMGetAllocatedType(local), local, "");
}

/* Merges the runs [start, middle) and [middle, end). A tie goes to the first, so it is stable. */
static void merge_runs(Code *code, LLVMValueRef from, LLVMValueRef to, LLVMValueRef start,
                       LLVMValueRef middle, LLVMValueRef end) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef last = LLVMBuildSub(builder, end, code_int(code, 1), "");
    LLVMValueRef cursor = local_with(code, start);
    LLVMValueRef place = loop_begin(code, start, end, 1);
    LLVMValueRef left = read_local(code, cursor);
    LLVMValueRef right = LLVMBuildAdd(builder, middle, LLVMBuildSub(builder, place, left, ""), "");
    LLVMValueRef left_item = item_at(code, from, left);
    LLVMValueRef right_item = item_at(code, from, code_min(code, right, last));
    LLVMValueRef in_order =
        LLVMBuildICmp(builder, LLVMIntULE, code_load_word(code, code->i64, left_item, 0),
                      code_load_word(code, code->i64, right_item, 0), "");
    LLVMValueRef takes_left = LLVMBuildAnd(
        builder, LLVMBuildICmp(builder, LLVMIntSLT, left, middle, ""),
        LLVMBuildOr(builder, LLVMBuildICmp(builder, LLVMIntSGT, right, last, ""), in_order, ""),
        "");
    LLVMValueRef taken = LLVMBuildSelect(builder, takes_left, left_item, right_item, "");
    Lanes pair = {2, NULL};
    store_lanes(code, DTYPE_I64, item_at(code, to, place), pair,
                load_lanes(code, DTYPE_I64, taken, pair));
    LLVMBuildStore(
        builder, LLVMBuildAdd(builder, left, LLVMBuildZExt(builder, takes_left, code->i64, ""), ""),
        cursor);
    loop_end(code);
}

/* `ptr sort_items(ptr items, i64 count)`, with room for as many again after the items. It returns
 * the half that is sorted. */
static LLVMValueRef sort_function(const Code *caller, LLVMTypeRef type) {
    LLVMValueRef function = LLVMGetNamedFunction(caller->module, "sort_items");
    if (function)
        return function;
    Code *code = code_create(caller->arena, caller->module, caller->target, "sort_items", type);
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef items = LLVMGetParam(code->function, 0);
    LLVMValueRef count = code_max(code, LLVMGetParam(code->function, 1), code_int(code, 1));
    LLVMValueRef last = LLVMBuildSub(builder, count, code_int(code, 1), "");
    LLVMValueRef arguments[] = {last, emit_bits(code, DTYPE_BOOL, 0, 1)};
    LLVMValueRef rounds =
        LLVMBuildSub(builder, code_int(code, 64),
                     code_intrinsic(code, "llvm.ctlz", &code->i64, 1, arguments, 2), "");
    LLVMValueRef halves[] = {local_with(code, items),
                             local_with(code, item_at(code, items, count))};

    LLVMValueRef round = loop_begin(code, code_int(code, 0), rounds, 1);
    LLVMValueRef from = read_local(code, halves[0]);
    LLVMValueRef to = read_local(code, halves[1]);
    LLVMValueRef run = LLVMBuildShl(builder, code_int(code, 1), round, "");
    LLVMValueRef runs =
        LLVMBuildAdd(builder, LLVMBuildLShr(builder, last, round, ""), code_int(code, 1), "");
    LLVMValueRef start =
        LLVMBuildShl(builder, loop_begin(code, code_int(code, 0), runs, 2), round, "");
    LLVMValueRef middle = code_min(code, LLVMBuildAdd(builder, start, run, ""), count);
    merge_runs(code, from, to, start, middle,
               code_min(code, LLVMBuildAdd(builder, middle, run, ""), count));
    loop_end(code);
    LLVMBuildStore(builder, to, halves[0]);
    LLVMBuildStore(builder, from, halves[1]);
    loop_end(code);
    LLVMBuildRet(builder, read_local(code, halves[0]));
    code_keep_selects(code);
    return code->function;
}

static LLVMValueRef sort_key(Code *code, DType dtype, LLVMValueRef value) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef sign = code_int(code, INT64_MIN);
    if (!dtype_is_float(dtype)) {
        value = LLVMBuildIntCast2(builder, value, code->i64, dtype_is_signed(dtype), "");
        return dtype_is_signed(dtype) ? LLVMBuildXor(builder, value, sign, "") : value;
    }
    LLVMTypeRef real = LLVMDoubleTypeInContext(code->context);
    /* The sum turns -0 into 0. */
    value =
        LLVMBuildFAdd(builder, LLVMBuildFPCast(builder, value, real, ""), LLVMConstNull(real), "");
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, code->i64, "");
    LLVMValueRef flips =
        LLVMBuildOr(builder, LLVMBuildAShr(builder, bits, code_int(code, 63), ""), sign, "");
    return LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealUNO, value, value, ""),
                           code_int(code, -1), LLVMBuildXor(builder, bits, flips, ""), "");
}

/* Puts an item among those before `last`, which are in order, and drops the one that was there. */
static void insert_item(Code *code, LLVMValueRef items, LLVMValueRef last, LLVMValueRef key,
                        LLVMValueRef index) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef place = LLVMBuildSub(
        builder, last, loop_begin(code, code_int(code, 0), code_int(code, INT64_MAX), 1), "");
    LLVMValueRef before = LLVMBuildSub(builder, place, code_int(code, 1), "");
    LLVMValueRef other = item_at(code, items, code_max(code, before, code_int(code, 0)));
    LLVMValueRef words[] = {code_load_word(code, code->i64, other, 0),
                            code_load_word(code, code->i64, other, 1)};
    LLVMValueRef moves = LLVMBuildAnd(builder, LLVMBuildIsNotNull(builder, place, ""),
                                      LLVMBuildICmp(builder, LLVMIntUGT, words[0], key, ""), "");
    for (size_t i = 0; i < 2; i++)
        LLVMBuildStore(builder, LLVMBuildSelect(builder, moves, words[i], i ? index : key, ""),
                       code_word(code, item_at(code, items, place), i));
    loop_end_while(code, moves);
}

/* Keeps the first `limit` items in order. Most elements are turned away by one comparison. */
static void offer_item(Code *code, LLVMValueRef items, int64_t limit, LLVMValueRef key,
                       LLVMValueRef index) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef last = code_min(code, index, code_int(code, limit - 1));
    LLVMValueRef worst = code_load_word(code, code->i64, item_at(code, items, last), 0);
    LLVMValueRef has_room = LLVMBuildICmp(builder, LLVMIntEQ, last, index, "");
    branch_begin(code, LLVMBuildOr(builder, has_room,
                                   LLVMBuildICmp(builder, LLVMIntULT, key, worst, ""), ""));
    insert_item(code, items, last, key, index);
    branch_end(code);
}

void emit_sort(Kernel *kernel, const Node *sort, const Step *store, Loop loop) {
    Code *code = kernel->code;
    int64_t limit = node_find(sort, ATTR_count) ? node_int(sort, ATTR_count) : 0;
    LLVMValueRef items = kernel->scratch;
    LLVMValueRef count = kernel_size(kernel, loop.extent);
    LLVMValueRef index = loop_begin(code, code_int(code, 0), count, 1);
    set_loop(kernel, loop, index, (Lanes){1, NULL});
    LLVMValueRef key = sort_key(code, store->dtype, emit_step(kernel, store->operands[0]));
    if (node_int(sort, ATTR_descending))
        key = LLVMBuildNot(code->builder, key, "");
    if (limit) {
        offer_item(code, items, limit, key, index);
    } else {
        LLVMBuildStore(code->builder, key, item_at(code, items, index));
        LLVMBuildStore(code->builder, index, code_word(code, item_at(code, items, index), 1));
    }
    loop_end(code);

    LLVMTypeRef type =
        LLVMFunctionType(code->pointer, (LLVMTypeRef[]){code->pointer, code->i64}, 2, false);
    if (limit)
        count = code_min(code, count, code_int(code, limit));
    else
        items = LLVMBuildCall2(code->builder, type, sort_function(code, type),
                               (LLVMValueRef[]){items, count}, 2, "");

    index = loop_begin(code, code_int(code, 0), count, 1);
    set_loop(kernel, loop, index, (Lanes){1, NULL});
    emit_store(kernel, DTYPE_I64, kernel->outputs[0], store->position, NULL, store->counters,
               code_load_word(code, code->i64, item_at(code, items, index), 1));
    loop_end(code);
}
