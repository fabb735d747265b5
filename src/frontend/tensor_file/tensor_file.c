/* Tells the formats apart, and gives their failures the file's name. */
#include "frontend/tensor_file/tensor_file.h"

#include <string.h>

#include "frontend/onnx/tensors.h"
#include "frontend/tensor_file/npy.h"
#include "frontend/tensor_file/safetensors.h"
#include "frontend/tensor_file/widen.h"
#include "frontend/tensor_file/zip_archive.h"
#include "support/text.h"

typedef struct {
    const char *path;
    MappingMode mode;
    Arena *scratch;
    Arena *arena;        /* for named tensors */
    const char *current; /* the name of the one being read */
    Tensor *tensor;
    NamedTensors named;
} Job;

static void run(void (*body)(void *context), Job *job) {
    Guard guard;
    job->scratch = arena_create_guarded(&guard);
    Error *error = attempt(body, job);
    guard_release(&guard);
    if (!error)
        return;
    if (error->located)
        fail_with(error);
    guard_push(&guard, error_release, error);
    if (job->current)
        fail_in_file(error->kind, job->path, "tensor '%s': %s", job->current, error->message);
    fail_in_file(error->kind, job->path, "%s", error->message);
}

static void read_one(void *context) {
    Job *job = context;
    Bytes bytes = file_read(job->scratch, job->path, SIZE_MAX);
    if (zip_archive_has_magic(bytes))
        fail(ERROR_INVALID, "this is an archive, such as .npz, and not one .npy or .pb tensor");
    if (npy_has_magic(bytes)) {
        job->tensor = tensor_retain(npy_parse(job->scratch, bytes));
        return;
    }
    const OnnxTensor *message =
        onnx_decode(job->scratch, &onnx_tensor__descriptor, bytes, "a .npy or .pb tensor");
    if (!message->has_element_type)
        fail(ERROR_INVALID, "this is not a .npy or .pb tensor");
    OnnxStorage storage = {.arena = job->scratch, .file.bytes = bytes};
    job->tensor = tensor_retain(onnx_tensor(&storage, message));
}

Tensor *tensor_file_read(const char *path) {
    Job job = {.path = path};
    run(read_one, &job);
    return job.tensor;
}

static void write_one(void *context) {
    Job *job = context;
    const Tensor *wide = tensor_widen(job->scratch, job->tensor);
    Bytes parts[] = {npy_header(job->scratch, wide), {wide->data, tensor_bytes(wide)}};
    file_write(job->path, parts, 2);
}

void tensor_file_write(const char *path, Tensor *tensor) {
    run(write_one, &(Job){.path = path, .tensor = tensor});
}

static void read_npz(Job *job, Bytes bytes) {
    ZipArchive *archive = zip_archive_open(job->scratch, bytes);
    job->named.count = zip_archive_count(archive);
    job->named.items = NEW_ARRAY(job->arena, NamedTensor, job->named.count);
    for (size_t i = 0; i < job->named.count; i++) {
        const char *name = zip_archive_name(archive, i);
        size_t length = strlen(name) - (ends_with(name, ".npy") ? strlen(".npy") : 0);
        job->current = arena_substring(job->arena, name, length);
        Guard guard;
        Arena *member = arena_create_guarded(&guard);
        Tensor *tensor = tensor_retain(npy_parse(member, zip_archive_read(member, archive, i)));
        job->named.items[i] =
            (NamedTensor){job->current, .tensor = tensor_give(job->arena, tensor)};
        guard_release(&guard);
    }
}

static void read_safetensors(void *context) {
    Job *job = context;
    Mapping file = mapping_open(job->scratch, job->path, job->mode);
    job->named = safetensors_parse(job->arena, &file, &job->current);
}

/* Fills `tensors` with the shard's, by name. */
static void read_shard(const Job *job, const char *file, Map *tensors) {
    Job shard = {.path = path_beside(job->scratch, job->path, file, "the shard"),
                 .mode = job->mode,
                 .arena = job->arena};
    run(read_safetensors, &shard);
    const char *path = arena_string(job->arena, shard.path);
    for (size_t i = 0; i < shard.named.count; i++) {
        shard.named.items[i].shard = path;
        map_put_string(job->scratch, tensors, shard.named.items[i].name, &shard.named.items[i]);
    }
}

static void read_shards(Job *job, Bytes bytes) {
    ShardIndex index = safetensors_parse_index(job->scratch, bytes);
    job->named = (NamedTensors){NEW_ARRAY(job->arena, NamedTensor, index.count), index.count};
    Map shards = {0};
    for (size_t i = 0; i < index.count; i++) {
        ShardEntry entry = index.items[i];
        Map *tensors = map_ensure_string(job->scratch, &shards, entry.file, sizeof(Map));
        if (!tensors->count)
            read_shard(job, entry.file, tensors);
        const NamedTensor *found = map_get_string(tensors, entry.tensor);
        if (!found)
            fail(ERROR_INVALID, "the shard '%s' has no tensor '%s'", entry.file, entry.tensor);
        job->named.items[i] = *found;
    }
}

static void read_named(void *context) {
    Job *job = context;
    Mapping file = mapping_open(job->scratch, job->path, job->mode);
    if (zip_archive_has_magic(file.bytes))
        read_npz(job, file.bytes);
    else if (safetensors_is_index(file.bytes))
        read_shards(job, file.bytes);
    else
        job->named = safetensors_parse(job->arena, &file, &job->current);
}

NamedTensors tensor_file_read_named(Arena *arena, const char *path, MappingMode mode) {
    Job job = {.path = path, .mode = mode, .arena = arena};
    run(read_named, &job);
    return job.named;
}
