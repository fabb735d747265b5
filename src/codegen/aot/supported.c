/* PREFIX_supported asks the CPU itself, since the object may import nothing that would know. That
 * takes microseconds in a virtual machine, so one word remembers a yes: an object's only variable.
 */
#include "codegen/aot/writer.h"
#include "support/memory.h"

#define BIT(position) (UINT32_C(1) << (position))

enum { EAX, EBX, ECX, EDX };
enum { XGETBV = -1 }; /* in place of a leaf: the registers that the system saves */

typedef struct {
    int level;
    bool is_dot_product; /* then only for that very level */
    int leaf;
    int subleaf;
    int word;
    uint32_t bits;
} Requirement;

/* The features of target.c. Each row makes it safe to ask the next. */
static const Requirement requirements[] = {
    {2, false, 1, 0, ECX, BIT(0) | BIT(9) | BIT(19) | BIT(20) | BIT(23)}, /* SSE3 to 4.2, POPCNT */
    {3, false, 1, 0, ECX, BIT(12) | BIT(27) | BIT(28) | BIT(29)}, /* FMA, OSXSAVE, AVX, F16C */
    {3, false, XGETBV, 0, EAX, 0x06},
    {3, false, 7, 0, EBX, BIT(3) | BIT(5) | BIT(8)}, /* BMI, AVX2, BMI2 */
    {3, true, 7, 1, EAX, BIT(4)},                    /* AVX-VNNI */
    {4, false, XGETBV, 0, EAX, 0xe0},
    {4, false, 7, 0, EBX, BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31)}, /* F, DQ, CD, BW, VL */
    {4, true, 7, 0, ECX, BIT(11)},                                          /* AVX512-VNNI */
};

static const char *read_register(Writer *writer, const Requirement *row) {
    if (row->leaf == XGETBV)
        return write_value(writer,
                           "call i32 asm sideeffect \"xgetbv\", \"={ax},{cx},~{dx}\"(i32 0)");
    const char *words = write_value(writer,
                                    "call {i32, i32, i32, i32} asm sideeffect \"cpuid\", "
                                    "\"={ax},={bx},={cx},={dx},{ax},{cx}\"(i32 %d, i32 %d)",
                                    row->leaf, row->subleaf);
    return write_value(writer, "extractvalue {i32, i32, i32, i32} %s, %d", words, row->word);
}

static void check_x86(Writer *writer, const Target *target) {
    for (const Requirement *row = requirements; row < requirements + COUNT_OF(requirements);
         row++) {
        bool applies = row->is_dot_product ? target->has_dot_product && row->level == target->level
                                           : row->level <= target->level;
        if (!applies)
            continue;
        int bits = (int)row->bits;
        const char *present =
            write_value(writer, "and i32 %s, %d", read_register(writer, row), bits);
        return_if(writer, write_value(writer, "icmp ne i32 %s, %d", present, bits), "i32", "0");
    }
}

/* On AArch64. Linux lets a program read this register. */
static void check_dot_product(Writer *writer) {
    const char *features =
        write_value(writer, "call i64 asm sideeffect \"mrs $0, ID_AA64ISAR0_EL1\", \"=r\"()");
    const char *field = write_value(writer, "and i64 %s, %ld", features, INT64_C(15) << 44);
    return_if(writer, write_value(writer, "icmp eq i64 %s, 0", field), "i32", "0");
}

static bool is_baseline(const Target *target) {
    return target->level <= 1 && !target->has_dot_product;
}

void write_supported(Text *text, const Interface *interface) {
    const Target *target = interface->target;
    if (!is_baseline(target))
        text_append(text, "@cpu.is_supported = internal global i32 0\n");
    Writer writer = begin_function(text, interface, "i32", "supported", (ArgumentVector){0});
    if (!is_baseline(target)) {
        const char *known =
            write_value(&writer, "load atomic i32, ptr @cpu.is_supported monotonic, align 4");
        return_if(&writer, write_value(&writer, "icmp ne i32 %s, 0", known), "i32", "1");
        if (target->architecture == ARCHITECTURE_X86_64)
            check_x86(&writer, target);
        else
            check_dot_product(&writer);
        write_line(&writer, "store atomic i32 1, ptr @cpu.is_supported monotonic, align 4");
    }
    end_function(&writer, "i32", "1");
}
