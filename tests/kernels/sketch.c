#include "kernels/sketch.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "codegen/codegen.h"
#include "common/tasks.h"
#include "optimize/optimize.h"

enum { PAGE = 4096 };

SizeList constant_shape(const int64_t *sizes, size_t count) {
    Size *items = NEW_ARRAY(test_arena(), Size, count);
    for (size_t i = 0; i < count; i++)
        items[i] = size_constant(sizes[i]);
    return (SizeList){items, count};
}

Sketch *sketch_create(Arena *arena, uint64_t seed) {
    Sketch *sketch = NEW(arena, Sketch);
    *sketch = (Sketch){.arena = arena, .graph = graph_create(arena), .random = seed};
    sketch->builder.block = sketch->graph->body;
    return sketch;
}

int64_t sketch_draw(Sketch *sketch, int64_t bound) {
    sketch->random = sketch->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = sketch->random ^ sketch->random >> 29;
    return (int64_t)((bits * 0xbf58476d1ce4e5b9U >> 33) % (uint64_t)bound);
}

Size sketch_variable(Sketch *sketch, int64_t value) {
    size_t index = sketch->graph->variables.count;
    Size size = graph_add_variable(sketch->graph, NULL, (Range){0, INT32_MAX}, true);
    sketch->variables[index] = value;
    return size;
}

typedef struct {
    char *start;
    size_t length;
} Pages;

static void unmap(void *resource) {
    const Pages *pages = resource;
    munmap(pages->start, pages->length);
}

static Tensor *fenced_tensor(Arena *arena, DType dtype, int rank, const int64_t *sizes) {
    size_t bytes = shape_bytes(dtype, rank, sizes);
    Pages *pages = NEW(arena, Pages);
    pages->length = bytes + -bytes % PAGE + PAGE;
    pages->start =
        mmap(NULL, pages->length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *fence = pages->start + pages->length - PAGE;
    mprotect(fence, PAGE, PROT_NONE);
    arena_defer(arena, unmap, pages);
    return tensor_give(arena, tensor_wrap(dtype, rank, sizes, NULL, fence - bytes, NULL, NULL));
}

Value *sketch_input(Sketch *sketch, DType dtype, SizeList shape) {
    int64_t sizes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        sizes[axis] = size_evaluate(shape.items[axis], sketch->variables);
    Tensor *tensor = fenced_tensor(sketch->arena, dtype, (int)shape.count, sizes);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        int64_t number = dtype == DTYPE_BOOL
                             ? sketch_draw(sketch, 2)
                             : sketch_draw(sketch, 2 * LARGEST_INPUT + 1) - LARGEST_INPUT;
        if (dtype == DTYPE_I64 && sketch->has_wide_integers && sketch_draw(sketch, 2))
            number += (sketch_draw(sketch, 1 << 20) - (1 << 19)) * (INT64_C(1) << 43);
        element_from_integer(dtype, (char *)tensor->data + i * dtype_size(dtype), number);
    }
    PUSH(sketch->arena, sketch->inputs, tensor);
    return block_add_parameter(sketch->graph->body,
                               type_tensor(sketch->arena, dtype, (int)shape.count, shape.items));
}

void sketch_output(Sketch *sketch, Value *value) {
    block_add_result(sketch->graph->body, value);
}

void sketch_update(Sketch *sketch, Value *input, Value *value) {
    Graph *graph = sketch->graph;
    PUSH(graph->arena, graph->updates, (Update){input->index, graph->body->end->input_count});
    sketch_output(sketch, value);
}

Value *apply(Sketch *sketch, Symbol op, Value *a, Value *b) {
    return build_binary(&sketch->builder, op, a,
                        build_broadcast(&sketch->builder, b, type_shape(a->type)));
}

Value *apply_number(Sketch *sketch, Symbol op, Value *a, double b) {
    return build_binary(&sketch->builder, op, a, build_filled(&sketch->builder, a->type, b));
}

Node *begin_loop(Sketch *sketch, Value *trips, Value *const *carried, size_t count) {
    Builder *builder = &sketch->builder;
    Node *loop = build_node(builder, PRIM_Loop,
                            (Value *[]){trips, build_integer(builder, DTYPE_BOOL, 1)}, 2);
    builder->block = node_add_block(loop);
    block_add_parameter(builder->block, trips->type);
    for (size_t i = 0; i < count; i++) {
        node_add_input(loop, carried[i]);
        node_add_output(loop, carried[i]->type);
        block_add_parameter(builder->block, carried[i]->type);
    }
    return loop;
}

void end_loop(Sketch *sketch, Node *loop, Value *goes_on, Value *const *carried) {
    Builder *builder = &sketch->builder;
    block_add_result(builder->block, goes_on ? goes_on : build_integer(builder, DTYPE_BOOL, 1));
    for (size_t i = 0; i < loop->output_count; i++)
        block_add_result(builder->block, carried[i]);
    builder->block = loop->block;
}

const Target *host_target(void) {
    return target_find(test_arena(), NULL, NULL);
}

Schedule *sketch_schedule(Sketch *sketch) {
    return optimize(sketch->arena, sketch->graph, &(CompileOptions){host_target(), .verify = true});
}

/* The results and then the inputs, after a run on copies. No program means the reference. */
static Tensor **run_once(Sketch *sketch, const Program *program, Resources resources) {
    Arena *arena = sketch->arena;
    size_t result_count = sketch->graph->body->end->input_count;
    Tensor **tensors = NEW_ARRAY(arena, Tensor *, result_count + sketch->inputs.count);
    Tensor **inputs = tensors + result_count;
    for (size_t i = 0; i < sketch->inputs.count; i++) {
        const Tensor *input = sketch->inputs.items[i];
        inputs[i] = fenced_tensor(arena, input->dtype, input->rank, input->sizes);
        tensor_copy(inputs[i], input);
    }
    Run run = {inputs, tensors,
               .variables = COPY_ARRAY(arena, int64_t, sketch->variables, MOST_VARIABLES)};
    if (program)
        program_run(program, &run, &resources);
    else
        reference_run(sketch->graph, &run);
    for (size_t i = 0; i < result_count; i++)
        if (tensors[i])
            tensor_give(arena, tensors[i]);
    return tensors;
}

static bool same_element(const Sketch *sketch, DType dtype, const void *a, const void *b) {
    if (!dtype_is_float(dtype))
        return element_as_integer(dtype, a) == element_as_integer(dtype, b);
    double got = element_as_real(dtype, a);
    double wanted = element_as_real(dtype, b);
    if (!isfinite(wanted))
        return got == wanted || (isnan(got) && isnan(wanted));
    return fabs(got - wanted) <= sketch->tolerance * fmax(1, fabs(wanted));
}

static const char *element_text(Arena *arena, DType dtype, const void *element) {
    return dtype_is_float(dtype) ? arena_format(arena, "%.17g", element_as_real(dtype, element))
                                 : arena_format(arena, "%ld", element_as_integer(dtype, element));
}

const char *sketch_compare(const Sketch *sketch, const Tensor *actual, const Tensor *expected) {
    DType dtype = expected->dtype;
    if (actual->dtype != dtype || actual->rank != expected->rank ||
        memcmp(actual->sizes, expected->sizes, actual->rank * sizeof(int64_t)) != 0)
        return "has the wrong type";
    if (tensor_equal(actual, expected))
        return NULL;
    for (int64_t i = 0; i < tensor_count(expected); i++) {
        const void *got = tensor_element(actual, i);
        const void *wanted = tensor_element(expected, i);
        if (!same_element(sketch, dtype, got, wanted))
            return arena_format(sketch->arena, "has %s at %ld, not %s",
                                element_text(sketch->arena, dtype, got), i,
                                element_text(sketch->arena, dtype, wanted));
    }
    return NULL;
}

const char *sketch_difference(Sketch *sketch, const Target *target) {
    verify_graph(sketch->graph, true);
    Tensor **expected = run_once(sketch, NULL, even_tasks(1));
    const Program *program = program_compile(
        sketch->arena, sketch->graph, &(ProgramOptions){.compile = {target, .verify = true}});
    Tensor **alone = run_once(sketch, program, even_tasks(1));
    Tensor **shared = run_once(sketch, program, uneven_tasks(3));
    for (size_t i = 0; i < sketch->graph->body->end->input_count + sketch->inputs.count; i++) {
        const char *difference = expected[i] ? sketch_compare(sketch, alone[i], expected[i]) : NULL;
        if (!difference && expected[i] && !tensor_equal(alone[i], shared[i]))
            difference = "depends on the number of tasks";
        if (difference)
            return arena_format(sketch->arena, "tensor %zu %s", i, difference);
    }
    return NULL;
}

void sketch_check(Sketch *sketch) {
    const char *difference = sketch_difference(sketch, host_target());
    cr_expect_null(difference, "%s", difference);
}
