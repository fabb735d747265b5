/* Where two paths meet: the sides of a branch, or a loop's entry and its back edge.
 *
 * An abstract value is what the objects on both paths have in common. It is widened with each of
 * them until it holds still; then each path is flattened to the values in which it differs from the
 * abstract value, and the object after the meeting is rebuilt from the native node's values. */
#pragma once

#include "evaluator/control/control.h"

typedef enum {
    ABSTRACT_EMPTY,
    ABSTRACT_SAME,   /* `object` itself */
    ABSTRACT_AFFINE, /* the int `object`, plus `stride` for each iteration */
    ABSTRACT_NUMBER,
    ABSTRACT_TENSOR, /* if it is padded to `type`, it has an item for the size of each axis */
    ABSTRACT_ITEMS,  /* a sequence like `object`, with an abstract value for each item */
    ABSTRACT_ROWS, /* a list whose length varies; its one item is the abstract value of that length
                    */
    ABSTRACT_CHOICE, /* of `object`'s kind or a narrower one, with an item for each ChoicePart */
} AbstractKind;

typedef enum { PART_CONDITION, PART_WIDE, PART_NARROW, CHOICE_PART_COUNT } ChoicePart;

typedef struct AbstractValue {
    AbstractKind kind;
    Object object;
    Value *content; /* of a storage that is the same on both paths */
    Size stride;
    Range range;
    const Type *type; /* of a tensor or a row; NULL while only empty lists have been met */
    struct AbstractValue *items;
    size_t count;
    const Size *strides; /* of a tensor that is not contiguous */

    bool has_unsure_strides;
    bool requires_grad;
    bool lacks_grad;    /* on some path */
    StorageState marks; /* all but its content. A frozen sequence counts as read-only */
    bool was_leaf;
    bool was_interior;
    bool has_unread_grad;         /* the caller gives its `.grad` only if that is asked for */
    bool is_inherited;            /* on the second path, too, it may be something older */
    ObjectVector sources;         /* older storages or sequences that it may be */
    VECTOR(MayAlias) may_aliases; /* with older storages, which the sizes of a call decide */
    Map is_source;
    Storage *rebuilt;

    bool is_met_later[CHOICE_PART_COUNT]; /* of a choice: which kinds the second path has */

    VECTOR(Size) covered; /* of a padded axis: the sizes that its room was made for */
    Size room;            /* of such an axis: a variable, if it is measured; or else 0 */

    ObjectKind row_kind;
    bool is_reserved;
    Size capacity; /* on entry, for a loop */
    int64_t growth;
    bool knows_length;
    Size length;  /* of a list or an axis, when it was last rebuilt; or before a branch */
    Range change; /* of that length, in a branch */
} AbstractValue;

/* A storage or a sequence that a path changes, and that keeps its identity. */
typedef struct {
    Object object;
    AbstractValue abstract;
} ChangedObject;

typedef struct {
    AbstractValue *abstract;
    Storage *storage;
} StorageUse;

typedef struct {
    AbstractValue *first;
    AbstractValue *second;
} AliasPair;

/* A measured axis, on the path that was last flattened. */
typedef struct {
    Size size;
    Size needed;
} Room;

typedef struct {
    Evaluator *evaluator;
    AbstractValue *roots;
    size_t root_count;
    VECTOR(ChangedObject *) changes;
    Map changes_by_target;
    VECTOR(AliasPair) alias_pairs; /* tensors that may share a storage */

    /* What is older than these exists on both paths. */
    const Block *block;
    uint32_t serial;
    size_t variable_count;
    size_t choice_count;

    bool is_loop;
    Size most_iterations;
    /* The iterations so far. A branch has 0 on its first path, 1 on its second, and then a
     * condition. */
    Size iteration;

    bool has_rooms;
    VECTOR(Room) rooms;
    Size iteration_room; /* a variable that takes the place of `most_iterations`, if needed */
    bool searches_iterations;

    bool changed;
    bool leaves_marks; /* it makes something stale, read-only or frozen, or carries a gradient */
    double reserved_bytes; /* the most that rows may take */
    bool has_growing_tensor;
    VECTOR(StorageUse) storage_uses;
} JoinPoint;

JoinPoint join_create(Evaluator *evaluator, size_t root_count);
void join_add_changes(JoinPoint *join, const Speculation *speculation);
/* Puts a path's changes in force, until the guard is released. */
void join_enter(JoinPoint *join, Speculation *path, Size iteration, Guard *guard);
/* Takes in one path, whose changes are in force. Fails with ERROR_DYNAMIC if it does not fit. */
void join_widen(JoinPoint *join, const Object *roots);
/* The parts of an object under a ABSTRACT_CHOICE. Those that it lacks are undefined. */
void split_into_parts(const JoinPoint *join, const AbstractValue *abstract, Object object,
                      Object *parts);
/* Emits, on one path, the values that the abstract values leave open. */
ValueVector join_flatten(JoinPoint *join, const Object *roots);

typedef struct {
    Value *const *values; /* NULL: they become parameters of the builder's block */
    bool took_second_path;
} Arrival;

/* Fills the roots, and sets the changed objects. */
void join_rebuild(JoinPoint *join, Arrival arrival, Object *roots);

/* iterations.c */
/* Finds the most iterations that a loop can make, from what one of them gives. */
bool prove_iterations(const JoinPoint *join, Size counter, Size goes_on, const Object *results,
                      Size *bound);

/* rooms.c */
/* A variable that is still to be bound. */
Size new_room(Evaluator *evaluator);
bool is_measuring(const Evaluator *evaluator);
/* The same, but if not, it asks for a try that does. */
bool may_measure(const Evaluator *evaluator);
/* The most iterations that something which grows must have room for. */
Size iteration_bound(JoinPoint *join, const char *what_grows);
/* Makes a copy of an If give the sizes of the side just flattened. The second binds the rooms. */
void measure_side(const JoinPoint *join, Node *copy, int side);
/* Emits a search that tries the loop with ever more room, and binds the rooms to what was enough.
 * The nodes from `first` on make the loop's inputs. */
void search_rooms(const JoinPoint *join, Node *first, const Node *loop);
