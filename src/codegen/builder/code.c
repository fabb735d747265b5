#include "codegen/builder/code.h"

#include <string.h>

#include "codegen/llvm_session.h"

enum { FUNCTION_BYTES = 4 << 20 }; /* several times the IR of the longest kernel */

static void dispose_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

Code *code_create(Arena *arena, LLVMModuleRef module, const Target *target, const char *name,
                  LLVMTypeRef type) {
    llvm_require_room(FUNCTION_BYTES);
    LLVMContextRef context = LLVMGetModuleContext(module);
    Code *code = NEW(arena, Code);
    *code = (Code){
        .arena = arena,
        .target = target,
        .context = context,
        .module = module,
        .function = LLVMAddFunction(module, name, type),
        .i8 = LLVMInt8TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .pointer = LLVMPointerTypeInContext(context, 0),
        .region = NEW(arena, Region),
    };
    code->builder = LLVMCreateBuilderInContext(context);
    arena_defer(arena, dispose_builder, code->builder);
    code->math = (MathEmitter){module, code->builder, target};
    LLVMSetLinkage(code->function, LLVMInternalLinkage);
    LLVMPositionBuilderAtEnd(code->builder, code_block(code));
    return code;
}

LLVMBasicBlockRef code_block(Code *code) {
    return LLVMAppendBasicBlockInContext(code->context, code->function, "");
}

static Region *open_region(Code *code) {
    Region *region = NEW(code->arena, Region);
    *region = (Region){
        .parent = code->region,
        .depth = code->region->depth + 1,
        .before = LLVMGetInsertBlock(code->builder),
        .body = code_block(code),
    };
    LLVMPositionBuilderAtEnd(code->builder, region->body);
    code->region = region;
    return region;
}

/* Ends the block before the region, and goes on after it. */
static void close_region(Code *code, LLVMValueRef enters, LLVMBasicBlockRef otherwise) {
    const Region *region = code->region;
    LLVMBuildCondBr(code->builder, enters, region->body, otherwise);
    LLVMPositionBuilderAtEnd(code->builder, region->after);
    code->region = region->parent;
}

LLVMValueRef loop_begin(Code *code, LLVMValueRef start, LLVMValueRef end, int64_t step) {
    Region *loop = open_region(code);
    loop->start = start;
    loop->end = end;
    loop->step = step;
    loop->index = LLVMBuildPhi(code->builder, code->i64, "");
    return loop->index;
}

void loop_end(Code *code) {
    loop_end_while(code, NULL);
}

void loop_end_while(Code *code, LLVMValueRef condition) {
    LLVMBuilderRef builder = code->builder;
    Region *loop = code->region;
    LLVMValueRef next = LLVMBuildNSWAdd(builder, loop->index, code_int(code, loop->step), "");
    LLVMAddIncoming(loop->index, (LLVMValueRef[]){loop->start, next},
                    (LLVMBasicBlockRef[]){loop->before, LLVMGetInsertBlock(builder)}, 2);
    bool repeats =
        !LLVMIsAConstantInt(loop->start) || !LLVMIsAConstantInt(loop->end) ||
        LLVMConstIntGetSExtValue(loop->start) + loop->step < LLVMConstIntGetSExtValue(loop->end);
    LLVMValueRef goes_on = repeats ? LLVMBuildICmp(builder, LLVMIntSLT, next, loop->end, "")
                                   : LLVMConstNull(LLVMInt1TypeInContext(code->context));
    if (condition)
        goes_on = LLVMBuildAnd(builder, goes_on, condition, "");
    loop->after = code_block(code);
    LLVMBuildCondBr(builder, goes_on, loop->body, loop->after);
    LLVMPositionBuilderAtEnd(builder, loop->before);
    close_region(code, LLVMBuildICmp(builder, LLVMIntSLT, loop->start, loop->end, ""), loop->after);
}

void branch_begin(Code *code, LLVMValueRef condition) {
    Region *branch = open_region(code);
    branch->is_branch = true;
    branch->condition = condition;
    branch->after = code_block(code);
}

/* The other side is a region of its own, since it sees nothing that the first computed. */
void branch_else(Code *code) {
    Region *branch = COPY_ARRAY(code->arena, Region, code->region, 1);
    LLVMBuildBr(code->builder, branch->after);
    branch->otherwise = code_block(code);
    LLVMPositionBuilderAtEnd(code->builder, branch->otherwise);
    code->region = branch;
}

void branch_end(Code *code) {
    const Region *branch = code->region;
    LLVMBuildBr(code->builder, branch->after);
    LLVMPositionBuilderAtEnd(code->builder, branch->before);
    close_region(code, branch->condition, branch->otherwise ? branch->otherwise : branch->after);
}

Hoist hoist_begin(Code *code, Region *region) {
    Hoist hoist = {code->region, NULL, LLVMGetInsertBlock(code->builder)};
    for (Region *inner = code->region; inner != region; inner = inner->parent)
        hoist.child = inner;
    if (hoist.child)
        LLVMPositionBuilderAtEnd(code->builder, hoist.child->before);
    code->region = region;
    return hoist;
}

void hoist_end(Code *code, Hoist hoist) {
    if (!hoist.child)
        return;
    hoist.child->before = LLVMGetInsertBlock(code->builder);
    LLVMPositionBuilderAtEnd(code->builder, hoist.block);
    code->region = hoist.region;
}

LLVMValueRef code_local(Code *code, LLVMTypeRef type) {
    LLVMBasicBlockRef current = LLVMGetInsertBlock(code->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(code->function);
    LLVMPositionBuilder(code->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef local = LLVMBuildAlloca(code->builder, type, "");
    LLVMPositionBuilderAtEnd(code->builder, current);
    return local;
}

LLVMValueRef code_int(const Code *code, int64_t value) {
    return LLVMConstInt(code->i64, (uint64_t)value, true);
}

LLVMValueRef int_min(Code *code, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef is_less = LLVMBuildICmp(code->builder, LLVMIntSLT, a, b, "");
    return LLVMBuildSelect(code->builder, is_less, a, b, "");
}

LLVMValueRef int_max(Code *code, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef is_greater = LLVMBuildICmp(code->builder, LLVMIntSGT, a, b, "");
    return LLVMBuildSelect(code->builder, is_greater, a, b, "");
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

LLVMValueRef code_element(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef offset) {
    if (LLVMIsAConstantInt(offset) && LLVMIsNull(offset))
        return pointer;
    LLVMTypeRef type = LLVMIntTypeInContext(code->context, 8 * dtype_size(dtype));
    return LLVMBuildGEP2(code->builder, type, pointer, &offset, 1, "");
}

LLVMValueRef code_word(Code *code, LLVMValueRef words, size_t index) {
    return code_element(code, DTYPE_I64, words, code_int(code, (int64_t)index));
}

LLVMValueRef code_load_word(Code *code, LLVMTypeRef type, LLVMValueRef words, size_t index) {
    return LLVMBuildLoad2(code->builder, type, code_word(code, words, index), "");
}

LLVMValueRef code_intrinsic(Code *code, const char *name, LLVMTypeRef *overloads,
                            size_t overload_count, LLVMValueRef *arguments, size_t argument_count) {
    return emit_intrinsic(&code->math, name, overloads, overload_count, arguments, argument_count);
}

void code_mark(const Code *code, LLVMValueRef instruction, const char *name) {
    LLVMSetMetadata(
        instruction, LLVMGetMDKindIDInContext(code->context, name, strlen(name)),
        LLVMMetadataAsValue(code->context, LLVMMDNodeInContext2(code->context, NULL, 0)));
}

void code_keep_selects(Code *code) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(code->function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef item = LLVMGetFirstInstruction(block); item;
             item = LLVMGetNextInstruction(item))
            if (LLVMIsASelectInst(item))
                code_mark(code, item, "unpredictable");
}
