/* The radices, blocks and scratch memory of kernel::fft.
 *
 * The kernel transforms several *lines* at once, one in each lane, so its butterflies need no
 * shuffles. A long line is cut into many short ones, by two kernels that are its *phases*: with a
 * size of a * b, the first makes b transforms of length a, and the second a of length b. */
#pragma once

#include "ir/fourier.h"
#include "optimize/tiling/contraction.h"

enum {
    LARGEST_RADIX = 31,
    LARGEST_SYMBOLIC_RADIX = 7, /* a symbolic length needs code for every prime up to this */
    MOST_RADICES = 40,
};

typedef enum { FFT_WHOLE, FFT_FIRST_PHASE, FFT_SECOND_PHASE } FftPhase;

/* The inputs of kernel::fft. The first two are the parts of the roots of unity of its size, with
 * one stride. The last is absent if the input is real. */
enum { FFT_COSINES, FFT_SINES, FFT_REAL, FFT_IMAGINARY };

typedef struct {
    Fourier fourier;
    FftPhase phase;
    bool takes_real;
    bool interleaves;
    bool transposes;
    bool reads_rows;  /* each line of the input lies along the last axis, and so is transposed */
    bool writes_rows; /* the same for the result */
    Size length;      /* of each complex transform; for a phase of symbolic size, a bound on that */
    int lanes;
    int width;      /* the lines in a block, which is a multiple of the lanes */
    Size slots;     /* the complex elements that a block has room for, in each line */
    int64_t staged; /* the numbers of each line that are transposed at a time */
    /* Offsets in scratch, in bytes. The block comes first. */
    Size stage;
    Size positions;
    Size twiddles;
    Size lane_twiddles;
    ContractionCost cost;
} FftPlan;

FftPlan plan_fft(Arena *arena, const Node *fft, const Target *target);

/* The radices of a length, from the last pass to the first. Returns their number, or -1 if a prime
 * factor is too large. */
int fft_radices(int64_t length, int radices[MOST_RADICES]);
/* The cycles that all passes take for one element of a vector of lines. */
double fft_element_cycles(const Graph *graph, Size length, const Target *target);
