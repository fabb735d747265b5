/* What a `for` walks: sequences, whose length it reads again for each trip, and iterators. */
#pragma once

#include "evaluator/evaluator.h"

/* An object that library/lazy/iterators.py has made. */
bool is_iterator(Object object);
/* The keys, values or items of a dict, which follow its changes. */
Object make_dict_view(Evaluator *evaluator, Object dict, const char *part);
/* A view of the keys or the items, which compares as a set does. */
bool is_set_view(Object object);
/* For a view of a dict, a reversed sequence or an object with `__getitem__`; false for all else. */
bool try_view_length(Evaluator *evaluator, Object view, Size *length);
bool try_view_item(Evaluator *evaluator, Object view, Size index, Object *item);
/* prim::Iterate without a name. */
Object iterate(Evaluator *evaluator, Object iterable);
/* prim::Iterate with one. */
Object iterate_with(Evaluator *evaluator, const char *builtin, const Arguments *arguments);
/* prim::Item. */
Object next_item(Evaluator *evaluator, Object walked, Object trip);
/* Whether its length may change while it is walked. */
bool is_live(Object walked);
/* How many trips a loop will make in all, if nothing changes after the first `done`. */
Size walk_length(Evaluator *evaluator, Object walked, Size done);

extern const Native iteration_natives[];
