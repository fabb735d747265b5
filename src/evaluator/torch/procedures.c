/* prim.procedure, through which the library runs what library/procedures/ defines. */
#include <string.h>

#include "evaluator/torch/torch.h"
#include "ir/match.h"

enum { NAME, INPUTS, SHAPES, OUTPUT_DTYPES, RESULT_COUNT, CYCLES, FLAGS };
enum { IS_COMPLEX, IS_INTERLEAVED, FIRST_OPTION };
enum { LONGEST_FOLLOWED_CHAIN = 64 };

static ProcedureRequest read_request(Evaluator *evaluator, const Object *arguments,
                                     ValueVector inputs) {
    ObjectVector items = items_of(evaluator, arguments[FLAGS]);
    uint32_t flags = 0;
    for (size_t i = 0; i < items.count; i++)
        flags |= (uint32_t)(known_size(evaluator, truth(evaluator, items.items[i])) != 0) << i;
    bool is_complex = flags >> IS_COMPLEX & 1;
    ProcedureRequest request = {.name = known_string(evaluator, arguments[NAME]),
                                .dtype = DTYPE_F64,
                                .is_complex = is_complex,
                                .is_interleaved = flags >> IS_INTERLEAVED & 1,
                                .input_count = inputs.count >> is_complex,
                                .options = flags >> FIRST_OPTION};
    ObjectVector dtypes = items_of(evaluator, arguments[OUTPUT_DTYPES]);
    request.matrix_count = request.input_count + dtypes.count;
    if (request.matrix_count > MOST_PROCEDURE_MATRICES)
        fail(ERROR_INTERNAL, "the procedure '%s' has too many matrices", request.name);
    for (size_t i = request.matrix_count; i-- > 0;) {
        request.dtypes[i] = i < request.input_count
                                ? inputs.items[i << is_complex]->type->dtype
                                : dtype_of(evaluator, dtypes.items[i - request.input_count]);
        if (dtype_is_float(request.dtypes[i]))
            request.dtype = request.dtypes[i];
    }
    return request;
}

NATIVE(run_procedure) {
    /* Nothing checks that the shapes suit the procedure, so it has one caller that is trusted. */
    const Function *caller = evaluator->activation ? evaluator->activation->function : NULL;
    if (!caller || !caller->is_library || strcmp(caller->name, "run_procedure") != 0)
        fail(ERROR_INVALID, "prim::procedure cannot be called");
    ObjectVector tensors = items_of(evaluator, arguments[INPUTS]);
    ValueVector inputs = {0};
    for (size_t i = 0; i < tensors.count; i++)
        PUSH(evaluator->heap, inputs, natural_value(evaluator, tensors.items[i]));
    ProcedureRequest request = read_request(evaluator, arguments, inputs);
    const Procedure *procedure = registry_find_procedure(evaluator->registry, &request);
    ObjectVector shapes = items_of(evaluator, arguments[SHAPES]);
    if ((inputs.count + shapes.count) * MATRIX_PARAMETERS != procedure->entry->parameters.count)
        fail(ERROR_INTERNAL, "the procedure '%s' takes other operands", request.name);
    int64_t result_count = known_size(evaluator, index_of(evaluator, arguments[RESULT_COUNT]));
    Size cycles = index_of(evaluator, arguments[CYCLES]);
    SizeList *sizes = NEW_ARRAY(evaluator->heap, SizeList, shapes.count);
    for (size_t i = 0; i < shapes.count; i++)
        sizes[i] = size_list_of(evaluator, shapes.items[i]);

    Node *node = build_node(&evaluator->builder, PRIM_procedure, inputs.items, inputs.count);
    node_set(node, attribute_string(ATTR_name, procedure->name));
    node_set(node, attribute_pointer(ATTR_kernel, procedure));
    node_set(node, attribute_int(ATTR_count, result_count));
    node_set(node, attribute_size(ATTR_cycles, cycles));
    node_set(node, attribute_int(ATTR_transposed, 0));
    for (size_t i = 0; i < shapes.count; i++) {
        DType dtype = request.dtypes[request.input_count + (i >> request.is_complex)];
        node_add_output(node, type_tensor(builder_arena(&evaluator->builder), dtype,
                                          (int)sizes[i].count, sizes[i].items));
    }
    Object results = make_sequence(evaluator, OBJECT_LIST, NULL, (size_t)result_count);
    for (int64_t i = 0; i < result_count; i++)
        results.sequence->state.items[i] = make_tensor(evaluator, node->outputs[i]);
    return results;
}

/* A guess from one chain of operands. A product of constants is better left to be folded. */
static bool seems_to_vary(const Value *value) {
    for (int step = 0; step < LONGEST_FOLLOWED_CHAIN && value && value->node; step++) {
        const Node *node = value->node;
        if (primitive_is(node->op, CLASS_CONTROL))
            return true;
        value = NULL;
        for (size_t i = node->input_count; i-- > 0;)
            if (!match_filled(node->inputs[i]))
                value = node->inputs[i];
    }
    return value;
}

NATIVE(are_varying_transposes) {
    const Value *a = natural_value(evaluator, arguments[0]);
    const Value *b = natural_value(evaluator, arguments[1]);
    return object_bool((match_transposed(a) == b || match_transposed(b) == a) && seems_to_vary(a));
}

const Native procedure_natives[] = {
    {"prim::procedure", "SQQQIIQ", run_procedure},
    {"prim::are_varying_transposes", "TT", are_varying_transposes},
    {0},
};
