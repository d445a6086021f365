#include "heap.h"

#include <cstdlib>  // This defines __GLIBC__.

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace gpuwhy {

void KeepFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_ARENA_MAX, 1);
#endif
}

}  // namespace gpuwhy
