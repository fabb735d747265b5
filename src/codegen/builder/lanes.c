/* Vectors to and from memory. A bool is a bit in a register and a byte in memory. */
#include "codegen/builder/code.h"
#include "optimize/loops/cost_model.h"
#include "support/memory.h"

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

static LLVMValueRef shuffle(Code *code, LLVMValueRef vector, LLVMValueRef picks) {
    return LLVMBuildShuffleVector(code->builder, vector, LLVMGetPoison(LLVMTypeOf(vector)), picks,
                                  "");
}

LLVMValueRef lanes_select(Code *code, LLVMValueRef vector, int first, int step, int count) {
    if (count == 1)
        return LLVMBuildExtractElement(code->builder, vector, code_int(code, first), "");
    return shuffle(code, vector, progression(code, code->i32, first, step, count));
}

/* The vectors end to end, followed by unspecified lanes up to a power of two of them. */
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

static LLVMValueRef join_vectors(Code *code, const LLVMValueRef *vectors, int count) {
    int room = 1;
    while (room < count)
        room *= 2;
    return concatenate(code, vectors, count, room);
}

LLVMValueRef lanes_interleave(Code *code, const LLVMValueRef *vectors, int count) {
    int lanes = lane_count(vectors[0]);
    int total = lanes * count;
    LLVMValueRef *picks = NEW_ARRAY(code->arena, LLVMValueRef, total);
    for (int i = 0; i < total; i++)
        picks[i] = LLVMConstInt(code->i32, i % count * lanes + i / count, false);
    return shuffle(code, join_vectors(code, vectors, count), LLVMConstVector(picks, total));
}

Lanes lanes_first(Code *code, int count, LLVMValueRef active) {
    if (count == 1 || (LLVMIsAConstantInt(active) && LLVMConstIntGetSExtValue(active) >= count))
        return (Lanes){count, NULL};
    active =
        LLVMBuildTrunc(code->builder, int_min(code, active, code_int(code, count)), code->i32, "");
    LLVMValueRef numbers = progression(code, code->i32, 0, 1, count);
    return (Lanes){count, LLVMBuildICmp(code->builder, LLVMIntSLT, numbers,
                                        code_splat(code, active, count), "")};
}

LLVMValueRef lanes_any(Code *code, LLVMValueRef mask) {
    LLVMTypeRef bits = LLVMIntTypeInContext(code->context, lane_count(mask));
    return LLVMBuildIsNotNull(code->builder, LLVMBuildBitCast(code->builder, mask, bits, ""), "");
}

LLVMTypeRef lanes_type(const Code *code, DType dtype, int count) {
    LLVMTypeRef element = element_type(code->context, dtype);
    return count == 1 ? element : LLVMVectorType(element, count);
}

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

static LLVMValueRef load_masked(Code *code, const char *intrinsic, DType dtype,
                                LLVMValueRef address, Lanes lanes) {
    LLVMTypeRef types[] = {memory_type(code, dtype, lanes.count), LLVMTypeOf(address)};
    LLVMValueRef arguments[] = {address, LLVMConstInt(code->i32, dtype_size(dtype), false),
                                mask_of(code, lanes), LLVMConstNull(types[0])};
    return from_memory(code, dtype,
                       code_intrinsic(code, intrinsic, types, 2, arguments, COUNT_OF(arguments)));
}

static void store_masked(Code *code, const char *intrinsic, DType dtype, LLVMValueRef address,
                         Lanes lanes, LLVMValueRef value) {
    LLVMTypeRef types[] = {memory_type(code, dtype, lanes.count), LLVMTypeOf(address)};
    LLVMValueRef arguments[] = {to_memory(code, dtype, value, lanes.count), address,
                                LLVMConstInt(code->i32, dtype_size(dtype), false),
                                mask_of(code, lanes)};
    code_intrinsic(code, intrinsic, types, 2, arguments, COUNT_OF(arguments));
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
        LLVMValueRef arguments[] = {code_element(code, dtype, pointer, code_int(code, first)),
                                    LLVMBuildSExt(code->builder, mask, words, "")};
        parts[first / count] = code_intrinsic(code, names[size == 8][count * size == VECTOR_BYTES],
                                              NULL, 0, arguments, COUNT_OF(arguments));
    }
    return LLVMBuildBitCast(code->builder, join_vectors(code, parts, lanes.count / count),
                            memory_type(code, dtype, lanes.count), "");
}

LLVMValueRef load_lanes(Code *code, DType dtype, LLVMValueRef pointer, Lanes lanes) {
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
    if (lanes.mask) {
        store_masked(code, "llvm.masked.store", dtype, pointer, lanes, value);
        return;
    }
    value = to_memory(code, dtype, value, lanes.count);
    LLVMSetAlignment(LLVMBuildStore(code->builder, value, pointer), dtype_size(dtype));
}

LLVMValueRef load_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes) {
    return load_masked(code, "llvm.masked.gather", dtype, pointers, lanes);
}

void store_scattered(Code *code, DType dtype, LLVMValueRef pointers, Lanes lanes,
                     LLVMValueRef value) {
    store_masked(code, "llvm.masked.scatter", dtype, pointers, lanes, value);
}

static LLVMValueRef strided_pointers(Code *code, DType dtype, LLVMValueRef pointer,
                                     LLVMValueRef stride, int count) {
    LLVMValueRef offsets =
        LLVMBuildMul(code->builder, lanes_iota(code, count), code_splat(code, stride, count), "");
    return code_element(code, dtype, pointer, offsets);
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
        LLVMValueRef address = code_element(code, dtype, pointer, code_int(code, first));
        parts[i] =
            load_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, address, (Lanes){count, NULL});
    }
    LLVMValueRef *picks = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        picks[i] =
            LLVMConstInt(code->i32, i * stride + (i * stride >= last ? stride - 1 : 0), false);
    return from_memory(
        code, dtype,
        shuffle(code, join_vectors(code, parts, stride), LLVMConstVector(picks, count)));
}

/* The same under a mask, which is spread out so that no other element is read. */
static LLVMValueRef load_spread(Code *code, DType dtype, LLVMValueRef pointer, int stride,
                                Lanes lanes) {
    int count = lanes.count;
    LLVMValueRef parts[LONGEST_SHUFFLED_STRIDE];
    LLVMValueRef *picks = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (int i = 0; i < stride; i++) {
        for (int lane = 0, place = i * count; lane < count; lane++, place++)
            picks[lane] = LLVMConstInt(code->i32, place % stride ? count : place / stride, false);
        LLVMValueRef mask =
            LLVMBuildShuffleVector(code->builder, lanes.mask, LLVMConstNull(LLVMTypeOf(lanes.mask)),
                                   LLVMConstVector(picks, count), "");
        LLVMValueRef address =
            code_element(code, dtype, pointer, code_int(code, (int64_t)i * count));
        parts[i] = load_lanes(code, dtype, address, (Lanes){count, mask});
    }
    return lanes_select(code, join_vectors(code, parts, stride), 0, stride, count);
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
        pointer = code_element(code, dtype, pointer, code_int(code, 1 - lanes.count));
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
            load_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, pointer, (Lanes){1, NULL});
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
            store_lanes(code, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype, pointer, (Lanes){1, NULL},
                        lanes_select(code, value, i, 1, 1));
            pointer = code_element(code, dtype, pointer, stride);
        }
    }
}
