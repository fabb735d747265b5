/* Stand-ins for a pool, which run tasks one after another from the last. */
#pragma once

#include "runtime/program/program.h"

Resources even_tasks(int64_t count);
/* The first task is as light as a task can be. */
Resources uneven_tasks(int64_t count);
