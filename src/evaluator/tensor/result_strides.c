/* The strides that eager PyTorch gives the new tensors that an operator returns. They do not follow
 * from how the library computes those, so they are set when a script's call of it ends. */
#include "evaluator/tensor/tensor.h"

enum { MOST_OPERANDS = 8, CHANNELS_LAST = 2, CHANNELS_LAST_3D = 3, PRESERVE_FORMAT = 1 };

/* An order of axes in memory, the innermost first. */
typedef struct {
    int axes[MAX_RANK];
} Order;

/* An operand, with a number for each size and stride. */
typedef struct {
    int rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_RANK];
} Layout;

typedef struct {
    Evaluator *evaluator;
    Layout layouts[MOST_OPERANDS]; /* of the first ones */
    size_t count;
    bool is_first_unsure;
    bool has_unsure;
    bool has_strided;        /* one that is not contiguous */
    bool has_permuted;       /* one whose axes are not in the usual order */
    bool has_permuted_image; /* of rank 3, which an operator may take as a batch of one */
    bool has_channels_last;
    bool has_other_than_channels_last;
} Operands;

/* A size is taken to be large, and an int, which may be an offset into one, to be small. */
static Size generic_value(void *context, const Atom *variable) {
    (void)context;
    Range range = variable->range;
    int64_t value = range.min < 0 ? 2 : 1021;
    return size_constant(value < range.min ? range.min : value > range.max ? range.max : value);
}

static Layout layout_of(Evaluator *evaluator, Object tensor) {
    const Type *type = tensor_type(tensor);
    const Size *strides = eager_strides(evaluator, tensor);
    Layout layout = {.rank = type->rank};
    for (int i = 0; i < type->rank; i++) {
        layout.sizes[i] =
            size_rewrite(evaluator->heap, type->sizes[i], generic_value, NULL).constant;
        layout.strides[i] = size_rewrite(evaluator->heap, strides[i], generic_value, NULL).constant;
    }
    return layout;
}

static Order row_major(int rank) {
    Order order = {0};
    for (int i = 0; i < rank; i++)
        order.axes[i] = rank - 1 - i;
    return order;
}

static Order column_major(int rank) {
    Order order = row_major(rank);
    if (rank >= 2) {
        order.axes[0] = rank - 2;
        order.axes[1] = rank - 1;
    }
    return order;
}

static Order channels_last(int rank) {
    if (rank != 4 && rank != 5)
        return row_major(rank);
    Order order = {.axes = {1}};
    for (int i = 1; i < rank - 1; i++)
        order.axes[i] = rank - i;
    return order;
}

/* PyTorch's suggest_memory_format: the strides grow in that order, and are not all alike. */
static bool suggests_channels_last(const Layout *layout) {
    if ((layout->rank != 4 && layout->rank != 5) || !layout->strides[1])
        return false;
    Order order = channels_last(layout->rank);
    double covered = 0;
    for (int i = 0; i < layout->rank; i++) {
        int axis = order.axes[i];
        double stride = (double)layout->strides[axis];
        if (!layout->sizes[axis] || stride < covered ||
            (!axis && covered == (double)layout->strides[1]))
            return false;
        covered = stride * (double)layout->sizes[axis];
    }
    return true;
}

static bool is_permuted(const Layout *layout) {
    int64_t inner = 0;
    for (int i = layout->rank - 1; i >= 0; i--) {
        if (layout->sizes[i] == 1 || !layout->strides[i])
            continue;
        if (layout->strides[i] < inner)
            return true;
        inner = layout->strides[i];
    }
    return false;
}

static void add_operand(void *context, Object object) {
    Operands *operands = context;
    Evaluator *evaluator = operands->evaluator;
    if (is_complex_tensor(object))
        object = complex_part(object, PART_REAL);
    if (object.kind != OBJECT_TENSOR)
        return;
    const Storage *storage = object.tensor->storage;
    bool is_unsure = storage->has_unsure_strides && tensor_type(object)->rank > 1;
    Layout layout = layout_of(evaluator, object);
    operands->is_first_unsure |= is_unsure && !operands->count;
    operands->has_unsure |= is_unsure;
    operands->has_strided |= !eager_is_contiguous(evaluator, object);
    operands->has_permuted |= is_permuted(&layout);
    operands->has_permuted_image |= layout.rank == 3 && (is_unsure || is_permuted(&layout));
    operands->has_channels_last |= suggests_channels_last(&layout);
    operands->has_other_than_channels_last |= !suggests_channels_last(&layout);
    if (operands->count < MOST_OPERANDS)
        operands->layouts[operands->count++] = layout;
}

/* Calls `visit` on each parameter, and on the items of those that are lists of tensors. */
static void visit_operands(const Function *function, const Object *parameters,
                           void (*visit)(void *context, Object operand), void *context) {
    for (size_t i = 0; i < function->parameter_count; i++) {
        visit(context, parameters[i]);
        const SequenceState *list =
            is_list_or_tuple(parameters[i]) ? &parameters[i].sequence->state : NULL;
        for (size_t j = 0; list && j < list->count; j++)
            visit(context, list->items[j]);
    }
}

/* Positive if the first axis belongs outside the second, and 0 if no operand tells. */
static int compare_axes(const Layout *layouts, size_t count, const Layout *result, int first,
                        int second) {
    for (const Layout *layout = layouts; layout < layouts + count; layout++) {
        int a = first - (result->rank - layout->rank);
        int b = second - (result->rank - layout->rank);
        if (a < 0 || b < 0 || layout->rank > result->rank || !layout->strides[a] ||
            !layout->strides[b] || (layout->sizes[a] == 1 && result->sizes[first] != 1) ||
            (layout->sizes[b] == 1 && result->sizes[second] != 1))
            continue;
        if (layout->strides[a] != layout->strides[b])
            return layout->strides[a] > layout->strides[b] ? 1 : -1;
        if (result->sizes[first] > result->sizes[second])
            return 1;
    }
    return 0;
}

/* The insertion sort of PyTorch's TensorIterator, in which earlier operands have the say. */
static Order order_of_operands(const Layout *layouts, size_t count, const Layout *result) {
    Order order = row_major(result->rank);
    for (int i = 1; i < result->rank; i++) {
        int moving = i;
        for (int place = i - 1; place >= 0; place--) {
            int sign = compare_axes(layouts, count, result, order.axes[place], order.axes[moving]);
            if (sign < 0)
                break;
            if (!sign)
                continue;
            int axis = order.axes[place];
            order.axes[place] = order.axes[moving];
            order.axes[moving] = axis;
            moving = place;
        }
    }
    return order;
}

/* NULL for the usual order. */
static const Size *dense_strides(Arena *heap, const Type *type, Order order) {
    Size *strides = NEW_ARRAY(heap, Size, type->rank);
    Size stride = size_constant(1);
    bool is_usual = true;
    for (int i = 0; i < type->rank; i++) {
        int axis = order.axes[i];
        is_usual &= axis == type->rank - 1 - i;
        strides[axis] = stride;
        if (i + 1 < type->rank && !size_is(type->sizes[axis], 0))
            stride = size_mul(heap, stride, type->sizes[axis]);
    }
    return is_usual ? NULL : strides;
}

bool is_channels_last(Evaluator *evaluator, Object tensor) {
    Layout layout = layout_of(evaluator, tensor);
    return suggests_channels_last(&layout);
}

void preserve_strides(Evaluator *evaluator, Storage *storage, Object model) {
    Layout layout = layout_of(evaluator, model);
    storage->has_unsure_strides = model.tensor->storage->has_unsure_strides && layout.rank > 1;
    storage->strides = dense_strides(evaluator->heap, storage->state.content->type,
                                     order_of_operands(&layout, 1, &layout));
}

void take_argument_strides(Evaluator *evaluator, Storage *storage, const Datum *argument) {
    const Type *type = storage->state.content->type;
    if (argument->is_state && !argument->axis_order) /* a window does not show */
        return;
    if (!argument->type && (evaluator->mode.interpreter || !argument->axis_order)) {
        if (!tensor_is_contiguous(argument->tensor))
            storage->strides =
                shape_of_sizes(evaluator->heap, type->rank, argument->tensor->strides).items;
    } else if (argument->axis_order == AXIS_ORDER_NONE) {
        storage->has_unsure_strides = true;
    } else if (argument->axis_order) {
        Order order = {0};
        for (int i = 0; i < type->rank; i++)
            order.axes[i] = axis_in_order(argument->axis_order, i);
        storage->strides = dense_strides(evaluator->heap, type, order);
    }
}

typedef struct {
    uint64_t serial;
    StrideRule rule;
    int format;     /* the memory format that the call names, or else PRESERVE_FORMAT */
    int first_rank; /* of the first operand that is at least a matrix */
    bool has_unusual_operand;
    bool has_complex_operand;
    Operands operands;
} Settling;

/* Returns false if PyTorch's order is not known. */
static bool find_order(const Settling *settling, Object result, Order *order) {
    const Operands *operands = &settling->operands;
    int rank = tensor_type(result)->rank;
    *order = settling->format == CHANNELS_LAST || settling->format == CHANNELS_LAST_3D
                 ? channels_last(rank)
                 : row_major(rank);
    if (rank < 2 || settling->format != PRESERVE_FORMAT)
        return true;
    if (settling->rule == STRIDES_COLUMN_MAJOR && rank >= settling->first_rank)
        *order = column_major(rank);
    if (!settling->has_unusual_operand || settling->rule == STRIDES_UNKNOWN)
        return settling->rule != STRIDES_UNKNOWN;
    Layout shape = layout_of(settling->operands.evaluator, result);
    switch (settling->rule) {
    case STRIDES_ELEMENTWISE:
        *order = order_of_operands(operands->layouts, operands->count, &shape);
        return !operands->has_unsure;
    case STRIDES_PRESERVED:
        if (operands->layouts[0].rank == rank)
            *order = order_of_operands(operands->layouts, 1, &operands->layouts[0]);
        return !operands->is_first_unsure;
    case STRIDES_FORMAT_OF_FIRST:
        *order = suggests_channels_last(&operands->layouts[0]) ? channels_last(rank) : *order;
        return !operands->has_permuted_image && (!operands->is_first_unsure || rank < 4);
    case STRIDES_FORMAT_OF_ALL:
        *order = operands->has_other_than_channels_last ? *order : channels_last(rank);
        return !operands->has_unsure || rank < 4;
    case STRIDES_UNKNOWN_IF_CHANNELS_LAST:
        return !operands->has_channels_last && !operands->has_permuted_image &&
               (!operands->has_unsure || rank < 4);
    case STRIDES_UNKNOWN_IF_PERMUTED:
        return !operands->has_permuted && !operands->has_unsure;
    case STRIDES_UNKNOWN_IF_STRIDED:
        return !operands->has_strided && !operands->has_unsure;
    default:
        return true;
    }
}

static Object settle_tensor(const Settling *settling, Object tensor, bool is_alone) {
    Evaluator *evaluator = settling->operands.evaluator;
    Step *step = tensor.tensor->step;
    Storage *storage = tensor.tensor->storage;
    if (settling->has_complex_operand || storage->views.count)
        note_view_of_part(evaluator, tensor);
    if (tensor.choice || storage->serial <= settling->serial || storage->may_aliases.count ||
        storage->join_aliases.count)
        return tensor;
    bool is_unsure = storage->has_unsure_strides;
    bool is_leaf = step && step->op == PRIM_leaf;
    if (is_leaf && step->parent)
        return tensor;
    if (!is_leaf && (step || !is_alone)) {
        bool is_read_only = storage->state.is_read_only;
        tensor = make_tensor(evaluator, read_tensor(evaluator, tensor));
        storage = tensor.tensor->storage;
        storage->state.is_read_only = is_read_only;
    }
    Order order;
    storage->has_unsure_strides =
        !find_order(settling, tensor, &order) || (is_unsure && tensor_type(tensor)->rank > 1);
    storage->strides = dense_strides(evaluator->heap, tensor_type(tensor), order);
    if (is_leaf && storage->strides)
        step->strides = storage->strides;
    return tensor;
}

static Object settle(const Settling *settling, Object result, bool is_alone, int depth) {
    if (result.kind == OBJECT_TENSOR)
        return settle_tensor(settling, result, is_alone);
    if ((!is_list_or_tuple(result) && result.kind != OBJECT_COMPLEX) || depth > 1)
        return result;
    SequenceState *state = &result.sequence->state;
    for (size_t i = 0; i < state->count; i++) {
        Object item = settle(settling, state->items[i], false, depth + 1);
        if (!object_same(item, state->items[i]))
            state->items[i] = item;
    }
    return result;
}

static void inspect_operand(void *context, Object operand) {
    Settling *settling = context;
    if (operand.kind == OBJECT_OPTION && operand.option.kind == TYPE_MEMORY_FORMAT)
        settling->format = operand.option.code;
    settling->has_complex_operand |= is_complex_tensor(operand);
    if (is_complex_tensor(operand))
        operand = complex_part(operand, PART_REAL);
    if (operand.kind != OBJECT_TENSOR || tensor_type(operand)->rank < 2)
        return;
    const Storage *storage = operand.tensor->storage;
    settling->first_rank = settling->first_rank ? settling->first_rank : tensor_type(operand)->rank;
    settling->has_unusual_operand |=
        operand.tensor->step || storage->strides || storage->has_unsure_strides;
}

/* The operands are inspected first, since the collector may move them during the call. */
Object invoke_with_strides(Evaluator *evaluator, const Overload *overload, Object *parameters,
                           Invoker *invoke_plainly) {
    const Function *function = overload->function;
    Settling settling = {.operands.evaluator = evaluator,
                         .serial = evaluator->serial,
                         .rule = function->stride_rule,
                         .format = PRESERVE_FORMAT};
    visit_operands(function, parameters, inspect_operand, &settling);
    if (settling.has_unusual_operand && settling.rule != STRIDES_CONTIGUOUS)
        visit_operands(function, parameters, add_operand, &settling.operands);
    uint64_t reshaping_count = evaluator->reshaping_count;
    Object result = invoke_plainly(evaluator, overload, parameters);
    if (settling.rule == STRIDES_INFERRED)
        settling.rule = reshaping_count == evaluator->reshaping_count ? STRIDES_ELEMENTWISE
                                                                      : STRIDES_CONTIGUOUS;
    return settle(&settling, result, true, 0);
}
