/* Finds, reads and writes the entries of a table. */
#include "evaluator/python/python.h"

enum { TABLE_KEYS, TABLE_VALUES };

Object make_dict(Evaluator *evaluator, const Node *origin) {
    Object dict = make_sequence(evaluator, OBJECT_DICT, NULL, 0);
    const Remedies *remedies = remedies_of(evaluator);
    if (!remedies || is_in_library(evaluator))
        return dict;
    dict.sequence->origin = origin;
    dict.sequence->is_table = map_get(&remedies->tables, origin) != NULL;
    for (int i = TABLE_KEYS; dict.sequence->is_table && i <= TABLE_VALUES; i++)
        sequence_append(evaluator, dict, make_sequence(evaluator, OBJECT_LIST, NULL, 0));
    return dict;
}

void note_key(Evaluator *evaluator, Object dict, Object key) {
    Remedies *remedies = remedies_of(evaluator);
    if (remedies && dict.sequence->origin && key.kind == OBJECT_INT && !is_constant_number(key))
        add_remedy(remedies, &remedies->tables, dict.sequence->origin);
}

/* The position of the key, counted from 1; or else 0. */
static Size find_place(Evaluator *evaluator, Object table, Object key) {
    if (key.kind != OBJECT_INT || key.choice || key.member)
        fail(ERROR_DYNAMIC, "a dict whose keys depend on data takes only ints as keys, not %s",
             object_describe(evaluator, key));
    Builder *builder = &evaluator->builder;
    Value *keys = rows_of_numbers(evaluator, table_part(table, TABLE_KEYS), DTYPE_I64);
    if (!keys)
        return size_constant(0);
    SizeList shape = type_shape(keys->type);
    Value *wanted = build_broadcast(builder, number_value(evaluator, key), shape);
    Value *places = build_binary(builder, PRIM_add, build_iota(builder, shape, 0),
                                 build_filled(builder, keys->type, 1));
    places = build_select(builder, build_binary(builder, PRIM_eq, keys, wanted), places,
                          build_filled(builder, keys->type, 0));
    return bounded_element(evaluator, build_reduce(builder, places, 1, COMBINE_SUM),
                           size_constant(0), shape.items[0]);
}

Size table_has(Evaluator *evaluator, Object table, Object key) {
    return is_nonzero(evaluator, find_place(evaluator, table, key));
}

Object table_value(Evaluator *evaluator, Object table, Object key) {
    Size place = find_place(evaluator, table, key);
    require(evaluator, is_nonzero(evaluator, place),
            format_string(evaluator, "the dict has no key {}", &key, 1));
    return item_at(evaluator, table_part(table, TABLE_VALUES), size_offset(place, -1));
}

void table_put(Evaluator *evaluator, Object table, Object key, Object value) {
    Arena *heap = evaluator->heap;
    if (table.sequence->state.is_frozen)
        change_sequence(evaluator, table);
    Size place = find_place(evaluator, table, key);
    Size is_new = size_eq(heap, place, size_constant(0));
    Size index = size_select(heap, is_new, length_of(evaluator, table), size_offset(place, -1));
    list_store(evaluator, table_part(table, TABLE_KEYS), index, key, is_new);
    list_store(evaluator, table_part(table, TABLE_VALUES), index, value, is_new);
}
