/* Emits the public functions of a compiled model, its entry points. */
#pragma once

#include "codegen/aot/interface.h"
#include "codegen/kernel/kernel.h"

/* An entry point that is being emitted. */
typedef struct {
    const Interface *interface;
    Code *code;
    ArgumentVector arguments;
    Kernel *sizes; /* evaluates sizes, and notes whether one overflows */
} EntryPoint;

Code *begin_public_function(LLVMModuleRef module, const Interface *interface, const char *name,
                            LLVMTypeRef type);
/* Starts PREFIX_name. Its arguments give the values of the variables that they name. It is
 * compiled for any CPU of the architecture. */
EntryPoint begin_entry(LLVMModuleRef module, const Interface *interface, DType result,
                       const char *name, ArgumentVector arguments);
/* Compiles the function for any CPU of the platform. */
void use_base_features(Code *code);
/* Whether so many bytes, an i64, are more than one block of the platform's memory can have. */
LLVMValueRef exceeds_memory(Code *code, LLVMValueRef bytes);
/* Returns them as a size_t; or SIZE_MAX if they exceed memory, or a size has overflowed. */
void return_byte_count(const EntryPoint *entry, LLVMValueRef bytes);
/* NULL if it has none of that name. */
LLVMValueRef entry_argument(const EntryPoint *entry, const char *name);
/* Calls PREFIX_name with this function's own arguments of the names in `passed`, and then more. */
LLVMValueRef call_entry(const EntryPoint *entry, const char *name, ArgumentVector passed,
                        const LLVMValueRef *more, size_t more_count);
/* Returns the status unless the pointer is 64-byte aligned and not NULL. */
void refuse_misaligned(Code *code, LLVMValueRef pointer, int status);

/* Returns `refusal` if one of these variables is out of its range. */
void refuse_bad_sizes(const EntryPoint *entry, FieldVector sizes, LLVMValueRef refusal);
void refuse_outside(Code *code, LLVMValueRef value, Range range, LLVMValueRef refusal);
/* Returns a status if the entry point takes `weights`, and they are not the model's. */
void check_weights_argument(const EntryPoint *entry);
LLVMValueRef weights_address(const EntryPoint *entry);

/* Takes the variables from the start of the workspace, where a run has left them. */
void load_variables(const EntryPoint *entry);
/* The size, or 0 if it is negative, as it is only in a call that a check is about to stop. */
LLVMValueRef entry_extent(const EntryPoint *entry, Size size);
LLVMValueRef tensor_byte_count(const EntryPoint *entry, const Type *type);
void store_sizes(const EntryPoint *entry, const Size *sizes, int rank, LLVMValueRef shape);

/* Gives the frame callbacks that switch state and call those among the entry point's arguments.
 * Returns the place where they expect the host's state to be saved. */
LLVMValueRef connect_host(const EntryPoint *entry, LLVMValueRef frame);

/* state.c. These are for an entry point that takes `state`, and the state's sizes. */
void check_state(const EntryPoint *entry);
/* The address of the item's parameter, before a run. */
LLVMValueRef open_state_item(const EntryPoint *entry, const StateItem *item);
/* After one that has succeeded. */
void advance_state_item(const EntryPoint *entry, const StateItem *item);

/* `saved` is two words of memory, which hold the state that was found. */
void enter_float_state(Code *code, LLVMValueRef saved);
void leave_float_state(Code *code, LLVMValueRef saved);

/* As an i32, counted from 1: the last of the targets that this CPU can run, or 0. */
LLVMValueRef choose_target(Code *code, const Target *const *targets, size_t count);
/* Once the module has all its functions. */
void follow_conventions(LLVMModuleRef module, const Platform *platform);

/* Each of these calls only those before it. */
void emit_supported(LLVMModuleRef module, const Interface *interface);
void emit_queries(LLVMModuleRef module, const Interface *interface);
void emit_state_functions(LLVMModuleRef module, const Interface *interface);
void emit_runs(LLVMModuleRef module, const Interface *interface, LLVMValueRef driver);
void emit_description(LLVMModuleRef module, const Interface *interface);
