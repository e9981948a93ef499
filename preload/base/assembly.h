/* Functions in assembly that move the stack pointer as they like. */
#pragma once

#if defined(__x86_64__)
#define FRAME_BEGIN \
	"push %rbp\n" \
	".cfi_def_cfa_offset 16\n" \
	".cfi_offset %rbp, -16\n" \
	"mov %rsp, %rbp\n" \
	".cfi_def_cfa_register %rbp\n"
#define FRAME_END \
	"leave\n" \
	".cfi_def_cfa %rsp, 8\n"
#else
#define FRAME_BEGIN \
	"stp x29, x30, [sp, #-16]!\n" \
	".cfi_def_cfa_offset 16\n" \
	".cfi_offset x29, -16\n" \
	".cfi_offset x30, -8\n" \
	"mov x29, sp\n" \
	".cfi_def_cfa_register x29\n"
#define FRAME_END \
	"mov sp, x29\n" \
	"ldp x29, x30, [sp], #16\n" \
	".cfi_def_cfa sp, 0\n"
#endif

/* The frame pointer holds the old stack, so unwinding passes through. */
#define FRAMED_FUNCTION(name, body) \
	__asm__(".text\n" \
		".hidden " #name "\n" \
		".globl " #name "\n" \
		".type " #name ", %function\n" \
		".balign 16\n" #name ": .cfi_startproc\n" FRAME_BEGIN body FRAME_END "ret\n" \
		".cfi_endproc\n" \
		".size " #name ", . - " #name "\n")
