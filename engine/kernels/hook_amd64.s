#include "go_asm.h"
#include "textflag.h"

// filter is a C function: bool filter(struct ggml_tensor *node, bool ask, void *data).
TEXT filter<>(SB), NOSPLIT|NOFRAME, $0
	MOVL tensor_op(DI), AX
	CMPL AX, ·opFlash(SB)
	JEQ  visit
	CMPL AX, ·opCustom(SB)
	JEQ  visit
	CMPL AX, ·opMultiply(SB)
	JNE  pass
	MOVQ (tensor_size+8)(DI), AX
	CMPQ AX, ·leastTokens(SB)
	JGE  visit

pass:
	XORL AX, AX
	RET

visit:
	MOVQ ·visitAddress(SB), AX
	JMP  AX

GLOBL ·filterAddress(SB), NOPTR|RODATA, $8
DATA ·filterAddress(SB)/8, $filter<>(SB)
