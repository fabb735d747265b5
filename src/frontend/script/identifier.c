/* Python takes an identifier in its NFKC form, so that two spellings may be one name. The letters
 * that formulas use are normalized here. The others that NFKC may change are refused. */
#include "frontend/script/parser.h"
#include "support/memory.h"

typedef struct {
    uint32_t first;
    uint32_t last;
} Characters;

static const char variants[] = "\u00b5\u03d0\u03d1\u03d5\u03d6\u03f0\u03f1\u03f5\u2126\u212a\u212b"
                               "ℂℋℍℎℏℒℓℕℙℚℝℤªºⁱⁿᵀᵃᵇᵈᵉᵏᵐᵗʰʲʳˢˣʸₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓᵦᵧᵨᵩᵪ";
static const char standards[] = "\u03bc\u03b2\u03b8\u03c6\u03c0\u03ba\u03c1\u03b5\u03a9K\u00c5"
                                "CHHhħLlNPQRZaoinTabdekmthjrsxyaehijklmnoprstuvxβγρφχ";

/* With the neighbours that lie between them in their blocks. */
static const Characters unstable[] = {
    {0x132, 0x133},     {0x13f, 0x140},   {0x149, 0x149},   {0x17f, 0x17f},     {0x1c4, 0x1cc},
    {0x1f1, 0x1f3},     {0x2b0, 0x2b8},   {0x2e0, 0x2e4},   {0x340, 0x344},     {0x374, 0x374},
    {0x387, 0x387},     {0x3d0, 0x3d6},   {0x3f0, 0x3f9},   {0x587, 0x587},     {0x675, 0x678},
    {0x958, 0x95f},     {0x9dc, 0x9df},   {0xa33, 0xa33},   {0xa36, 0xa36},     {0xa59, 0xa5e},
    {0xb5c, 0xb5d},     {0xe33, 0xe33},   {0xeb3, 0xeb3},   {0xedc, 0xedd},     {0xf43, 0xfb9},
    {0x10fc, 0x11ff},   {0x1d2c, 0x1dbf}, {0x1e9a, 0x1e9b}, {0x1f71, 0x1ffb},   {0x2071, 0x209c},
    {0x2102, 0x217f},   {0x2c7c, 0x2c7d}, {0x2d6f, 0x2d6f}, {0x3038, 0x303a},   {0x3099, 0x309a},
    {0x309f, 0x309f},   {0x30ff, 0x30ff}, {0x3131, 0x318e}, {0xa69c, 0xa69d},   {0xa770, 0xa770},
    {0xa7f2, 0xa7f9},   {0xab5c, 0xab69}, {0xf900, 0xffdc}, {0x10781, 0x107ba}, {0x1d400, 0x1fbf9},
    {0x2f800, 0x2fa1d},
};
static const Characters accents[] = {{0x300, 0x36f}};
static const Characters accented[] = {{0xc0, 0x24f},  {0x386, 0x390}, {0x3aa, 0x3b0},
                                      {0x3ca, 0x3ce}, {0x400, 0x4ff}, {0x1e00, 0x1fff}};

static bool is_among(int64_t character, const Characters *ranges, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (character >= ranges[i].first && character <= ranges[i].last)
            return true;
    return false;
}

/* Appends the standard form of a character, if it is one of the variants. */
static bool append_standard(Text *text, int64_t character) {
    for (const char *variant = variants, *standard = standards; *variant;) {
        const char *start = standard;
        take_character(&standard);
        if (take_character(&variant) == character) {
            text_append_bytes(text, start, standard - start);
            return true;
        }
    }
    return false;
}

const char *normalized_identifier(Parser *parser, const Token *token, const char *spelling) {
    const char *beyond_ascii = spelling;
    while (*beyond_ascii && !(*beyond_ascii & 0x80))
        beyond_ascii++;
    if (!*beyond_ascii)
        return spelling;
    Text text = {.arena = parser->arena};
    for (const char *rest = spelling; *rest;) {
        const char *start = rest;
        int64_t character = take_character(&rest);
        if (append_standard(&text, character))
            continue;
        parser->has_accent |= is_among(character, accents, COUNT_OF(accents));
        parser->has_accented |= is_among(character, accented, COUNT_OF(accented));
        if (is_among(character, unstable, COUNT_OF(unstable)) ||
            (parser->has_accent && parser->has_accented))
            fail_in_source(ERROR_UNSUPPORTED, parser->source, token->offset, token->length,
                           "Python may read this name as another; spell it in its NFKC form");
        text_append_bytes(&text, start, rest - start);
    }
    return text_string(&text);
}
