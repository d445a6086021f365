#include <nanobind/stl/vector.h>

#include <deque>
#include <string_view>

#include "bindings.h"
#include "columns.h"

namespace gpuwhy {
namespace {

// Keeps arrays' memory in place for one call. Unlike nanobind's arrays, these may be fields of packed records.
class Borrowed {
 public:
  Borrowed() = default;
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() {
    for (Py_buffer& view : views_) PyBuffer_Release(&view);
  }

  // Borrows an array of any type, whose values may only be copied.
  Column Bits(nb::handle array, int flags = PyBUF_RECORDS_RO) {
    Py_buffer& view = views_.emplace_back();
    if (PyObject_GetBuffer(array.ptr(), &view, flags)) {
      views_.pop_back();
      throw nb::python_error();
    }
    size_t width = view.itemsize;
    bool is_power_of_two = (width & (width - 1)) == 0;
    if (view.ndim != 1 || width > 8 || !is_power_of_two) throw nb::type_error("not a column of numbers");
    return {static_cast<char*>(view.buf), view.strides[0], static_cast<size_t>(view.shape[0]), width, Column::kInt64};
  }

  Column Integers(nb::handle array) {
    Column column = Bits(array);
    char code = std::string_view(views_.back().format).back();
    if (std::string_view("bhilq").find(code) != std::string_view::npos) {
      Column::Type types[] = {Column::kInt8, Column::kInt16, Column::kInt32, Column::kInt32, Column::kInt64};
      column.type = types[column.width / 2];
    } else if (code == '?' || code == 'B') {
      column.type = Column::kUint8;
    } else if ((code == 'I' || code == 'L') && column.width == 4) {
      column.type = Column::kUint32;
    } else {
      throw nb::type_error("not a column of integers");
    }
    return column;
  }

  // Borrows one or more arrays of integers, which must be equally long.
  Columns Each(const std::vector<nb::handle>& arrays) {
    if (arrays.empty()) throw std::invalid_argument("no columns");
    Columns columns;
    for (nb::handle array : arrays) columns.push_back(Integers(array));
    for (const Column& column : columns) RequireEqual({column.size, columns[0].size});
    return columns;
  }

 private:
  std::deque<Py_buffer> views_;
};

using Arrays = std::vector<nb::handle>;

void GatherInto(nb::handle values_in, nb::handle rows_in, nb::handle missing_in, nb::handle out_in) {
  Borrowed borrowed;
  Column values = borrowed.Bits(values_in);
  Column rows = borrowed.Integers(rows_in);
  Column missing = borrowed.Bits(missing_in);
  Column out = borrowed.Bits(out_in, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE);
  RequireEqual({values.width, missing.width, out.width});
  RequireEqual({rows.size, out.size});
  RequireEqual({missing.size, 1});
  WithoutGil([&] { Gather(values, rows, missing, out.data); });
}

void ScatterInto(nb::handle group, nb::handle values, bool adds, Output<int64_t> out) {
  Borrowed borrowed;
  Columns both = borrowed.Each({group, values});
  WithoutGil([&] { Scatter(both[0], both[1], adds, out.data(), out.size()); });
}

void LargestInto(nb::handle group, nb::handle values, Output<int32_t> out) {
  Borrowed borrowed;
  Columns both = borrowed.Each({group, values});
  WithoutGil([&] { LastOfLargest(both[0], both[1], out.data(), out.size()); });
}

bool AreSorted(const Arrays& arrays) {
  Borrowed borrowed;
  Columns keys = borrowed.Each(arrays);
  return WithoutGil([&] { return IsSorted(keys); });
}

void SearchInto(const Arrays& keys_in, nb::handle order_in, const Arrays& wanted_in, int match, Output<int32_t> out) {
  Borrowed borrowed;
  Columns keys = borrowed.Each(keys_in);
  Columns wanted = borrowed.Each(wanted_in);
  Column order = borrowed.Integers(order_in);  // It is empty where the rows are already sorted.
  RequireEqual({keys.size(), wanted.size()});
  RequireEqual({wanted[0].size, out.size()});
  if (order.size) RequireEqual({order.size, keys[0].size});
  WithoutGil([&] { Search(keys, order.size ? &order : nullptr, wanted, static_cast<Match>(match), out.data()); });
}

void RunningMaxInto(nb::handle group, nb::handle values, Output<int64_t> out) {
  Borrowed borrowed;
  Columns both = borrowed.Each({group, values});
  RequireEqual({both[0].size, out.size()});
  WithoutGil([&] { RunningMax(both[0], both[1], out.data()); });
}

void PreviousInto(nb::handle group_in, size_t groups, Output<int32_t> out) {
  Borrowed borrowed;
  Column group = borrowed.Integers(group_in);
  RequireEqual({group.size, out.size()});
  WithoutGil([&] { PreviousInGroup(group, groups, out.data()); });
}

void MediansInto(nb::handle group, nb::handle values, Output<int64_t> out) {
  Borrowed borrowed;
  Columns both = borrowed.Each({group, values});
  WithoutGil([&] { Medians(both[0], both[1], out.data(), out.size()); });
}

void CoveredInto(nb::handle start, nb::handle end, nb::handle before_in, nb::handle from, nb::handle to,
                 Output<int64_t> out) {
  Borrowed borrowed;
  Columns intervals = borrowed.Each({start, end});
  Columns spans = borrowed.Each({from, to});
  Column before = borrowed.Integers(before_in);
  RequireEqual({intervals[0].size + 1, before.size});
  RequireEqual({spans[0].size, out.size()});
  WithoutGil([&] { Covered(intervals[0], intervals[1], before, spans[0], spans[1], out.data()); });
}

}  // namespace

void BindColumns(nb::module_& module) {
  module.def("gather", GatherInto);
  module.def("scatter", ScatterInto);
  module.def("last_of_largest", LargestInto);
  module.def("is_sorted", AreSorted);
  module.def("search", SearchInto);
  module.def("running_max", RunningMaxInto);
  module.def("previous_in_group", PreviousInto);
  module.def("medians", MediansInto);
  module.def("covered", CoveredInto);
}

}  // namespace gpuwhy
