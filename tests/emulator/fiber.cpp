#include "fiber.h"

#include "emulator.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef __SANITIZE_ADDRESS__
#define __sanitizer_start_switch_fiber(fake_stack, bottom, size) (void)(fake_stack)
#define __sanitizer_finish_switch_fiber(fake_stack, bottom, size) (void)(fake_stack)
#endif

#if defined(__x86_64__) && !defined(EMULATOR_PORTABLE_FIBERS)

/* swapcontext makes a system call on every switch. This keeps only the callee-saved registers. */
using Context = void *;
extern "C" void emulator_switch(Context *from, Context *to);
asm(R"(
    .pushsection .text
    .type emulator_switch, @function
emulator_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rax
    jmp *%rax
    .popsection
)");

static void prepare(Context *context, char *stack, size_t bytes, void (*entry)())
{
    /* Six registers, the entry, and a null return address that also aligns the frame. */
    void **frame = reinterpret_cast<void **>(stack + bytes) - 8;
    frame[6] = reinterpret_cast<void *>(entry);
    *context = frame;
}

#else

using Context = ucontext_t;
#define emulator_switch swapcontext

static void prepare(Context *context, char *stack, size_t bytes, void (*entry)())
{
    getcontext(context);
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = bytes;
    makecontext(context, entry, 0);
}

#endif

namespace emulator
{

struct Fiber {
    Context context;
    const void *stack;
    size_t stack_bytes;
    void (*body)();
};

static Fiber scheduler, *active;

static void enter()
{
    __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);
    active->body();
}

Fiber *new_fiber(void (*body)())
{
    constexpr size_t GUARD = 64 << 10, STACK = 256 << 10;
    static size_t made;
    void *pages = mmap(nullptr, GUARD + STACK, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, GUARD, PROT_NONE) != 0)
        finding("cannot map a thread's stack");
    char *stack = static_cast<char *>(pages) + GUARD;
    /* Staggered, or the tops of all stacks would compete for the same cache sets. */
    size_t bytes = STACK - made++ % 64 * 320;
    Fiber *fiber = new Fiber{{}, stack, bytes, body};
    prepare(&fiber->context, stack, bytes, enter);
    return fiber;
}

void resume(Fiber *fiber)
{
    void *fake_stack = nullptr;
    active = fiber;
    __sanitizer_start_switch_fiber(&fake_stack, fiber->stack, fiber->stack_bytes);
    emulator_switch(&scheduler.context, &fiber->context);
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void yield()
{
    void *fake_stack = nullptr;
    __sanitizer_start_switch_fiber(&fake_stack, scheduler.stack, scheduler.stack_bytes);
    emulator_switch(&active->context, &scheduler.context);
    __sanitizer_finish_switch_fiber(fake_stack, &scheduler.stack, &scheduler.stack_bytes);
}

} // namespace emulator
