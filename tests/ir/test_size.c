/* Random expressions hold the size algebra against plain integer arithmetic. */
#include "common/testing.h"
#include "ir/size.h"
#include "support/map.h"

enum { BATCH, LENGTH, OFFSET, ROW, COLUMN, ANY, VARIABLE_COUNT };

static const int64_t ends[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_MAX - 1};

typedef struct {
    Size size;
    int64_t value;
} Sample;

typedef struct {
    Arena *arena;
    uint64_t state;
    Size variables[VARIABLE_COUNT];
    int64_t values[VARIABLE_COUNT];
} World;

static int64_t below(World *world, int64_t limit) {
    world->state = hash_combine(world->state, 1);
    return (int64_t)(world->state % (uint64_t)limit);
}

static World make_world(Arena *arena, uint64_t seed) {
    World world = {.arena = arena, .state = seed};
    world.variables[BATCH] = size_variable(arena, BATCH, "batch", (Range){1, INT64_MAX});
    world.variables[LENGTH] = size_variable(arena, LENGTH, "length", (Range){1, INT64_MAX});
    world.variables[OFFSET] = size_variable(arena, OFFSET, "offset", (Range){-9, 9});
    world.variables[ROW] = size_counter(arena, ROW, world.variables[LENGTH]);
    world.variables[COLUMN] = size_counter(arena, COLUMN, size_constant(12));
    world.variables[ANY] = size_variable(arena, ANY, "any", (Range){INT64_MIN, INT64_MAX});
    world.values[ANY] = ends[below(&world, 4)];
    world.values[BATCH] = 1 + below(&world, 5);
    world.values[LENGTH] = 1 + below(&world, 9);
    world.values[OFFSET] = below(&world, 19) - 9;
    world.values[ROW] = below(&world, world.values[LENGTH]);
    world.values[COLUMN] = below(&world, 12);
    return world;
}

static Sample random_sample(World *world, int depth) {
    Arena *arena = world->arena;
    if (depth == 0 || below(world, 6) == 0) {
        int64_t choice = below(world, ANY + 4);
        if (choice < ANY)
            return (Sample){world->variables[choice], world->values[choice]};
        int64_t constant = below(world, 16) - 3;
        return (Sample){size_constant(constant), constant};
    }
    Sample a = random_sample(world, depth - 1);
    Sample b = random_sample(world, (int)below(world, depth));
    switch (below(world, b.value ? 13 : 9)) {
    case 0:
    case 1:
        return (Sample){size_add(arena, a.size, b.size), a.value + b.value};
    case 2:
        return (Sample){size_sub(arena, a.size, b.size), a.value - b.value};
    case 3:
        return (Sample){size_mul(arena, a.size, b.size), a.value * b.value};
    case 4:
        return (Sample){size_min(arena, a.size, b.size), a.value < b.value ? a.value : b.value};
    case 5:
        return (Sample){size_max(arena, a.size, b.size), a.value > b.value ? a.value : b.value};
    case 6:
        return (Sample){size_eq(arena, a.size, b.size), a.value == b.value};
    case 7:
        return (Sample){size_lt(arena, a.size, b.size), a.value < b.value};
    case 8:
        return (Sample){size_le(arena, a.size, b.size), a.value <= b.value};
    case 9:
    case 10:
        return (Sample){size_floordiv(arena, a.size, b.size), floor_divide(a.value, b.value)};
    default:
        return (Sample){size_mod(arena, a.size, b.size), floor_modulo(a.value, b.value)};
    }
}

/* Choices and comparisons among small numbers and the ends of int64. No value overflows, but a
 * choice is held as a difference, which does. */
static Sample sentinel_sample(World *world, int depth) {
    Arena *arena = world->arena;
    if (depth == 0) {
        int64_t end = ends[below(world, 4)];
        if (below(world, 4) == 0)
            return (Sample){world->variables[ANY], world->values[ANY]};
        return below(world, 2) ? (Sample){size_constant(end), end} : random_sample(world, 1);
    }
    Sample a = sentinel_sample(world, depth - 1);
    Sample b = sentinel_sample(world, (int)below(world, depth));
    Size is_low = size_le(arena, world->variables[COLUMN], world->variables[LENGTH]);
    switch (below(world, 8)) {
    case 0:
        return (Sample){size_min(arena, a.size, b.size), a.value < b.value ? a.value : b.value};
    case 1:
        return (Sample){size_max(arena, a.size, b.size), a.value > b.value ? a.value : b.value};
    case 2:
        return (Sample){size_eq(arena, a.size, b.size), a.value == b.value};
    case 3:
        return (Sample){size_le(arena, a.size, b.size), a.value <= b.value};
    case 4:
        return (Sample){size_select(arena, size_lt(arena, a.size, b.size), a.size, b.size),
                        a.value < b.value ? a.value : b.value};
    default:
        return (Sample){size_select(arena, is_low, a.size, b.size),
                        world->values[COLUMN] <= world->values[LENGTH] ? a.value : b.value};
    }
}

static const char *printed(Size size) {
    Text text = {.arena = test_arena()};
    size_print(&text, size);
    return text_string(&text);
}

static void check_samples(Sample (*draw)(World *world, int depth), int depth) {
    for (uint64_t seed = 0; seed < 100000; seed++) {
        Arena *arena = arena_create();
        World world = make_world(arena, seed);
        Sample sample = draw(&world, depth);
        Range range = size_range(sample.size);
        if (size_evaluate(sample.size, world.values) != sample.value || sample.value < range.min ||
            sample.value > range.max)
            cr_assert_fail("seed %lu: %s should be %ld", seed, printed(sample.size), sample.value);
        arena_destroy(arena);
    }
}

Test(size, simplification_keeps_values_and_ranges_hold_them) {
    check_samples(random_sample, 5);
}

Test(size, the_ends_of_int64_compare_as_numbers) {
    check_samples(sentinel_sample, 3);
}

Test(size, division_rounds_down) {
    cr_assert_eq(floor_divide(-13, 4), -4);
    cr_assert_eq(floor_modulo(-13, 4), 3);
    cr_assert_eq(floor_modulo(13, -4), -3);
    cr_assert_eq(floor_divide(INT64_MIN, -1), INT64_MIN);
}

Test(size, an_index_splits_into_the_counters_that_made_it) {
    Arena *arena = test_arena();
    World world = make_world(arena, 0);
    Size extent = size_offset(world.variables[LENGTH], 3);
    Size inner = size_counter(arena, VARIABLE_COUNT, extent);
    Size index = size_add(arena, size_mul(arena, world.variables[COLUMN], extent), inner);
    cr_assert(size_equal(size_floordiv(arena, index, extent), world.variables[COLUMN]));
    cr_assert(size_equal(size_mod(arena, index, extent), inner));
}

Test(size, a_divisor_that_may_be_negative_cancels) {
    Arena *arena = test_arena();
    World world = make_world(arena, 0);
    Size frames = size_offset(world.variables[LENGTH], -2);
    Size rows = size_mul(arena, world.variables[BATCH], frames);
    Size elements = size_scale(arena, rows, 768);
    cr_assert(size_is(size_floordiv(arena, elements, size_scale(arena, rows, 64)), 12));
    cr_assert(size_is(size_mod(arena, elements, frames), 0));
    Size inner = size_counter(arena, VARIABLE_COUNT, frames);
    Size index = size_add(arena, size_mul(arena, world.variables[COLUMN], frames), inner);
    cr_assert(size_equal(size_floordiv(arena, index, frames), world.variables[COLUMN]));
}

Test(size, split_indices_join_again) {
    Arena *arena = test_arena();
    World world = make_world(arena, 0);
    Size index = world.variables[ROW];
    Size rows = size_floordiv(arena, index, size_constant(4));
    Size low = size_add(arena, size_scale(arena, size_mod(arena, rows, size_constant(3)), 4),
                        size_mod(arena, index, size_constant(4)));
    cr_assert_str_eq(printed(low), "mod(s3, 12)");
    Size high = size_scale(arena, size_floordiv(arena, rows, size_constant(3)), 12);
    cr_assert(size_equal(size_add(arena, high, low), index));
}

Test(size, clamping_to_the_largest_integer_does_nothing) {
    Arena *arena = test_arena();
    Size length = make_world(arena, 0).variables[LENGTH];
    cr_assert(size_equal(size_min(arena, size_constant(INT64_MAX), length), length));
    cr_assert(size_is(size_le(arena, size_min(arena, length, size_constant(512)), length), 1));
}

Test(size, a_product_of_wide_ranges_is_not_taken_for_zero) {
    Arena *arena = test_arena();
    Range wide = {0, INT64_C(1) << 40};
    Size area = size_mul(arena, size_variable(arena, 0, "rows", wide),
                         size_variable(arena, 1, "columns", wide));
    const int64_t values[] = {3, 5};
    cr_assert_eq(size_evaluate(size_max(arena, area, size_constant(0)), values), 15);
    cr_assert_eq(size_evaluate(size_le(arena, area, size_constant(14)), values), 0);
}

Test(size, long_products_and_conditions_stay_small) {
    enum { COUNT = 24 };
    Arena *arena = test_arena();
    int64_t values[COUNT];
    Size product = size_constant(1);
    Size any = size_constant(0);
    Size last = size_constant(-1);
    int64_t expected = 1;
    for (uint32_t i = 0; i < COUNT; i++) {
        Size x = size_variable(arena, i, NULL, (Range){-9, 9});
        values[i] = i % 5;
        expected *= values[i] + 1;
        product = size_mul(arena, product, size_offset(x, 1));
        Size is_four = size_eq(arena, x, size_constant(4));
        any = size_or(arena, any, is_four);
        last = size_select(arena, is_four, size_constant(i), last);
    }
    cr_assert_lt(size_weight(product) + size_weight(any) + size_weight(last), 30000);
    cr_assert_eq(size_evaluate(product, values), expected);
    cr_assert_eq(size_evaluate(any, values), 1);
    cr_assert_eq(size_evaluate(last, values), 19);
    const int64_t zeros[COUNT] = {0};
    cr_assert_eq(size_evaluate(any, zeros), 0);
    cr_assert_eq(size_evaluate(last, zeros), -1);
}
