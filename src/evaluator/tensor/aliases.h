/* Storages that are apart here, though eager PyTorch may have one.
 *
 * A write to one of them leaves the others out of date. That is an error only once they are read:
 * a stale one fails as dynamic. If the sizes of a call to an object file decide whether it is
 * stale, that is checked at run time. */
#pragma once

#include "evaluator/value/value.h"

/* aliases.c */
void link_storages(Evaluator *evaluator, Storage *storage, Storage *source);
bool may_share(const Storage *a, const Storage *b);
/* Notes that `copy` was made only because `source` may not be dense enough for a view of `shape`,
 * or, if that is NULL, may not be contiguous. */
void note_possible_view(Evaluator *evaluator, Object copy, Object source, const Type *shape);
/* Notes that eager PyTorch has one storage for both. */
void link_as_shared(Evaluator *evaluator, Storage *a, Storage *b);
void add_may_alias(Evaluator *evaluator, Storage *storage, MayAlias alias);
/* Whether the storages are one, which only an object file leaves undecided. */
Decision decide_alias(Evaluator *evaluator, const MayAlias *alias);
/* Whether the tensor is contiguous at the sizes of a call. Its strides are known. */
Size contiguity(Evaluator *evaluator, Object tensor);
/* After a write to `storage`. */
void outdate_aliases(Evaluator *evaluator, Storage *storage);
void outdate_join_aliases(Evaluator *evaluator, Storage *storage);
/* The condition on which eager PyTorch has one storage. */
Size view_condition(Arena *heap, const MayAlias *alias);
/* The ways in which a storage is out of date, as bits. */
uint32_t alias_marks(const StorageState *state);
/* Where two paths join. Returns whether `into` gained a mark. */
bool merge_alias_marks(StorageState *into, const StorageState *from);
/* Whether data or sizes decide that two storages are one. */
bool may_be_one(Evaluator *evaluator, const Storage *a, const Storage *b);
/* For the collector, which copies storages. The first makes a copy stand alone. The second links
 * the copies that may share memory, also by way of storages that are gone. */
void forget_aliases(Storage *storage);
void relink_copies(Evaluator *evaluator, Arena *scratch, const Map *copies,
                   StorageVector originals);

/* saved_values.c */
/* From now on, a write to the tensor changes `saved` without PyTorch's autograd noticing. That is
 * so for a `.data` view, and for an attribute of a Function's context. */
void watch_writes(Evaluator *evaluator, Object tensor, const Value *saved);
/* Comes before each write. */
void note_write(Evaluator *evaluator, Object tensor);
/* The tensor alone is about to get other data. */
void note_hidden_replacement(Evaluator *evaluator, Object tensor);
/* Fails if the node's gradients, whose own values start at `first_id`, read such a value. */
void check_saved_values(Evaluator *evaluator, const Node *node, Value *const *seeds,
                        Value *const *gradients, size_t first_id);
/* A result of the call. If the host's backward pass through it would read such a value, that fails.
 */
Value *guard_history(Evaluator *evaluator, Value *result);
