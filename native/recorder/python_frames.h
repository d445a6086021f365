// The calling thread's Python frames, read without the GIL. A thread's own frames cannot change while it is inside a
// CUDA call, and they keep their code objects alive. Nothing here allocates in Python or counts a reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gpuwhy {

struct PythonFrame {
  void *file, *function;  // Python strings
  intptr_t line;
};

// Innermost first. There are none outside Python, or in a release whose layout is not known.
size_t ReadPythonFrames(PythonFrame* frames, size_t most);
std::wstring PythonText(void* string);

}  // namespace gpuwhy
