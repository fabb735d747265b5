/* Fusion's working state for one block: the groups so far, and what they ask of each value. */
#pragma once

#include "optimize/fusion/fuse.h"

typedef struct Group Group;

typedef enum {
    GROUP_LOOPS,
    GROUP_UPDATE, /* loops whose one output is an update_slice */
    GROUP_FIXED,  /* around a contraction, a scatter, a scan or a sort, which dictates the loops */
} GroupKind;

typedef struct {
    Value *value;
    Index index;
} GroupOutput;

struct Group {
    Group *merged; /* the group that took this one in, or NULL */
    GroupKind kind;
    Node *root; /* the group runs where this node stood */
    size_t position;
    size_t first_use; /* the position of the first reader of any output */
    NodeVector members;
    VECTOR(GroupOutput) outputs;
    ValueVector buffers; /* values that it must get as buffers, and so never computes */
    InductionVariables inductions;
    InductionSet loops;    /* the induction variables of the root's index, but for the unrolled */
    InductionSet unrolled; /* those of the root's index that are straight-line code */
    InductionSet straight; /* those, and the induction variables of unrolled reductions */
    /* Sets of loops, each inside the next, within which something is computed once. They must be
     * the outermost loops. */
    VECTOR(InductionSet) levels;
    bool has_reduction;
    int weight; /* a measure of its code */
};

/* One place where a group wants a value. */
typedef struct {
    Group *group;
    Index index;
    InductionSet context; /* the loops around that place */
    InductionSet hidden;  /* induction variables that it depends on through a guard or a gather */
    bool covers;          /* it reaches every element */
    bool repeats;         /* a contraction may read each element any number of times */
    bool is_gathered;     /* its place comes from data */
    int copies;           /* how often unrolling repeats its code */
} Access;

typedef struct Epilogue {
    size_t position;  /* of the contraction */
    size_t open_uses; /* of its values so far, by nodes that are not part of it */
} Epilogue;

typedef struct {
    VECTOR(Access) accesses;
    VECTOR(Group *) viewers; /* contractions that look through it, to the buffer behind */
    bool needs_buffer;
    size_t first_buffer_use;
    size_t last_buffer_use;
    /* What computing one element from the block's inputs would take. */
    int operations;
    int loads;
    Value *source;             /* the value behind reshapes, permutes and broadcasts */
    Group *overwriter;         /* the next update of this value, or NULL */
    struct Epilogue *epilogue; /* that of the contraction which it follows element by element */
    bool ends_epilogue;        /* nothing else that follows from that contraction is wanted later */
} Demand;

typedef struct {
    Arena *arena;
    Graph *graph;
    const Target *target;
    Block *block;
    Demand *demands;   /* by value id */
    size_t *positions; /* by node id */
    bool *is_kept;     /* by node id: it stays in the block, outside any group */
    VECTOR(Group *) groups;
} Fuser;

Group *group_find(Group *group);
/* Replaces the block's nodes by its groups. Domains are made in `arena`. */
void outline_groups(Fuser *fuser, Arena *arena, Map *domains);

/* Asks for `value` to be in memory by `position`. */
void demand_buffer(Fuser *fuser, Value *value, size_t position);
/* Makes the node a member of the access's group, and passes the access on to its inputs. */
void inline_node(Fuser *fuser, Node *node, Access access);
/* Makes the contraction a member of the group, and asks for its operands. */
void inline_contraction(Fuser *fuser, Node *contraction, Group *group);
/* Starts a group that ends in the node. */
void start_group(Fuser *fuser, Node *node);
void add_group_output(Fuser *fuser, Group *group, Value *value, Index index);
void add_group_member(Fuser *fuser, Group *group, Node *node);

/* The induction variables that the value at the access depends on. */
InductionSet access_inductions(Access access, const Value *value);
/* True if, at this access, the node can be hoisted out of the loops that it does not depend on. */
bool is_hoistable(const Node *node, Access access);
bool is_same_element(const Access *a, const Access *b);
bool fits_levels(const Group *group, InductionSet set);
bool is_looped_reduction(const Node *node);
int node_weight(const Node *node);
