/* The attributes of prim::fft, as symbols/primitives.def describes them. */
#pragma once

#include "ir/builder.h"

typedef struct {
    int axis;
    Size size;
    Size count;
    bool is_inverse;
    bool gives_real;
    bool doubles;
    int scaling;
} Fourier;

enum { FOURIER_ATTRIBUTES = 7 };

Fourier fourier_of(const Node *node);
void fourier_attributes(Fourier fourier, Attribute attributes[FOURIER_ATTRIBUTES]);
/* `imaginary` is NULL for real input. */
Value *build_fft(Builder *builder, Value *real, Value *imaginary, Fourier fourier);

/* The parts of exp(-2 pi i * turns / order), which are exact at each quarter turn. */
void unit_root(int64_t turns, int64_t order, double parts[2]);
