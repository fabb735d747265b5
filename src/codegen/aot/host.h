/* An object's side of the rule in support/float_state.h: compiled code runs in the default
 * floating-point state, and the host's callbacks run in the host's own. */
#pragma once

#include "codegen/aot/entry.h"

/* Gives the frame callbacks that switch state and call those among the entry point's arguments.
 * Returns the place where they expect the host's state to be saved. */
LLVMValueRef connect_host(const EntryPoint *entry, LLVMValueRef frame);

/* `saved` is two words of memory, which hold the state that was found. */
void enter_float_state(Code *code, LLVMValueRef saved);
void leave_float_state(Code *code, LLVMValueRef saved);
