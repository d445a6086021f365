// Reads the integers of one SQLite table straight off its pages, about ten times as fast as a query would.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy {

// A column whose rows are all alike has only `constant`.
struct TableColumn {
  int64_t constant = -1;
  std::vector<int64_t> values;
};

struct TableScan {
  size_t rows = 0;
  std::vector<TableColumn> columns;
};

// `wanted` are places in a record; a null reads as -1. It gives nothing for what it does not expect, such as damage, a
// text among the wanted values, or one on an overflow page. SQLite itself must then be asked.
std::optional<TableScan> ScanTable(const std::string& path, uint32_t root_page, const std::vector<size_t>& wanted);

}  // namespace gpuwhy
