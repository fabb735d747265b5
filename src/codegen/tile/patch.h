/* The accuracy check of Winograd convolutions, and their fallback. The transforms round each output
 * on the scale of the whole patch, and spread a NaN over it. So each patch is checked first, and
 * one that fails is convolved directly. */
#pragma once

#include "codegen/tile/walk.h"
#include "optimize/tiling/winograd_plan.h"

/* The name of the routine of that kind for the transform. */
const char *transform_name(Arena *arena, const char *kind, const Transform *transform);

/* A patch of the input. */
typedef struct {
    LLVMValueRef pixels; /* a table with the address of each */
    LLVMValueRef channels;
} PatchInput;

/* Sets `passed[1]`, an i64, to `passed[0]`, plus 1 if the patch suits the method: its elements,
 * times the gains of their channels, are finite, and each window has one near the largest. Only the
 * first `extents` windows along each axis count. */
void check_patch(Code *code, const Transform *transform, PatchInput patch, LLVMValueRef gains,
                 const LLVMValueRef *extents, LLVMValueRef passed);

/* Packs one panel: `columns` filters, which lie as [filters, channels, taps]. */
void stage_filters(Code *code, const Transform *transform, TileShape shape, LLVMValueRef filters,
                   LLVMValueRef channels, LLVMValueRef columns, LLVMValueRef destination);

/* Writes the patch's outputs for one panel of packed filters, as the output transform does. */
void convolve_patch(Code *code, const Transform *transform, TileShape shape, PatchInput patch,
                    LLVMValueRef filters, LLVMValueRef outputs);
