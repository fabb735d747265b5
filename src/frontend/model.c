#include "frontend/model.h"

#include <string.h>
#include <strings.h>

#include "frontend/ir_text/ir_text.h"
#include "frontend/script/script.h"
#include "support/memory.h"

static const struct {
    const char *extension;
    Format format;
    const char *instead; /* what a file that is no model is */
} extensions[] = {
    {".onnx", FORMAT_ONNX, NULL},
    {".py", FORMAT_SCRIPT, NULL},
    {".ir", FORMAT_IR_TEXT, NULL},
    {".pt", FORMAT_ARCHIVE, NULL},
    {".pth", FORMAT_ARCHIVE, NULL},
    {".pt2", FORMAT_ARCHIVE, NULL},
    {".npz", FORMAT_UNKNOWN, "a file of weights, which can be bound to a script's parameters"},
    {".safetensors", FORMAT_UNKNOWN,
     "a file of weights, which can be bound to a script's parameters"},
};

enum { SIGNATURE_BYTES = 64 }; /* no signature reaches further into a file */

#define SIGNATURE(offset, magic, what) {offset, magic, sizeof(magic) - 1, what}

static const struct {
    size_t offset;
    const char *magic;
    size_t length;
    const char *what;
} near_misses[] = {
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer; run 'git lfs pull'"),
    SIGNATURE(0, "\x93NUMPY", "a NumPy array"),
    SIGNATURE(0, "<!DOCTYPE", "a web page, perhaps from a failed download"),
    SIGNATURE(0, "<!doctype", "a web page, perhaps from a failed download"),
    SIGNATURE(0, "<html", "a web page, perhaps from a failed download"),
    SIGNATURE(0, "{\"", "JSON"),
    SIGNATURE(0, "\x1f\x8b", "compressed with gzip; unpack it first"),
    SIGNATURE(0, "\x89HDF", "an HDF5 file; export the model to ONNX"),
    SIGNATURE(0, "GGUF", "a GGUF file; export the model to ONNX"),
    SIGNATURE(0, "\177ELF", "compiled code"),
    SIGNATURE(0, "\x80\x02",
              "a pickle, such as an old torch.save checkpoint; export the model with "
              "torch.export.save or torch.onnx.export"),
    SIGNATURE(4, "TFL3", "a TensorFlow Lite file; export the model to ONNX"),
    SIGNATURE(4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it came from"),
    SIGNATURE(6, "\0\0{\"", "a safetensors file, which holds only weights"),
};

static bool has_at(Bytes bytes, size_t offset, const char *magic, size_t length) {
    return bytes.size >= offset + length && memcmp(bytes.data + offset, magic, length) == 0;
}

static bool mentions(Bytes bytes, const char *text) {
    return memmem(bytes.data, bytes.size, text, strlen(text));
}

static Format format_by_extension(const char *name) {
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++) {
        if (strcasecmp(extension, extensions[i].extension) != 0)
            continue;
        if (extensions[i].instead)
            fail_in_file(ERROR_INVALID, name, "this is not a model: it is %s",
                         extensions[i].instead);
        return extensions[i].format;
    }
    return FORMAT_UNKNOWN;
}

static void reject_near_misses(const char *name, Bytes bytes) {
    if (!bytes.size)
        fail_in_file(ERROR_INVALID, name, "the file is empty");
    for (size_t i = 0; i < COUNT_OF(near_misses); i++)
        if (has_at(bytes, near_misses[i].offset, near_misses[i].magic, near_misses[i].length))
            fail_in_file(ERROR_INVALID, name, "this is not a model: it is %s", near_misses[i].what);
}

static Format find_format(const char *name, Bytes bytes) {
    reject_near_misses(name, bytes);
    Format format = format_by_extension(name);
    if (has_at(bytes, 0, "PK\3\4", 4))
        return FORMAT_ARCHIVE;
    /* An ONNX model starts with its ir_version: field 1, a number. */
    if (bytes.data[0] == 8)
        return FORMAT_ONNX;
    if (format != FORMAT_UNKNOWN)
        return format;
    if (mentions(bytes, "def "))
        return FORMAT_SCRIPT;
    if (mentions(bytes, "graph"))
        return FORMAT_IR_TEXT;
    fail_in_file(ERROR_INVALID, name,
                 "this is not a model in a known format: .onnx, .py, .ir, .pt or .pt2");
}

static Model read_model(Arena *arena, Registry *registry, const char *name, const Mapping *file,
                        bool is_part) {
    Format format = find_format(name, file->bytes);
    if (is_part && format != FORMAT_ARCHIVE && format != FORMAT_ONNX)
        fail_in_file(ERROR_UNSUPPORTED, name, "a script can load only .pt2, .pt and .onnx files");
    switch (format) {
    case FORMAT_SCRIPT:
        return script_load(arena, registry, name, file->bytes);
    case FORMAT_IR_TEXT:
        return ir_text_load(arena, name, file->bytes);
    case FORMAT_ARCHIVE:
        return torch_archive_load(arena, registry, name, file->bytes, is_part);
    default:
        return onnx_read(arena, registry, name, file);
    }
}

static Model read_file(Arena *arena, Registry *registry, const char *path, MappingMode mode,
                       bool is_part) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    /* Before gigabytes are copied in vain. */
    reject_near_misses(path, file_read(scratch, path, SIGNATURE_BYTES));
    Mapping file = mapping_open(scratch, path, mode);
    Model model = read_model(arena, registry, path, &file, is_part);
    guard_release(&guard);
    return model;
}

Model model_load_file(Arena *arena, Registry *registry, const char *path, MappingMode mode) {
    return read_file(arena, registry, path, mode, false);
}

Model model_load_part(Arena *arena, Registry *registry, const char *path, MappingMode mode) {
    return read_file(arena, registry, path, mode, true);
}

const char *readable_size_name(Arena *arena, const char *input, int axis) {
    char *name = arena_format(arena, "%s_size_%d", input, axis);
    for (char *letter = name; *letter; letter++)
        *letter = (char)(is_name_character(*letter) ? *letter : '_');
    return name;
}

void model_add_file(Arena *arena, Model *model, const char *path) {
    for (size_t i = model->files.count; i--;)
        if (!strcmp(model->files.items[i], path))
            return;
    PUSH(arena, model->files, arena_string(arena, path));
}

Model model_load_bytes(Arena *arena, Registry *registry, const char *name, Bytes bytes) {
    return read_model(arena, registry, name, &(Mapping){.bytes = bytes}, false);
}
