//! What a C library would give to the compiler: the entry, an end for a panic, and five functions.

use core::{arch::global_asm, ffi::c_char, panic::PanicInfo};

use super::exit;

// The kernel starts a program with an aligned stack, whose address is all that `enter` needs.
global_asm!(".globl _start", "_start:", "mov rdi, rsp", "call {}", sym enter);

/// # Safety
///
/// `stack` is the one of the program's start: the count of arguments, those, a null, the environment.
unsafe extern "C" fn enter(stack: *const usize) -> ! {
    // SAFETY: each offset is within that layout.
    exit(unsafe {
        let (count, arguments) = (stack.read(), stack.add(1).cast::<*const c_char>());
        crate::main(count as i32, arguments, arguments.add(count + 1))
    })
}

/// In the child this is a command that could not start. In the keeper the session ends with no status.
#[panic_handler]
fn on_panic(_: &PanicInfo<'_>) -> ! {
    exit(crate::CANNOT_START)
}

// In Rust, the compiler might turn each of these loops into a call to itself.
global_asm!(
    ".globl memcpy, memset, memcmp, bcmp, strlen",
    "memcpy:",
    "    mov rax, rdi",
    "    mov rcx, rdx",
    "    rep movsb",
    "    ret",
    "memset:",
    "    mov r8, rdi",
    "    mov eax, esi",
    "    mov rcx, rdx",
    "    rep stosb",
    "    mov rax, r8",
    "    ret",
    "memcmp:",
    "bcmp:",
    "    mov rcx, rdx",
    "    xor eax, eax", // Its flags say equal, which stands if there are no bytes.
    "    repe cmpsb",
    "    seta al",
    "    sbb eax, 0",
    "    ret",
    "strlen:",
    "    xor eax, eax",
    "    mov rcx, -1",
    "    repne scasb",
    "    lea rax, [rcx + 2]", // The count has gone down from -1 by the length and the NUL.
    "    neg rax",
    "    ret",
);
