// These helpers serve the Python bindings, which check every size and index so that a mistake in Python is no crash.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <vector>

namespace nb = nanobind;

namespace gpuwhy {

// Results go into NumPy's own arrays where their size is known.
template <typename T>
using Output = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

inline void RequireEqual(std::initializer_list<size_t> sizes) {
  if (std::min(sizes) != std::max(sizes)) throw std::invalid_argument("columns differ in length");
}

// Moves the vector's memory into a NumPy array, and leaves the vector empty.
template <typename T>
nb::ndarray<nb::numpy, T, nb::ndim<1>> ToNumpy(std::vector<T>& values) {
  auto* kept = new std::vector<T>(std::move(values));
  kept->reserve(1);  // NumPy wants an address even for an empty array.
  nb::capsule owner(kept, [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  return {kept->data(), {kept->size()}, owner};
}

template <typename Work>
auto WithoutGil(Work work) {
  nb::gil_scoped_release released;
  return work();
}

void BindColumns(nb::module_& module);

}  // namespace gpuwhy
