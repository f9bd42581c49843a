/* A stack of its own for a CUDA thread, so that it can pause at a barrier. */
#ifndef EMULATOR_FIBER_H
#define EMULATOR_FIBER_H

#pragma GCC visibility push(hidden)
namespace emulator
{

struct Fiber;

/* The body starts at the first resume and must not return. Fibers last as long as the process. */
Fiber *new_fiber(void (*body)());
/* Runs the fiber until it yields. Not from inside a fiber. */
void resume(Fiber *fiber);
void yield();

} // namespace emulator
#pragma GCC visibility pop

#endif
