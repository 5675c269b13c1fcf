// Lets the caller stop a long run.
#pragma once

namespace torch_layout {

/// Null, or a function that throws if this thread is to stop.
inline thread_local void (*interruptCheck)() = nullptr;

inline void pollInterrupt() {
  if (interruptCheck != nullptr)
    interruptCheck();
}

} // namespace torch_layout
