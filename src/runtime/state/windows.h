/* The memory of state that slides (see ir/passes/slide.h). Its tensor is a strided view on a longer
 * buffer, its room, so whatever does not know of windows can still read and write it. */
#pragma once

#include "ir/passes/slide.h"
#include "runtime/api/value.h"

/* The contiguous tensor that a run takes in place of the value, which lends it. */
Tensor *open_window(irjit_value *value, const Slide *slide, const int64_t *variables);
/* After that run, if it has succeeded. */
void advance_window(irjit_value *value, const Slide *slide, const int64_t *variables);

/* A window that runs move on by the same step each, with nothing else touching its value. */
typedef struct {
    irjit_value *value;
    const Slide *slide;
    void **input;           /* where a run finds its address */
    const char *last_start; /* beyond which it must be moved back */
    int64_t step;           /* in bytes */
} SteadyWindow;

/* After a run that has kept the value's length. */
SteadyWindow steady_window(irjit_value *value, const Slide *slide, const int64_t *variables,
                           void **input);
/* What open_window and advance_window do, for such windows. */
void reopen_windows(SteadyWindow *windows, size_t count, const int64_t *variables);
void advance_windows(const SteadyWindow *windows, size_t count);

/* Gives the value a contiguous tensor again, if it has a room. */
void settle_window(irjit_value *value);
/* Gives the value a tensor that nothing else, such as the tape, refers to. */
void unshare_tensor(irjit_value *value);
