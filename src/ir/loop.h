/* Counted loops, and the buffers whose rows belong to their iterations. */
#pragma once

#include "ir/builder.h"

/* Whether the loop makes all its iterations, and their number is a size. */
bool loop_is_counted(const Node *loop, Size *count);
/* Emits a loop that carries nothing yet. `inside` gets a builder for its body. */
Node *build_loop(Builder *builder, Size count, Builder *inside);
/* Binds a new variable to a 0-d i64 that lies in [0, count). */
Size bind_counter(Builder *builder, Value *value, Size count);

/* Adds a carried value, which stays as it is until loop_set_next. Returns its parameter. */
Value *loop_carry(Node *loop, Value *initial, bool requires_grad);
/* These take such a parameter. */
void loop_set_next(const Value *parameter, Value *next);
Value *loop_initial(const Value *parameter);
Value *loop_next(const Value *parameter);
Value *loop_result(const Value *parameter);

/* Writes a size of a loop's body as `*start + *step * iteration`, with no variable that the body
 * binds. Returns false if it cannot. */
bool is_linear_in_iteration(const Block *body, Size size, Size *start, Size *step);
/* Whether a size of the type differs between the iterations. */
bool varies_in(const Block *body, const Type *type);

/* A part of a buffer that no other iteration has: one position on `axis`, which moves by `step`. */
typedef struct {
    int axis;
    Size starts[MAX_RANK]; /* in the first iteration */
    int64_t step;
    const Type *type;
} Rows;

/* Whether a slice or an update_slice of the body has such a part. */
bool match_rows(const Block *body, const Node *node, Rows *rows);
/* The update_slice, if it alone changes this carried value and writes rows; or else NULL. */
Node *match_row_writer(const Value *parameter, Rows *rows);
/* The part that one iteration has of a buffer. */
Value *build_row(Builder *builder, Value *buffer, const Rows *rows, Size iteration);
/* Lets a loop of `count` iterations give a value of each, as the rows of a new result. The value's
 * type must not vary. `rows` gets where they lie: from the last up, if its step is negative. */
Value *loop_stack(Node *loop, Value *value, Size count, Rows *rows);
/* One row of a tensor, without its first axis. */
Value *build_item(Builder *builder, Value *stack, Size index);
/* Zeros of any dtype, also of one that only stores, for `count` values of the type. */
Value *build_empty_stack(Builder *builder, const Type *type, Size count);
