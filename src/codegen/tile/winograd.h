/* Winograd's minimal filtering for 3 taps: F(m, 3) gives m outputs from m + 2 products. */
#pragma once

enum { WINOGRAD_TAPS = 3, MAX_WINOGRAD_OUTPUTS = 4, MAX_WINOGRAD_POINTS = 6 };

typedef struct {
    int outputs;
    int points;
    double input[MAX_WINOGRAD_POINTS][MAX_WINOGRAD_POINTS];
    double weight[MAX_WINOGRAD_POINTS][WINOGRAD_TAPS];
    double output[MAX_WINOGRAD_OUTPUTS][MAX_WINOGRAD_POINTS];
} Filtering;

/* For 2 or 4 outputs. */
const Filtering *winograd_filtering(int outputs);
