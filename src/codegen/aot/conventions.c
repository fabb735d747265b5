/* What a platform's debuggers, unwinders and protections expect of the code in an object file. */

#include <string.h>

#include "codegen/aot/entry.h"

enum { ASYNCHRONOUS_UNWIND_TABLES = 2 };

static void add_module_flag(LLVMModuleRef module, const char *name) {
    LLVMValueRef one = LLVMConstInt(LLVMInt32TypeInContext(LLVMGetModuleContext(module)), 1, false);
    LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorOverride, name, strlen(name),
                      LLVMValueAsMetadata(one));
}

static void add_unwind_table(LLVMValueRef function) {
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    unsigned kind = LLVMGetEnumAttributeKindForName("uwtable", strlen("uwtable"));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(context, kind, ASYNCHRONOUS_UNWIND_TABLES));
}

static bool is_elf_for(const Platform *platform, Architecture architecture) {
    return platform->format == OBJECT_ELF && platform->architecture == architecture;
}

/* LLVM adds Windows's stack probes unasked, and keeps off x18 where a system reserves it. */
static void mark_function(LLVMValueRef function, const Platform *platform) {
    /* On a microcontroller, a table would link the unwinder into the program. */
    if (platform->system != SYSTEM_NONE && platform->format != OBJECT_WASM)
        add_unwind_table(function);
    if (platform->format == OBJECT_MACH_O || platform->architecture == ARCHITECTURE_AARCH64)
        LLVMAddTargetDependentFunctionAttr(function, "frame-pointer", "non-leaf");
    if (is_elf_for(platform, ARCHITECTURE_X86_64) || is_elf_for(platform, ARCHITECTURE_AARCH64))
        LLVMAddTargetDependentFunctionAttr(function, "probe-stack", "inline-asm");
    if (is_elf_for(platform, ARCHITECTURE_AARCH64)) {
        LLVMAddTargetDependentFunctionAttr(function, "branch-target-enforcement", "");
        LLVMAddTargetDependentFunctionAttr(function, "sign-return-address", "non-leaf");
        LLVMAddTargetDependentFunctionAttr(function, "sign-return-address-key", "a_key");
    }
}

void follow_conventions(LLVMModuleRef module, const Platform *platform) {
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            mark_function(function, platform);
    /* One object without these notes would turn the protection off for the whole program. */
    if (is_elf_for(platform, ARCHITECTURE_X86_64)) {
        add_module_flag(module, "cf-protection-branch");
        add_module_flag(module, "cf-protection-return");
    } else if (is_elf_for(platform, ARCHITECTURE_AARCH64)) {
        add_module_flag(module, "branch-target-enforcement");
        add_module_flag(module, "sign-return-address");
    } else if (platform->format == OBJECT_COFF) {
        /* Lists the functions that are called by address, for a host that is built with
         * Control Flow Guard and runs our tasks. */
        add_module_flag(module, "cfguard");
    }
}
