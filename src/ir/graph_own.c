/* A cloned graph shares types, sizes and debug info with its original. graph_own copies them. */
#include "ir/graph.h"

static void own_values(Arena *arena, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        values[i]->type = type_copy(arena, values[i]->type);
        values[i]->name = NULL;
    }
}

static void own_attribute(Arena *arena, Attribute *attribute) {
    if (attribute->kind == ATTRIBUTE_INT) {
        attribute->size = size_copy(arena, attribute->size);
    } else if (attribute->kind == ATTRIBUTE_INTS) {
        Size *sizes = NEW_ARRAY(arena, Size, attribute->count);
        for (size_t i = 0; i < attribute->count; i++)
            sizes[i] = size_copy(arena, attribute->sizes[i]);
        attribute->sizes = sizes;
    }
}

static void own_block(Arena *arena, Block *block) {
    own_values(arena, block->parameters, block->parameter_count);
    for (Node *node = block->first; node; node = node->next) {
        node->debug = debug_copy(arena, node->debug);
        own_values(arena, node->outputs, node->output_count);
        for (size_t i = 0; i < node->attribute_count; i++)
            own_attribute(arena, &node->attributes[i]);
        for (size_t i = 0; i < node->block_count; i++)
            own_block(arena, node->blocks[i]);
    }
}

void graph_own(Graph *graph) {
    own_block(graph->arena, graph->body);
    for (size_t i = 0; i < graph->variables.count; i++)
        graph->variables.items[i].size = size_copy(graph->arena, graph->variables.items[i].size);
}
