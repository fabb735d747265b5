/* A program grows a statement at a time. The generator knows no operator's rules: it runs each
 * candidate with the reference loops, and keeps it, with the type that it gave, if that works. */
#include <stdio.h>
#include <string.h>

#include "random/program.h"
#include "random/statements.h"
#include "support/memory.h"

enum { MAX_TRIES = 40, USUAL_ELEMENTS = 6000, LARGE_ELEMENTS = 150000 };

typedef struct {
    char name[8];
    irjit_dtype dtype;
    int rank;
    int64_t sizes[MAX_AXES];
} Variable;

typedef struct {
    RandomProgram *program;
    uint64_t state;
    int64_t most_elements;
    Variable variables[MAX_INPUTS + MAX_STATEMENTS];
    size_t variable_count;
} Generator;

/* The choices that hold throughout one statement. */
typedef struct {
    const Variable *tensors[3];
    int axes[2];
    int64_t numbers[2];
    int64_t sizes[2];
} Operands;

static size_t below(Generator *generator, size_t limit) {
    return random_below(&generator->state, limit);
}

#define PICK(generator, array) ((array)[below(generator, COUNT_OF(array))])

static int64_t random_size(Generator *generator) {
    static const int64_t edges[] = {7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 130, 517};
    if (below(generator, 60) == 0)
        return 0;
    return below(generator, 2) ? PICK(generator, edges) : 1 + (int64_t)below(generator, 6);
}

static int64_t count_elements(const int64_t *sizes, int rank) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= sizes[axis] ? sizes[axis] : 1;
    return count;
}

/* A size that equals a symbol takes that symbol, so that both bindings tend to be valid. */
static RandomInput make_input(Generator *generator, irjit_dtype dtype, const int64_t *sizes,
                              int rank, bool is_weight) {
    RandomInput input = {.dtype = dtype, .rank = rank, .is_weight = is_weight};
    input.fill = below(generator, 12) ? (Fill)below(generator, 2) : FILL_EXTREMES;
    for (int axis = 0; axis < rank; axis++) {
        input.sizes[axis] = sizes[axis];
        input.symbols[axis] = NO_SYMBOL;
        for (int i = 0; i < SYMBOL_COUNT && !is_weight && sizes[axis] != 1; i++)
            if (generator->program->symbols[0][i] == sizes[axis])
                input.symbols[axis] = i;
    }
    return input;
}

static void add_first_inputs(Generator *generator) {
    static const irjit_dtype others[] = {IRJIT_F64, IRJIT_F64, IRJIT_I64,   IRJIT_I32, IRJIT_U8,
                                         IRJIT_I8,  IRJIT_I16, IRJIT_BOOL8, IRJIT_F16, IRJIT_BF16};
    static const int ranks[] = {1, 2, 2, 2, 3, 3, 3, 4, 4, 4};
    RandomProgram *program = generator->program;
    int64_t *symbols = program->symbols[0];
    int rank = PICK(generator, ranks);
    do {
        for (int i = 0; i < SYMBOL_COUNT; i++) {
            symbols[i] = random_size(generator);
            program->symbols[1][i] = below(generator, 3) ? random_size(generator) : symbols[i];
        }
    } while (count_elements(symbols + SYMBOL_COUNT - rank, rank) > generator->most_elements ||
             count_elements(program->symbols[1] + SYMBOL_COUNT - rank, rank) >
                 generator->most_elements);
    irjit_dtype usual = below(generator, 4) ? IRJIT_F32 : PICK(generator, others);
    for (size_t count = 1 + below(generator, 3); program->input_count < count;) {
        bool is_first = !program->input_count;
        Variable *variable = &generator->variables[generator->variable_count++];
        snprintf(variable->name, sizeof variable->name, "x%d", (int)program->input_count);
        variable->dtype = is_first || below(generator, 4) ? usual : PICK(generator, others);
        variable->rank = is_first || below(generator, 2) ? rank : (int)below(generator, rank + 1);
        for (int axis = 0; axis < variable->rank; axis++)
            variable->sizes[axis] =
                is_first || below(generator, 5) ? symbols[SYMBOL_COUNT - variable->rank + axis] : 1;
        program->inputs[program->input_count++] =
            make_input(generator, variable->dtype, variable->sizes, variable->rank, false);
    }
    program->differentiates = (usual == IRJIT_F32 || usual == IRJIT_F64) && !below(generator, 4);
}

static bool broadcasts(const Variable *a, const Variable *b) {
    for (int i = 1; i <= a->rank && i <= b->rank; i++) {
        int64_t left = a->sizes[a->rank - i];
        int64_t right = b->sizes[b->rank - i];
        if (left != right && left != 1 && right != 1)
            return false;
    }
    return true;
}

static Operands choose_operands(Generator *generator) {
    size_t count = generator->variable_count;
    const Variable *a =
        &generator->variables[below(generator, 3) ? count - 1 : below(generator, count)];
    Operands operands = {.tensors = {a, a, a}};
    for (int i = 0; i < 2; i++) {
        for (int tries = 0; tries < 4 && operands.tensors[i + 1] == a; tries++) {
            const Variable *other = &generator->variables[below(generator, count)];
            operands.tensors[i + 1] = broadcasts(a, other) ? other : a;
        }
        operands.numbers[i] = 1 + (int64_t)below(generator, 4);
        operands.sizes[i] = random_size(generator);
    }
    operands.axes[0] = (int)below(generator, a->rank);
    operands.axes[1] =
        a->rank ? (operands.axes[0] + 1 + (int)below(generator, a->rank - 1)) % a->rank : 0;
    return operands;
}

/* Replaces each {x|y} by one of its choices. */
static const char *make_choices(Generator *generator, Arena *arena, const char *pattern) {
    Text text = {.arena = arena};
    for (const char *c = pattern; *c; c++) {
        if (*c != '{') {
            text_append_bytes(&text, c, 1);
            continue;
        }
        const char *end = strchr(c, '}');
        const char *chosen = NULL;
        for (size_t seen = 1; c < end; c += 1 + strcspn(c + 1, "|}"))
            chosen = below(generator, seen++) ? chosen : c + 1;
        text_append_bytes(&text, chosen, strcspn(chosen, "|}"));
    }
    return text_string(&text);
}

static int64_t size_of_letter(const Operands *operands, char letter) {
    const Variable *a = operands->tensors[0];
    if (letter == 'N' || letter == 'M')
        return operands->numbers[letter == 'M'];
    if (letter == 'A' || letter == 'B')
        return operands->sizes[letter == 'B'];
    if (letter == 'T' || letter == 'U' || !a->rank)
        return letter == 'T' ? 3 : 1;
    int axis = letter == 'D' ? operands->axes[0] : letter - '0';
    if (letter == 'L' || letter == 'P')
        axis = 2 * a->rank - 1 - (letter == 'P');
    return a->sizes[axis % a->rank];
}

static void write_new_input(Generator *generator, Text *text, const Operands *operands,
                            const char *letters) {
    RandomProgram *program = generator->program;
    int64_t sizes[MAX_AXES];
    int rank = 0;
    for (; letters[rank] != ']'; rank++)
        sizes[rank] = size_of_letter(operands, letters[rank]);
    if (program->input_count == MAX_INPUTS ||
        count_elements(sizes, rank) > generator->most_elements) {
        text_append(text, "None");
        return;
    }
    text_format(text, "x%zu", program->input_count);
    program->inputs[program->input_count++] =
        make_input(generator, operands->tensors[0]->dtype, sizes, rank, below(generator, 2));
}

static void write_permutation(Generator *generator, Text *text, int rank) {
    int axes[MAX_AXES] = {0};
    for (int i = 0; i < rank; i++) {
        size_t place = below(generator, i + 1);
        axes[i] = axes[place];
        axes[place] = i;
    }
    for (int i = 0; i < rank; i++)
        text_format(text, "%s%d", i ? ", " : "", axes[i]);
}

static void write_placeholder(Generator *generator, Text *text, const Operands *operands,
                              char letter) {
    static const char *const reals[] = {"0.0", "0.5", "1.0", "(-1.0)", "2.0", "0.1", "(-2.5)"};
    static const char *const dtypes[] = {"float32", "float32", "float64", "int64",   "int32",
                                         "uint8",   "int8",    "bool",    "float16", "bfloat16"};
    int64_t length = size_of_letter(operands, 'D');
    if (letter >= 'a' && letter <= 'c')
        text_append(text, operands->tensors[letter - 'a']->name);
    else if (letter == 'd' || letter == 'e')
        text_format(text, "%d", operands->axes[letter - 'd']);
    else if (letter == 'n' || letter == 'm')
        text_format(text, "%ld", operands->numbers[letter == 'm']);
    else if (letter == 'i')
        text_format(text, "%ld", (int64_t)below(generator, 2 * length) - length);
    else if (letter == 'f')
        text_append(text, PICK(generator, reals));
    else if (letter == 't')
        text_format(text, "torch.%s", PICK(generator, dtypes));
    else if (letter == 'k')
        text_append(text, below(generator, 2) ? "True" : "False");
    else if (letter == 'p')
        write_permutation(generator, text, operands->tensors[0]->rank);
    else
        text_format(text, "v%zu", generator->program->statement_count);
}

static const char *write_statement(Generator *generator, Arena *arena, const char *pattern,
                                   const Operands *operands) {
    Text text = {.arena = arena};
    for (const char *c = make_choices(generator, arena, pattern); *c; c++) {
        if (*c != '$') {
            text_append_bytes(&text, c, 1);
        } else if (*++c != 'w') {
            write_placeholder(generator, &text, operands, *c);
        } else {
            write_new_input(generator, &text, operands, c + 2);
            c = strchr(c, ']');
        }
    }
    return text_string(&text);
}

static bool describe_result(const Generator *generator, const irjit_value *tensor,
                            Variable *variable) {
    variable->dtype = irjit_tensor_dtype(tensor);
    variable->rank = irjit_tensor_rank(tensor);
    if (variable->rank >= MAX_AXES)
        return false;
    for (int axis = 0; axis < variable->rank; axis++)
        variable->sizes[axis] = irjit_tensor_sizes(tensor)[axis];
    return count_elements(variable->sizes, variable->rank) <= 2 * generator->most_elements;
}

static bool try_statement(Generator *generator, const char *pattern) {
    RandomProgram *program = generator->program;
    Arena *arena = arena_create();
    size_t input_count = program->input_count;
    Operands operands = choose_operands(generator);
    bool defines = strstr(pattern, "$v");
    Variable variable = *operands.tensors[0];
    if (defines)
        snprintf(variable.name, sizeof variable.name, "v%d", (int)program->statement_count);
    const char *statement = write_statement(generator, arena, pattern, &operands);
    snprintf(program->statements[program->statement_count++], STATEMENT_BYTES, "%s", statement);
    memcpy(program->outputs[0], variable.name, sizeof variable.name);
    Outcome outcome = run_reference(arena, program, 0);
    /* An internal error is a finding, so its statement stays. */
    bool works = outcome.error ? outcome.error_kind == IRJIT_ERROR_INTERNAL
                               : describe_result(generator, outcome.tensors[0], &variable);
    if (works && defines)
        generator->variables[generator->variable_count++] = variable;
    if (!works) {
        program->input_count = input_count;
        program->statement_count--;
    }
    arena_destroy(arena);
    return works;
}

static const char *random_pattern(Generator *generator) {
    const char *chosen = NULL;
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        total += statements[i].weight;
        if (below(generator, total) < (size_t)statements[i].weight)
            chosen = statements[i].pattern;
    }
    return chosen;
}

void generate_program(RandomProgram *program, uint64_t seed) {
    *program = (RandomProgram){.seed = seed, .output_count = 1};
    Generator generator = {.program = program, .state = seed};
    generator.most_elements = below(&generator, 25) ? USUAL_ELEMENTS : LARGE_ELEMENTS;
    add_first_inputs(&generator);
    size_t length = 1 + below(&generator, generator.most_elements == USUAL_ELEMENTS ? 10 : 4);
    for (int tries = 0; tries < MAX_TRIES && program->statement_count < length; tries++)
        try_statement(&generator, random_pattern(&generator));
    if (program->differentiates && !below(&generator, 5))
        try_statement(&generator, "$v = torch.autograd.grad([($a * $a).sum()], [x0], "
                                  "create_graph=True)[0]");
    if (program->differentiates)
        try_statement(&generator, "$v = torch.autograd.grad([($a * {$a|$b|1}).sum()], [x0])[0]");
    program->output_count = 1 + below(&generator, MAX_OUTPUTS);
    for (size_t i = 0; i < program->output_count; i++) {
        size_t index =
            i ? below(&generator, generator.variable_count) : generator.variable_count - 1;
        memcpy(program->outputs[i], generator.variables[index].name, sizeof program->outputs[i]);
    }
}
