/* The last things that `irc compile` tries, since it has no interpreter to fall back on.
 *
 * Each makes the code larger or slower, or refuses some inputs. So it is applied only at the source
 * nodes that an earlier try has failed at. */
#pragma once

#include "ir/graph.h"

/* What one specialization tells the next. Each map is a set of source nodes. */
typedef struct Remedies {
    Arena *arena;
    Map duplicating; /* Ifs whose sides each get a copy of the code that follows */
    Map omitting;    /* Ifs that may have a failing check in place of a side */
    Map tables;      /* dicts whose keys come at run time */
    bool has_grown;  /* so another try is worth making */
    /* The remedy that the innermost branch has for a failure. It is not taken up unless the whole
     * try ends in that failure, which a loop may yet avoid by unrolling. */
    struct {
        const char *message;
        Map *set;
        const Node *node;
    } proposal;
} Remedies;

static inline void add_remedy(Remedies *remedies, Map *set, const Node *node) {
    remedies->has_grown |= !map_get(set, node);
    map_put(remedies->arena, set, node, node);
}
