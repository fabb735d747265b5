/* Random streams. A stream is one number, which each draw advances by a fixed step. The key of a
 * draw is a hash of it. */
#include <string.h>

#include "evaluator/torch/torch.h"

enum { STREAM_DRAWS, STREAM_SEED, STREAM_COUNT };

#define DRAW_STEP INT64_C(0x5851F42D4C957F2D)
#define SEED_STEP INT64_C(0x2545F4914F6CDD1D)

static const char generator_class[] = "Generator";
static const char stream_field[] = "<stream>";

Object make_stream(Evaluator *evaluator) {
    return make_sequence(evaluator, OBJECT_LIST, (Object[]){object_int(0), object_none()},
                         STREAM_COUNT);
}

bool is_generator(Object object) {
    return object.kind == OBJECT_INSTANCE && object.sequence->class_name == generator_class;
}

static Object *change_stream(Evaluator *evaluator) {
    return change_sequence(evaluator, evaluator_root(evaluator, ROOT_RANDOM))->items;
}

RandomUse random_use(Evaluator *evaluator) {
    const Object *stream = evaluator_root(evaluator, ROOT_RANDOM).sequence->state.items;
    RandomUse use = {.draws = stream[STREAM_DRAWS].size,
                     .sets_seed = is_integral(stream[STREAM_SEED])};
    if (size_comes_from_data(evaluator, use.draws))
        use.draws = size_constant(INT64_C(1) << 40);
    if (use.sets_seed && !is_ahead_of_time(evaluator)) {
        use.seed = stream[STREAM_SEED].size;
        if (size_comes_from_data(evaluator, use.seed))
            known_size(evaluator, use.seed);
    }
    return use;
}

Size count_draws(const Evaluator *evaluator) {
    return evaluator_root(evaluator, ROOT_RANDOM).sequence->state.items[STREAM_DRAWS].size;
}

void skip_draws(Evaluator *evaluator, Size count) {
    Size draws = size_add(evaluator->heap, count_draws(evaluator), count);
    change_stream(evaluator)[STREAM_DRAWS].size = draws;
}

bool is_same_stream(Object stream, const Object *items) {
    return object_same(stream.sequence->state.items[STREAM_SEED], items[STREAM_SEED]);
}

int64_t advance_stream(int64_t stream, const RandomUse *use, const int64_t *variables) {
    uint64_t start = use->sets_seed ? (uint64_t)size_evaluate(use->seed, variables) * SEED_STEP
                                    : (uint64_t)stream;
    return (int64_t)(start + (uint64_t)size_evaluate(use->draws, variables) * DRAW_STEP);
}

static Value *times(Builder *builder, Value *value, int64_t factor) {
    return build_binary(builder, PRIM_mul, value, build_integer(builder, DTYPE_I64, factor));
}

/* Mixed, so that near keys share no numbers. */
NATIVE(random_key) {
    Builder *builder = &evaluator->builder;
    Object *stream = change_stream(evaluator);
    Size draws = limit_weight(evaluator, size_offset(stream[STREAM_DRAWS].size, 1));
    stream[STREAM_DRAWS].size = draws;
    Value *start = is_integral(stream[STREAM_SEED])
                       ? times(builder, build_size(builder, stream[STREAM_SEED].size), SEED_STEP)
                       : build_primitive(builder, PRIM_seed, NULL, 0, NULL, 0);
    Value *key = build_binary(builder, PRIM_add, start,
                              times(builder, build_size(builder, draws), DRAW_STEP));
    Value *high =
        build_binary(builder, PRIM_shift_right, key, build_integer(builder, DTYPE_I64, 29));
    return make_tensor(evaluator,
                       times(builder, build_binary(builder, PRIM_bit_xor, key, high), DRAW_STEP));
}

/* The stream of a torch.Generator, or the default one for None. */
static Object stream_of(Evaluator *evaluator, Object generator) {
    const Object *own = find_field(evaluator, generator, stream_field);
    if (!own && generator.kind != OBJECT_NONE)
        fail(ERROR_INVALID, "%s is not a torch.Generator", object_describe(evaluator, generator));
    return own && own->kind == OBJECT_LIST && own->sequence->state.count == STREAM_COUNT
               ? *own
               : evaluator_root(evaluator, ROOT_RANDOM);
}

/* For None, a generator that stands for the default stream. */
NATIVE(make_generator) {
    Object field[] = {object_string(stream_field), count ? object_none() : make_stream(evaluator)};
    return make_of_class(evaluator, OBJECT_INSTANCE, generator_class, field, 2);
}

NATIVE(set_seed) {
    Object *stream = change_sequence(evaluator, stream_of(evaluator, arguments[0]))->items;
    stream[STREAM_DRAWS] = object_int(0);
    stream[STREAM_SEED] = object_size(arguments[1].size);
    return object_none();
}

NATIVE(get_seed) {
    return stream_of(evaluator, arguments[0]).sequence->state.items[STREAM_SEED];
}

static void swap_streams(Evaluator *evaluator, Object stream) {
    Object *own = change_sequence(evaluator, stream)->items;
    Object *current = change_stream(evaluator);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        Object item = own[i];
        own[i] = current[i];
        current[i] = item;
    }
}

bool try_with_generator(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                        Object *result) {
    size_t first = arguments->count - arguments->keyword_count;
    for (size_t i = first; i < arguments->count; i++) {
        if (!is_generator(arguments->items[i]) ||
            strcmp(arguments->keywords[i - first], "generator") != 0)
            continue;
        Object stream = stream_of(evaluator, arguments->items[i]);
        Object *items = COPY_ARRAY(evaluator->heap, Object, arguments->items, arguments->count);
        Arguments plain = *arguments;
        items[i] = object_none();
        plain.items = items;
        swap_streams(evaluator, stream);
        *result = call_pinned_operator(evaluator, op, &plain);
        swap_streams(evaluator, stream);
        return true;
    }
    return false;
}

const Native random_natives[] = {
    {"prim::random_key", "", random_key},     {"prim::generator", "", make_generator},
    {"prim::generator", "A", make_generator}, {"prim::set_seed", "AI", set_seed},
    {"prim::get_seed", "A", get_seed},        {0},
};
