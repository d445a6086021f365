// The layout is that of https://sqlite.org/fileformat2.html.
#include "sqlite_table.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace gpuwhy {
namespace {

struct Unexpected {};

void Expect(bool condition) {
  if (!condition) throw Unexpected{};
}

constexpr uint8_t kInterior = 5, kLeaf = 13;
constexpr size_t kFileHeaderBytes = 100, kMostDepth = 20;
constexpr size_t kPadding = 32;  // after a page, so that a cell's three varints need no check of their own

uint64_t BigEndian(const uint8_t* bytes, size_t count) {
  uint64_t value = 0;
  for (size_t i = 0; i < count; i++) value = value << 8 | bytes[i];
  return value;
}

uint64_t Varint(const uint8_t*& at) {
  uint64_t value = 0;
  for (int i = 0; i < 8; i++) {
    value = value << 7 | (*at & 127);
    if (*at++ < 128) return value;
  }
  return value << 8 | *at++;
}

class Scanner {
 public:
  Scanner(const std::string& path, const std::vector<size_t>& wanted) {
    file_.rdbuf()->pubsetbuf(nullptr, 0);
    file_.open(std::filesystem::u8path(path), std::ios::binary);
    uint8_t header[kFileHeaderBytes];
    Expect(!!file_.read(reinterpret_cast<char*>(header), sizeof header));
    page_bytes_ = BigEndian(header + 16, 2) == 1 ? 65536 : BigEndian(header + 16, 2);
    Expect(page_bytes_ >= 512 && header[20] == 0);  // pages with a reserved tail are encrypted or checksummed
    is_seen_.resize(static_cast<size_t>(file_.seekg(0, std::ios::end).tellg()) / page_bytes_ + 1);
    scan_.columns.resize(wanted.size());
    for (size_t column = 0; column < wanted.size(); column++) {
      column_at_.resize(std::max(column_at_.size(), wanted[column] + 1));
      column_at_[wanted[column]] = &scan_.columns[column];
    }
  }

  TableScan Run(uint32_t root) && {
    ListLeaves(root, 0);
    for (uint32_t leaf : leaves_) {
      const uint8_t* page = Read(leaf, page_);
      Expect(page[0] == kLeaf);
      size_t cells = BigEndian(page + 3, 2);
      expected_rows_ = std::max(expected_rows_, cells * leaves_.size() / 4 * 5);
      for (size_t cell = 0; cell < cells; cell++) AddRow(Cell(page, 8, cell), page + page_bytes_);
    }
    return std::move(scan_);
  }

 private:
  const uint8_t* Read(uint32_t number, std::vector<uint8_t>& page) {
    page.resize(page_bytes_ + kPadding);
    Expect(number > 1 &&
           file_.seekg((number - 1ull) * page_bytes_).read(reinterpret_cast<char*>(page.data()), page_bytes_));
    return page.data();
  }

  const uint8_t* Cell(const uint8_t* page, size_t header_bytes, size_t cell) const {
    Expect(header_bytes + 2 * cell + 2 <= page_bytes_);
    size_t offset = BigEndian(page + header_bytes + 2 * cell, 2);
    Expect(offset < page_bytes_);
    return page + offset;
  }

  // All leaves are at one depth, so only the first has to be read to know it.
  void ListLeaves(uint32_t number, size_t depth) {
    Expect(number < is_seen_.size() && !is_seen_[number] && depth < kMostDepth);
    is_seen_[number] = true;
    std::vector<uint8_t> bytes;
    const uint8_t* page = depth == leaf_depth_ ? nullptr : Read(number, bytes);
    if (!page || (page[0] == kLeaf && leaves_.empty())) {
      leaf_depth_ = depth;
      return leaves_.push_back(number);
    }
    Expect(page[0] == kInterior);
    for (size_t cell = 0; cell < BigEndian(page + 3, 2); cell++)
      ListLeaves(BigEndian(Cell(page, 12, cell), 4), depth + 1);
    ListLeaves(BigEndian(page + 8, 4), depth + 1);
  }

  void AddRow(const uint8_t* at, const uint8_t* page_end) {
    static constexpr uint8_t kBytes[] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
    uint64_t record_bytes = Varint(at);
    Varint(at);  // the row's id
    Expect(record_bytes <= page_bytes_ - 35 && at + record_bytes <= page_end);
    const uint8_t *record = at, *end = at + record_bytes;
    uint64_t offset = Varint(at);
    Expect(offset <= record_bytes);
    const uint8_t* types_end = record + offset;
    for (TableColumn* column : column_at_) {
      Expect(at < types_end);
      uint64_t type = *at < 128 ? *at++ : Varint(at), bytes = type < 12 ? kBytes[type] : (type - 12) / 2;
      Expect(bytes <= static_cast<uint64_t>(end - record) - offset);
      if (column) {
        Expect(type < 10 && type != 7);
        int64_t value = type == 0 ? -1 : type == 9;
        // The padding makes it safe to load eight bytes, which is one instruction.
        if (bytes) value = static_cast<int64_t>(BigEndian(record + offset, 8)) >> (64 - 8 * bytes);
        Add(*column, value);
      }
      offset += bytes;
    }
    scan_.rows++;
  }

  void Add(TableColumn& column, int64_t value) {
    if (column.values.empty()) {
      if (!scan_.rows) column.constant = value;
      if (value == column.constant) return;
      column.values.reserve(expected_rows_);
      column.values.assign(scan_.rows, column.constant);
    }
    column.values.push_back(value);
  }

  std::ifstream file_;
  size_t page_bytes_ = 0, leaf_depth_ = kMostDepth, expected_rows_ = 0;
  std::vector<bool> is_seen_;
  std::vector<uint32_t> leaves_;
  std::vector<uint8_t> page_;
  std::vector<TableColumn*> column_at_;
  TableScan scan_;
};

}  // namespace

std::optional<TableScan> ScanTable(const std::string& path, uint32_t root_page, const std::vector<size_t>& wanted) {
  try {
    return Scanner(path, wanted).Run(root_page);
  } catch (const Unexpected&) {
    return std::nullopt;
  }
}

}  // namespace gpuwhy
