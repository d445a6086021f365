// The layout is that of https://sqlite.org/fileformat2.html.
#include "sqlite_table.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace gpuwhy {
namespace {

struct Unexpected {};

void Expect(bool condition) {
  if (!condition) throw Unexpected{};
}

constexpr uint8_t kInterior = 5, kLeaf = 13;
constexpr size_t kFileHeaderBytes = 100, kMostDepth = 20, kPagesAtOnce = 64;
constexpr size_t kPadding = 32;  // after a page, so that a cell's three varints need no check of their own

uint64_t BigEndian(const uint8_t* bytes, size_t count) {
  uint64_t value = 0;
  for (size_t i = 0; i < count; i++) value = value << 8 | bytes[i];
  return value;
}

// Compilers know this form as a load and a swap.
uint64_t Word(const uint8_t* b) {
  using U = uint64_t;
  return U{b[0]} << 56 | U{b[1]} << 48 | U{b[2]} << 40 | U{b[3]} << 32 | U{b[4]} << 24 | U{b[5]} << 16 | U{b[6]} << 8 |
         b[7];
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
    for (size_t first = 0, count; first < leaves_.size(); first += count) {
      for (count = 1; count < kPagesAtOnce && first + count < leaves_.size();) {
        if (leaves_[first + count] != leaves_[first] + count) break;
        count++;
      }
      const uint8_t* page = Read(leaves_[first], pages_, count);
      for (size_t done = 0; done < count; done++, page += page_bytes_) AddLeaf(page);
    }
    return std::move(scan_);
  }

 private:
  struct Field {
    TableColumn* column;
    uint32_t offset, bytes;
    int64_t implied;  // the value of one without bytes
  };

  const uint8_t* Read(uint32_t number, std::vector<uint8_t>& pages, size_t count = 1) {
    pages.resize(std::max(pages.size(), count * page_bytes_ + kPadding));
    file_.seekg((number - 1ull) * page_bytes_);
    Expect(number > 1 && file_.read(reinterpret_cast<char*>(pages.data()), count * page_bytes_));
    return pages.data();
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

  void AddLeaf(const uint8_t* page) {
    Expect(page[0] == kLeaf);
    size_t cells = BigEndian(page + 3, 2);
    expected_rows_ = std::max(expected_rows_, cells * leaves_.size() / 8 * 9);
    for (size_t cell = 0; cell < cells; cell++) AddRow(Cell(page, 8, cell), page + page_bytes_);
  }

  void AddRow(const uint8_t* record, const uint8_t* page_end) {
    uint64_t record_bytes = Varint(record);
    Varint(record);  // the row's id
    Expect(record_bytes <= page_bytes_ - 35 && record + record_bytes <= page_end);
    // Rows mostly have the layout of the one before.
    if (header_.empty() || needed_bytes_ > record_bytes || std::memcmp(record, header_.data(), header_.size())) {
      ReadLayout(record, record_bytes);
    }
    for (const Field& field : fields_) {
      // The padding makes it safe to load eight bytes, which is one instruction.
      auto stored = static_cast<int64_t>(Word(record + field.offset));
      Add(*field.column, field.bytes ? stored >> (64 - 8 * field.bytes) : field.implied);
    }
    scan_.rows++;
  }

  void ReadLayout(const uint8_t* record, uint64_t record_bytes) {
    static constexpr uint8_t kBytes[] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
    const uint8_t* at = record;
    uint64_t offset = Varint(at);
    Expect(offset <= record_bytes);
    const uint8_t* types_end = record + offset;
    fields_.clear();
    for (TableColumn* column : column_at_) {
      Expect(at < types_end);
      uint64_t type = Varint(at), bytes = type < 12 ? kBytes[type] : (type - 12) / 2;
      Expect(at <= types_end && bytes <= record_bytes - offset && (!column || (type < 10 && type != 7)));
      int64_t implied = type == 0 ? -1 : type == 9;
      if (column) fields_.push_back({column, static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes), implied});
      offset += bytes;
    }
    header_.assign(record, at);
    needed_bytes_ = offset;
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
  size_t page_bytes_ = 0, leaf_depth_ = kMostDepth, expected_rows_ = 0, needed_bytes_ = 0;
  std::vector<bool> is_seen_;
  std::vector<uint32_t> leaves_;
  std::vector<uint8_t> pages_, header_;
  std::vector<Field> fields_;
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
