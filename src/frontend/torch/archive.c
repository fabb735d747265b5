/* PyTorch's archives: torch.jit.save (.pt) and torch.export.save (.pt2). */
#include "frontend/torch/loading.h"

#define HOW_TO_EXPORT                                                                              \
    "Build the model in Python, and save it with "                                                 \
    "torch.export.save(torch.export.export(model, inputs), \"model.pt2\")"

static const char *find_member(const Container *container, const char *prefix, const char *suffix) {
    for (size_t i = 0; i < container->names.count; i++) {
        const char *name = container->names.items[i];
        if (starts_with(name, prefix) && ends_with(name, suffix))
            return name;
    }
    return NULL;
}

/* Before PyTorch 2.8, a .pt2 had no folder around its members, and another name for this one. */
static void read_extra_files(Loading *loading) {
    Container *container = loading->container;
    bool is_flat = container_has(container, "serialized_exported_program.json") &&
                   !find_member(container, "extra/", "");
    const char *folder = is_flat ? "extra_files/" : "extra/";
    for (size_t i = 0; i < container->names.count; i++) {
        const char *name =
            is_flat ? zip_archive_name(container->zip, i) : container->names.items[i];
        if (starts_with(name, folder) && !ends_with(name, "/"))
            metadata_set(loading->arena, &loading->model.metadata,
                         string_bytes(name + strlen(folder)),
                         zip_archive_read(loading->scratch, container->zip, i));
    }
}

static void read_archive(void *context) {
    Loading *loading = context;
    if (!zip_archive_has_magic(loading->bytes))
        fail(ERROR_INVALID, "this is not one of PyTorch's archives, which are ZIP files");
    Container *container = container_open(loading->scratch, loading->bytes);
    loading->container = container;
    read_extra_files(loading);
    if (read_export_archive(loading))
        return;
    if (container_has(container, "constants.pkl"))
        read_script_archive(loading);
    else if (container_has(container, "data.pkl"))
        fail(ERROR_INVALID, "this is a torch.save checkpoint, which holds weights but no code to "
                            "run. " HOW_TO_EXPORT);
    else if (find_member(container, "data/aotinductor/", ""))
        fail(ERROR_INVALID, "this is an AOTInductor package, which holds compiled code but no "
                            "graph. " HOW_TO_EXPORT);
    else if (find_member(container, "", ".npy"))
        fail(ERROR_INVALID, "this is a NumPy .npz file, which holds only arrays");
    else
        fail(ERROR_INVALID, "this ZIP file is from neither torch.jit.save nor torch.export.save");
}

Model torch_archive_load(Arena *arena, Registry *registry, const char *path, Bytes bytes,
                         bool is_part) {
    Source *source = NEW(arena, Source);
    source->path = arena_string(arena, path);
    DebugInfo *place = NEW(arena, DebugInfo);
    place->source = source;
    Loading loading = {.arena = arena,
                       .registry = registry,
                       .bytes = bytes,
                       .is_part = is_part,
                       .place = place,
                       .model.unit = unit_create(arena, source)};
    Guard guard;
    loading.scratch = arena_create_guarded(&guard);
    Error *error = attempt(read_archive, &loading);
    if (error)
        fail_with(debug_locate(error, loading.place));
    guard_release(&guard);
    return loading.model;
}
