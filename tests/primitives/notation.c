#include "primitives/notation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/run.h"

int64_t draw(int64_t bound) {
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)((state >> 33) % (uint64_t)bound);
}

static void draw_elements(Tensor *tensor, const char *text) {
    enum { STEPS = 1 << 20 };
    double low = -1;
    double high = 1;
    if (*text) {
        char *end = NULL;
        low = strtod(text + strlen(" from"), &end);
        high = strtod(end + strlen(" to"), NULL);
    }
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        element_from_real(tensor->dtype, tensor_element(tensor, i),
                          low + (high - low) * (double)draw(STEPS) / STEPS);
}

static void read_elements(Tensor *tensor, const char *text) {
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        char *end = NULL;
        void *element = tensor_element(tensor, i);
        if (dtype_is_float(tensor->dtype))
            element_from_real(tensor->dtype, element, strtod(text, &end));
        else
            element_from_integer(tensor->dtype, element, (int64_t)strtoull(text, &end, 10));
        cr_assert_neq(end, text, "too few elements");
        text = end;
    }
    cr_assert_str_empty(text);
}

Tensor *tensor_from(const char *text) {
    char *rest = strchr(text, '[');
    DType dtype = dtype_from_name(arena_substring(test_arena(), text, rest - text));
    int64_t sizes[MAX_RANK];
    int rank = 0;
    for (rest += rest[1] == ']'; *rest != ']';)
        sizes[rank++] = strtoll(rest + 1, &rest, 10);
    Tensor *tensor = tensor_give(test_arena(), tensor_create(dtype, rank, sizes));
    if (!rest[1] || strstr(rest, "from"))
        draw_elements(tensor, rest + 1);
    else
        read_elements(tensor, rest + 1);
    return tensor;
}

const char *tensor_text(const Tensor *tensor) {
    Text text = {.arena = test_arena()};
    text_format(&text, "%s[", dtype_name(tensor->dtype));
    for (int axis = 0; axis < tensor->rank; axis++)
        text_format(&text, "%s%lld", axis ? "," : "", (long long)tensor->sizes[axis]);
    text_append(&text, "]");
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        const void *element = tensor_element(tensor, i);
        text_append(&text, " ");
        if (dtype_is_float(tensor->dtype))
            text_append_real(&text, element_as_real(tensor->dtype, element));
        else
            text_format(&text, "%lld", (long long)element_as_integer(tensor->dtype, element));
    }
    return text_string(&text);
}

bool same_elements(const Tensor *a, const Tensor *b) {
    if (a->dtype != b->dtype || a->rank != b->rank ||
        memcmp(a->sizes, b->sizes, a->rank * sizeof(int64_t)) != 0)
        return false;
    for (int64_t i = 0; i < tensor_count(a); i++) {
        const void *x = tensor_element(a, i);
        const void *y = tensor_element(b, i);
        if (memcmp(x, y, dtype_size(a->dtype)) != 0 &&
            !(isnan(element_as_real(a->dtype, x)) && isnan(element_as_real(b->dtype, y))))
            return false;
    }
    return true;
}

Value *parameter_like(Graph *graph, const Tensor *tensor) {
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++)
        sizes[axis] = size_constant(tensor->sizes[axis]);
    return block_add_parameter(graph->body,
                               type_tensor(graph->arena, tensor->dtype, tensor->rank, sizes));
}

static Attribute read_attribute(Symbol op, const char *name, char *text) {
    Symbol symbol = symbol_in("attr", name);
    if (symbol == ATTR_dtype)
        return attribute_int(symbol, dtype_from_name(text));
    for (int combine = 0; symbol == ATTR_combine; combine++)
        if (strcmp(combine_name((Combine)combine), text) == 0)
            return attribute_int(symbol, combine);
    Size *sizes = NEW_ARRAY(test_arena(), Size, MAX_RANK);
    size_t count = 0;
    for (; *text; text += *text == ',')
        sizes[count++] = size_constant(strtoll(text, &text, 10));
    bool is_list = strstr(primitive_find(op)->attributes, arena_format(test_arena(), "%s[]", name));
    return is_list ? attribute_sizes(symbol, (SizeList){sizes, count})
                   : attribute_size(symbol, sizes[0]);
}

Value *build_from(Builder *builder, Symbol op, Value *const *inputs, size_t count,
                  const char *attributes) {
    VECTOR(Attribute) list = {0};
    char *rest = arena_string(test_arena(), attributes ? attributes : "");
    while (rest && *rest) {
        char *value = strsep(&rest, " ");
        const char *name = strsep(&value, "=");
        PUSH(test_arena(), list, read_attribute(op, name, value));
    }
    return build_primitive(builder, op, inputs, count, list.items, list.count);
}

Tensor **run_graph(const Graph *graph, Tensor *const *inputs) {
    size_t count = graph->body->end->input_count;
    Run run = {.inputs = inputs,
               .outputs = NEW_ARRAY(test_arena(), Tensor *, count),
               .variables = NEW_ARRAY(test_arena(), int64_t, graph->variables.count)};
    reference_run(graph, &run);
    for (size_t i = 0; i < count; i++)
        tensor_give(test_arena(), run.outputs[i]);
    return run.outputs;
}

size_t count_nodes(const Block *block, Symbol op) {
    size_t count = 0;
    for (const Node *node = block->first; node; node = node->next) {
        count += node->op == op;
        for (size_t i = 0; i < node->block_count; i++)
            count += count_nodes(node->blocks[i], op);
    }
    return count;
}
