// The calling thread's Python frames are read without the GIL. That is safe only inside a CUDA call, during which a
// thread's own frames cannot change and keep their code objects alive; never read them from a timer or another thread.
// Nothing here allocates in Python or counts a reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gpuwhy {

struct PythonFrame {
  void* file;      // This is a Python string.
  void* function;  // This is a Python string.
  intptr_t line;   // Frames are hashed as bytes, so a narrower type must not leave padding.
};

// Writes the frames, innermost first, and returns their number. There are none outside Python, or in a release whose
// layout is not known.
size_t ReadPythonFrames(PythonFrame* frames, size_t capacity);
std::wstring PythonText(void* string);

}  // namespace gpuwhy
