/* Autograd inside a script. The graph that has been emitted so far is the tape. */
#include "evaluator/torch/torch.h"

NATIVE(requires_grad) {
    return object_bool(tensor_requires_grad(arguments[0]));
}

/* A view that was made under no_grad passes no gradient on, but shows the flag of its base. */
NATIVE(shows_requires_grad) {
    const Step *step = arguments[0].tensor->step;
    return object_bool(tensor_requires_grad(arguments[0]) ||
                       (step && step->marker && step->marker->is_implied));
}

/* The tensor requires a gradient. */
NATIVE(is_leaf) {
    const Handle *handle = arguments[0].tensor;
    if (handle->step)
        return object_bool(handle->step->op == PRIM_leaf ||
                           (handle->step->marker && handle->step->marker->is_implied));
    const Value *value = read_tensor(evaluator, arguments[0]);
    if (handle->is_input && !handle->storage->is_callers_leaf)
        fail(ERROR_UNSUPPORTED, "only the host knows whether this argument is a leaf");
    if (!handle->is_input &&
        (value->node ? value->node->block_count > 0 : value->block->owner != NULL))
        fail(ERROR_DYNAMIC, "whether this tensor is a leaf depends on data");
    return object_bool(handle->is_input);
}

/* A leaf that is switched on again still gets the gradients of its earlier uses. */
static bool try_resume(Evaluator *evaluator, Object tensor) {
    const Handle *handle = tensor.tensor;
    if (!handle->is_paused || !handle->step || handle->step->op != PRIM_detach)
        return false;
    Handle before = {.storage = handle->storage, .step = handle->step->parent};
    if (!tensor_requires_grad((Object){.kind = OBJECT_TENSOR, .tensor = &before}))
        return false;
    change_handle(evaluator, tensor, before.storage, before.step);
    tensor.tensor->is_paused = false;
    return true;
}

NATIVE(set_requires_grad) {
    Object tensor = arguments[0];
    require_grad_state(tensor);
    bool wanted = known_size(evaluator, truth(evaluator, arguments[1]));
    if (wanted && tensor_requires_grad(tensor))
        link_on_every_path(evaluator, tensor);
    if (wanted == tensor_requires_grad(tensor) || (wanted && try_resume(evaluator, tensor)))
        return tensor;
    const Handle *view =
        make_view(evaluator, tensor, wanted ? PRIM_leaf : PRIM_detach, NULL, 0).tensor;
    change_handle(evaluator, tensor, view->storage, view->step);
    tensor.tensor->is_paused = !wanted && tensor.tensor->grad;
    if (wanted)
        register_leaf(evaluator, tensor);
    return tensor;
}

NATIVE(grad_enabled) {
    return object_bool(evaluator->builder.tracks_gradients ||
                       evaluator->inference == INFERENCE_WITH_GRAD);
}

NATIVE(grad_mode) {
    Object field[] = {object_string("grad_enabled"), arguments[0]};
    return make_of_class(evaluator, OBJECT_INSTANCE, "grad_mode", field, 2);
}

NATIVE(get_grad) {
    require_grad_state(arguments[0]);
    const Sequence *cell = arguments[0].tensor->grad;
    return cell ? cell->state.items[0] : object_none();
}

static void store_grad(Evaluator *evaluator, Object tensor, Object grad) {
    require_grad_state(tensor);
    register_leaf(evaluator, tensor);
    change_sequence(evaluator, (Object){.kind = OBJECT_LIST, .sequence = tensor.tensor->grad})
        ->items[0] = grad;
}

NATIVE(set_grad) {
    if (evaluator->speculation && !arguments[0].tensor->grad && tensor_requires_grad(arguments[0]))
        fail(ERROR_DYNAMIC, "only a leaf can keep a gradient in a native loop or a branch on data");
    store_grad(evaluator, arguments[0], arguments[1]);
    return object_none();
}

NATIVE(retain_grad) {
    require_grad_state(arguments[0]);
    if (arguments[0].tensor->grad)
        return object_none();
    set_grad(evaluator, (Object[]){arguments[0], object_none()}, 2);
    arguments[0].tensor->retains_grad = true;
    return object_none();
}

/* The body of a native loop holds one iteration, so a gradient cannot go back through earlier ones.
 */
static void require_one_iteration(Evaluator *evaluator, const ValueSet *ancestry,
                                  ValueVector inputs, ObjectVector sources) {
    for (size_t i = 0; i < ancestry->values.count; i++) {
        const Value *carried = ancestry->values.items[i];
        if (carried->node || !carried->block->owner)
            continue;
        bool may_go_back = false;
        for (size_t j = 0; j < sources.count; j++)
            may_go_back |= sources.items[j].tensor->birth < info_of(evaluator, carried)->birth;
        for (size_t j = 0; j < inputs.count && !info_of(evaluator, carried)->is_leaf; j++)
            may_go_back |= inputs.items[j]->block == carried->block && inputs.items[j] != carried;
        if (may_go_back)
            fail(ERROR_DYNAMIC, "this gradient may go back through earlier iterations of the loop");
    }
}

static ValueVector values_of(Evaluator *evaluator, Object tensors) {
    ObjectVector items = items_of(evaluator, tensors);
    ValueVector values = {0};
    for (size_t i = 0; i < items.count; i++)
        PUSH(evaluator->heap, values, natural_value(evaluator, items.items[i]));
    return values;
}

static bool is_used_by(const Value *value, const Node *except, ValueVector outputs,
                       const ValueSet *ancestry) {
    for (size_t i = 0; i < outputs.count; i++)
        if (outputs.items[i] == value)
            return true;
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        bool is_used = user->block != value_block(value);
        for (size_t i = 0; i < user->output_count; i++)
            is_used |= map_get(&ancestry->seen, user->outputs[i]) != NULL;
        if (is_used && user != except)
            return true;
    }
    return false;
}

/* A write that autograd does not see gives a tensor a new value, which passes its gradient on to
 * the one before. So the earliest one that was used has the whole gradient. */
static Value *earliest_used(Value *current, ValueVector outputs, const ValueSet *ancestry) {
    Value *earliest = current;
    for (Value *later = current, *value; (value = gradient_source(later)); later = value)
        if (map_get(&ancestry->seen, value) && is_used_by(value, later->node, outputs, ancestry))
            earliest = value;
    return earliest;
}

/* A leaf has had one value for each content of its storage, and its gradient is the sum of theirs.
 */
static void add_values_of_source(Evaluator *evaluator, Object tensor, ValueVector outputs,
                                 const ValueSet *ancestry, ValueVector *values) {
    const Step *step = tensor.tensor->step;
    if (!step || step->op != PRIM_leaf) {
        PUSH(evaluator->heap, *values,
             earliest_used(read_tensor(evaluator, tensor), outputs, ancestry));
        return;
    }
    for (const CachedRead *reading = step->readings; reading; reading = reading->older)
        if (map_get(&ancestry->seen, reading->value))
            PUSH(evaluator->heap, *values, reading->value);
}

/* The history of an argument is the caller's, who must know that a gradient has stopped there. */
static void note_inputs(Evaluator *evaluator, const ValueSet *ancestry, ObjectVector sources) {
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        InputTensor *input = &evaluator->inputs.items[i];
        input->is_crossed |= map_get(&ancestry->seen, input->original) != NULL;
        for (size_t j = 0; j < sources.count; j++)
            input->is_source |= sources.items[j].tensor->storage == input->storage;
    }
}

/* One gradient, or None, for each of the sources. `arguments` starts with outputs and seeds. On a
 * path that does not reach a source, its gradient is zeros, or else None if `follows_paths`. */
static Object find_gradients(Evaluator *evaluator, const Object *arguments, ObjectVector sources,
                             Object create_graph, bool follows_paths) {
    Builder *builder = &evaluator->builder;
    ValueVector outputs = values_of(evaluator, arguments[0]);
    ValueVector seeds = values_of(evaluator, arguments[1]);
    for (size_t i = 0; i < outputs.count; i++)
        if (seeds.count != outputs.count ||
            !type_equal(seeds.items[i]->type, outputs.items[i]->type))
            fail(ERROR_INVALID, "each output needs a gradient of its own type");
    ValueSet ancestry = ancestry_of(evaluator, outputs);
    ValueVector inputs = {0};
    size_t *ends = NEW_ARRAY(evaluator->heap, size_t, sources.count);
    for (size_t i = 0; i < sources.count; i++) {
        if (sources.items[i].kind != OBJECT_TENSOR)
            fail(ERROR_INVALID, "%s has no gradient", object_describe(evaluator, sources.items[i]));
        if (!sources.items[i].tensor->step)
            refuse_unbound_row(sources.items[i]);
        add_values_of_source(evaluator, sources.items[i], outputs, &ancestry, &inputs);
        ends[i] = inputs.count;
    }
    require_one_iteration(evaluator, &ancestry, inputs, sources);
    note_inputs(evaluator, &ancestry, sources);

    Builder saved = *builder;
    builder->tracks_gradients = known_size(evaluator, truth(evaluator, create_graph));
    builder->shared = NULL;
    Value **found = NEW_ARRAY(evaluator->heap, Value *, inputs.count);
    pull_back((DerivativeRules){builder, apply_derivative_rule, evaluator}, outputs.items,
              seeds.items, outputs.count, inputs.items, inputs.count, found);
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, sources.count);
    for (size_t i = 0, next = 0; i < sources.count; i++) {
        Value *sum = NULL;
        for (; next < ends[i]; next++)
            sum = sum && found[next] ? build_binary(builder, PRIM_add, sum, found[next])
                  : sum              ? sum
                                     : found[next];
        list.sequence->state.items[i] = sum ? make_copy(evaluator, sum) : object_none();
    }
    *builder = saved;
    for (size_t i = 0; follows_paths && i < sources.count; i++) {
        size_t start = i ? ends[i - 1] : 0;
        Object *gradient = &list.sequence->state.items[i];
        if (gradient->kind == OBJECT_TENSOR)
            *gradient = none_unless_linked(evaluator, *gradient, outputs, inputs.items + start,
                                           ends[i] - start);
    }
    return list;
}

/* The tensors that have a `.grad`, and that a gradient could reach from here. */
static ObjectVector grad_holders(Evaluator *evaluator) {
    const SequenceState *all = &evaluator_root(evaluator, ROOT_LEAVES).sequence->state;
    ObjectVector holders = {0};
    for (size_t i = 0; i < all->count; i++)
        if (tensor_requires_grad(all->items[i]) &&
            builder_sees(&evaluator->builder, all->items[i].tensor->storage->state.content))
            PUSH(evaluator->heap, holders, all->items[i]);
    return holders;
}

/* Whether a backward pass to these sources goes through a tensor that retains its gradient. */
static bool is_on_the_way(Evaluator *evaluator, Object tensor, ObjectVector sources) {
    if (!tensor.tensor->retains_grad)
        return false;
    Value *value = read_tensor(evaluator, tensor);
    ValueVector outputs = {&value, 1, 1};
    ValueSet ancestry = ancestry_of(evaluator, outputs);
    ValueVector values = {0};
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i].kind == OBJECT_TENSOR)
            add_values_of_source(evaluator, sources.items[i], outputs, &ancestry, &values);
    for (size_t i = 0; i < values.count; i++)
        if (map_get(&ancestry.seen, values.items[i]))
            return true;
    return false;
}

/* A leaf's `.grad` grows in place, unless the sum is to have a history. */
static void accumulate(Evaluator *evaluator, ObjectVector holders, const Object *found,
                       Object create_graph) {
    Builder *builder = &evaluator->builder;
    bool tracks = builder->tracks_gradients;
    builder->tracks_gradients = known_size(evaluator, truth(evaluator, create_graph));
    for (size_t i = 0; i < holders.count; i++) {
        Object held = get_grad(evaluator, &holders.items[i], 1);
        if (found[i].kind == OBJECT_NONE)
            continue;
        bool is_in_place = held.kind == OBJECT_TENSOR && !builder->tracks_gradients &&
                           !holders.items[i].tensor->retains_grad;
        Object sum = add_gradients(evaluator, held, found[i], is_in_place);
        if (sum.tensor != held.tensor)
            preserve_strides(evaluator, sum.tensor->storage, holders.items[i]);
        if (!object_same(sum, held))
            store_grad(evaluator, holders.items[i], sum);
    }
    builder->tracks_gradients = tracks;
}

/* The value that a gradient is, but for the order of its elements. */
static const Value *passed_value(Evaluator *evaluator, Object gradient) {
    const Value *value = read_tensor(evaluator, gradient);
    while (value_op(value) == PRIM_reshape || value_op(value) == PRIM_permute ||
           value_op(value) == PRIM_alias || value_op(value) == PRIM_detach)
        value = value->node->inputs[0];
    return value;
}

/* PyTorch passes a gradient through a sum or a view without a copy, so results may share memory
 * with each other and with the seeds. */
static void share_gradients(Evaluator *evaluator, Object seeds, Object *found, size_t count) {
    ObjectVector given = items_of(evaluator, seeds);
    Map owners = {0};
    for (size_t i = 0; i < given.count + count; i++) {
        Object *gradient = i < given.count ? &given.items[i] : &found[i - given.count];
        if (gradient->kind != OBJECT_TENSOR)
            continue;
        const Value *value = passed_value(evaluator, *gradient);
        const Object *owner = map_get(&owners, value);
        if (!owner && (i < given.count || value_op(value) != PRIM_broadcast))
            map_put(evaluator->heap, &owners, value, gradient);
        if (!owner || i < given.count)
            continue;
        if (read_tensor(evaluator, *owner) == read_tensor(evaluator, *gradient))
            *gradient = *owner;
        else
            link_as_shared(evaluator, gradient->tensor->storage, owner->tensor->storage);
    }
}

static Object give_gradients(Evaluator *evaluator, const Object *arguments, bool follows_paths) {
    ObjectVector sources = items_of(evaluator, arguments[2]);
    ObjectVector holders = grad_holders(evaluator);
    ObjectVector wanted = {0};
    for (size_t i = 0; i < sources.count; i++)
        PUSH(evaluator->heap, wanted, sources.items[i]);
    for (size_t i = 0; i < holders.count; i++)
        if (is_on_the_way(evaluator, holders.items[i], sources))
            PUSH(evaluator->heap, wanted, holders.items[i]);
    Object *found = find_gradients(evaluator, arguments, wanted, arguments[3],
                                   follows_paths || wanted.count > sources.count)
                        .sequence->state.items;
    if (wanted.count > sources.count)
        accumulate(evaluator,
                   (ObjectVector){wanted.items + sources.count, wanted.count - sources.count, 0},
                   found + sources.count, arguments[3]);
    share_gradients(evaluator, arguments[1], found, sources.count);
    for (size_t i = 0; !follows_paths && i < sources.count; i++)
        found[i].choice = 0;
    return make_sequence(evaluator, OBJECT_LIST, found, sources.count);
}

NATIVE(gradients) {
    return give_gradients(evaluator, arguments, false);
}

NATIVE(linked_gradients) {
    return give_gradients(evaluator, arguments, true);
}

/* The arguments are outputs, sources, a tangent for each source, create_graph, and tensors that
 * count as constants. */
NATIVE(tangents) {
    Builder *builder = &evaluator->builder;
    ValueVector outputs = values_of(evaluator, arguments[0]);
    ObjectVector sources = items_of(evaluator, arguments[1]);
    ValueVector given = values_of(evaluator, arguments[2]);
    ValueSet ancestry = ancestry_of(evaluator, outputs);
    ValueVector inputs = {0};
    ValueVector seeds = {0};
    for (size_t i = 0; i < sources.count; i++) {
        if (given.count != sources.count || sources.items[i].kind != OBJECT_TENSOR ||
            !type_equal(given.items[i]->type, tensor_type(sources.items[i])))
            fail(ERROR_INVALID, "each input needs a tangent of its own type");
        add_values_of_source(evaluator, sources.items[i], outputs, &ancestry, &inputs);
        while (seeds.count < inputs.count)
            PUSH(evaluator->heap, seeds, given.items[i]);
    }
    Builder saved = *builder;
    builder->tracks_gradients = known_size(evaluator, truth(evaluator, arguments[3]));
    builder->shared = NULL;
    Value **found = NEW_ARRAY(evaluator->heap, Value *, outputs.count);
    push_forward((DerivativeRules){builder, apply_derivative_rule, evaluator}, inputs, seeds.items,
                 outputs, values_of(evaluator, arguments[4]), found);
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        list.sequence->state.items[i] = found[i] ? make_copy(evaluator, found[i]) : object_none();
    *builder = saved;
    return list;
}

static Object tensor_list(Evaluator *evaluator, ValueVector values) {
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, values.count);
    for (size_t i = 0; i < values.count; i++)
        list.sequence->state.items[i] = make_tensor(evaluator, values.items[i]);
    return list;
}

/* The three lists of a Curvature, or None. A script's `backward` may not be linear in its seeds. */
NATIVE(curvature) {
    Builder *builder = &evaluator->builder;
    Value *output = read_tensor(evaluator, arguments[0]);
    ValueVector outputs = {&output, 1, 1};
    ValueSet ancestry = ancestry_of(evaluator, outputs);
    ObjectVector sources = items_of(evaluator, arguments[1]);
    ValueVector inputs = {0};
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i].kind == OBJECT_TENSOR)
            add_values_of_source(evaluator, sources.items[i], outputs, &ancestry, &inputs);
    Curvature found;
    if (!plan_curvature(evaluator->heap, output, inputs, &found))
        return object_none();
    for (size_t i = 0; i < found.nodes.count; i++)
        if (found.nodes.items[i]->op == PRIM_custom_gradient &&
            is_function_rule(node_pointer(found.nodes.items[i], ATTR_rule)))
            return object_none();
    Builder saved = *builder;
    builder->tracks_gradients = true;
    builder->shared = NULL;
    build_curvature(evaluator->heap, (DerivativeRules){builder, apply_derivative_rule, evaluator},
                    output, &found);
    *builder = saved;
    Object lists[] = {tensor_list(evaluator, found.points), tensor_list(evaluator, found.gradients),
                      tensor_list(evaluator, found.held)};
    return make_sequence(evaluator, OBJECT_TUPLE, lists, 3);
}

static bool is_among(Object tensor, ObjectVector tensors) {
    for (size_t i = 0; i < tensors.count; i++)
        if (object_same(tensors.items[i], tensor))
            return true;
    return false;
}

/* The last argument lists the tensors that get a gradient, or is None for all. */
NATIVE(backward) {
    ObjectVector holders = grad_holders(evaluator);
    if (arguments[3].kind != OBJECT_NONE) {
        ObjectVector chosen = items_of(evaluator, arguments[3]);
        size_t kept = 0;
        for (size_t i = 0; i < holders.count; i++)
            if (is_among(holders.items[i], chosen) ||
                is_on_the_way(evaluator, holders.items[i], chosen))
                holders.items[kept++] = holders.items[i];
        holders.count = kept;
    }
    Object found = find_gradients(evaluator, arguments, holders, arguments[2], true);
    accumulate(evaluator, holders, found.sequence->state.items, arguments[2]);
    return object_none();
}

const Native gradient_natives[] = {
    {"prim::requires_grad", "T", requires_grad},
    {"prim::shows_requires_grad", "T", shows_requires_grad},
    {"prim::is_leaf", "T", is_leaf},
    {"prim::set_requires_grad", "TI", set_requires_grad},
    {"prim::grad_enabled", "", grad_enabled},
    {"prim::grad_mode", "I", grad_mode},
    {"prim::grad", "T", get_grad},
    {"prim::set_grad", "TA", set_grad},
    {"prim::retain_grad", "T", retain_grad},
    {"prim::gradients", "QQQI", gradients},
    {"prim::linked_gradients", "QQQI", linked_gradients},
    {"prim::tangents", "QQQIQ", tangents},
    {"prim::curvature", "TQ", curvature},
    {"prim::backward", "QQIA", backward},
    {0},
};
