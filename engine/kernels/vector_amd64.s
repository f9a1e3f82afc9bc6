#include "go_asm.h"
#include "textflag.h"

#define LOAD_KEY(i, y) \
	MOVLQSX (4*i)(BX), AX; \
	IMULQ   DX, AX;        \
	VMOVDQU (R9)(AX*1), y

// The low half of y is one element of eight keys, and the high half is the eighth after it.
#define STORE_ELEMENTS(i, x, y) \
	VCVTPH2PS    x, Y0;                 \
	VMOVUPS      Y0, (128*i)(R10);      \
	VEXTRACTI128 $1, y, x;              \
	VCVTPH2PS    x, Y0;                 \
	VMOVUPS      Y0, (128*(i+8))(R10)

#define INTERLEAVE(low, high, a, b, c, d) \
	low  b, a, c; \
	high b, a, d

TEXT ·unpackKeys(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ keys+8(FP), SI
	MOVQ stride+16(FP), DX
	MOVQ cells+24(FP), BX
	MOVQ $(const_panel/8), R8

eightKeys:
	MOVQ SI, R9
	MOVQ DI, R10
	MOVQ size+32(FP), CX

sixteenElements:
	LOAD_KEY(0, Y0)
	LOAD_KEY(1, Y1)
	LOAD_KEY(2, Y2)
	LOAD_KEY(3, Y3)
	LOAD_KEY(4, Y4)
	LOAD_KEY(5, Y5)
	LOAD_KEY(6, Y6)
	LOAD_KEY(7, Y7)
	INTERLEAVE(VPUNPCKLWD, VPUNPCKHWD, Y0, Y1, Y8, Y9)
	INTERLEAVE(VPUNPCKLWD, VPUNPCKHWD, Y2, Y3, Y10, Y11)
	INTERLEAVE(VPUNPCKLWD, VPUNPCKHWD, Y4, Y5, Y12, Y13)
	INTERLEAVE(VPUNPCKLWD, VPUNPCKHWD, Y6, Y7, Y14, Y15)
	INTERLEAVE(VPUNPCKLDQ, VPUNPCKHDQ, Y8, Y10, Y0, Y1)
	INTERLEAVE(VPUNPCKLDQ, VPUNPCKHDQ, Y9, Y11, Y2, Y3)
	INTERLEAVE(VPUNPCKLDQ, VPUNPCKHDQ, Y12, Y14, Y4, Y5)
	INTERLEAVE(VPUNPCKLDQ, VPUNPCKHDQ, Y13, Y15, Y6, Y7)
	INTERLEAVE(VPUNPCKLQDQ, VPUNPCKHQDQ, Y0, Y4, Y8, Y9)
	INTERLEAVE(VPUNPCKLQDQ, VPUNPCKHQDQ, Y1, Y5, Y10, Y11)
	INTERLEAVE(VPUNPCKLQDQ, VPUNPCKHQDQ, Y2, Y6, Y12, Y13)
	INTERLEAVE(VPUNPCKLQDQ, VPUNPCKHQDQ, Y3, Y7, Y14, Y15)
	STORE_ELEMENTS(0, X8, Y8)
	STORE_ELEMENTS(1, X9, Y9)
	STORE_ELEMENTS(2, X10, Y10)
	STORE_ELEMENTS(3, X11, Y11)
	STORE_ELEMENTS(4, X12, Y12)
	STORE_ELEMENTS(5, X13, Y13)
	STORE_ELEMENTS(6, X14, Y14)
	STORE_ELEMENTS(7, X15, Y15)
	ADDQ $32, R9
	ADDQ $(16*128), R10
	SUBQ $16, CX
	JGT  sixteenElements

	ADDQ $32, BX
	ADDQ $32, DI
	DECQ R8
	JNE  eightKeys
	VZEROUPPER
	RET

#define STORE4(p, a, b, c, d) \
	VMOVUPS a, (p);   \
	VMOVUPS b, 32(p); \
	VMOVUPS c, 64(p); \
	VMOVUPS d, 96(p)

TEXT ·unpackValues(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ values+8(FP), SI
	MOVQ stride+16(FP), DX
	MOVQ cells+24(FP), BX
	MOVQ count+32(FP), R8
	MOVQ R8, R9
	SHLQ $7, R9            // bytes of a panel

cell:
	MOVLQSX (BX), AX
	IMULQ   DX, AX
	ADDQ    SI, AX
	MOVQ    DI, R10
	MOVQ    size+40(FP), CX

panel:
	VCVTPH2PS (AX), Y0
	VCVTPH2PS 16(AX), Y1
	VCVTPH2PS 32(AX), Y2
	VCVTPH2PS 48(AX), Y3
	STORE4(R10, Y0, Y1, Y2, Y3)
	ADDQ $64, AX
	ADDQ R9, R10
	SUBQ $const_panel, CX
	JGT  panel

	ADDQ $4, BX
	ADDQ $128, DI
	DECQ R8
	JNE  cell
	VZEROUPPER
	RET

// Each lane of y is four weights of one row. They are moved to its top byte in turn, so Y15 scales by 2^-24 too.
#define STORE_WEIGHT(i, y) \
	VCVTDQ2PS y, Y13;        \
	VMULPS    Y13, Y15, Y13; \
	VMOVUPS   Y13, (128*(i))(R10)

#define STORE_WEIGHTS(i, y) \
	VPSLLD $24, y, Y13;     \
	STORE_WEIGHT(i, Y13);   \
	VPSLLD $16, y, Y13;     \
	VPAND  Y14, Y13, Y13;   \
	STORE_WEIGHT(i+1, Y13); \
	VPSLLD $8, y, Y13;      \
	VPAND  Y14, Y13, Y13;   \
	STORE_WEIGHT(i+2, Y13); \
	VPAND  Y14, y, Y13;     \
	STORE_WEIGHT(i+3, Y13)

// UNPACK_HALF does 16 weights of eight rows: the first four rows are at AX, and the others at BX.
#define UNPACK_HALF(i) \
	VMOVDQU     (2+i)(AX), X0;                        \
	VMOVDQU     (2+i)(AX)(DX*1), X1;                  \
	VMOVDQU     (2+i)(AX)(DX*2), X2;                  \
	VMOVDQU     (2+i)(AX)(R9*1), X3;                  \
	VINSERTI128 $1, (2+i)(BX), Y0, Y0;                \
	VINSERTI128 $1, (2+i)(BX)(DX*1), Y1, Y1;          \
	VINSERTI128 $1, (2+i)(BX)(DX*2), Y2, Y2;          \
	VINSERTI128 $1, (2+i)(BX)(R9*1), Y3, Y3;          \
	INTERLEAVE(VPUNPCKLDQ, VPUNPCKHDQ, Y0, Y1, Y4, Y5);   \
	INTERLEAVE(VPUNPCKLDQ, VPUNPCKHDQ, Y2, Y3, Y6, Y7);   \
	INTERLEAVE(VPUNPCKLQDQ, VPUNPCKHQDQ, Y4, Y6, Y0, Y1); \
	INTERLEAVE(VPUNPCKLQDQ, VPUNPCKHQDQ, Y5, Y7, Y2, Y3); \
	STORE_WEIGHTS(i, Y0);   \
	STORE_WEIGHTS(i+4, Y1); \
	STORE_WEIGHTS(i+8, Y2); \
	STORE_WEIGHTS(i+12, Y3)

DATA q8<>+0(SB)/4, $0xFF000000 // a lane's top byte
DATA q8<>+4(SB)/4, $0x33800000 // 2^-24
GLOBL q8<>(SB), RODATA|NOPTR, $8

TEXT ·unpackQ8(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         weights+8(FP), SI
	MOVQ         stride+16(FP), DX
	LEAQ         (DX)(DX*2), R9
	MOVQ         $(const_panel/8), R8
	VBROADCASTSS q8<>+0(SB), Y14
	VBROADCASTSS q8<>+4(SB), Y12

eightRows:
	MOVQ SI, AX
	MOVQ DI, R10
	MOVQ blocks+24(FP), CX

block:
	LEAQ      (AX)(DX*4), BX
	VMOVD     (AX), X15
	VPINSRW   $1, (AX)(DX*1), X15, X15
	VPINSRW   $2, (AX)(DX*2), X15, X15
	VPINSRW   $3, (AX)(R9*1), X15, X15
	VPINSRW   $4, (BX), X15, X15
	VPINSRW   $5, (BX)(DX*1), X15, X15
	VPINSRW   $6, (BX)(DX*2), X15, X15
	VPINSRW   $7, (BX)(R9*1), X15, X15
	VCVTPH2PS X15, Y15
	VMULPS    Y12, Y15, Y15
	UNPACK_HALF(0)
	UNPACK_HALF(16)
	ADDQ      $const_q8Bytes, AX
	ADDQ      $(128*const_q8Weights), R10
	DECQ      CX
	JNE       block

	LEAQ (SI)(DX*8), SI
	ADDQ $32, DI
	DECQ R8
	JNE  eightRows
	VZEROUPPER
	RET

// START_ROW loads a row of c, masked by Y15: all ones to add to it, or zeros to replace it.
#define START_ROW(p, a, b, c, d) \
	VANDPS (p), Y15, a;   \
	VANDPS 32(p), Y15, b; \
	VANDPS 64(p), Y15, c; \
	VANDPS 96(p), Y15, d

#define COLUMN1(offset, a) VFMADD231PS offset(BX), Y12, a

#define COLUMN2(offset, a, b) \
	VMOVUPS     offset(BX), Y15; \
	VFMADD231PS Y15, Y12, a;     \
	VFMADD231PS Y15, Y13, b

#define COLUMN3(offset, a, b, c) \
	COLUMN2(offset, a, b); \
	VFMADD231PS Y15, Y14, c

// With AVX-512 a row is two vectors, and six are done at once.
#define START_WIDE_ROW(a, b) \
	VPANDD (R11), Z15, a;   \
	VPANDD 64(R11), Z15, b; \
	ADDQ   R8, R11

#define WIDE_ROW(element, a, b) \
	VBROADCASTSS element, Z14; \
	VFMADD231PS  Z12, Z14, a;  \
	VFMADD231PS  Z13, Z14, b

#define STORE_WIDE_ROW(a, b) \
	VMOVUPS a, (DI);   \
	VMOVUPS b, 64(DI); \
	ADDQ    R8, DI

#define DEEPER(label) \
	ADDQ $4, AX;   \
	ADDQ $128, BX; \
	DECQ CX;       \
	JNE  label

TEXT ·multiply(SB), NOSPLIT, $0-57
	MOVQ    c+0(FP), DI
	MOVQ    cStride+8(FP), R8
	MOVQ    a+16(FP), SI
	MOVQ    aStride+24(FP), R9
	MOVQ    rows+48(FP), R10
	MOVBQZX add+56(FP), R13
	NEGQ    R13
	SHLQ    $2, R8
	SHLQ    $2, R9

rows:
	MOVQ SI, AX
	MOVQ b+32(FP), BX
	MOVQ depth+40(FP), CX
	LEAQ (DI)(R8*1), R11
	LEAQ (DI)(R8*2), R12
	CMPQ R10, $6
	JLT  narrow
	CMPB ·hasAVX512(SB), $0
	JEQ  narrow

	VPBROADCASTQ R13, Z15
	MOVQ         DI, R11
	START_WIDE_ROW(Z0, Z1)
	START_WIDE_ROW(Z2, Z3)
	START_WIDE_ROW(Z4, Z5)
	START_WIDE_ROW(Z6, Z7)
	START_WIDE_ROW(Z8, Z9)
	START_WIDE_ROW(Z10, Z11)
	LEAQ         (R9)(R9*2), R11
	LEAQ         (R9)(R9*4), R12
	PCALIGN      $32

sixRows:
	VMOVUPS (BX), Z12
	VMOVUPS 64(BX), Z13
	WIDE_ROW((AX), Z0, Z1)
	WIDE_ROW((AX)(R9*1), Z2, Z3)
	WIDE_ROW((AX)(R9*2), Z4, Z5)
	WIDE_ROW((AX)(R11*1), Z6, Z7)
	WIDE_ROW((AX)(R9*4), Z8, Z9)
	WIDE_ROW((AX)(R12*1), Z10, Z11)
	DEEPER(sixRows)
	STORE_WIDE_ROW(Z0, Z1)
	STORE_WIDE_ROW(Z2, Z3)
	STORE_WIDE_ROW(Z4, Z5)
	STORE_WIDE_ROW(Z6, Z7)
	STORE_WIDE_ROW(Z8, Z9)
	STORE_WIDE_ROW(Z10, Z11)
	LEAQ (SI)(R11*2), SI
	SUBQ $6, R10
	JNE  rows
	VZEROUPPER
	RET

narrow:
	VMOVQ        R13, X15
	VPBROADCASTQ X15, Y15
	START_ROW(DI, Y0, Y1, Y2, Y3)
	CMPQ R10, $1
	JEQ  oneRow
	START_ROW(R11, Y4, Y5, Y6, Y7)
	CMPQ R10, $2
	JEQ  twoRows
	START_ROW(R12, Y8, Y9, Y10, Y11)
	PCALIGN $32

threeRows:
	VBROADCASTSS (AX), Y12
	VBROADCASTSS (AX)(R9*1), Y13
	VBROADCASTSS (AX)(R9*2), Y14
	COLUMN3(0, Y0, Y4, Y8)
	COLUMN3(32, Y1, Y5, Y9)
	COLUMN3(64, Y2, Y6, Y10)
	COLUMN3(96, Y3, Y7, Y11)
	DEEPER(threeRows)
	STORE4(DI, Y0, Y1, Y2, Y3)
	STORE4(R11, Y4, Y5, Y6, Y7)
	STORE4(R12, Y8, Y9, Y10, Y11)
	LEAQ (R12)(R8*1), DI
	LEAQ (SI)(R9*2), SI
	ADDQ R9, SI
	SUBQ $3, R10
	JNE  rows
	VZEROUPPER
	RET

twoRows:
	VBROADCASTSS (AX), Y12
	VBROADCASTSS (AX)(R9*1), Y13
	COLUMN2(0, Y0, Y4)
	COLUMN2(32, Y1, Y5)
	COLUMN2(64, Y2, Y6)
	COLUMN2(96, Y3, Y7)
	DEEPER(twoRows)
	STORE4(DI, Y0, Y1, Y2, Y3)
	STORE4(R11, Y4, Y5, Y6, Y7)
	VZEROUPPER
	RET

oneRow:
	VBROADCASTSS (AX), Y12
	COLUMN1(0, Y0)
	COLUMN1(32, Y1)
	COLUMN1(64, Y2)
	COLUMN1(96, Y3)
	DEEPER(oneRow)
	STORE4(DI, Y0, Y1, Y2, Y3)
	VZEROUPPER
	RET

// The series of 2^x around 0, highest power first, and the exponent under which a
// weight counts as 0, which keeps slow denormal numbers out of the sums.
DATA exp2<>+0(SB)/4, $0.0013333558
DATA exp2<>+4(SB)/4, $0.0096181291
DATA exp2<>+8(SB)/4, $0.0555041087
DATA exp2<>+12(SB)/4, $0.2402265070
DATA exp2<>+16(SB)/4, $0.6931471806
DATA exp2<>+20(SB)/4, $1.0
DATA exp2<>+24(SB)/4, $-60.0
GLOBL exp2<>(SB), RODATA|NOPTR, $28

// EXP2 sets Y3 to 2^Y0, as 2^round(Y0) times the series of what remains.
#define EXP2 \
	VCMPPS      $6, Y15, Y0, Y4; \
	VCVTPS2DQ   Y0, Y1;          \
	VCVTDQ2PS   Y1, Y2;          \
	VSUBPS      Y2, Y0, Y0;      \
	VMOVAPS     Y9, Y3;          \
	VFMADD213PS Y10, Y0, Y3;     \
	VFMADD213PS Y11, Y0, Y3;     \
	VFMADD213PS Y12, Y0, Y3;     \
	VFMADD213PS Y13, Y0, Y3;     \
	VFMADD213PS Y14, Y0, Y3;     \
	VPSLLD      $23, Y1, Y1;     \
	VPADDD      Y1, Y3, Y3;      \
	VANDPS      Y4, Y3, Y3

// REDUCE folds the elements of y into the first of x, its low half.
#define REDUCE(op, x, y) \
	VEXTRACTF128 $1, y, X0;    \
	op           X0, x, x;     \
	VPERMILPS    $0x4E, x, X0; \
	op           X0, x, x;     \
	VPERMILPS    $0xB1, x, X0; \
	op           X0, x, x

TEXT ·weigh(SB), NOSPLIT, $0-48
	MOVQ scores+0(FP), SI
	MOVQ columns+8(FP), R8
	MOVQ weights+16(FP), BX
	MOVQ sums+24(FP), DI
	MOVQ size+32(FP), R9
	MOVQ rows+40(FP), R10
	VBROADCASTSS exp2<>+0(SB), Y9
	VBROADCASTSS exp2<>+4(SB), Y10
	VBROADCASTSS exp2<>+8(SB), Y11
	VBROADCASTSS exp2<>+12(SB), Y12
	VBROADCASTSS exp2<>+16(SB), Y13
	VBROADCASTSS exp2<>+20(SB), Y14
	VBROADCASTSS exp2<>+24(SB), Y15

row:
	VBROADCASTSS (BX), Y5 // the highest score so far
	VMOVAPS      Y5, Y6   // and with this row
	VMOVSS       4(BX), X7
	XORQ         AX, AX

highest:
	VMAXPS (SI)(AX*4), Y6, Y6
	ADDQ   $8, AX
	CMPQ   AX, R8
	JLT    highest
	REDUCE(VMAXPS, X6, Y6)
	VBROADCASTSS X6, Y6
	VUCOMISS     X5, X6
	JEQ          rescaled

	VMOVSS X6, (BX)
	VSUBPS Y6, Y5, Y0
	EXP2
	VMULPS Y3, Y7, Y7
	XORQ   AX, AX

rescale:
	VMULPS  (DI)(AX*4), Y3, Y0
	VMOVUPS Y0, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, R9
	JLT     rescale

rescaled:
	XORQ AX, AX

weight:
	VMOVUPS (SI)(AX*4), Y0
	VSUBPS  Y6, Y0, Y0
	EXP2
	VMOVUPS Y3, (SI)(AX*4)
	VADDPS  Y3, Y7, Y7
	ADDQ    $8, AX
	CMPQ    AX, R8
	JLT     weight
	REDUCE(VADDPS, X7, Y7)
	VMOVSS X7, 4(BX)

	ADDQ $(4*const_blockCells), SI
	ADDQ $8, BX
	LEAQ (DI)(R9*4), DI
	DECQ R10
	JNE  row
	VZEROUPPER
	RET

TEXT ·addScaled(SB), NOSPLIT, $0-28
	MOVQ         dst+0(FP), DI
	MOVQ         src+8(FP), SI
	MOVQ         size+16(FP), CX
	VBROADCASTSS scale+24(FP), Y1

vector:
	VMOVUPS     -32(DI)(CX*4), Y0
	VFMADD231PS -32(SI)(CX*4), Y1, Y0
	VMOVUPS     Y0, -32(DI)(CX*4)
	SUBQ        $8, CX
	JGT         vector
	VZEROUPPER
	RET

TEXT ·prefetch(SB), NOSPLIT, $0-40
	MOVQ cells+16(FP), SI
	MOVQ count+24(FP), CX

cell:
	MOVLQSX (SI), AX
	IMULQ   stride+8(FP), AX
	ADDQ    rows+0(FP), AX
	MOVQ    bytes+32(FP), DX

line:
	PREFETCHT1 -64(AX)(DX*1)
	SUBQ       $64, DX
	JG         line
	ADDQ       $4, SI
	DECQ       CX
	JG         cell
	RET
