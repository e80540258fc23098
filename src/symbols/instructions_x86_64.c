#include "symbols/instructions.h"

#include <Zydis/Zydis.h>

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_RET:
        return INSTRUCTION_RETURN;
    case ZYDIS_CATEGORY_CALL:
        return INSTRUCTION_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return decoded->raw.imm[0].is_relative ? INSTRUCTION_BRANCH : INSTRUCTION_PLAIN;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return decoded->raw.imm[0].is_relative ? INSTRUCTION_JUMP : INSTRUCTION_INDIRECT_JUMP;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 || decoded->mnemonic == ZYDIS_MNEMONIC_HLT ||
                       decoded->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? INSTRUCTION_STOP
                   : INSTRUCTION_PLAIN;
    }
}

struct instruction instruction_decode(const uint8_t *code, size_t size)
{
    enum { PUSH_REGISTER = 0x50 };
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
        return (struct instruction){INSTRUCTION_STOP};
    ZydisMnemonic name = decoded.mnemonic;
    enum instruction_kind kind = kind_of(&decoded);
    return (struct instruction){kind, decoded.length, decoded.length + decoded.raw.imm[0].value.s,
                                .is_emulated =
                                    kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_JUMP ||
                                    (name == ZYDIS_MNEMONIC_PUSH && (decoded.opcode & ~7) == PUSH_REGISTER),
                                .only_sets_flags = name == ZYDIS_MNEMONIC_ENDBR64 ||
                                                   name == ZYDIS_MNEMONIC_TEST || name == ZYDIS_MNEMONIC_CMP};
}
