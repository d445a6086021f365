#include "python_frames.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>

namespace gpuwhy {
namespace {

// These are byte offsets in CPython's structs, on 64-bit builds with a GIL. They are fixed within a minor release.
struct Layout {
  int minor;
  size_t current_frame;  // This is an offset in the thread's state.
  bool is_indirect;      // If so, `current_frame` leads to a _PyCFrame, which has the frame at `in_c_frame`.
  size_t in_c_frame;
  size_t code;      // This is an offset in a frame.
  size_t previous;  // This is an offset in a frame.
};
constexpr Layout kLayouts[] = {{10, 24, false, 0, 32, 24}, {11, 56, true, 8, 32, 48}, {12, 56, true, 0, 0, 8},
                               {13, 72, false, 0, 0, 8},   {14, 72, false, 0, 0, 8},  {15, 72, false, 0, 0, 8}};
constexpr size_t kTypeOfObject = 8;       // This is the offset of PyObject's ob_type.
constexpr size_t kSizeOfType = 32;        // This is the offset of PyTypeObject's tp_basicsize.
constexpr size_t kInstructionIn311 = 56;  // This is the offset of a frame's prev_instr in Python 3.11.
constexpr uintptr_t kReferenceTags = 3;   // Newer releases keep flags in the low bits of a frame's pointer to its code.
constexpr int kMembersSlot = 72;          // This is Py_tp_members.

// This mirrors PyMemberDef.
struct Member {
  const char* name;
  int type;
  ptrdiff_t offset;
  int flags;
  const char* doc;
};

char* At(const void* object, size_t offset) {
  char* pointer;
  std::memcpy(&pointer, static_cast<const char*>(object) + offset, sizeof pointer);
  return pointer;
}

template <typename Pointer>
bool Find(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  return pointer != nullptr;
}

struct Interpreter {
  Interpreter();
  int LineOf(char* frame, char* code) const {
    if (line_of_frame) return line_of_frame(frame);
    // Python 3.11 exports no function for a frame's line. Its instructions follow the code object's fixed part.
    char* instructions = code + reinterpret_cast<intptr_t>(At(code_type, kSizeOfType));
    return line_of_address(code, At(frame, kInstructionIn311) - instructions);
  }

  const Layout* layout = nullptr;  // This stays null unless the process has a Python whose frames can be read.
  size_t file = 0;                 // This is the offset of co_filename in a code object.
  size_t function = 0;             // This is the offset of co_name in a code object.
  void* code_type = nullptr;
  int (*is_initialized)() = nullptr;
  void* (*this_thread)() = nullptr;
  int (*line_of_frame)(void*) = nullptr;
  int (*line_of_address)(void*, int) = nullptr;
  ptrdiff_t (*length)(void*) = nullptr;
  uint32_t (*character)(void*, ptrdiff_t) = nullptr;
};

Interpreter::Interpreter() {
  if (sizeof(void*) != 8) return;
  const char* (*version)();
  if (!Find(version, "Py_GetVersion")) return;
  bool is_free_threaded = dlsym(RTLD_DEFAULT, "_Py_DecRefShared") != nullptr;
  if (is_free_threaded) return;
  int minor = 0;
  if (std::sscanf(version(), "3.%d", &minor) != 1 || minor < kLayouts[0].minor) return;

  void* (*slot)(void*, int);
  bool has_symbols = Find(slot, "PyType_GetSlot") && Find(code_type, "PyCode_Type") &&
                     Find(is_initialized, "Py_IsInitialized") && Find(this_thread, "PyGILState_GetThisThreadState") &&
                     Find(line_of_address, "PyCode_Addr2Line") && Find(length, "PyUnicode_GetLength") &&
                     Find(character, "PyUnicode_ReadChar");
  if (!has_symbols) return;
  if (minor == 10 && !Find(line_of_frame, "PyFrame_GetLineNumber")) return;
  if (minor >= 12 && !Find(line_of_frame, "PyUnstable_InterpreterFrame_GetLine")) return;

  for (auto* member = static_cast<const Member*>(slot(code_type, kMembersSlot)); member && member->name; member++) {
    if (!std::strcmp(member->name, "co_filename")) file = member->offset;
    if (!std::strcmp(member->name, "co_name")) function = member->offset;
  }
  for (const Layout& known : kLayouts) {
    if (known.minor == minor && file && function) layout = &known;
  }
}

const Interpreter& Python() {
  static const Interpreter interpreter;
  return interpreter;
}

}  // namespace

size_t ReadPythonFrames(PythonFrame* frames, size_t capacity) {
  const Interpreter& python = Python();
  // At shutdown the states of other threads are freed, just after this turns false.
  void* state = python.layout && python.is_initialized() ? python.this_thread() : nullptr;
  if (!state) return 0;
  const Layout& layout = *python.layout;
  char* frame = At(state, layout.current_frame);
  if (frame && layout.is_indirect) frame = At(frame, layout.in_c_frame);
  size_t count = 0;
  for (; frame && count < capacity; frame = At(frame, layout.previous)) {
    char* code = reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(At(frame, layout.code)) & ~kReferenceTags);
    if (!code || At(code, kTypeOfObject) != python.code_type) continue;  // This frame marks where C called Python.
    frames[count++] = {At(code, python.file), At(code, python.function), python.LineOf(frame, code)};
  }
  return count;
}

std::wstring PythonText(void* string) {
  std::wstring text(Python().length(string), 0);
  for (size_t i = 0; i < text.size(); i++) text[i] = Python().character(string, i);
  return text;
}

}  // namespace gpuwhy
