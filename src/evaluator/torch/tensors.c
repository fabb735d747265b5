/* The functions of `prim` that are not primitives. docs/library.md says what each gives. */
#include "evaluator/torch/torch.h"
#include "ir/size/terms.h"

enum { LARGEST_SMALL_TENSOR = 4096 };

NATIVE(shape) {
    return make_size_list(evaluator, type_shape(tensor_type(arguments[0])));
}

typedef struct {
    int rank; /* RANK_UNKNOWN until a number is met */
    int depth;
    int64_t sizes[MAX_RANK];
    ObjectVector numbers;
    bool has_variables;
} Nest;

static void flatten_nest(Evaluator *evaluator, Nest *nest, Object data, int depth) {
    bool is_leaf =
        is_number(data) || (data.kind == OBJECT_TENSOR && (depth || !tensor_type(data)->rank) &&
                            size_is(type_count(evaluator->heap, tensor_type(data)), 1));
    if (is_leaf && nest->rank == RANK_UNKNOWN)
        nest->rank = nest->depth;
    if (is_leaf != (depth == nest->rank))
        fail(ERROR_INVALID, "the lists for a tensor are not all nested equally deep");
    if (is_leaf) {
        PUSH(evaluator->heap, nest->numbers, data);
        nest->has_variables |= !is_constant_number(data);
        return;
    }
    if (data.kind == OBJECT_STRING)
        fail(ERROR_INVALID, "a tensor cannot hold a str");
    if (depth == MAX_RANK)
        fail(ERROR_LIMIT, "a tensor passes the limit of rank %d", MAX_RANK);
    ObjectVector items = items_of(evaluator, data);
    if (depth == nest->depth)
        nest->sizes[nest->depth++] = (int64_t)items.count;
    if (nest->sizes[depth] != (int64_t)items.count)
        fail(ERROR_INVALID, "the lists for a tensor have %lld and %zu items at depth %d",
             (long long)nest->sizes[depth], items.count, depth);
    for (size_t i = 0; i < items.count; i++)
        flatten_nest(evaluator, nest, items.items[i], depth + 1);
}

static Value *constant_of_nest(Evaluator *evaluator, const Nest *nest, DType wanted) {
    DType held = dtype_info(wanted)->computes || dtype_is_half(wanted) ? wanted : DTYPE_F32;
    /* The cache of subgraphs would take a large matrix for a weight, and compile for its address.
     */
    bool is_flat = evaluator->mode.interpreter && nest->depth > 1;
    int64_t count = (int64_t)nest->numbers.count;
    Tensor *data =
        tensor_give(evaluator->heap, is_flat ? tensor_create(held, 1, &count)
                                             : tensor_create(held, nest->depth, nest->sizes));
    for (size_t i = 0; i < nest->numbers.count; i++)
        store_number(held, (char *)data->data + i * dtype_size(held), nest->numbers.items[i]);
    Value *value = build_reshape(&evaluator->builder, build_constant(&evaluator->builder, data),
                                 shape_of_sizes(evaluator->heap, nest->depth, nest->sizes));
    return convert(evaluator, value, wanted);
}

static Value *value_of_nest(Evaluator *evaluator, const Nest *nest, DType wanted) {
    Builder *builder = &evaluator->builder;
    Size one = size_constant(1);
    Value **parts = NEW_ARRAY(evaluator->heap, Value *, nest->numbers.count);
    for (size_t i = 0; i < nest->numbers.count; i++) {
        parts[i] = operand_value(evaluator, nest->numbers.items[i], wanted);
        if (parts[i]->requires_grad)
            parts[i] = build_unary(builder, PRIM_detach, parts[i]);
        if (!nest->depth)
            return parts[i];
        parts[i] = build_reshape(builder, parts[i], (SizeList){&one, 1});
    }
    return build_reshape(builder, build_concat(builder, parts, nest->numbers.count, 0),
                         shape_of_sizes(evaluator->heap, nest->depth, nest->sizes));
}

NATIVE(tensor) {
    DType wanted = dtype_of(evaluator, arguments[1]);
    Value *numbers = rows_of_numbers(evaluator, arguments[0], wanted);
    if (numbers)
        return make_copy(evaluator, numbers);
    Object stacked = stacked_rows(evaluator, arguments[0]);
    if (stacked.kind == OBJECT_TENSOR && tensor_type(stacked)->rank == 1) {
        stacked = make_view(evaluator, stacked, PRIM_detach, NULL, 0);
        return make_tensor(evaluator, operand_value(evaluator, stacked, wanted));
    }
    Nest nest = {.rank = RANK_UNKNOWN};
    flatten_nest(evaluator, &nest, arguments[0], 0);
    return make_tensor(evaluator, (nest.has_variables ? value_of_nest : constant_of_nest)(
                                      evaluator, &nest, wanted));
}

NATIVE(numbers_dtype) {
    DType dtype = dtype_of_numbers(evaluator, arguments[0]);
    return dtype == DTYPE_UNKNOWN ? object_none() : object_dtype(dtype);
}

static Value *only_element(Evaluator *evaluator, Object tensor) {
    Size elements = type_count(evaluator->heap, tensor_type(tensor));
    if (!size_is(elements, 1))
        require(evaluator, size_eq(evaluator->heap, elements, size_constant(1)),
                format_string(evaluator, "a tensor of {} elements is used as one number",
                              (Object[]){object_size(elements)}, 1));
    return read_tensor(evaluator, tensor);
}

NATIVE(item) {
    return is_number(arguments[0])
               ? arguments[0]
               : element_of(evaluator, only_element(evaluator, arguments[0]), 0);
}

NATIVE(bounded) {
    Value *value = only_element(evaluator, arguments[0]);
    if (!is_in_library(evaluator))
        return element_of(evaluator, value, 0);
    return object_size(bounded_element(evaluator, value, arguments[1].size, arguments[2].size));
}

NATIVE(items) {
    Value *value = read_tensor(evaluator, arguments[0]);
    int64_t length = known_size(evaluator, type_count(evaluator->heap, value->type));
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, (size_t)length);
    for (int64_t i = 0; i < length; i++)
        list.sequence->state.items[i] = element_of(evaluator, value, i);
    return list;
}

static Object known_number(Evaluator *evaluator, Object object) {
    if (is_integral(object))
        object.size = size_constant(known_size(evaluator, object.size));
    return object.kind == OBJECT_FLOAT ? object_real(known_real(evaluator, object)) : object;
}

NATIVE(known) {
    if (!is_list_or_tuple(arguments[0]))
        return known_number(evaluator, arguments[0]);
    ObjectVector numbers = items_of(evaluator, arguments[0]);
    Object list = make_sequence(evaluator, arguments[0].kind, NULL, numbers.count);
    for (size_t i = 0; i < numbers.count; i++)
        list.sequence->state.items[i] = known_number(evaluator, numbers.items[i]);
    return list;
}

static bool is_constant_object(Evaluator *evaluator, Object object) {
    if (object.kind != OBJECT_TENSOR)
        return !is_number(object) || is_constant_number(object);
    Size elements = type_count(evaluator->heap, tensor_type(object));
    return size_is_constant(elements) && elements.constant <= LARGEST_SMALL_TENSOR &&
           !tensor_requires_grad(object) && try_compute(evaluator, read_tensor(evaluator, object));
}

NATIVE(is_constant) {
    if (!is_list_or_tuple(arguments[0]))
        return object_bool(is_constant_object(evaluator, arguments[0]));
    const SequenceState *list = &arguments[0].sequence->state;
    bool all = !list->rows;
    for (size_t i = 0; all && i < list->count; i++)
        all = is_constant_object(evaluator, list->items[i]);
    return object_bool(all);
}

NATIVE(provably) {
    return object_bool(prove(evaluator, truth(evaluator, arguments[0])) == DECIDED_TRUE);
}

NATIVE(keeps_shape) {
    const InputTensor *input = input_with(evaluator, arguments[0].tensor->storage);
    return object_bool(input && input->keeps_shape);
}

NATIVE(guardedly) {
    return object_bool(decide(evaluator, truth(evaluator, arguments[0])) == DECIDED_TRUE);
}

NATIVE(assume) {
    Size condition = truth(evaluator, arguments[0]);
    Decision decision = decide(evaluator, condition);
    if (decision != UNDECIDED)
        return object_bool(decision == DECIDED_TRUE);
    if (has_fallback(evaluator))
        return object_bool(known_size(evaluator, condition));
    bool guess = known_size(evaluator, truth(evaluator, arguments[1]));
    Text text = {.arena = evaluator->heap};
    Size assumed = guess ? condition : size_not(evaluator->heap, condition);
    text_append(&text, "this was compiled for sizes where ");
    const Atom *atom = size_as_atom(condition);
    if (atom && atom->kind == ATOM_IS_ZERO) {
        size_print(&text, size_offset(atom->left, -atom->left.constant));
        text_format(&text, " is%s %lld", guess ? "" : " not", -(long long)atom->left.constant);
    } else {
        size_print(&text, condition);
        text_append(&text, guess ? " is true" : " is false");
    }
    text_append(&text, "; compile it with those sizes fixed");
    require(evaluator, assumed, object_string(text_string(&text)));
    return object_bool(guess);
}

NATIVE(conform) {
    return conform_tensor(evaluator, arguments[0], size_list_of(evaluator, arguments[1]));
}

const Type *type_of_shape(Evaluator *evaluator, Object list) {
    SizeList sizes = size_list_of(evaluator, list);
    if (sizes.count > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor of rank %zu passes the limit of %d", sizes.count, MAX_RANK);
    return type_tensor(evaluator->heap, DTYPE_F32, (int)sizes.count, sizes.items);
}

NATIVE(common_shape) {
    const Type *first = type_of_shape(evaluator, arguments[0]);
    return make_size_list(
        evaluator, broadcast_shapes(evaluator, first, type_of_shape(evaluator, arguments[1])));
}

NATIVE(expand) {
    SizeList sizes = size_list_of(evaluator, arguments[1]);
    for (size_t i = 0; i < sizes.count; i++) {
        Size is_size = size_le(evaluator->heap, size_constant(0), sizes.items[i]);
        if (!size_is(is_size, 1))
            require(evaluator, is_size,
                    format_string(evaluator, "the shape {} has a negative size", &arguments[1], 1));
    }
    Object view = expand_tensor(evaluator, arguments[0], sizes);
    Attribute same = attribute_sizes(ATTR_shape, sizes);
    return object_same(view, arguments[0]) ? make_view(evaluator, view, PRIM_reshape, &same, 1)
                                           : view;
}

NATIVE(describe) {
    return object_string(object_describe(evaluator, arguments[0]));
}

NATIVE(copy) {
    return make_copy(evaluator, read_tensor(evaluator, arguments[0]));
}

NATIVE(assign) {
    assign_tensor(evaluator, arguments[0], arguments[1]);
    return arguments[0];
}

NATIVE(require_apart) {
    refuse_overlap(evaluator, arguments[0].string, arguments[1], arguments[2], false);
    return object_none();
}

NATIVE(stacked) {
    return stacked_rows(evaluator, arguments[0]);
}

const Native tensor_natives[] = {
    {"prim::shape", "T", shape},
    {"prim::tensor", "AA", tensor},
    {"prim::dtype_of_numbers", "Q", numbers_dtype},
    {"prim::item", "O", item},
    {"prim::bounded", "TII", bounded},
    {"prim::items", "T", items},
    {"prim::known", "A", known},
    {"prim::is_constant", "A", is_constant},
    {"prim::provably", "A", provably},
    {"prim::keeps_shape", "T", keeps_shape},
    {"prim::guardedly", "I", guardedly},
    {"prim::assume", "AA", assume},
    {"prim::conform", "TW", conform},
    {"prim::broadcast_shapes", "WW", common_shape},
    {"prim::expand", "TW", expand},
    {"prim::describe", "A", describe},
    {"prim::copy", "T", copy},
    {"prim::assign", "TO", assign},
    {"prim::require_apart", "SAA", require_apart},
    {"prim::stacked", "A", stacked},
    {0},
};
