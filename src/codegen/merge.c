#include "codegen/merge.h"

#include <string.h>

#include "codegen/builder/memory.h"
#include "support/map.h"
#include "support/vector.h"

/* An operand that is a constant, but need not be. */
typedef struct {
    LLVMValueRef instruction;
    unsigned operand;
} Site;

/* Two functions with equal words do the same, given the same integers at their sites. */
typedef struct Outline {
    size_t kernel;
    VECTOR(uint64_t) words;
    VECTOR(Site) sites;
    struct Outline *next; /* of its family */
} Outline;

static bool is_tight_loop(LLVMBasicBlockRef block) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    return LLVMGetNumSuccessors(end) && LLVMGetSuccessor(end, 0) == block;
}

static bool is_site(LLVMValueRef instruction, unsigned operand) {
    LLVMValueRef value = LLVMGetOperand(instruction, operand);
    if (!LLVMIsAConstantInt(value))
        return false;
    unsigned bits = LLVMGetIntTypeWidth(LLVMTypeOf(value));
    if (bits != 32 && bits != 64)
        return false;
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem: /* a constant divisor spares a slow instruction */
        return operand == 0 || !is_tight_loop(LLVMGetInstructionParent(instruction));
    case LLVMCall:
        return LLVMIsAMemIntrinsic(instruction) ||
               (!LLVMIsAIntrinsicInst(instruction) &&
                !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)));
    case LLVMGetElementPtr:
        return operand == 1;
    case LLVMICmp:
    case LLVMSelect:
    case LLVMPHI:
    case LLVMStore:
        return true;
    default:
        return LLVMIsABinaryOperator(instruction);
    }
}

/* All that an instruction says beside its opcode, its type and its operands. Returns false for one
 * that is not known here. */
static bool add_details(Arena *arena, Outline *outline, LLVMValueRef item) {
#define ADD(word) PUSH(arena, outline->words, (uint64_t)(word))
    ADD(LLVMCanValueUseFastMathFlags(item) ? LLVMGetFastMathFlags(item) : 0);
    switch (LLVMGetInstructionOpcode(item)) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
        ADD(LLVMGetNSW(item) * 2 + LLVMGetNUW(item));
        return true;
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMLShr:
    case LLVMAShr:
        ADD(LLVMGetExact(item));
        return true;
    case LLVMICmp:
        ADD(LLVMGetICmpPredicate(item));
        return true;
    case LLVMFCmp:
        ADD(LLVMGetFCmpPredicate(item));
        return true;
    case LLVMAlloca:
        ADD((uintptr_t)LLVMGetAllocatedType(item));
        ADD(LLVMGetAlignment(item));
        return true;
    case LLVMLoad:
    case LLVMStore:
        ADD(LLVMGetAlignment(item));
        return !LLVMGetVolatile(item) && LLVMGetOrdering(item) == LLVMAtomicOrderingNotAtomic;
    case LLVMGetElementPtr:
        ADD((uintptr_t)LLVMGetGEPSourceElementType(item));
        ADD(LLVMIsInBounds(item));
        return true;
    case LLVMCall:
        ADD((uintptr_t)LLVMGetCalledFunctionType(item));
        return true;
    case LLVMShuffleVector:
        for (unsigned i = 0; i < LLVMGetNumMaskElements(item); i++)
            ADD(LLVMGetMaskValue(item, i));
        return true;
    case LLVMBr:
    case LLVMRet:
    case LLVMPHI:
    case LLVMSelect:
    case LLVMFreeze:
    case LLVMFNeg:
    case LLVMExtractElement:
    case LLVMInsertElement:
        return true;
    default:
        return LLVMIsABinaryOperator(item) || LLVMIsACastInst(item);
    }
#undef ADD
}

/* Leads from each parameter, block and instruction to an odd number, which no address equals. */
static Map number_values(Arena *arena, LLVMValueRef function) {
    Map numbers = {0};
    for (LLVMValueRef item = LLVMGetFirstParam(function); item; item = LLVMGetNextParam(item))
        map_put(arena, &numbers, item, (void *)(2 * numbers.count + 1));
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        map_put(arena, &numbers, LLVMBasicBlockAsValue(block), (void *)(2 * numbers.count + 1));
        for (LLVMValueRef item = LLVMGetFirstInstruction(block); item;
             item = LLVMGetNextInstruction(item))
            map_put(arena, &numbers, item, (void *)(2 * numbers.count + 1));
    }
    return numbers;
}

/* LLVM keeps one copy of each type and constant, so an address tells which it is. */
static void add_value(Arena *arena, Outline *outline, const Map *numbers, LLVMValueRef value) {
    const void *number = map_get(numbers, value);
    PUSH(arena, outline->words, (uintptr_t)(number ? number : value));
}

static bool add_instruction(Arena *arena, Outline *outline, const Map *numbers, LLVMValueRef item) {
    unsigned count = (unsigned)LLVMGetNumOperands(item);
    PUSH(arena, outline->words,
         (uint64_t)count << 32 | LLVMHasMetadata(item) << 16 | LLVMGetInstructionOpcode(item));
    PUSH(arena, outline->words, (uintptr_t)LLVMTypeOf(item));
    for (unsigned i = 0; i < count; i++) {
        if (is_site(item, i)) {
            PUSH(arena, outline->sites, (Site){item, i});
            PUSH(arena, outline->words, (uintptr_t)LLVMTypeOf(LLVMGetOperand(item, i)));
        } else {
            add_value(arena, outline, numbers, LLVMGetOperand(item, i));
        }
        if (LLVMIsAPHINode(item))
            add_value(arena, outline, numbers,
                      LLVMBasicBlockAsValue(LLVMGetIncomingBlock(item, i)));
    }
    return add_details(arena, outline, item);
}

/* NULL if the function cannot be compared. */
static Outline *outline_of(Arena *arena, LLVMValueRef function) {
    Outline *outline = NEW(arena, Outline);
    Map numbers = number_values(arena, function);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef item = LLVMGetFirstInstruction(block); item;
             item = LLVMGetNextInstruction(item))
            if (!add_instruction(arena, outline, &numbers, item))
                return NULL;
    return outline;
}

static int64_t integer_at(const Outline *outline, size_t site) {
    Site place = outline->sites.items[site];
    return LLVMConstIntGetSExtValue(LLVMGetOperand(place.instruction, place.operand));
}

/* Sites that agree in every member share a column of the tables. */
typedef struct {
    const Outline *first;
    VECTOR(size_t) columns; /* a site of each */
} Family;

static bool sites_agree(const Family *family, size_t a, size_t b) {
    for (const Outline *member = family->first; member; member = member->next)
        if (integer_at(member, a) != integer_at(member, b))
            return false;
    return true;
}

/* SIZE_MAX if all members have the same integer there. */
static size_t column_for(Arena *arena, Family *family, size_t site) {
    const Outline *other = family->first->next;
    while (other && integer_at(other, site) == integer_at(family->first, site))
        other = other->next;
    if (!other)
        return SIZE_MAX;
    for (size_t i = 0; i < family->columns.count; i++)
        if (sites_agree(family, family->columns.items[i], site))
            return i;
    PUSH(arena, family->columns, site);
    return family->columns.count - 1;
}

/* A load at each use takes no register in between. */
static void read_from_table(Code *code, Site site, LLVMValueRef table, size_t column) {
    LLVMValueRef place = site.instruction;
    if (LLVMIsAPHINode(place))
        place = LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(place, site.operand));
    LLVMPositionBuilderBefore(code->builder, place);
    LLVMValueRef word = load_word(code, table, column);
    code_mark(code, word, "invariant.load");
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(site.instruction, site.operand));
    LLVMSetOperand(site.instruction, site.operand,
                   LLVMBuildTruncOrBitCast(code->builder, word, type, ""));
}

static void merge_family(Code *code, const Outline *first, LLVMValueRef *kernels,
                         LLVMValueRef *tables, size_t table_word) {
    Arena *arena = code->arena;
    Family family = {.first = first};
    size_t *columns = NEW_ARRAY(arena, size_t, first->sites.count);
    for (size_t i = 0; i < first->sites.count; i++)
        columns[i] = column_for(arena, &family, i);
    int64_t *row = NEW_ARRAY(arena, int64_t, family.columns.count);
    for (const Outline *member = first; member && family.columns.count; member = member->next) {
        for (size_t i = 0; i < family.columns.count; i++)
            row[i] = integer_at(member, family.columns.items[i]);
        tables[member->kernel] = code_data(code, "", row, family.columns.count * sizeof *row);
    }
    LLVMPositionBuilderBefore(code->builder,
                              LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(code->function)));
    LLVMValueRef table = load_pointer(code, LLVMGetParam(code->function, 0), table_word);
    for (size_t i = 0; i < first->sites.count; i++)
        if (columns[i] != SIZE_MAX)
            read_from_table(code, first->sites.items[i], table, columns[i]);
    for (const Outline *member = first->next; member; member = member->next) {
        LLVMDeleteFunction(kernels[member->kernel]);
        kernels[member->kernel] = code->function;
    }
}

void merge_kernels(Arena *arena, const Target *target, LLVMValueRef *kernels, LLVMValueRef *tables,
                   size_t count, size_t table_word) {
    Map by_hash = {0};
    VECTOR(Outline *) firsts = {0};
    for (size_t i = 0; i < count; i++) {
        Outline *outline = kernels[i] ? outline_of(arena, kernels[i]) : NULL;
        if (!outline)
            continue;
        outline->kernel = i;
        size_t bytes = outline->words.count * sizeof(uint64_t);
        uint64_t hash = hash_bytes(outline->words.items, bytes);
        Outline *first = map_get_number(&by_hash, hash);
        if (!first) {
            map_put_number(arena, &by_hash, hash, outline);
            PUSH(arena, firsts, outline);
        } else if (first->words.count == outline->words.count &&
                   !memcmp(first->words.items, outline->words.items, bytes)) {
            outline->next = first->next;
            first->next = outline;
        }
    }
    for (size_t i = 0; i < firsts.count; i++) {
        const Outline *first = firsts.items[i];
        if (first->next)
            merge_family(code_reopen(arena, target, kernels[first->kernel]), first, kernels, tables,
                         table_word);
    }
}
