/* The evaluator's layer of Python's values: numbers, strings, containers and variables. */
#pragma once

#include "evaluator/heap/heap.h"
#include "evaluator/python/tables.h"
#include "evaluator/python/variables.h"

enum { RANGE_START, RANGE_STEP, RANGE_LENGTH };

extern const char iterator_class[];

/* classes.c */
bool are_of_one_dataclass(const Evaluator *evaluator, Object a, Object b);
/* The tuple that stands for such an object when it is compared. */
Object compared_fields(Evaluator *evaluator, Object object);
/* These two give NULL for what is not there. */
const Function *find_method(Evaluator *evaluator, Object object, const char *name);
const Object *find_field(Evaluator *evaluator, Object object, const char *name);
/* Of a member of an IntEnum or its like; otherwise "". */
const char *member_label(const Evaluator *evaluator, Object object);
Object with_label(Object value, const char *label);

/* numbers.c */
/* An int, or an integer tensor of one element. */
Size index_of(Evaluator *evaluator, Object object);
Object as_float(Evaluator *evaluator, Object number);
Size numbers_equal(Evaluator *evaluator, Object a, Object b);
Size number_truth(Evaluator *evaluator, Object number);

/* integers.c */
const char *wide_int_text(Evaluator *evaluator, Object wide);
/* Returns false if arithmetic on 64 bits is exact for these operands, or has been checked to be. It
 * may replace operands by ones that such arithmetic takes. */
bool try_exact_arithmetic(Evaluator *evaluator, Symbol op, Object *operands, size_t count,
                          Object *result);

/* format.c. A specification is Python's, such as ">8.2f"; one that Python rejects is an error. */
/* The number is a constant. */
void append_formatted_number(Text *text, Object number, const char *specification);
void append_formatted_string(Text *text, const char *string, const char *specification);

/* strings.c */
Object format_string(Evaluator *evaluator, const char *format, const Object *items, size_t count);
Object string_characters(Evaluator *evaluator, Object string);
/* Python's str(). */
Object string_of(Evaluator *evaluator, Object object);

/* sequences.c */
Size length_of(Evaluator *evaluator, Object sequence);
/* The items of anything that can be walked. A symbolic length becomes known. */
ObjectVector items_of(Evaluator *evaluator, Object sequence);
/* Leaves so many to the interpreter, since each would be a variable of the compiled code. */
void limit_separate_numbers(Evaluator *evaluator, Size count);
Object make_range(Evaluator *evaluator, Size start, Size step, Size length);
/* An object that library/lazy/iterators.py has made. */
bool is_iterator(Object object);
/* The keys, values or items of a dict, which follow its changes. */
Object make_dict_view(Evaluator *evaluator, Object dict, const char *part);
/* A view of the keys or the items, which compares as a set does. */
bool is_set_view(Object object);
/* prim::Iterate without a name. */
Object iterate(Evaluator *evaluator, Object iterable);
/* Tries the object's `__getitem__`, and undoes that. DECIDED_FALSE means an IndexError. */
Decision has_item(Evaluator *evaluator, Object object, Size index);
/* The keys for offset 0, and the values for 1, as a list. */
Object dict_part(Evaluator *evaluator, Object dict, size_t offset);
/* The list that a table, or a view of its keys or values, walks; or else the object itself. */
Object unwrap_table(Object object);
/* The object in a form that can be measured and indexed. */
Object walkable(Evaluator *evaluator, Object object);
/* The index is in range. */
Object item_at(Evaluator *evaluator, Object sequence, Size index);
Object reversed_view(Evaluator *evaluator, Object sequence);
bool is_slice(Object object);

/* equality.c */
/* The value under a key of a dict or an instance, or NULL. */
Object *find_entry(Evaluator *evaluator, Object container, Object key);
void set_entry(Evaluator *evaluator, Object container, Object key, Object value);
Size truth(Evaluator *evaluator, Object object);

/* keys.c */
/* What a dict's index says of a key. It says nothing of the items from `covered` on. */
typedef struct {
    size_t covered;
    bool may_be_there;
    size_t place; /* where to look first */
} KeyHint;

KeyHint look_up_key(Evaluator *evaluator, Object dict, Object key);

/* unbound.c */
/* Slices a list that has rows without fixing its length, if that is possible. */
bool try_slice_rows(Evaluator *evaluator, Object list, Object slice, int64_t step, Object *part);

/* iteration.c */
/* prim::Iterate with a name. */
Object iterate_with(Evaluator *evaluator, const char *builtin, const Arguments *arguments);
/* Whether its length may change while it is walked. */
bool is_live(Object walked);
/* How many iterations a loop will make in all, if nothing changes after the first `done`. */
Size walk_length(Evaluator *evaluator, Object walked, Size done);

extern const Native number_natives[], string_natives[], equality_natives[], container_natives[],
    iteration_natives[], key_natives[], unbound_natives[];
