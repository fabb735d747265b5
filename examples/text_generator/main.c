/* Chats with a language model, or lets it continue a text. README.md says how to get a model. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "generator.h"
#include "tokenizer.h"

/* What SmolLM2's chat template starts with. */
static const char SYSTEM_MESSAGE[] =
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

typedef struct {
    Generator generator;
    Tokenizer *tokenizer;
    long most;       /* tokens in one answer */
    int64_t end;     /* the token that ends an answer */
    int64_t *unread; /* tokens that the model has not been given yet */
    size_t unread_count;
} Session;

static void *resize(void *memory, size_t bytes) {
    void *resized = realloc(memory, bytes);
    if (!resized) {
        perror("text_generator");
        exit(1);
    }
    return resized;
}

static int64_t *reserve(Session *session, size_t count) {
    session->unread = resize(session->unread, (session->unread_count + count) * sizeof(int64_t));
    return session->unread + session->unread_count;
}

static void add_token(Session *session, int64_t token) {
    *reserve(session, 1) = token;
    session->unread_count++;
}

static void add_text(Session *session, const char *text) {
    int64_t *tokens = reserve(session, strlen(text));
    session->unread_count += tokenizer_encode(session->tokenizer, text, tokens);
}

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The rate that it reports leaves out the prompt, and calls that compiled. */
static void answer(Session *session) {
    Generator *generator = &session->generator;
    int64_t compilations = generator_compilations(generator);
    long made = 0;
    long timed_from = 0;
    long compiled_at = 0;
    double start = 0;
    while (made < session->most) {
        int64_t token = generator_next(generator, session->unread, (int64_t)session->unread_count);
        session->unread_count = 0;
        made++;
        if (generator_compilations(generator) > compilations) {
            compilations = generator_compilations(generator);
            compiled_at = made;
        }
        if (made == 1 || made == compiled_at) {
            timed_from = made;
            start = seconds();
        }
        if (token == session->end)
            break;
        add_token(session, token);
        tokenizer_print(session->tokenizer, token, stdout);
        fflush(stdout);
    }
    putchar('\n');
    fflush(stdout);
    if (compiled_at)
        fprintf(stderr, "%lld compilations, the last for token %ld; then ", (long long)compilations,
                compiled_at);
    fprintf(stderr, "%.1f tokens a second\n", (double)(made - timed_from) / (seconds() - start));
}

/* In the ChatML template, a message is "<|im_start|>ROLE\nTEXT<|im_end|>\n". */
static void begin_message(Session *session, const char *role, const char *text) {
    add_token(session, tokenizer_find(session->tokenizer, "<|im_start|>"));
    size_t bytes = strlen(role) + strlen(text) + sizeof "\n";
    char *message = resize(NULL, bytes);
    snprintf(message, bytes, "%s\n%s", role, text);
    add_text(session, message);
    free(message);
}

static void end_message(Session *session) {
    add_token(session, session->end);
    add_text(session, "\n");
}

static bool read_question(char **line, size_t *capacity) {
    if (isatty(STDIN_FILENO))
        fputs("> ", stderr);
    if (getline(line, capacity, stdin) < 0)
        return false;
    (*line)[strcspn(*line, "\r\n")] = '\0';
    return true;
}

/* The cache holds all earlier turns, so the model reads each message only once. */
static bool chat(Session *session) {
    session->end = tokenizer_find(session->tokenizer, "<|im_end|>");
    if (session->end == NO_TOKEN ||
        tokenizer_find(session->tokenizer, "<|im_start|>") == NO_TOKEN) {
        fprintf(stderr, "a chat needs the tokens <|im_start|> and <|im_end|>\n");
        return false;
    }
    begin_message(session, "system", SYSTEM_MESSAGE);
    end_message(session);
    char *line = NULL;
    for (size_t capacity = 0; read_question(&line, &capacity);) {
        begin_message(session, "user", line);
        end_message(session);
        begin_message(session, "assistant", "");
        answer(session);
        end_message(session);
    }
    free(line);
    return true;
}

static bool continue_text(Session *session, const char *text) {
    session->end = tokenizer_find(session->tokenizer, "<|endoftext|>");
    add_text(session, text);
    if (!session->unread_count) {
        fprintf(stderr, "the vocabulary has no token for this text\n");
        return false;
    }
    fputs(text, stdout);
    answer(session);
    return true;
}

int main(int argc, char **argv) {
    bool chats = argc > 3 && !strcmp(argv[3], "--chat");
    Session session = {.most = argc == 5 ? strtol(argv[4], NULL, 10) : chats ? 256 : 50};
    if (argc < 4 || argc > 5 || !*argv[3] || session.most < 1) {
        fprintf(stderr, "usage: %s MODEL.onnx TOKENIZER.json PROMPT|--chat [TOKENS]\n", argv[0]);
        return 2;
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    session.tokenizer = tokenizer_load(argv[2]);
    if (!session.tokenizer)
        return 1;
    session.generator = generator_load(argv[1]);
    bool has_succeeded = chats ? chat(&session) : continue_text(&session, argv[3]);
    free(session.unread);
    generator_destroy(&session.generator);
    tokenizer_destroy(session.tokenizer);
    return !has_succeeded;
}
