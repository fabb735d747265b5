/* With emulation.c, a library for LD_PRELOAD, under which irjit takes this machine for a Zen 4. */
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

char *LLVMGetHostCPUName(void) {
    return LLVMCreateMessage("znver4");
}

char *LLVMGetHostCPUFeatures(void) {
    return LLVMCreateMessage("+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma,+f16c,"
                             "+bmi,+bmi2,+avx512f,+avx512cd,+avx512bw,+avx512dq,+avx512vl,"
                             "+avx512vnni,+avx512bf16");
}
