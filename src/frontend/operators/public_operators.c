#include "frontend/operators/public_operators.h"

#include <string.h>

#include "ir/primitive.h"

/* The functions of `prim` that PyTorch's own graphs hold. */
static const char pytorch_prim_names[] =
    "ConstantChunk ImplicitTensorToNum NumToTensor TupleIndex TupleSlice data device dtype grad "
    "is_cpu is_cuda is_meta is_mkldnn is_nested is_quantized is_sparse layout requires_grad shape "
    "index is_ipu is_maia is_mps is_mtia is_sparse_csr is_vulkan is_xla is_xpu itemsize nbytes "
    "tolist type unchecked_cast unchecked_unwrap_optional";

bool operator_is_public(Symbol op) {
    if (primitive_find(op))
        return op == PRIM_If || op == PRIM_Loop;
    if (symbol_is_in(op, "prim"))
        return op < BUILTIN_SYMBOL_COUNT || is_one_of(symbol_name(op), pytorch_prim_names);
    return !symbol_is_in(op, "helper") && !symbol_is_in(op, "derivative") &&
           !symbol_is_in(op, "kernel") && !symbol_is_in(op, "attr");
}

static void require_public(const Node *node, Symbol op) {
    if (!operator_is_public(op))
        fail_at(ERROR_UNSUPPORTED, node->debug, "%s is %s", symbol_text(op),
                symbol_is_in(op, "prim") && !primitive_find(op)
                    ? "not supported"
                    : "a part of the compiler, which a model cannot call");
}

static void require_in_block(const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        require_public(node, node->op);
        const Attribute *name = node_find(node, ATTR_name);
        bool names_callee = node->op == PRIM_Function || node->op == PRIM_CallFunction ||
                            node->op == PRIM_Global || node->op == PRIM_Augment;
        if (names_callee && name && name->kind == ATTRIBUTE_STRING && strstr(name->string, "::")) {
            Symbol callee = symbol_intern(name->string);
            if (callee < BUILTIN_SYMBOL_COUNT ||
                (node->op == PRIM_Augment && !symbol_is_in(callee, "aten")))
                fail_at(ERROR_UNSUPPORTED, node->debug, "%s is not a function", name->string);
            require_public(node, callee);
        }
        for (size_t i = 0; i < node->block_count; i++)
            require_in_block(node->blocks[i]);
    }
}

void require_public_operators(const Unit *unit) {
    for (size_t i = 0; i < unit->functions.count; i++) {
        const Function *function = unit->functions.items[i];
        require_in_block(function->graph->body);
        for (size_t j = 0; j < function->parameter_count; j++)
            if (function->parameters[j].default_value)
                require_in_block(function->parameters[j].default_value->body);
    }
}
