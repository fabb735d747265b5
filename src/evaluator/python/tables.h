/* Dicts whose keys are ints that come at run time.
 *
 * Such a table holds two lists, of its keys and of its values, in the order of insertion. They are
 * rows, so branches and loops carry them as they do any list. A key is found by comparing it with
 * all of them. Only object files have tables: the JIT does better to interpret. */
#pragma once

#include "evaluator/heap/heap.h"

/* An empty dict for this node: a table, if an earlier try has found that it must be. */
Object make_dict(Evaluator *evaluator, const Node *origin);
/* Tells the next try if the key calls for a table. */
void note_key(Evaluator *evaluator, Object dict, Object key);
Size table_has(Evaluator *evaluator, Object table, Object key);
Object table_value(Evaluator *evaluator, Object table, Object key);
void table_put(Evaluator *evaluator, Object table, Object key, Object value);
