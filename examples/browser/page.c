/* What the page calls. It needs no imports, so it loads with no WASI. */
#include <stdlib.h>

#include "edges.h"

#define EXPORT(name) __attribute__((export_name(#name))) name

static uint8_t *picture, *drawing;
static void *workspace;

/* Returns where the page must put a picture of this size, or NULL if there is no memory. */
uint8_t *EXPORT(prepare)(int height, int width) {
    free(picture);
    free(drawing);
    free(workspace);
    picture = calloc((size_t)height * width, 4);
    drawing = calloc((size_t)height * width, 4);
    workspace = aligned_alloc(64, edges_workspace_size(height, width));
    return drawing && workspace ? picture : NULL;
}

/* Returns the drawing, or NULL if the model failed. */
uint8_t *EXPORT(draw)(int height, int width) {
    return edges_run(height, width, picture, drawing, workspace) ? NULL : drawing;
}
