/* The panels are cut into a few ranges, which are read side by side as streams. A column's sum is
 * formed in the same order whichever stream has it. */
#include "codegen/tile/matvec.h"

#include "codegen/math/math.h"
#include "codegen/tile/dot.h"
#include "codegen/tile/microkernel.h"

enum { CHUNK = 512 /* steps, after which sums start anew, to keep their rounding error small */ };

typedef struct {
    Code *code;
    const PanelFormat *format;
    LLVMValueRef element; /* of the left row, in every lane */
    LLVMValueRef panel;
    LLVMValueRef sums[MAX_TILE_VECTORS]; /* locals */
    LLVMValueRef totals[MAX_TILE_VECTORS];
} Stream;

static void multiply_step(void *context, LLVMValueRef step, const LLVMValueRef *vectors) {
    (void)step;
    const Stream *stream = context;
    Code *code = stream->code;
    const Dot *dot = dot_for_encoding(code->target, stream->format->encoding);
    for (int i = 0; i < stream->format->vectors; i++) {
        LLVMValueRef sum = stream->sums[i];
        if (dot)
            local_set(code, sum,
                      emit_dot(code, dot, local_get(code, sum), stream->element, vectors[i]));
        else
            accumulate_product(code, sum, stream->element, vectors[i]);
    }
}

static void create_sums(Code *code, const PanelFormat *format, LLVMValueRef *sums) {
    for (int i = 0; i < format->vectors; i++)
        sums[i] = local_create(code, lanes_constant(code, format->dtype, 0, format->lanes));
}

static void multiply_chunk(Stream *streams, int count, LLVMValueRef left, LLVMValueRef first,
                           LLVMValueRef end) {
    Code *code = streams->code;
    const PanelFormat *format = streams->format;
    for (int i = 0; i < count; i++)
        create_sums(code, format, streams[i].sums);
    LLVMValueRef step = loop_begin(code, first, end, 1);
    LLVMValueRef element =
        load_lanes(code, format->dtype, code_element(code, format->dtype, left, step), ONE_LANE);
    for (int i = 0; i < count; i++) {
        streams[i].element = code_splat(code, element, format->lanes);
        read_streamed_row(code, format, streams[i].panel, step,
                          (PanelVisitor){multiply_step, .context = &streams[i]});
    }
    loop_end(code);
    for (const Stream *stream = streams; stream < streams + count; stream++) {
        for (int i = 0; i < format->vectors; i++)
            local_set(code, stream->totals[i],
                      emit_binary(code, PRIM_add, format->dtype, local_get(code, stream->totals[i]),
                                  local_get(code, stream->sums[i])));
    }
}

/* (the left row, the first panel, the depth, the number of panels, sums)
 * A stream that has run out of panels repeats the last one. */
static void emit_matvec(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const PanelFormat *format = variant;
    int count = (int)clamp((code->target->vector_registers - 4) / format->vectors, 1, STREAMS);
    LLVMValueRef depth = parameters[2];
    LLVMValueRef panel_bytes =
        int_scale(code, depth, format->width * column_bytes(format->encoding, format->dtype));
    LLVMValueRef rounds = int_ceildiv(code, parameters[3], code_int(code, count));
    LLVMValueRef round = loop_count(code, rounds);
    Stream streams[STREAMS];
    LLVMValueRef sums[STREAMS];
    for (int i = 0; i < count; i++) {
        LLVMValueRef panel = int_min(code, int_add(code, int_scale(code, rounds, i), round),
                                     int_offset(code, parameters[3], -1));
        streams[i] = (Stream){
            code, format, .panel = code_step(code, DTYPE_U8, parameters[1], panel, panel_bytes)};
        sums[i] =
            code_step(code, format->dtype, parameters[4], panel, code_int(code, format->width));
        create_sums(code, format, streams[i].totals);
    }
    LLVMValueRef first = loop_begin(code, code_int(code, 0), depth, CHUNK);
    multiply_chunk(streams, count, parameters[0], first,
                   int_min(code, int_offset(code, first, CHUNK), depth));
    loop_end(code);
    for (int i = 0; i < count; i++) {
        for (int vector = 0; vector < format->vectors; vector++)
            store_lanes(code, format->dtype,
                        code_advance(code, format->dtype, sums[i], vector * format->lanes),
                        (Lanes){format->lanes, NULL}, local_get(code, streams[i].totals[vector]));
    }
    loop_end(code);
}

void multiply_row_by_panels(Code *code, const MatmulPlan *plan, LLVMValueRef left,
                            LLVMValueRef panels, LLVMValueRef count, LLVMValueRef sums) {
    PanelFormat format = microkernel_for(plan->shape, plan->rows, plan->columns).format;
    format.encoding = plan->encoding;
    const char *name =
        arena_format(code->arena, "matvec_%s", panel_format_name(code->arena, &format));
    call_routine(code, NULL, name, emit_matvec, &format,
                 ARGUMENTS(left, panels, code_int(code, plan->depth.constant), count, sums));
}
