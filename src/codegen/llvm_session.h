/* LLVM assumes that it owns the process: it aborts when memory runs out, destroys its tables at
 * `exit` while other threads may use them, and has locks that a fork would inherit. So it is used
 * only within a session, which `exit` and `fork` wait for, and only once there is room for it. */
#pragma once

#include "support/arena.h"

/* Begins a session and pushes a guard that ends it; or returns false, once the process is exiting.
 * Sessions nest. */
bool llvm_session_try(Guard *guard);
/* A session until the arena is destroyed, which this thread must do. Fails where the above
 * declines.
 */
void llvm_session_hold(Arena *arena);

/* Within a session: fails unless the process could get this much more memory, beside what other
 * threads' sessions have asked for. Each request replaces the session's last. The first one sets
 * LLVM up. */
void llvm_require_room(size_t bytes);
/* The same for each of several threads, this one among them. Returns how many have room, and fails
 * only if not even this one has. */
int llvm_require_room_for_threads(size_t bytes, int wanted);
