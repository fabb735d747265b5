/* Questions about how a value of a primitive graph was made. */
#pragma once

#include "ir/primitive.h"

/* The node that gives the value, if its operator is `op`; or else NULL. */
Node *match_op(const Value *value, Symbol op);
/* The element that fills the whole value, if that is a constant; or else NULL. */
const void *match_filled(const Value *value);
/* Whether every element is this number, with this sign if it is a float zero. */
bool is_filled_with(const Value *value, double number);
/* Whether a <= b whatever the variables are. */
bool provably_at_most(Arena *arena, Size a, Size b);
bool is_constant_at_most(Size size, int64_t limit);
bool has_one_use(const Value *value);
/* Whether the axis has the constant size 1. */
bool is_unit(const Value *value, int axis);

/* True for the index maps that only read their input in another order: all but pad and concat. */
bool is_view_operator(Symbol op);
/* Whether the reference loops can evaluate the node at compile time, given its operands. */
bool is_foldable(const Node *node);
/* Copies the `axes` of a permute or a reduce. */
void read_axes(const Node *node, int *axes);
bool swaps_last_axes(const Node *permute);
/* Whether permuting by these axes leaves the elements in their order. */
bool moves_only_units(const Value *x, const int *axes);
/* Whether the node is a reduction of just that axis. */
bool reduces_only(const Node *node, int axis);
/* Whether every entry of a list attribute is this number. */
bool is_everywhere(const Node *node, Symbol name, int64_t value);

/* The operand of the value's broadcast, or else the value. */
Value *skip_broadcast(Value *value);
/* Whether it is a broadcast or an iota that does not change along the axis. */
bool is_uniform_along(Value *value, int axis);
/* The indices of a gather or a scatter, one for each axis of its first input. */
Value *const *indices_of(const Node *indexed);
/* The axis of that input which an axis of the indices runs along, whole and in order, while the
 * other indices stay as they are; or -1. */
int passed_axis(const Node *indexed, int axis);
/* Whether the node is a gather or a scatter that moves whole rows of its input's last axis. */
bool moves_rows(const Node *node);
