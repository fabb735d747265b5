/* A program as a file, which no change to the generator can alter:
 *
 *   # seed 7                       decides the elements of the inputs
 *   # sizes 3 17 1 8               n0 to n3, once for each binding
 *   # sizes 5 17 2 8
 *   # x0 f32[n0,4] smooth input    or `weight`; its elements are quarters, smooth or extremes
 *   import ...                     and the rest of the script */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random/program.h"
#include "support/file.h"
#include "support/memory.h"

static const char *const fill_names[] = {"quarters", "smooth", "extremes"};

const char *saved_text(Arena *arena, const RandomProgram *program) {
    Text text = {.arena = arena};
    text_format(&text, "# seed %lu\n", program->seed);
    for (int binding = 0; binding < 2; binding++) {
        const int64_t *sizes = program->symbols[binding];
        text_format(&text, "# sizes %ld %ld %ld %ld\n", sizes[0], sizes[1], sizes[2], sizes[3]);
    }
    for (size_t i = 0; i < program->input_count; i++) {
        const RandomInput *input = &program->inputs[i];
        text_format(&text, "# x%zu %s %s %s\n", i, input_type_text(arena, program, i, true),
                    fill_names[input->fill], input->is_weight ? "weight" : "input");
    }
    text_append(&text, program_text(arena, program));
    return text_string(&text);
}

static RandomInput read_input(char *line) {
    RandomInput input = {.is_weight = strstr(line, " weight") != NULL};
    for (size_t i = 0; i < COUNT_OF(fill_names); i++)
        input.fill = strstr(line, fill_names[i]) ? (Fill)i : input.fill;
    char *cursor = strchr(line, '[');
    *cursor++ = '\0';
    input.dtype = (irjit_dtype)dtype_from_name(strrchr(line, ' ') + 1);
    for (; *cursor != ']'; cursor += *cursor == ',') {
        bool is_symbol = *cursor == 'n';
        int64_t number = strtol(cursor + is_symbol, &cursor, 10);
        input.symbols[input.rank] = is_symbol ? (int)number : NO_SYMBOL;
        input.sizes[input.rank++] = number;
    }
    return input;
}

static void read_outputs(RandomProgram *program, const char *line) {
    for (const char *name = line; (name = strpbrk(name, "xv")); name++)
        snprintf(program->outputs[program->output_count++], sizeof *program->outputs, "%.*s",
                 (int)strcspn(name, "."), name);
}

/* Lines share a statement while they fit. */
static void add_line(RandomProgram *program, const char *line) {
    size_t count = program->statement_count;
    if (!count || strlen(program->statements[count - 1]) + strlen(line) + 2 > STATEMENT_BYTES)
        program->statement_count++;
    char *statement = program->statements[program->statement_count - 1];
    size_t used = strlen(statement);
    snprintf(statement + used, STATEMENT_BYTES - used, "%s%s", used ? "\n" : "", line);
}

void load_program(RandomProgram *program, const char *path) {
    Arena *arena = arena_create();
    Bytes file = file_map(arena, path);
    char *rest = arena_substring(arena, (const char *)file.data, file.size);
    *program = (RandomProgram){.tries_every_way = true};
    int binding = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (starts_with(line, "# seed ")) {
            program->seed = strtoull(line + strlen("# seed "), NULL, 10);
        } else if (starts_with(line, "# sizes ")) {
            line += strlen("# sizes ");
            for (int i = 0; i < SYMBOL_COUNT; i++)
                program->symbols[binding][i] = strtol(line, &line, 10);
            binding++;
        } else if (starts_with(line, "# x")) {
            program->inputs[program->input_count++] = read_input(line);
        } else if (starts_with(line, "    return ")) {
            read_outputs(program, line);
        } else if (starts_with(line, "    ")) {
            add_line(program, line + strlen("    "));
        }
    }
    arena_destroy(arena);
}
