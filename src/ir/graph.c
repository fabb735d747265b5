#include "ir/graph.h"

static Block *block_create(Graph *graph, Node *owner) {
    Block *block = NEW(graph->arena, Block);
    block->graph = graph;
    block->owner = owner;
    block->end = node_create(graph, SYMBOL_NONE, owner ? owner->debug : NULL);
    block->end->block = block;
    return block;
}

Graph *graph_create(Arena *parent) {
    Arena *arena = arena_create_child(parent);
    Graph *graph = NEW(arena, Graph);
    graph->arena = arena;
    graph->body = block_create(graph, NULL);
    return graph;
}

Graph *graph_create_like(Arena *parent, const Graph *model) {
    Graph *graph = graph_create(parent);
    for (size_t i = 0; i < model->variables.count; i++)
        PUSH(graph->arena, graph->variables, model->variables.items[i]);
    return graph;
}

Size graph_add_variable(Graph *graph, const char *name, Range range, bool is_parameter) {
    Size size = size_variable(graph->arena, graph->variables.count,
                              name ? arena_string(graph->arena, name) : NULL, range);
    PUSH(graph->arena, graph->variables, (Variable){.size = size, .is_parameter = is_parameter});
    return size;
}

static Value *append_value(Graph *graph, Value ***values, size_t *count, const Type *type) {
    Value *value = NEW(graph->arena, Value);
    *values = (Value **)array_make_room(graph->arena, (void *)*values, *count, sizeof(Value *));
    *value = (Value){.type = type, .index = *count, .id = graph->value_count++};
    (*values)[(*count)++] = value;
    return value;
}

static void remove_value(Value **values, size_t *count, size_t index) {
    for (--*count; index < *count; index++) {
        values[index] = values[index + 1];
        values[index]->index = index;
    }
}

Value *block_add_parameter(Block *block, const Type *type) {
    Value *value = append_value(block->graph, &block->parameters, &block->parameter_count, type);
    value->block = block;
    return value;
}

void block_remove_parameter(Block *block, size_t index) {
    remove_value(block->parameters, &block->parameter_count, index);
}

void block_add_result(Block *block, Value *value) {
    node_add_input(block->end, value);
}

bool block_contains(const Block *outer, const Block *inner) {
    while (inner && inner != outer)
        inner = inner->owner ? inner->owner->block : NULL;
    return inner != NULL;
}

Node *node_create(Graph *graph, Symbol op, const DebugInfo *debug) {
    if (graph->node_count >= MAX_GRAPH_NODES)
        fail(ERROR_LIMIT, "the graph passes the limit of %d nodes", MAX_GRAPH_NODES);
    Node *node = NEW(graph->arena, Node);
    node->op = op;
    node->id = graph->node_count++;
    node->graph = graph;
    node->debug = debug;
    return node;
}

static void link_use(Use *use, Value *value) {
    use->previous = NULL;
    use->next = value->uses;
    if (use->next)
        use->next->previous = use;
    value->uses = use;
    use->user->inputs[use->index] = value;
}

static void unlink_use(const Use *use) {
    if (use->next)
        use->next->previous = use->previous;
    if (use->previous)
        use->previous->next = use->next;
    else
        use->user->inputs[use->index]->uses = use->next;
}

void node_add_input(Node *node, Value *value) {
    Arena *arena = node->graph->arena;
    size_t count = node->input_count;
    node->inputs = (Value **)array_make_room(arena, (void *)node->inputs, count, sizeof(Value *));
    node->input_uses =
        (Use **)array_make_room(arena, (void *)node->input_uses, count, sizeof(Use *));
    Use *use = NEW(arena, Use);
    *use = (Use){.user = node, .index = node->input_count++};
    node->input_uses[count] = use;
    link_use(use, value);
}

void node_set_input(Node *node, size_t index, Value *value) {
    unlink_use(node->input_uses[index]);
    link_use(node->input_uses[index], value);
}

void node_remove_input(Node *node, size_t index) {
    unlink_use(node->input_uses[index]);
    for (node->input_count--; index < node->input_count; index++) {
        node->inputs[index] = node->inputs[index + 1];
        node->input_uses[index] = node->input_uses[index + 1];
        node->input_uses[index]->index = index;
    }
}

Value *node_add_output(Node *node, const Type *type) {
    Value *value = append_value(node->graph, &node->outputs, &node->output_count, type);
    value->node = node;
    return value;
}

void node_remove_output(Node *node, size_t index) {
    remove_value(node->outputs, &node->output_count, index);
}

Block *node_add_block(Node *node) {
    Block *block = block_create(node->graph, node);
    node->blocks = (Block **)array_make_room(node->graph->arena, (void *)node->blocks,
                                             node->block_count, sizeof(Block *));
    node->blocks[node->block_count++] = block;
    return block;
}

static void unlink_node(Node *node) {
    if (!node->block)
        return;
    *(node->previous ? &node->previous->next : &node->block->first) = node->next;
    *(node->next ? &node->next->previous : &node->block->last) = node->previous;
    node->block = NULL;
}

void node_insert(Node *node, Block *block, Node *before) {
    if (before == node)
        return;
    unlink_node(node);
    before = before == block->end ? NULL : before;
    node->block = block;
    node->next = before;
    node->previous = before ? before->previous : block->last;
    *(node->previous ? &node->previous->next : &block->first) = node;
    *(before ? &before->previous : &block->last) = node;
}

static void drop_uses(Node *node) {
    while (node->input_count)
        unlink_use(node->input_uses[--node->input_count]);
    for (size_t i = 0; i < node->block_count; i++) {
        drop_uses(node->blocks[i]->end);
        for (Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            drop_uses(inner);
    }
}

void node_destroy(Node *node) {
    drop_uses(node);
    unlink_node(node);
}

void node_replace(Node *node, Value *const *values) {
    for (size_t i = 0; i < node->output_count; i++)
        value_replace_uses(node->outputs[i], values[i]);
    node_destroy(node);
}

bool node_has_uses(const Node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses)
            return true;
    return false;
}

static Value *mapped(const Map *values, Value *value) {
    Value *found = map_get(values, value);
    return found ? found : value;
}

static void adopt(Value *clone, const Value *original, Arena *arena, Map *values) {
    clone->name = original->name;
    clone->requires_grad = original->requires_grad;
    map_put(arena, values, original, clone);
}

static void clone_block(const Block *block, Block *clone, Arena *arena, Map *values) {
    for (size_t i = 0; i < block->parameter_count; i++) {
        const Value *parameter = block->parameters[i];
        adopt(block_add_parameter(clone, parameter->type), parameter, arena, values);
    }
    for (const Node *node = block->first; node; node = node->next)
        node_clone(node, clone, NULL, arena, values);
    for (size_t i = 0; i < block->end->input_count; i++)
        block_add_result(clone, mapped(values, block->end->inputs[i]));
}

Node *node_clone(const Node *node, Block *block, Node *before, Arena *arena, Map *values) {
    Node *clone = node_create(block->graph, node->op, node->debug);
    for (size_t i = 0; i < node->input_count; i++)
        node_add_input(clone, mapped(values, node->inputs[i]));
    for (size_t i = 0; i < node->attribute_count; i++)
        node_set(clone, node->attributes[i]);
    node_insert(clone, block, before);
    for (size_t i = 0; i < node->block_count; i++)
        clone_block(node->blocks[i], node_add_block(clone), arena, values);
    for (size_t i = 0; i < node->output_count; i++)
        adopt(node_add_output(clone, node->outputs[i]->type), node->outputs[i], arena, values);
    return clone;
}

Graph *graph_clone(Arena *parent, const Graph *graph) {
    Graph *clone = graph_create_like(parent, graph);
    for (size_t i = 0; i < graph->updates.count; i++)
        PUSH(clone->arena, clone->updates, graph->updates.items[i]);
    Guard guard;
    clone_block(graph->body, clone->body, arena_create_guarded(&guard), &(Map){0});
    guard_release(&guard);
    return clone;
}

void node_visit_sizes(const Node *node, void (*visit)(void *context, Size size), void *context) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        const Attribute *attribute = &node->attributes[i];
        if (attribute->kind == ATTRIBUTE_INT)
            visit(context, attribute->size);
        for (size_t j = 0; attribute->kind == ATTRIBUTE_INTS && j < attribute->count; j++)
            visit(context, attribute->sizes[j]);
    }
    for (size_t i = 0; i < node->output_count; i++)
        for (int j = 0; j < node->outputs[i]->type->rank; j++)
            visit(context, node->outputs[i]->type->sizes[j]);
}

static bool is_inside(const Node *outer, const Value *value) {
    for (const Block *block = value_block(value); block && block->owner;
         block = block->owner->block)
        if (block->owner == outer)
            return true;
    return false;
}

static void visit_outer_values(const Node *outer, const Node *node,
                               void (*visit)(void *context, Value *operand), void *context) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node == outer || !is_inside(outer, node->inputs[i]))
            visit(context, node->inputs[i]);
    for (size_t i = 0; i < node->block_count; i++) {
        for (const Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            visit_outer_values(outer, inner, visit, context);
        visit_outer_values(outer, node->blocks[i]->end, visit, context);
    }
}

void node_visit_operands(const Node *node, void (*visit)(void *context, Value *operand),
                         void *context) {
    visit_outer_values(node, node, visit, context);
}

Block *value_block(const Value *value) {
    return value->node ? value->node->block : value->block;
}

size_t value_use_count(const Value *value) {
    size_t count = 0;
    for (const Use *use = value->uses; use; use = use->next)
        count++;
    return count;
}

void value_replace_uses(Value *value, Value *replacement) {
    while (value != replacement && value->uses)
        node_set_input(value->uses->user, value->uses->index, replacement);
}

Symbol value_op(const Value *value) {
    return value->node ? value->node->op : SYMBOL_NONE;
}
