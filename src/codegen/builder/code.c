#include "codegen/builder/code.h"

#include <string.h>

#include "codegen/builder/integers.h"
#include "codegen/llvm_session.h"

enum { FUNCTION_BYTES = 4 << 20 }; /* several times the IR of the longest kernel */
enum { DATA_COPIES = 4 };          /* that LLVM has made by the time the object is written */

static void dispose_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

Code *code_reopen(Arena *arena, const Target *target, LLVMValueRef function) {
    llvm_require_room(FUNCTION_BYTES);
    LLVMModuleRef module = LLVMGetGlobalParent(function);
    LLVMContextRef context = LLVMGetModuleContext(module);
    Code *code = NEW(arena, Code);
    *code = (Code){
        .arena = arena,
        .target = target,
        .context = context,
        .module = module,
        .function = function,
        .i1 = LLVMInt1TypeInContext(context),
        .i8 = LLVMInt8TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .pointer = LLVMPointerTypeInContext(context, 0),
        .region = NEW(arena, Region),
    };
    code->builder = LLVMCreateBuilderInContext(context);
    arena_defer(arena, dispose_builder, code->builder);
    return code;
}

Code *code_create(Arena *arena, LLVMModuleRef module, const Target *target, const char *name,
                  LLVMTypeRef type) {
    Code *code = code_reopen(arena, target, LLVMAddFunction(module, name, type));
    LLVMSetLinkage(code->function, LLVMInternalLinkage);
    LLVMPositionBuilderAtEnd(code->builder, code_block(code));
    return code;
}

void code_make_lean(Code *code) {
    code->is_lean = true;
    add_function_attribute(code->function, "optsize");
}

LLVMBasicBlockRef code_block(Code *code) {
    return LLVMAppendBasicBlockInContext(code->context, code->function, "");
}

LLVMValueRef code_data(Code *code, const char *name, const void *data, size_t size) {
    LLVMValueRef global = LLVMGetNamedGlobal(code->module, name);
    if (global)
        return global;
    llvm_require_room(FUNCTION_BYTES + DATA_COPIES * size);
    LLVMValueRef bytes = LLVMConstStringInContext2(code->context, data, size, true);
    global = LLVMAddGlobal(code->module, LLVMTypeOf(bytes), name);
    LLVMSetInitializer(global, bytes);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, sizeof(int64_t));
    return global;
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

LLVMValueRef loop_count(Code *code, LLVMValueRef count) {
    return loop_begin(code, code_int(code, 0), count, 1);
}

void loop_end(Code *code) {
    loop_end_while(code, NULL);
}

void loop_end_while(Code *code, LLVMValueRef condition) {
    LLVMBuilderRef builder = code->builder;
    Region *loop = code->region;
    LLVMValueRef next = LLVMBuildNSWAdd(builder, loop->index, code_int(code, loop->step), "");
    /* This hides the induction variable from strength reduction, which is slow in a deep nest. */
    if (code->is_lean)
        next = LLVMBuildFreeze(builder, next, "");
    LLVMAddIncoming(loop->index, (LLVMValueRef[]){loop->start, next},
                    (LLVMBasicBlockRef[]){loop->before, LLVMGetInsertBlock(builder)}, 2);
    bool repeats =
        !LLVMIsAConstantInt(loop->start) || !LLVMIsAConstantInt(loop->end) ||
        LLVMConstIntGetSExtValue(loop->start) + loop->step < LLVMConstIntGetSExtValue(loop->end);
    LLVMValueRef goes_on = repeats ? int_less(code, next, loop->end) : LLVMConstNull(code->i1);
    if (condition)
        goes_on = int_and(code, goes_on, condition);
    loop->after = code_block(code);
    LLVMBuildCondBr(builder, goes_on, loop->body, loop->after);
    LLVMPositionBuilderAtEnd(builder, loop->before);
    close_region(code, int_less(code, loop->start, loop->end), loop->after);
}

void branch_begin(Code *code, LLVMValueRef condition) {
    Region *branch = open_region(code);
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

void branch_return(Code *code, LLVMValueRef result) {
    LLVMBuildRet(code->builder, result);
    LLVMPositionBuilderAtEnd(code->builder, code_block(code));
    branch_end(code);
}

void return_if(Code *code, LLVMValueRef condition, LLVMValueRef result) {
    branch_begin(code, condition);
    branch_return(code, result);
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

LLVMValueRef local_create(Code *code, LLVMValueRef value) {
    LLVMValueRef local = code_local(code, LLVMTypeOf(value));
    local_set(code, local, value);
    return local;
}

LLVMValueRef local_get(Code *code, LLVMValueRef local) {
    return LLVMBuildLoad2(code->builder, LLVMGetAllocatedType(local), local, "");
}

void local_set(Code *code, LLVMValueRef local, LLVMValueRef value) {
    LLVMBuildStore(code->builder, value, local);
}

static LLVMTypeRef type_of_call(Code *code, LLVMTypeRef result, const LLVMValueRef *arguments,
                                size_t count) {
    LLVMTypeRef *types = NEW_ARRAY(code->arena, LLVMTypeRef, count);
    for (size_t i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return LLVMFunctionType(result ? result : LLVMVoidTypeInContext(code->context), types, count,
                            false);
}

LLVMValueRef code_call(Code *code, LLVMTypeRef result, LLVMValueRef function,
                       const LLVMValueRef *arguments, size_t count) {
    return LLVMBuildCall2(code->builder, type_of_call(code, result, arguments, count), function,
                          (LLVMValueRef *)arguments, count, "");
}

LLVMValueRef code_import_call(Code *code, LLVMTypeRef result, const char *symbol,
                              const LLVMValueRef *arguments, size_t count) {
    LLVMValueRef function = LLVMGetNamedFunction(code->module, symbol);
    if (!function)
        function =
            LLVMAddFunction(code->module, symbol, type_of_call(code, result, arguments, count));
    /* Or LLVM would rewrite calls into ones that not every libm has, such as sincos and exp10. */
    add_function_attribute(function, "nobuiltin");
    return code_call(code, result, function, arguments, count);
}

LLVMValueRef code_assembly(Code *code, LLVMTypeRef result, const char *text,
                           const char *constraints, const LLVMValueRef *arguments, size_t count) {
    LLVMValueRef assembly = LLVMGetInlineAsm(type_of_call(code, result, arguments, count), text,
                                             strlen(text), constraints, strlen(constraints), true,
                                             false, LLVMInlineAsmDialectATT, false);
    return code_call(code, result, assembly, arguments, count);
}

LLVMValueRef code_intrinsic(Code *code, const char *name, const LLVMTypeRef *overloads,
                            size_t overload_count, const LLVMValueRef *arguments, size_t count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id)
        fail(ERROR_INTERNAL, "LLVM has no intrinsic %s", name);
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(code->module, id, (LLVMTypeRef *)overloads, overload_count);
    return LLVMBuildCall2(code->builder, LLVMGlobalGetValueType(function), function,
                          (LLVMValueRef *)arguments, count, "");
}

LLVMValueRef routine(Code *caller, LLVMTypeRef result, const char *name, RoutineBody *body,
                     const void *variant, const LLVMValueRef *arguments, size_t count) {
    LLVMValueRef function = LLVMGetNamedFunction(caller->module, name);
    if (function && !LLVMIsDeclaration(function)) /* a host's kernel may have the same name */
        return function;
    Code *code = code_create(caller->arena, caller->module, caller->target, name,
                             type_of_call(caller, result, arguments, count));
    LLVMValueRef *parameters = NEW_ARRAY(caller->arena, LLVMValueRef, count);
    LLVMGetParams(code->function, parameters);
    body(code, variant, parameters);
    if (!result)
        LLVMBuildRetVoid(code->builder);
    return code->function;
}

LLVMValueRef call_routine(Code *code, LLVMTypeRef result, const char *name, RoutineBody *body,
                          const void *variant, const LLVMValueRef *arguments, size_t count) {
    LLVMValueRef function = routine(code, result, name, body, variant, arguments, count);
    return code_call(code, result, function, arguments, count);
}

void add_function_attribute(LLVMValueRef function, const char *name) {
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(context, kind, 0));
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
