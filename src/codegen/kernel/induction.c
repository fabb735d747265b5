/* The current values of a kernel's induction variables, and the loops that set them. */
#include "codegen/kernel/emitter.h"

void set_induction(Kernel *kernel, int induction, LLVMValueRef first, Lanes lanes,
                   bool is_aligned) {
    kernel->inductions[induction] =
        (InductionValue){first, lanes, is_aligned, kernel->code->region->depth, ++kernel->clock};
}

void set_loop(Kernel *kernel, Loop loop, LLVMValueRef first, Lanes lanes) {
    FOR_EACH_INDUCTION (induction, loop.inductions & ~induction_bit(loop.induction))
        set_induction(kernel, induction, code_int(kernel->code, 0), ONE_LANE, false);
    set_induction(kernel, loop.induction, first, lanes, true);
}

int lane_induction_in(const Kernel *kernel, InductionSet inductions) {
    FOR_EACH_INDUCTION (induction, inductions)
        if (kernel->inductions[induction].lanes.count > 1)
            return induction;
    return NO_INDUCTION;
}

Lanes lanes_in(const Kernel *kernel, InductionSet inductions) {
    int induction = lane_induction_in(kernel, inductions);
    return induction == NO_INDUCTION ? ONE_LANE : kernel->inductions[induction].lanes;
}

int depth_for(const Kernel *kernel, InductionSet inductions) {
    int depth = kernel->floor;
    FOR_EACH_INDUCTION (induction, inductions)
        if (kernel->inductions[induction].depth > depth)
            depth = kernel->inductions[induction].depth;
    return depth;
}

Hoist hoist_for(Kernel *kernel, InductionSet inductions) {
    int depth = depth_for(kernel, inductions);
    Region *region = kernel->code->region;
    while (region->depth > depth && !region->condition)
        region = region->parent;
    return hoist_begin(kernel->code, region);
}

Validity valid_from_now(Kernel *kernel) {
    return (Validity){kernel->code->region, ++kernel->clock};
}

KernelLoop kernel_loop(Kernel *kernel, Loop loop, Width width, Span span) {
    return (KernelLoop){.kernel = kernel, .loop = loop, .width = width, .span = span};
}

KernelLoop whole_loop(Kernel *kernel, Loop loop, Width width) {
    Span all = {code_int(kernel->code, 0), kernel_size(kernel, loop.extent)};
    return kernel_loop(kernel, loop, width, all);
}

static bool is_multiple(Size size, int factor) {
    for (size_t i = 0; size.terms && i < size.terms->count; i++)
        if (size.terms->items[i].coefficient % factor)
            return false;
    return size.constant % factor == 0;
}

bool kernel_loop_next(KernelLoop *part) {
    enum { MAIN_PASS = 1, REMAINDER_PASS };
    Code *code = part->kernel->code;
    Size extent = part->loop.extent;
    Width width = part->width;
    Span span = part->span;
    if (part->pass)
        loop_end(code);
    bool has_rest = !is_multiple(extent, width.wide);
    bool skips_main = !part->pass && has_rest && size_range(extent).max < width.wide;
    part->pass += 1 + skips_main;
    if (part->pass > (has_rest ? REMAINDER_PASS : MAIN_PASS))
        return false;
    LLVMValueRef whole = has_rest ? int_and(code, span.end, code_int(code, -width.wide)) : span.end;
    if (part->pass == MAIN_PASS) {
        part->first = loop_begin(code, span.begin, whole, width.wide);
        part->lanes = (Lanes){width.wide, NULL};
    } else {
        part->first = loop_begin(code, int_max(code, whole, span.begin), span.end, width.lanes);
        LLVMValueRef active = int_sub(code, span.end, part->first);
        if (size_is_constant(extent) && extent.constant % width.wide < width.lanes)
            active = code_int(code, extent.constant % width.wide);
        part->lanes = is_multiple(extent, width.lanes) ? (Lanes){width.lanes, NULL}
                                                       : lanes_first(code, width.lanes, active);
    }
    set_loop(part->kernel, part->loop, part->first, part->lanes);
    return true;
}
