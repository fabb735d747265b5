/* A primitive graph, ready to run in the way that its engine chooses: as native code, or with the
 * reference loops. It is immutable, and any number of threads may run it at once. */
#pragma once

#include "runtime/api/engine.h"

typedef struct Executable Executable;

/* It lives as long as the arena. The graph, the module and what they refer to must too. */
Executable *executable_create(Arena *arena, irjit_module *module, const Graph *graph);
void executable_run(const Executable *executable, const Run *run);
/* Whether it is native code that program_run_directly can run. If so, this gives `run` its program
 * and resources, and says how many variables it needs. */
bool executable_runs_directly(const Executable *executable, DirectRun *run, size_t *variable_count);

/* An executable's code and folded constants count among the bytes of its arena. A cache of them
 * allows this much beyond its own limit. */
size_t room_for_packed_weights(const irjit_module *module);
