/* Interleaves two iterations of a loop, instruction by instruction. A CPU looks only a few dozen
 * instructions ahead, so it cannot overlap two long dependency chains that follow each other. This
 * makes a shallow matmul with a SiLU several percent faster. */
#include "codegen/builder/integers.h"
#include "support/map.h"

/* The iterations would share a local. */
static bool uses_locals(LLVMBasicBlockRef block) {
    for (LLVMValueRef item = LLVMGetFirstInstruction(block); item;
         item = LLVMGetNextInstruction(item))
        for (int i = 0; i < LLVMGetNumOperands(item); i++)
            if (LLVMIsAAllocaInst(LLVMGetOperand(item, i)))
                return true;
    return false;
}

/* `copies` leads from each value to that of the other iteration. */
static void insert_copy(Code *code, Map *copies, LLVMValueRef item) {
    LLVMValueRef copy = LLVMInstructionClone(item);
    LLVMInsertIntoBuilder(code->builder, copy);
    for (int i = 0; i < LLVMGetNumOperands(item); i++) {
        LLVMValueRef operand = map_get(copies, LLVMGetOperand(item, i));
        if (operand)
            LLVMSetOperand(copy, i, operand);
    }
    map_put(code->arena, copies, item, copy);
}

/* Each copy stands just after its original, so an iteration that is paired with itself reads its
 * inputs twice before it overwrites them. */
void loop_interleave(Code *code) {
    Region *loop = code->region;
    if (LLVMGetInsertBlock(code->builder) != loop->body || uses_locals(loop->body))
        return;
    LLVMValueRef first = LLVMGetNextInstruction(loop->index);
    LLVMPositionBuilder(code->builder, loop->body, first);
    LLVMValueRef last = int_sub(code, loop->end, code_int(code, 1));
    LLVMValueRef second = int_offset(code, loop->index, 1);
    Map copies = {0};
    map_put(code->arena, &copies, loop->index, int_min(code, second, last));
    for (LLVMValueRef item = first, next; item; item = next) {
        next = LLVMGetNextInstruction(item);
        LLVMPositionBuilder(code->builder, loop->body, next);
        insert_copy(code, &copies, item);
    }
    LLVMPositionBuilderAtEnd(code->builder, loop->body);
    loop->step = 2;
}
