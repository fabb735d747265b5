#include <llvm/Config/llvm-config.h>

#include "codegen/builder/memory.h"
#include "optimize/loops/cost_model.h"
#include "support/memory.h"

LLVMTypeRef element_type(LLVMContextRef context, DType dtype) {
    switch (dtype) {
    case DTYPE_BOOL:
        return LLVMInt1TypeInContext(context);
    case DTYPE_F32:
        return LLVMFloatTypeInContext(context);
    case DTYPE_F64:
        return LLVMDoubleTypeInContext(context);
    default:
        return LLVMIntTypeInContext(context, 8 * dtype_size(dtype));
    }
}

LLVMTypeRef lanes_type(const Code *code, DType dtype, int count) {
    LLVMTypeRef element = element_type(code->context, dtype);
    return count == 1 ? element : LLVMVectorType(element, count);
}

int register_lanes(const Code *code, DType dtype) {
    return code->target->vector_bytes / (int)dtype_size(dtype);
}

int lane_count(LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMValueRef code_splat(Code *code, LLVMValueRef value, int lanes) {
    if (lanes == 1 || lane_count(value) > 1)
        return value;
    LLVMValueRef nothing = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
    LLVMValueRef first =
        LLVMBuildInsertElement(code->builder, nothing, value, code_int(code, 0), "");
    return LLVMBuildShuffleVector(code->builder, first, nothing,
                                  LLVMConstNull(LLVMVectorType(code->i32, lanes)), "");
}

LLVMValueRef splat_like(Code *code, LLVMValueRef value, LLVMValueRef model) {
    return code_splat(code, value, lane_count(model));
}

LLVMValueRef lanes_constant(Code *code, DType dtype, uint64_t bits, int count) {
    LLVMTypeRef type = element_type(code->context, dtype);
    unsigned width = dtype == DTYPE_BOOL ? 1 : 8 * dtype_size(dtype);
    LLVMValueRef integer = LLVMConstInt(LLVMIntTypeInContext(code->context, width), bits, false);
    return code_splat(code, LLVMConstBitCast(integer, type), count);
}

static LLVMValueRef progression(const Code *code, LLVMTypeRef type, int first, int step,
                                int count) {
    LLVMValueRef *items = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        items[i] = LLVMConstInt(type, (uint64_t)(first + (int64_t)i * step), true);
    return LLVMConstVector(items, count);
}

LLVMValueRef lanes_iota(const Code *code, int count) {
    return progression(code, code->i64, 0, 1, count);
}

LLVMValueRef lanes_shuffle(Code *code, LLVMValueRef a, LLVMValueRef b, const int *picks,
                           int count) {
    LLVMValueRef *mask = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        mask[i] = code_i32(code, picks[i]);
    return LLVMBuildShuffleVector(code->builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                  LLVMConstVector(mask, count), "");
}

LLVMValueRef lanes_select(Code *code, LLVMValueRef vector, int first, int step, int count) {
    if (count == 1)
        return LLVMBuildExtractElement(code->builder, vector, code_int(code, first), "");
    return LLVMBuildShuffleVector(code->builder, vector, LLVMGetPoison(LLVMTypeOf(vector)),
                                  progression(code, code->i32, first, step, count), "");
}

/* `room` is a power of two. */
static LLVMValueRef concatenate(Code *code, const LLVMValueRef *vectors, int count, int room) {
    if (room == 1)
        return vectors[0];
    int half = room / 2;
    LLVMValueRef low = concatenate(code, vectors, count < half ? count : half, half);
    LLVMValueRef high = count > half ? concatenate(code, vectors + half, count - half, half)
                                     : LLVMGetPoison(LLVMTypeOf(low));
    return LLVMBuildShuffleVector(code->builder, low, high,
                                  progression(code, code->i32, 0, 1, 2 * lane_count(low)), "");
}

LLVMValueRef lanes_concatenate(Code *code, const LLVMValueRef *vectors, int count) {
    int room = 1;
    while (room < count)
        room *= 2;
    return concatenate(code, vectors, count, room);
}

LLVMValueRef lanes_interleave(Code *code, const LLVMValueRef *vectors, int count) {
    int lanes = lane_count(vectors[0]);
    int total = lanes * count;
    int *picks = NEW_ARRAY(code->arena, int, total);
    for (int i = 0; i < total; i++)
        picks[i] = i % count * lanes + i / count;
    return lanes_shuffle(code, lanes_concatenate(code, vectors, count), NULL, picks, total);
}

/* Transposes each square of `side` by `side` items, where an item is `unit` lanes and the square's
 * vectors are `unit` apart. Interleaving its two halves, once for each bit of the side, does that.
 */
static void transpose_items(Code *code, LLVMValueRef *vectors, int side, int unit) {
    int count = lane_count(vectors[0]);
    int period = side * unit;
    int *picks = NEW_ARRAY(code->arena, int, count);
    for (int round = 1; round < side; round *= 2) {
        LLVMValueRef *before = COPY_ARRAY(code->arena, LLVMValueRef, vectors, count);
        for (int i = 0; i < count; i++) {
            int row = i % period / unit;
            for (int lane = 0; lane < count; lane++) {
                int item = lane % period / unit;
                picks[lane] =
                    lane + (item / 2 + row % 2 * side / 2 - item) * unit + item % 2 * count;
            }
            int source = i + (row / 2 - row) * unit;
            vectors[i] =
                lanes_shuffle(code, before[source], before[source + period / 2], picks, count);
        }
    }
}

/* Shuffles are cheapest within 16 bytes, and between whole groups of that size. */
void lanes_transpose(Code *code, DType dtype, LLVMValueRef *vectors) {
    int count = lane_count(vectors[0]);
    int group = 16 / (int)dtype_size(dtype) < count ? 16 / (int)dtype_size(dtype) : count;
    transpose_items(code, vectors, count / group, group);
    transpose_items(code, vectors, group, 1);
}

Lanes lanes_first(Code *code, int count, LLVMValueRef active) {
    if (count == 1 || (LLVMIsAConstantInt(active) && LLVMConstIntGetSExtValue(active) >= count))
        return (Lanes){count, NULL};
    active =
        LLVMBuildTrunc(code->builder, int_min(code, active, code_int(code, count)), code->i32, "");
    LLVMValueRef numbers = progression(code, code->i32, 0, 1, count);
    return (Lanes){count, int_less(code, numbers, active)};
}

LLVMValueRef lanes_any(Code *code, LLVMValueRef mask) {
    LLVMTypeRef bits = LLVMIntTypeInContext(code->context, lane_count(mask));
    return LLVMBuildIsNotNull(code->builder, LLVMBuildBitCast(code->builder, mask, bits, ""), "");
}

/* A bool is a bit in a register and a byte in memory. */
static LLVMTypeRef memory_type(const Code *code, DType dtype, int count) {
    return lanes_type(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, count);
}

static LLVMValueRef from_memory(Code *code, DType dtype, LLVMValueRef value) {
    return dtype == DTYPE_BOOL ? LLVMBuildIsNotNull(code->builder, value, "") : value;
}

static LLVMValueRef to_memory(Code *code, DType dtype, LLVMValueRef value, int count) {
    value = code_splat(code, value, count);
    return dtype == DTYPE_BOOL
               ? LLVMBuildZExt(code->builder, value, memory_type(code, dtype, count), "")
               : value;
}

static LLVMValueRef mask_of(Code *code, Lanes lanes) {
    return lanes.mask ? lanes.mask : LLVMConstAllOnes(lanes_type(code, DTYPE_BOOL, lanes.count));
}

/* The alignment is an argument after the address, or from LLVM 22 on an attribute of it. */
static LLVMValueRef call_masked(Code *code, const char *intrinsic, DType dtype, int lanes,
                                LLVMValueRef *arguments, unsigned address) {
    LLVMTypeRef types[] = {memory_type(code, dtype, lanes), LLVMTypeOf(arguments[address])};
#if LLVM_VERSION_MAJOR >= 22
    LLVMValueRef call = code_intrinsic(code, intrinsic, types, 2, arguments, 3);
    LLVMSetInstrParamAlignment(call, address + 1, dtype_size(dtype));
    return call;
#else
    LLVMValueRef all[4];
    for (unsigned i = 0; i < 3; i++)
        all[i + (i > address)] = arguments[i];
    all[address + 1] = code_i32(code, dtype_size(dtype));
    return code_intrinsic(code, intrinsic, types, 2, all, COUNT_OF(all));
#endif
}

static LLVMValueRef load_masked(Code *code, const char *intrinsic, DType dtype,
                                LLVMValueRef address, Lanes lanes) {
    LLVMValueRef arguments[] = {address, mask_of(code, lanes),
                                LLVMConstNull(memory_type(code, dtype, lanes.count))};
    return from_memory(code, dtype, call_masked(code, intrinsic, dtype, lanes.count, arguments, 0));
}

static void store_masked(Code *code, const char *intrinsic, DType dtype, LLVMValueRef address,
                         Lanes lanes, LLVMValueRef value) {
    LLVMValueRef arguments[] = {to_memory(code, dtype, value, lanes.count), address,
                                mask_of(code, lanes)};
    call_masked(code, intrinsic, dtype, lanes.count, arguments, 1);
}

/* By AVX2's own instruction. LLVM 19 may turn its generic masked load into a plain one, which reads
 * out of bounds, when it finds late that the mask is all false. */
static LLVMValueRef load_masked_avx2(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes) {
    enum { VECTOR_BYTES = 32 };
    static const char *const names[2][2] = {
        {"llvm.x86.avx.maskload.ps", "llvm.x86.avx.maskload.ps.256"},
        {"llvm.x86.avx.maskload.pd", "llvm.x86.avx.maskload.pd.256"}};
    int size = (int)dtype_size(dtype);
    int count = lanes.count * size < VECTOR_BYTES ? lanes.count : VECTOR_BYTES / size;
    LLVMTypeRef words = lanes_type(code, size == 4 ? DTYPE_I32 : DTYPE_I64, count);
    LLVMValueRef *parts = NEW_ARRAY(code->arena, LLVMValueRef, lanes.count / count);
    for (int first = 0; first < lanes.count; first += count) {
        LLVMValueRef mask = lanes_select(code, lanes.mask, first, 1, count);
        LLVMValueRef arguments[] = {code_advance(code, dtype, pointer, first),
                                    LLVMBuildSExt(code->builder, mask, words, "")};
        parts[first / count] = code_intrinsic(code, names[size == 8][count * size == VECTOR_BYTES],
                                              NULL, 0, arguments, COUNT_OF(arguments));
    }
    return LLVMBuildBitCast(code->builder, lanes_concatenate(code, parts, lanes.count / count),
                            memory_type(code, dtype, lanes.count), "");
}

/* How many lanes a constant mask has, if they are the first; or else 0. */
static int leading_lanes(Lanes lanes) {
    int count = 0;
    for (int i = 0; LLVMIsConstant(lanes.mask) && i < lanes.count; i++) {
        LLVMValueRef bit = LLVMGetAggregateElement(lanes.mask, (unsigned)i);
        if (!bit || !LLVMIsAConstantInt(bit) || (!LLVMIsNull(bit) && count++ != i))
            return 0;
    }
    return count;
}

/* In the pieces that store_lanes writes, since a load that spans two stores must wait for both. */
static LLVMValueRef load_leading(Code *code, DType dtype, LLVMValueRef pointer, int count,
                                 int leading) {
    int half = count / 2;
    if (leading <= 0)
        return lanes_constant(code, dtype, 0, count);
    if (leading >= count)
        return load_lanes(code, dtype, pointer, (Lanes){count, NULL});
    LLVMValueRef halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = load_leading(code, dtype, code_advance(code, dtype, pointer, i * half), half,
                                 leading - i * half);
    return lanes_concatenate(code, halves, 2);
}

LLVMValueRef load_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes) {
    int leading = lanes.mask && code->target->level < 4 ? leading_lanes(lanes) : 0;
    if (leading && leading * dtype_size(dtype) % 16 == 0 && !(lanes.count & (lanes.count - 1)))
        return load_leading(code, dtype, pointer, lanes.count, leading);
    if (lanes.mask && !LLVMIsConstant(lanes.mask) && code->target->level == 3 &&
        has_masked_loads(code->target, dtype) && lanes.count * dtype_size(dtype) >= 16)
        return load_masked_avx2(code, dtype, pointer, lanes);
    if (lanes.mask)
        return load_masked(code, "llvm.masked.load", dtype, pointer, lanes);
    LLVMValueRef load =
        LLVMBuildLoad2(code->builder, memory_type(code, dtype, lanes.count), pointer, "");
    LLVMSetAlignment(load, dtype_size(dtype));
    return from_memory(code, dtype, load);
}

void store_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes, LLVMValueRef value) {
    /* Only AVX-512 has a masked store that is quick on all CPUs. */
    int leading = lanes.mask && code->target->level < 4 ? leading_lanes(lanes) : 0;
    for (int first = 0; first < leading;) {
        int count = 1 << (31 - __builtin_clz((unsigned)(leading - first)));
        LLVMValueRef all = code_splat(code, value, lanes.count);
        store_lanes(code, dtype, code_advance(code, dtype, pointer, first), (Lanes){count, NULL},
                    lanes_select(code, all, first, 1, count));
        first += count;
    }
    if (leading)
        return;
    if (lanes.mask) {
        store_masked(code, "llvm.masked.store", dtype, pointer, lanes, value);
        return;
    }
    value = to_memory(code, dtype, value, lanes.count);
    LLVMSetAlignment(LLVMBuildStore(code->builder, value, pointer), dtype_size(dtype));
}

/* Without AVX-512, LLVM branches on each lane of such a mask, which is slow to compile. Lean code
 * gives idle lanes a harmless address instead, though that runs up to half as long again. */
static bool redirects_idle_lanes(const Code *code, Lanes lanes) {
    return code->is_lean && lanes.mask && !LLVMIsConstant(lanes.mask) && code->target->level < 4;
}

LLVMValueRef load_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes) {
    if (redirects_idle_lanes(code, lanes)) {
        LLVMValueRef zero = code_data(code, "zero", &(int64_t){0}, sizeof(int64_t));
        pointers = LLVMBuildSelect(code->builder, lanes.mask, pointers,
                                   code_splat(code, zero, lanes.count), "");
        lanes.mask = NULL;
    }
    return load_masked(code, "llvm.masked.gather", dtype, pointers, lanes);
}

void store_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes,
                     LLVMValueRef value) {
    if (redirects_idle_lanes(code, lanes)) {
        LLVMValueRef dummy = code_splat(code, code_local(code, code->i64), lanes.count);
        pointers = LLVMBuildSelect(code->builder, lanes.mask, pointers, dummy, "");
        lanes.mask = NULL;
    }
    store_masked(code, "llvm.masked.scatter", dtype, pointers, lanes, value);
}

static LLVMValueRef strided_pointers(Code *code, DType dtype, LLVMValueRef pointer,
                                     LLVMValueRef stride, int count) {
    return code_step(code, dtype, pointer, lanes_iota(code, count), stride);
}

static LLVMValueRef reversed(Code *code, LLVMValueRef vector) {
    if (!vector)
        return NULL;
    int count = lane_count(vector);
    return lanes_select(code, vector, count - 1, -1, count);
}

/* Picks from whole vectors. The last is moved back, so that it ends at the last element wanted. */
static LLVMValueRef load_shuffled(Code *code, DType dtype, LLVMValueRef pointer, int stride,
                                  int count) {
    LLVMValueRef parts[LONGEST_SHUFFLED_STRIDE];
    int last = (stride - 1) * count;
    for (int i = 0; i < stride; i++) {
        int first = i * count - (i == stride - 1 ? stride - 1 : 0);
        LLVMValueRef address = code_advance(code, dtype, pointer, first);
        parts[i] =
            load_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, address, (Lanes){count, NULL});
    }
    int *picks = NEW_ARRAY(code->arena, int, count);
    for (int i = 0; i < count; i++)
        picks[i] = i * stride + (i * stride >= last ? stride - 1 : 0);
    return from_memory(
        code, dtype,
        lanes_shuffle(code, lanes_concatenate(code, parts, stride), NULL, picks, count));
}

/* The same under a mask, which is spread out so that no other element is read. */
static LLVMValueRef load_spread(Code *code, DType dtype, LLVMValueRef pointer, int stride,
                                Lanes lanes) {
    int count = lanes.count;
    LLVMValueRef parts[LONGEST_SHUFFLED_STRIDE];
    int *picks = NEW_ARRAY(code->arena, int, count);
    for (int i = 0; i < stride; i++) {
        for (int lane = 0, place = i * count; lane < count; lane++, place++)
            picks[lane] = place % stride ? count : place / stride;
        LLVMValueRef mask =
            lanes_shuffle(code, lanes.mask, LLVMConstNull(LLVMTypeOf(lanes.mask)), picks, count);
        LLVMValueRef address = code_advance(code, dtype, pointer, i * count);
        parts[i] = load_lanes(code, dtype, address, (Lanes){count, mask});
    }
    return lanes_select(code, lanes_concatenate(code, parts, stride), 0, stride, count);
}

static int64_t known_stride(LLVMValueRef stride) {
    return LLVMIsAConstantInt(stride) ? LLVMConstIntGetSExtValue(stride) : INT64_MAX;
}

LLVMValueRef load_strided(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef stride,
                          Lanes lanes) {
    int64_t known = known_stride(stride);
    if (known == 1 || lanes.count == 1)
        return load_lanes(code, dtype, pointer, lanes);
    if (known == -1) {
        pointer = code_advance(code, dtype, pointer, 1 - lanes.count);
        lanes.mask = reversed(code, lanes.mask);
        return reversed(code, load_lanes(code, dtype, pointer, lanes));
    }
    bool is_short = known > 1 && known <= LONGEST_SHUFFLED_STRIDE && known <= lanes.count;
    if (lanes.mask && is_short && has_masked_loads(code->target, dtype))
        return load_spread(code, dtype, pointer, (int)known, lanes);
    if (lanes.mask)
        return load_scattered(code, dtype,
                              strided_pointers(code, dtype, pointer, stride, lanes.count), lanes);
    if (is_short)
        return load_shuffled(code, dtype, pointer, (int)known, lanes.count);
    LLVMValueRef vector = LLVMGetPoison(memory_type(code, dtype, lanes.count));
    for (int i = 0; i < lanes.count; i++) {
        LLVMValueRef element =
            load_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, pointer, ONE_LANE);
        vector = LLVMBuildInsertElement(code->builder, vector, element, code_int(code, i), "");
        pointer = code_element(code, dtype, pointer, stride);
    }
    return from_memory(code, dtype, vector);
}

void store_strided(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef stride, Lanes lanes,
                   LLVMValueRef value) {
    int64_t known = known_stride(stride);
    if (known == 1 || lanes.count == 1) {
        store_lanes(code, dtype, pointer, lanes, value);
    } else if (lanes.mask) {
        store_scattered(code, dtype, strided_pointers(code, dtype, pointer, stride, lanes.count),
                        lanes, value);
    } else {
        value = to_memory(code, dtype, value, lanes.count);
        for (int i = 0; i < lanes.count; i++) {
            store_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, pointer, ONE_LANE,
                        lanes_select(code, value, i, 1, 1));
            pointer = code_element(code, dtype, pointer, stride);
        }
    }
}

VectorLoop vector_loop(Code *code, LLVMValueRef count, int lanes, bool is_ragged) {
    return (VectorLoop){
        .code = code, .count = count, .plain = lanes, .wide = lanes, .is_ragged = is_ragged};
}

static LLVMValueRef round_down(Code *code, LLVMValueRef count, int power_of_two) {
    return int_and(code, count, code_int(code, -power_of_two));
}

bool vector_loop_next(VectorLoop *part) {
    enum { WIDE_PASS = 1, PLAIN_PASS, MASKED_PASS };
    Code *code = part->code;
    bool has_wide = part->wide > part->plain;
    if (part->pass)
        loop_end(code);
    part->pass += part->pass == 0 && !has_wide ? 2 : 1;
    int last = part->is_ragged                 ? MASKED_PASS
               : has_wide && part->is_all_wide ? WIDE_PASS
                                               : PLAIN_PASS;
    if (part->pass > last)
        return false;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef wide = has_wide ? round_down(code, part->count, part->wide) : zero;
    LLVMValueRef whole = part->is_ragged ? round_down(code, part->count, part->plain) : part->count;
    if (part->pass == WIDE_PASS) {
        part->lanes = (Lanes){part->wide, NULL};
        part->first = loop_begin(code, zero, wide, part->wide);
    } else if (part->pass == PLAIN_PASS) {
        part->lanes = (Lanes){part->plain, NULL};
        part->first = loop_begin(code, wide, whole, part->plain);
    } else {
        part->lanes = lanes_first(code, part->plain, int_sub(code, part->count, whole));
        part->first = whole;
        loop_count(code,
                   LLVMBuildZExt(code->builder, int_less(code, whole, part->count), code->i64, ""));
    }
    return true;
}
