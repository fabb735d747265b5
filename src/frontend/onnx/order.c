/* A depth-first walk with its own stack, as a chain of nodes may be as long as the graph. */
#include "frontend/onnx/reader.h"

typedef VECTOR(const char *) Names;

typedef struct {
    OnnxNode *node;
    Names reads;
    size_t next_read;
    enum { WAITING, OPEN, PLACED } state;
} Entry;

const char *onnx_node_name(const OnnxNode *node) {
    return *node->name || !node->n_outputs ? node->name : node->outputs[0];
}

const char *onnx_sparse_name(const OnnxSparseTensor *tensor) {
    return tensor->values ? tensor->values->name : "";
}

static const Names *graph_captures(OnnxSorter *sorter, const OnnxGraph *graph);

static void add_reads(OnnxSorter *sorter, const OnnxNode *node, Names *reads) {
    for (size_t i = 0; i < node->n_inputs; i++)
        PUSH(sorter->arena, *reads, node->inputs[i]);
    for (size_t i = 0; i < node->n_attributes; i++) {
        if (!node->attributes[i]->graph)
            continue;
        const Names *captures = graph_captures(sorter, node->attributes[i]->graph);
        for (size_t k = 0; k < captures->count; k++)
            PUSH(sorter->arena, *reads, captures->items[k]);
    }
}

static Map defined_names(Arena *arena, const OnnxGraph *graph) {
    Map names = {0};
    for (size_t i = 0; i < graph->n_inputs; i++)
        map_put_string(arena, &names, graph->inputs[i]->name, graph);
    for (size_t i = 0; i < graph->n_initializers; i++)
        map_put_string(arena, &names, graph->initializers[i]->name, graph);
    for (size_t i = 0; i < graph->n_sparse_initializers; i++)
        map_put_string(arena, &names, onnx_sparse_name(graph->sparse_initializers[i]), graph);
    for (size_t i = 0; i < graph->n_nodes; i++)
        for (size_t k = 0; k < graph->nodes[i]->n_outputs; k++)
            map_put_string(arena, &names, graph->nodes[i]->outputs[k], graph);
    return names;
}

static const Names *graph_captures(OnnxSorter *sorter, const OnnxGraph *graph) {
    Arena *arena = sorter->arena;
    Names *captures = map_get(&sorter->captures, graph);
    if (captures)
        return captures;
    Names reads = {0};
    for (size_t i = 0; i < graph->n_nodes; i++)
        add_reads(sorter, graph->nodes[i], &reads);
    for (size_t i = 0; i < graph->n_outputs; i++)
        PUSH(arena, reads, graph->outputs[i]->name);
    captures = NEW(arena, Names);
    Map known = defined_names(arena, graph);
    for (size_t i = 0; i < reads.count; i++) {
        if (!map_get_string(&known, reads.items[i]))
            PUSH(arena, *captures, reads.items[i]);
        map_put_string(arena, &known, reads.items[i], graph);
    }
    map_put(arena, &sorter->captures, graph, captures);
    return captures;
}

static void add_producer(Arena *arena, Map *producers, const Entry *entry) {
    for (size_t i = 0; i < entry->node->n_outputs; i++) {
        const char *name = entry->node->outputs[i];
        if (map_get_string(producers, name))
            fail(ERROR_INVALID, "node '%s' gives '%s', which is defined already",
                 onnx_node_name(entry->node), name);
        if (*name)
            map_put_string(arena, producers, name, entry);
    }
}

/* Appends `root` to `placed`, after all that it needs. Returns the new end. */
static OnnxNode **place(Entry *root, const Map *producers, Entry **stack, OnnxNode **placed) {
    size_t depth = 0;
    stack[depth++] = root;
    while (depth) {
        Entry *entry = stack[depth - 1];
        entry->state = OPEN;
        if (entry->next_read == entry->reads.count) {
            entry->state = PLACED;
            *placed++ = entry->node;
            depth--;
            continue;
        }
        const char *name = entry->reads.items[entry->next_read++];
        Entry *producer = map_get_string(producers, name);
        if (producer && producer->state == OPEN)
            fail(ERROR_INVALID, "the graph has a cycle: node '%s' reads '%s', which depends on it",
                 onnx_node_name(entry->node), name);
        if (producer && producer->state == WAITING)
            stack[depth++] = producer;
    }
    return placed;
}

void onnx_sort_nodes(OnnxSorter *sorter, OnnxNode **nodes, size_t count) {
    Arena *arena = sorter->arena;
    if (!count || map_get(&sorter->sorted, nodes))
        return;
    map_put(arena, &sorter->sorted, nodes, nodes);
    Entry *entries = NEW_ARRAY(arena, Entry, count);
    Map producers = {0};
    for (size_t i = 0; i < count; i++) {
        entries[i].node = nodes[i];
        add_reads(sorter, nodes[i], &entries[i].reads);
        add_producer(arena, &producers, &entries[i]);
    }
    Entry **stack = NEW_ARRAY(arena, Entry *, count);
    for (size_t i = 0; i < count; i++)
        if (entries[i].state == WAITING)
            nodes = place(&entries[i], &producers, stack, nodes);
}
