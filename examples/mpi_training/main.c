/* Data-parallel training: mpirun -n 2 mpi_training. Each rank takes the gradient on its share of
 * the samples, and all step by the sum, so any number of ranks learns the same weights. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "loss.h"

enum { SAMPLES = 101, STEPS = 2000, WEIGHTS = LOSS_WEIGHTS_ELEMENTS };

int main(int count, char **arguments) {
    int rank;
    int ranks;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    double x[SAMPLES];
    double y[SAMPLES];
    int share = 0;
    for (int i = rank; i < SAMPLES; i += ranks, share++) {
        x[share] = 4.0 * i / (SAMPLES - 1) - 2;
        y[share] = sin(x[share]);
    }
    double weights[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++)
        weights[i] = 0.5 * cos(3.0 * i);

    void *workspace = aligned_alloc(64, loss_workspace_size(share));
    double sums[WEIGHTS + 1]; /* the gradient, and then the loss */
    for (int step = 0; step < STEPS; step++) {
        int status = loss_run(share, x, y, weights, &sums[WEIGHTS], sums, workspace);
        if (status) {
            fprintf(stderr, "%s\n", loss_error(status));
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        MPI_Allreduce(MPI_IN_PLACE, sums, WEIGHTS + 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < WEIGHTS; i++)
            weights[i] -= 0.05 * sums[i] / SAMPLES;
    }
    free(workspace);

    if (rank == 0) {
        printf("mean squared error %.6f\n", sums[WEIGHTS] / SAMPLES);
        for (int i = 0; i < WEIGHTS; i++)
            printf("%.8f\n", weights[i]);
    }
    return MPI_Finalize();
}
