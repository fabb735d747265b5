/* Evaluates the nodes of a source graph, as ir/symbols/source.def describes them. */
#include <string.h>

#include "evaluator/control/control.h"
#include "support/memory.h"

enum { INLINE_ARGUMENTS = 8, MAX_BLOCK_DEPTH = 4 * MAX_CALL_DEPTH, MOST_SITES = 1 << 17 };

static Object input(Evaluator *evaluator, const Node *node, size_t index) {
    if (index >= node->input_count)
        fail(ERROR_INVALID, "%s needs at least %zu inputs", symbol_text(node->op), index + 1);
    Object object = *slot_of(evaluator, node->inputs[index]);
    if (!object.choice)
        return object;
    /* No operator takes None for a tensor, so a gradient is settled. */
    return is_number(object) ? resolve_choice(evaluator, object) : settle_choice(evaluator, object);
}

static Object attribute_object(Evaluator *evaluator, const Attribute *attribute) {
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
        return object_int(attribute->size.constant);
    case ATTRIBUTE_FLOAT:
        return object_real(attribute->real);
    case ATTRIBUTE_STRING:
        return object_string(attribute->string);
    case ATTRIBUTE_TENSOR: {
        Tensor *data = tensor_as_real(attribute->tensor);
        Object tensor = make_tensor(evaluator, build_constant(&evaluator->builder, data));
        return data == attribute->tensor ? tensor : view_as_complex(evaluator, tensor);
    }
    case ATTRIBUTE_TYPE:
    case ATTRIBUTE_POINTER:
        return object_none();
    default:
        break;
    }
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, attribute->count);
    for (size_t i = 0; i < attribute->count; i++)
        list.sequence->state.items[i] =
            attribute->kind == ATTRIBUTE_INTS     ? object_int(attribute->sizes[i].constant)
            : attribute->kind == ATTRIBUTE_FLOATS ? object_real(attribute->reals[i])
                                                  : object_string(attribute->strings[i]);
    return list;
}

static Object as_declared(Object object, const Type *type) {
    if (type->kind == TYPE_BOOL && object.kind == OBJECT_INT)
        return object_bool(object.size.constant);
    if (type->kind == TYPE_FLOAT && object.kind == OBJECT_INT)
        return object_real(constant_real(object));
    if (object.kind != OBJECT_LIST || (type->kind != TYPE_LIST && type->kind != TYPE_TUPLE))
        return object;
    SequenceState *state = &object.sequence->state;
    for (size_t i = 0; i < state->count && type->element_count; i++)
        state->items[i] = as_declared(state->items[i], type->elements[i % type->element_count]);
    object.kind = type->kind == TYPE_TUPLE ? OBJECT_TUPLE : OBJECT_LIST;
    return object;
}

static Object evaluate_constant(Evaluator *evaluator, const Node *node) {
    const Attribute *attribute = node_find(node, ATTR_value);
    if (!attribute || !node->output_count)
        return object_none();
    const Call *call = evaluator->mode.call;
    for (size_t i = 0; attribute->kind == ATTRIBUTE_TENSOR && call && i < call->weight_count; i++)
        if (call->weights[i].weight == node->outputs[0])
            return evaluator_root(evaluator, ROOT_WEIGHTS).sequence->state.items[i];
    /* A weight that is made once, as those of an exported program are, is watched for writes. */
    if (attribute->kind == ATTRIBUTE_TENSOR && node->outputs[0]->name && call &&
        !evaluator->activation->caller && !node->block->owner && !evaluator->speculation &&
        !map_get(&evaluator->inputs_by_source, attribute->tensor))
        return argument_object(
            evaluator,
            &(Datum){.kind = DATUM_TENSOR, .tensor = attribute->tensor, .is_weight = true});
    const Type *type = node->outputs[0]->type;
    Object constant = attribute_object(evaluator, attribute);
    return option_as_declared(evaluator, as_declared(constant, type), type);
}

static bool is_spread(const Node *node, size_t index) {
    if (!node->attribute_count || !node_find(node, ATTR_spread))
        return false;
    SizeList positions = node_sizes(node, ATTR_spread);
    for (size_t i = 0; i < positions.count; i++)
        if (size_is(positions.items[i], (int64_t)index))
            return true;
    return false;
}

/* `values` starts over a small buffer, so that most calls allocate nothing. */
static void gather_inputs(Evaluator *evaluator, const Node *node, ObjectVector *values) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_spread(node, i)) {
            PUSH(evaluator->heap, *values, input(evaluator, node, i));
            continue;
        }
        ObjectVector items = items_of(evaluator, input(evaluator, node, i));
        for (size_t j = 0; j < items.count; j++)
            PUSH(evaluator->heap, *values, items.items[j]);
    }
}

static bool is_structural(Symbol op) {
    return op && op < BUILTIN_SYMBOL_COUNT && !primitive_find(op);
}

/* Replaces each keyword "**" with the entries of its dict. */
static void spread_keywords(Evaluator *evaluator, Arguments *arguments, ObjectVector *values) {
    size_t first = values->count - arguments->keyword_count;
    const Object *named =
        COPY_ARRAY(evaluator->heap, Object, values->items + first, arguments->keyword_count);
    VECTOR(const char *) keywords = {0};
    values->count = first;
    for (size_t i = 0; i < arguments->keyword_count; i++) {
        Object entry[] = {object_string(arguments->keywords[i]), named[i]};
        bool is_dict = *arguments->keywords[i] == '*';
        if (is_dict && named[i].kind != OBJECT_DICT)
            fail(ERROR_INVALID, "'**' needs a dict, not %s", object_describe(evaluator, named[i]));
        if (is_dict)
            refuse_table(named[i], "spread as keywords");
        const Object *entries = is_dict ? named[i].sequence->state.items : entry;
        for (size_t j = 0; j < (is_dict ? named[i].sequence->state.count : 2); j += 2) {
            if (entries[j].kind != OBJECT_STRING)
                fail(ERROR_INVALID, "a keyword must be a string");
            PUSH(evaluator->heap, keywords, known_string(evaluator, entries[j]));
            PUSH(evaluator->heap, *values, entries[j + 1]);
        }
    }
    arguments->keywords = keywords.items;
    arguments->keyword_count = keywords.count;
}

static Arguments gather_arguments(Evaluator *evaluator, const Node *node, Object *buffer) {
    ObjectVector values = {buffer, 0, INLINE_ARGUMENTS};
    gather_inputs(evaluator, node, &values);
    Arguments arguments = {.output_count = node->output_count};
    const Attribute *keywords = node_find(node, ATTR_keywords);
    if (keywords) {
        if (keywords->kind != ATTRIBUTE_STRINGS || keywords->count > values.count)
            fail(ERROR_INVALID, "the keywords of %s do not fit its inputs", symbol_text(node->op));
        arguments.keywords = keywords->strings;
        arguments.keyword_count = keywords->count;
        for (size_t i = 0; i < keywords->count && arguments.keywords == keywords->strings; i++)
            if (*keywords->strings[i] == '*')
                spread_keywords(evaluator, &arguments, &values);
    }
    const char **names = NULL;
    for (size_t i = 0; i < node->attribute_count && !is_structural(node->op); i++) {
        const Attribute *attribute = &node->attributes[i];
        if (attribute->name == ATTR_version)
            arguments.version = node_int(node, ATTR_version);
        if (attribute == keywords || attribute->name == ATTR_version ||
            attribute->name == ATTR_spread)
            continue;
        if (!names) {
            names = NEW_ARRAY(evaluator->heap, const char *,
                              arguments.keyword_count + node->attribute_count);
            for (size_t j = 0; j < arguments.keyword_count; j++)
                names[j] = arguments.keywords[j];
            arguments.keywords = names;
        }
        names[arguments.keyword_count++] = symbol_name(attribute->name);
        PUSH(evaluator->heap, values, attribute_object(evaluator, attribute));
    }
    arguments.items = values.items;
    arguments.count = values.count;
    return arguments;
}

static const Class *find_class(const Evaluator *evaluator, const char *name) {
    const Unit *unit = evaluator->activation->function->unit;
    const Class *found = unit ? unit_find_class(unit, name) : NULL;
    if (!found)
        fail(ERROR_INVALID, "there is no class '%s'", name);
    return found;
}

static Object construct(Evaluator *evaluator, const Node *node, const Arguments *arguments) {
    if (node->op == PRIM_DictConstruct) {
        Object dict = make_dict(evaluator, node);
        for (size_t i = 0; i + 1 < arguments->count; i += 2)
            set_entry(evaluator, dict, arguments->items[i], arguments->items[i + 1]);
        return dict;
    }
    ObjectKind kind = node->op == PRIM_ListConstruct ? OBJECT_LIST : OBJECT_TUPLE;
    Object sequence = make_sequence(evaluator, kind, arguments->items, arguments->count);
    if (kind == OBJECT_TUPLE && node_find(node, ATTR_name)) {
        const Class *definition = find_class(evaluator, node_string(node, ATTR_name));
        if (definition->field_count != arguments->count)
            fail(ERROR_INVALID, "'%s' has %zu fields, not %zu", definition->name,
                 definition->field_count, arguments->count);
        sequence.sequence->class_name = definition->name;
        sequence.sequence->fields = definition->fields;
    }
    return sequence;
}

static Object make_slice(Evaluator *evaluator, const Node *node) {
    Object entries[] = {object_string("start"), input(evaluator, node, 0),
                        object_string("stop"),  input(evaluator, node, 1),
                        object_string("step"),  input(evaluator, node, 2)};
    return make_of_class(evaluator, OBJECT_INSTANCE, "slice", entries, COUNT_OF(entries));
}

static void unpack(Evaluator *evaluator, const Node *node) {
    ObjectVector values = items_of(evaluator, input(evaluator, node, 0));
    size_t wanted = node->output_count;
    size_t star = node_find(node, ATTR_axis) ? (size_t)node_int(node, ATTR_axis) : SIZE_MAX;
    bool has_star = star < wanted;
    if (has_star ? values.count + 1 < wanted : values.count != wanted)
        fail(ERROR_INVALID, "cannot unpack %zu values into %s%zu", values.count,
             has_star ? "at least " : "", wanted - has_star);
    for (size_t i = 0; i < wanted; i++)
        *slot_of(evaluator, node->outputs[i]) =
            i == star
                ? make_sequence(evaluator, OBJECT_LIST, values.count ? values.items + i : NULL,
                                values.count + 1 - wanted)
                : values.items[i < star ? i : i + values.count - wanted];
}

static Callable find_callable(const Evaluator *evaluator, const char *name) {
    const Function *current = evaluator->activation->function;
    if (strstr(name, "::"))
        return (Callable){.op = symbol_intern(name)};
    const Function *function = current->unit ? unit_find_function(current->unit, name) : NULL;
    if (!function)
        fail(ERROR_INVALID, "there is no function '%s'", name);
    return (Callable){.function = function};
}

static Object call_by_name(Evaluator *evaluator, const char *name, const Arguments *arguments) {
    Callable callable = find_callable(evaluator, name);
    return call_object(evaluator, (Object){.kind = OBJECT_FUNCTION, .callable = &callable},
                       arguments);
}

static Object evaluate_global(Evaluator *evaluator, const Node *node) {
    const char *name = node_string(node, ATTR_name);
    if (evaluator->activation->function->is_library)
        return call_by_name(evaluator, name, &(Arguments){0});
    const Function *function = find_callable(evaluator, name).function;
    Object key = object_string(function ? function->name : name);
    const Object *kept = find_entry(evaluator, evaluator_root(evaluator, ROOT_GLOBALS), key);
    if (kept)
        return *kept;
    Object value = call_by_name(evaluator, name, &(Arguments){0});
    /* What a speculation emits is out of scope after it, so that cannot be kept; nor, then, could
     * a change to it. Nor is what a top level does to the constants of an archive kept. */
    if (!evaluator->speculation && !(evaluator->mode.call && evaluator->mode.call->loader))
        set_entry(evaluator, evaluator_root(evaluator, ROOT_GLOBALS), key, value);
    else if (value.kind == OBJECT_TENSOR)
        make_read_only(evaluator, value.tensor->storage);
    else if (has_sequence(value))
        value.sequence->state.is_frozen = true;
    return value;
}

static Object call_function_node(Evaluator *evaluator, const Node *node, Arguments arguments) {
    if (node_find(node, ATTR_name))
        return call_by_name(evaluator, node_string(node, ATTR_name), &arguments);
    if (arguments.count == arguments.keyword_count)
        fail(ERROR_INVALID, "the call has no function");
    Object callee = *arguments.items;
    arguments.items++;
    arguments.count--;
    return call_object(evaluator, callee, &arguments);
}

static Object augment(Evaluator *evaluator, const Node *node, const Arguments *arguments) {
    const char *name = node_string(node, ATTR_name);
    Object target = input(evaluator, node, 0);
    if (target.kind == OBJECT_LIST && !strcmp(name, "aten::add")) {
        bool is_lazy = is_iterator(input(evaluator, node, 1));
        if (is_lazy)
            call_named(evaluator, "aten::extend", arguments->items, 2);
        ObjectVector added =
            is_lazy ? (ObjectVector){0} : items_of(evaluator, input(evaluator, node, 1));
        for (size_t i = 0; i < added.count; i++)
            list_append(evaluator, target, added.items[i]);
        return target;
    }
    Symbol op = symbol_intern(name);
    const Function *method = special_method(evaluator, target, "i", op);
    if (method)
        return call_function(evaluator, method, arguments);
    if (target.kind == OBJECT_LIST || target.kind == OBJECT_DICT) {
        Object result = apply_operator(evaluator, op, arguments);
        if (result.kind != target.kind)
            return result;
        return call_named(evaluator, "helper::refilled", (Object[]){target, result}, 2);
    }
    if (!is_any_tensor(target) || op == symbol_in("aten", "matmul"))
        return apply_operator(evaluator, op, arguments);
    return call_operator(evaluator, symbol_intern(arena_format(evaluator->heap, "%s_", name)),
                         arguments);
}

static void print(Evaluator *evaluator, const Arguments *arguments) {
    const Interpreter *interpreter = evaluator->mode.interpreter;
    if (!interpreter || evaluator->speculation)
        fail(ERROR_DYNAMIC, "print needs the interpreter");
    Text line = {.arena = evaluator->heap};
    for (size_t i = 0; i < arguments->count; i++) {
        text_append(&line, i ? " " : "");
        text_append(&line, string_of(evaluator, arguments->items[i]).string);
    }
    if (interpreter->print)
        interpreter->print(interpreter->context, text_string(&line));
}

static _Noreturn void raise_exception(Evaluator *evaluator, const Arguments *arguments) {
    Object message = arguments->count ? arguments->items[0] : object_none();
    message = message.kind == OBJECT_NONE ? object_string("") : string_of(evaluator, message);
    bool is_named = arguments->count > 1 && arguments->items[1].kind == OBJECT_STRING;
    if (is_named && !evaluator->activation->function->is_library) {
        const char *name = arguments->items[1].string;
        name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
        message.string = arena_format(evaluator->heap, *message.string ? "%s: %s" : "%s%s", name,
                                      message.string);
    }
    raise_error(evaluator, *message.string ? message : object_string("an assertion failed"));
}

/* Takes a context, or the int that an earlier swap gave. */
static Object swap_grad_mode(Evaluator *evaluator, Object mode) {
    bool *tracks = &evaluator->builder.tracks_gradients;
    Object previous = object_int(*tracks + 2 * evaluator->inference);
    if (is_integral(mode)) {
        *tracks = known_size(evaluator, mode.size) & 1;
        evaluator->inference = known_size(evaluator, mode.size) >> 1 & 3;
        return previous;
    }
    const Object *enabled = find_field(evaluator, mode, "grad_enabled");
    bool is_profiler_scope =
        mode.kind == OBJECT_INSTANCE &&
        starts_with(mode.sequence->class_name, "__torch__.torch.autograd.profiler.record_function");
    if (!enabled && !is_profiler_scope && mode.kind != OBJECT_NONE)
        fail(ERROR_UNSUPPORTED, "%s cannot be used in a with statement",
             object_describe(evaluator, mode));
    if (enabled)
        *tracks = known_size(evaluator, truth(evaluator, *enabled));
    if (find_field(evaluator, mode, "inference")) {
        evaluator->inference = *tracks ? INFERENCE_OFF : INFERENCE_ON;
    } else if (enabled && evaluator->inference && !is_in_library(evaluator)) {
        /* PyTorch then says that gradients are on, but records nothing. */
        evaluator->inference = *tracks ? INFERENCE_WITH_GRAD : INFERENCE_ON;
        *tracks = false;
    }
    return previous;
}

static Object next_item(Evaluator *evaluator, Object walked, Object iteration) {
    if (is_iterator(walked))
        return call_member(evaluator, "take", &(Arguments){.items = &walked, .count = 1});
    return apply_operator(evaluator, symbol_in("aten", "__getitem__"),
                          &(Arguments){.items = (Object[]){walked, iteration}, .count = 2});
}

static Object evaluate_with_arguments(Evaluator *evaluator, const Node *node) {
    Object buffer[INLINE_ARGUMENTS];
    Arguments arguments = gather_arguments(evaluator, node, buffer);
    switch (node->op) {
    case PRIM_ListConstruct:
    case PRIM_TupleConstruct:
    case PRIM_DictConstruct:
        return construct(evaluator, node, &arguments);
    case PRIM_GetAttr:
        return get_attribute(evaluator, node_string(node, ATTR_name), input(evaluator, node, 0));
    case PRIM_SetAttr:
        set_attribute(evaluator, node_string(node, ATTR_name), input(evaluator, node, 0),
                      input(evaluator, node, 1));
        return object_none();
    case PRIM_CallFunction:
        return call_function_node(evaluator, node, arguments);
    case PRIM_CallMethod:
        return call_member(evaluator, node_string(node, ATTR_name), &arguments);
    case PRIM_Augment:
        return augment(evaluator, node, &arguments);
    case PRIM_Iterate:
        return node_find(node, ATTR_name)
                   ? iterate_with(evaluator, node_string(node, ATTR_name), &arguments)
                   : iterate(evaluator, input(evaluator, node, 0));
    case PRIM_Format:
        return format_string(evaluator, node_string(node, ATTR_message), arguments.items,
                             arguments.count);
    case PRIM_Print:
        print(evaluator, &arguments);
        return object_none();
    case PRIM_RaiseException:
        raise_exception(evaluator, &arguments);
    default:
        return apply_operator(evaluator, node->op, &arguments);
    }
}

static Object evaluate_value(Evaluator *evaluator, const Node *node) {
    switch (node->op) {
    case PRIM_Constant:
        return evaluate_constant(evaluator, node);
    case PRIM_Uninitialized:
        return (Object){0};
    case PRIM_Slice:
        return make_slice(evaluator, node);
    case PRIM_Ellipsis:
        return make_of_class(evaluator, OBJECT_INSTANCE, "ellipsis", NULL, 0);
    case PRIM_CreateObject:
        return make_of_class(evaluator, OBJECT_INSTANCE, node_string(node, ATTR_name), NULL, 0);
    case PRIM_Function:
        return make_callable(evaluator, find_callable(evaluator, node_string(node, ATTR_name)));
    case PRIM_Closure:
        return make_closure(evaluator, node);
    case PRIM_Global:
        return evaluate_global(evaluator, node);
    case PRIM_Cell:
    case PRIM_Variable:
    case PRIM_Load:
    case PRIM_Store:
        return evaluate_variable(evaluator, node);
    case PRIM_Item:
        return next_item(evaluator, input(evaluator, node, 0), input(evaluator, node, 1));
    case PRIM_isinstance: {
        const Attribute *type = node_find(node, ATTR_type);
        if (!type || type->kind != ATTRIBUTE_TYPE)
            fail(ERROR_INVALID, "prim::isinstance needs a type");
        Object object = settle_for_type(evaluator, input(evaluator, node, 0), type->type, true);
        return object_bool(is_in_library(evaluator) ? object_fits(object, type->type, true)
                                                    : script_isinstance(object, type->type));
    }
    case PRIM_Enter:
    case PRIM_Exit:
        return swap_grad_mode(evaluator, input(evaluator, node, 0));
    default:
        return evaluate_with_arguments(evaluator, node);
    }
}

static DType element_dtype(Object object) {
    if (object.kind == OBJECT_LIST && object.sequence->state.rows)
        return object.sequence->state.rows->type->dtype;
    if (object.kind == OBJECT_LIST && object.sequence->state.count)
        object = object.sequence->state.items[0];
    return object.kind == OBJECT_TENSOR ? tensor_type(object)->dtype : DTYPE_UNKNOWN;
}

/* Where the sides of a branch differ in rank, the rank that a file states tells which is meant. */
static void check_stated_rank(const Evaluator *evaluator, const Value *output) {
    Object object = *slot_of(evaluator, output);
    if (evaluator->duplications && object.kind == OBJECT_TENSOR &&
        output->type->kind == TYPE_TENSOR && output->type->rank != RANK_UNKNOWN &&
        output->type->rank != tensor_type(object)->rank)
        fail(ERROR_INVALID, "'%s' is stated to have rank %d, but it has rank %d",
             output->name ? output->name : "the result", output->type->rank,
             tensor_type(object)->rank);
}

/* An ONNX operator must give the element types that its file states. */
static void check_stated_dtypes(const Evaluator *evaluator, const Node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        DType stated = type_element_dtype(output->type);
        if (stated == DTYPE_UNKNOWN || !node_find(node, ATTR_version))
            continue;
        check_stated_rank(evaluator, output);
        DType own = element_dtype(*slot_of(evaluator, output));
        if (own != DTYPE_UNKNOWN && own != stated)
            fail(ERROR_INVALID, "'%s' is stated to hold %s, but it holds %s",
                 output->name ? output->name : "the result", dtype_name(stated), dtype_name(own));
    }
}

static void set_outputs(Evaluator *evaluator, const Node *node, Object result) {
    bool unpacks =
        node->output_count > 1 || (result.kind == OBJECT_TUPLE && node_find(node, ATTR_version));
    if (!evaluator->activation->function->is_eager && node->op != PRIM_Constant)
        result = option_as_code(evaluator, result);
    if (!unpacks) {
        if (node->output_count)
            *slot_of(evaluator, node->outputs[0]) = result;
        return;
    }
    ObjectVector values =
        is_list_or_tuple(result) ? items_of(evaluator, result) : (ObjectVector){&result, 1, 1};
    if (values.count < node->output_count)
        fail(ERROR_INVALID, "%s gives %zu results, not %zu", symbol_text(node->op), values.count,
             node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        *slot_of(evaluator, node->outputs[i]) = values.items[i];
}

/* The debug info for what a user's node emits: its own, with its operator and its callers.
 * Recursion makes ever more chains of callers, so past a budget they are left out. */
static const DebugInfo *site_of(Evaluator *evaluator, const Node *node) {
    const DebugInfo *caller =
        evaluator->sites.count < MOST_SITES ? evaluator->activation->call_site : NULL;
    uint64_t key = hash_combine((uintptr_t)node, (uintptr_t)caller);
    DebugInfo *site = map_get_number(&evaluator->sites, key);
    if (site)
        return site;
    const DebugInfo *own = node->debug ? node->debug : evaluator->activation->function->debug;
    site = NEW(evaluator->mode.interpreter ? evaluator->arena : evaluator->heap, DebugInfo);
    *site = own ? *own : (DebugInfo){0};
    site->caller = site->caller ? site->caller : caller;
    const Attribute *name = node_find(node, ATTR_name);
    if (!site->operator_name && node->op >= BUILTIN_SYMBOL_COUNT)
        site->operator_name = node->op;
    else if (!site->operator_name && node->op == PRIM_CallMethod && name)
        site->operator_name = symbol_in("aten", node_string(node, ATTR_name));
    map_put_number(evaluator->arena, &evaluator->sites, key, site);
    return site;
}

static void record_taps(Evaluator *evaluator, Value *const *values, size_t count) {
    const Call *call = evaluator->mode.call;
    for (size_t i = 0; call && i < call->tap_count; i++)
        for (size_t j = 0; j < count; j++) {
            if (call->taps[i] != values[j])
                continue;
            Object object = *slot_of(evaluator, values[j]);
            if (object.kind == OBJECT_TENSOR)
                object = make_tensor(evaluator, read_tensor(evaluator, object));
            change_sequence(evaluator, evaluator_root(evaluator, ROOT_TAPS))->items[i + 1] = object;
        }
}

void evaluate_node(Evaluator *evaluator, const Node *node) {
    if (node->op == PRIM_Loop)
        evaluate_loop(evaluator, node);
    else if (node->op == PRIM_ListUnpack || node->op == PRIM_TupleUnpack)
        unpack(evaluator, node);
    else
        set_outputs(evaluator, node, evaluate_value(evaluator, node));
}

/* ONNX's If is a function of the library. But remedies must apply where the model calls it. */
static bool is_branch(const Evaluator *evaluator, const Node *node) {
    return node->op == PRIM_If ||
           (remedies_of(evaluator) && node->input_count && node->op == symbol_in("onnx", "If"));
}

bool evaluate_in_scope(Evaluator *evaluator, const Node *first, const Block *scope) {
    Activation *activation = evaluator->activation;
    bool is_library = activation->function->is_library;
    for (const Node *node = first; node; node = node->next) {
        activation->node = node;
        if (!is_library)
            evaluator->builder.debug = site_of(evaluator, node);
        if (!is_library && evaluator->choices.count && try_split_by_kind(evaluator, node))
            return true;
        if (!is_branch(evaluator, node))
            evaluate_node(evaluator, node);
        else if (!evaluate_if(evaluator, node, scope))
            return false;
        if (!is_library) {
            check_stated_dtypes(evaluator, node);
            record_taps(evaluator, node->outputs, node->output_count);
        }
    }
    return true;
}

void evaluate_from(Evaluator *evaluator, const Node *first) {
    evaluate_in_scope(evaluator, first, first->block);
}

bool evaluate_block_in_scope(Evaluator *evaluator, const Block *block, const Block *scope) {
    if (++evaluator->block_depth > MAX_BLOCK_DEPTH)
        fail(ERROR_LIMIT, "calls and blocks are nested more than %d deep", MAX_BLOCK_DEPTH);
    if (!evaluator->activation->function->is_library)
        record_taps(evaluator, block->parameters, block->parameter_count);
    bool goes_on = evaluate_in_scope(evaluator, block->first, scope);
    evaluator->block_depth--;
    return goes_on;
}

void evaluate_block(Evaluator *evaluator, const Block *block) {
    evaluate_block_in_scope(evaluator, block, block);
}
