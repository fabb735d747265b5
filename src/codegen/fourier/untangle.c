#include "codegen/fourier/untangle.h"

static LLVMValueRef spectrum_at(Code *code, const FftPlan *plan, const LineBlock *block,
                                LLVMValueRef index) {
    return plan->takes_real ? block_frequency(code, block, index)
                            : block_element(code, block, index);
}

/* The first and the middle frequency are real, and together are one number of the half transform.
 */
static void untangle_ends(Code *code, const FftPlan *plan, const LineBlock *block) {
    LLVMValueRef rows[] = {block->start, block_element(code, block, block->length)};
    begin_columns(code, block, rows);
    ComplexLanes z = load_complex(code, block->format, rows[0]);
    if (!plan->takes_real)
        z.imaginary = load_complex(code, block->format, rows[1]).real;
    LLVMValueRef sum = LLVMBuildFAdd(code->builder, z.real, z.imaginary, "");
    LLVMValueRef difference = LLVMBuildFSub(code->builder, z.real, z.imaginary, "");
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(sum));
    store_complex(code, block->format, rows[0],
                  plan->takes_real ? (ComplexLanes){sum, zero} : (ComplexLanes){difference, sum});
    store_complex(code, block->format, rows[1], (ComplexLanes){difference, zero});
    loop_end(code);
}

/* From the half transform to the real one. With a factor of i, the same sums lead back. */
static void untangle(Code *code, const FftPlan *plan, const LineBlock *block, RootTable roots) {
    LLVMValueRef half = block->length;
    untangle_ends(code, plan, block);
    LLVMValueRef end = int_offset(code, int_binary(code, LLVMLShr, half, code_int(code, 1)), 1);
    LLVMValueRef index = loop_begin(code, code_int(code, 1), end, 1);
    double weight = plan->fourier.doubles ? 1 : 0.5;
    ComplexLanes root = load_root(code, block->format, roots, index);
    root = turn_lanes(code, scale_lanes(code, weight, root, NULL));
    LLVMValueRef rows[] = {spectrum_at(code, plan, block, index), NULL};
    rows[1] = spectrum_at(code, plan, block, int_sub(code, half, index));
    begin_columns(code, block, rows);
    ComplexLanes z = load_complex(code, block->format, rows[0]);
    ComplexLanes mirror = conjugate_lanes(code, load_complex(code, block->format, rows[1]));
    ComplexLanes even = add_lanes(code, z, mirror);
    ComplexLanes odd = multiply_lanes(code, subtract_lanes(code, z, mirror), root);
    ComplexLanes results[] = {scale_lanes(code, weight, even, &odd), {0}};
    results[1] = scale_lanes(code, -weight, even, &odd);
    results[1].real = LLVMBuildFNeg(code->builder, results[1].real, "");
    for (int i = 1; i >= 0; i--) {
        if (!plan->takes_real)
            results[i] = conjugate_lanes(code, turn_lanes(code, conjugate_lanes(code, results[i])));
        store_complex(code, block->format, rows[i], results[i]);
    }
    loop_end(code);
    loop_end(code);
}

/* Each frequency above the middle is the conjugate of one below. It is made from that one, or is
 * added to it. */
static void mirror_frequencies(Kernel *kernel, const FftPlan *plan, const LineBlock *block,
                               Size count) {
    Code *code = kernel->code;
    if (provably_at_most(code->arena, count, size_offset(plan->length, 1)))
        return;
    LLVMValueRef size = kernel_size(kernel, plan->fourier.size);
    LLVMValueRef index =
        loop_begin(code, int_offset(code, block->length, 1), kernel_size(kernel, count), 1);
    LLVMValueRef rows[] = {spectrum_at(code, plan, block, int_sub(code, size, index)), NULL};
    rows[1] = block_element(code, block, index);
    begin_columns(code, block, rows);
    bool is_made = plan->takes_real;
    ComplexLanes z = conjugate_lanes(code, load_complex(code, block->format, rows[!is_made]));
    if (!is_made)
        z = add_lanes(code, load_complex(code, block->format, rows[0]), z);
    store_complex(code, block->format, rows[is_made], z);
    loop_end(code);
    loop_end(code);
}

void untangle_spectrum(Kernel *kernel, const FftPlan *plan, const LineBlock *block,
                       RootTable roots) {
    untangle(kernel->code, plan, block, roots);
    mirror_frequencies(kernel, plan, block, plan->fourier.count);
}

void tangle_spectrum(Kernel *kernel, const FftPlan *plan, const LineBlock *block, RootTable roots,
                     Size count) {
    mirror_frequencies(kernel, plan, block, count);
    untangle(kernel->code, plan, block, roots);
}
