/* Graphviz DOT: a box for each node, an oval for each parameter and for a block's results, a
 * cluster for each block, and an edge for each use. */
#include "ir/print/printer.h"

typedef struct {
    Printer printer; /* writes the label in the making */
    Text label;
    Text edges; /* kept for the end, where they cannot pull a node into a cluster */
    Text *out;
} Drawing;

/* Nothing in a user's text may end the string, or act as one of DOT's escapes or entities. */
static void append_label(Text *out, const char *label) {
    text_append(out, "label=\"");
    for (const char *c = label; *c; c++) {
        if (*c == '"' || *c == '\\')
            text_format(out, "\\%c", *c);
        else if (*c == '&')
            text_append(out, "&amp;");
        else if (*c == '\n')
            text_append(out, "\\n");
        else
            text_append_bytes(out, (unsigned char)*c < ' ' ? " " : c, 1);
    }
    text_append(out, "\"");
}

static void draw_shape(Drawing *drawing, char kind, uint32_t id, const char *shape) {
    text_format(drawing->out, "  %c%u [shape=%s, ", kind, id, shape);
    append_label(drawing->out, text_string(&drawing->label));
    text_append(drawing->out, "];\n");
    drawing->label = (Text){.arena = drawing->printer.arena};
}

static void draw_uses(Drawing *drawing, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        text_format(&drawing->edges, "  %c%u -> n%u", input->node ? 'n' : 'p',
                    input->node ? input->node->id : input->id, node->id);
        if (node->input_count > 1)
            text_format(&drawing->edges, " [headlabel=\"%zu\"]", i);
        text_append(&drawing->edges, ";\n");
    }
}

static void draw_block(Drawing *drawing, const Block *block);

static void draw_node(Drawing *drawing, const Node *node) {
    print_operator(&drawing->printer, node);
    for (size_t i = 0; i < node->output_count; i++) {
        text_append(&drawing->label, "\n");
        print_definition(&drawing->printer, node->outputs[i], node->outputs[i]->name, false);
    }
    if (node->debug && node->debug->text)
        text_format(&drawing->label, "\n%s", node->debug->text);
    draw_shape(drawing, 'n', node->id, "box");
    draw_uses(drawing, node);
    for (size_t i = 0; i < node->block_count; i++) {
        uint32_t end = node->blocks[i]->end->id;
        text_format(drawing->out, "  subgraph cluster_%u {\n  label=\"block%zu\";\n", end, i);
        draw_block(drawing, node->blocks[i]);
        text_append(drawing->out, "  }\n");
        text_format(&drawing->edges, "  n%u -> n%u [style=dashed];\n", end, node->id);
    }
}

static void draw_block(Drawing *drawing, const Block *block) {
    for (size_t i = 0; i < block->parameter_count; i++) {
        print_definition(&drawing->printer, block->parameters[i], block->parameters[i]->name,
                         false);
        draw_shape(drawing, 'p', block->parameters[i]->id, "oval");
    }
    for (const Node *node = block->first; node; node = node->next)
        draw_node(drawing, node);
    text_append(&drawing->label, block->owner ? "results" : "return");
    draw_shape(drawing, 'n', block->end->id, "oval");
    draw_uses(drawing, block->end);
}

void print_graph_dot(Text *text, const Graph *graph, const char *title) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Drawing drawing = {.label.arena = arena, .edges.arena = arena, .out = text};
    drawing.printer = printer_create(arena, &drawing.label, graph, (PrintOptions){0});
    text_append(text, "digraph {\n  ");
    append_label(text, title ? title : "");
    text_append(text, ";\n");
    draw_block(&drawing, graph->body);
    text_format(text, "%s}\n", text_string(&drawing.edges));
    guard_release(&guard);
}
