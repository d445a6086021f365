#include "json_elements.h"

#include <algorithm>
#include <cctype>

namespace gpuwhy {
namespace {

constexpr size_t kMaxKeyBytes = 256;
constexpr int kMaxDigits = 19;

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsAnyOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

struct Decimal {
  bool is_valid = false;
  bool is_negative = false;
  std::string_view whole, fraction;
  int exponent = 0;
};

Decimal ParseDecimal(std::string_view word) {
  Decimal number;
  size_t at = 0;
  auto skip = [&](char c) {
    bool is_next = at < word.size() && word[at] == c;
    if (is_next) at++;
    return is_next;
  };
  auto digits = [&] {
    size_t from = at;
    while (at < word.size() && IsDigit(word[at])) at++;
    return word.substr(from, at - from);
  };
  number.is_negative = skip('-');
  number.whole = digits();
  if (number.whole.empty()) return number;
  if (skip('.')) {
    number.fraction = digits();
    if (number.fraction.empty()) return number;
  }
  if (skip('e') || skip('E')) {
    int sign = skip('-') ? -1 : 1;
    if (sign > 0) skip('+');
    std::string_view exponent = digits();
    if (exponent.empty() || exponent.size() > 3) return number;
    for (char c : exponent) number.exponent = 10 * number.exponent + sign * (c - '0');
  }
  number.is_valid = at == word.size();
  return number;
}

// Spells a thousand times the number as a rounded integer, or as null if it is invalid or too large.
std::string Thousandths(const Decimal& number) {
  auto digit = [&](size_t index) {
    if (index < number.whole.size()) return number.whole[index] - '0';
    index -= number.whole.size();
    return index < number.fraction.size() ? number.fraction[index] - '0' : 0;
  };
  int64_t length = static_cast<int64_t>(number.whole.size()) + number.exponent + 3;
  if (!number.is_valid || length > kMaxDigits) return "null";
  uint64_t value = 0;
  for (int64_t index = 0; index < length; index++) value = 10 * value + digit(index);
  if (length >= 0 && digit(length) >= 5) value++;
  if (value > INT64_MAX / 2) return "null";  // The sum of a start and a duration must not overflow.
  return std::to_string(static_cast<int64_t>(value) * (number.is_negative ? -1 : 1));
}

class Cutter {
 public:
  Cutter(std::string_view input, const std::vector<std::string>& scaled_keys, size_t max_depth)
      : in_(input), scaled_keys_(scaled_keys), max_depth_(max_depth), out_(batch_.text) {}

  JsonBatch Cut() {
    out_.reserve(in_.size() + 2);
    out_ = "[";
    for (;;) {
      while (at_ < in_.size() && !IsAnyOf(in_[at_], "{[]")) at_++;
      batch_.closed = Peek(at_) == ']';
      batch_.consumed = at_ + batch_.closed;
      if (batch_.closed || at_ == in_.size()) break;
      size_t kept = out_.size();
      if (!batch_.ends.empty()) out_ += ',';
      repaired_ = false;
      if (!CopyElement()) {
        out_.resize(kept);
        break;
      }
      batch_.ends.push_back(out_.size());
      batch_.repaired += repaired_;
    }
    out_ += ']';
    return std::move(batch_);
  }

 private:
  char Peek(size_t at) const { return at < in_.size() ? in_[at] : '\0'; }

  size_t SkipSpace(size_t at) const {
    while (at < in_.size() && IsSpace(in_[at])) at++;
    return at;
  }

  // Returns false if the input ends before the element does, or if the element is nested too deeply.
  bool CopyElement() {
    open_.clear();
    bool is_scaled = false;
    for (at_ = SkipSpace(at_); at_ < in_.size(); at_ = SkipSpace(at_)) {
      char c = in_[at_];
      char last = out_.back();
      if (c == '"') {
        bool is_key = open_.back() == '{' && last != ':';
        size_t start = at_ + 1;
        size_t written = out_.size();
        if (!CopyString(is_key)) return false;
        std::string_view text = in_.substr(start, at_ - 1 - start);
        if (is_scaled && !is_key) out_.replace(written, std::string::npos, Thousandths(ParseDecimal(text)));
        is_scaled = is_key && open_.size() == 1 && std::count(scaled_keys_.begin(), scaled_keys_.end(), text);
      } else if (c == '{' || c == '[') {
        open_ += c;
        out_ += in_[at_++];
        batch_.too_deep = open_.size() > max_depth_;
        if (batch_.too_deep) return false;
      } else if (c == '}' || c == ']' || c == ',') {
        if (last == ':') out_ += "null";
        if (last == ',') out_.pop_back();
        repaired_ |= last == ':' || last == ',';
        out_ += in_[at_++];
        if (c != ',') open_.pop_back();
        if (open_.empty()) return true;
      } else if (c == ':') {
        out_ += in_[at_++];
      } else {
        CopyWord(is_scaled);
      }
    }
    return false;
  }

  // Copies a number or a literal, and puts null in place of any other bare word.
  void CopyWord(bool is_scaled) {
    size_t start = at_;
    while (at_ < in_.size() && in_[at_] != ',' && in_[at_] != '}' && in_[at_] != ']' && !IsSpace(in_[at_])) at_++;
    std::string_view word = in_.substr(start, at_ - start);
    Decimal number = ParseDecimal(word);
    bool is_valid = number.is_valid || word == "true" || word == "false" || word == "null";
    repaired_ |= !is_valid;
    if (is_scaled) {
      out_ += Thousandths(number);
    } else {
      out_ += is_valid ? word : "null";
    }
  }

  bool IsKeyAt(size_t at) const {
    if (Peek(at) != '"') return false;
    at++;
    size_t limit = std::min(in_.size(), at + kMaxKeyBytes);
    while (at < limit && in_[at] != '"') at += in_[at] == '\\' ? 2 : 1;
    return at >= limit || Peek(SkipSpace(at + 1)) == ':';
  }

  // A quote closes its string only if what follows it can follow a string. In valid JSON that is always so.
  bool QuoteCloses(size_t after, bool is_key) const {
    size_t next = SkipSpace(after);
    if (is_key || next == in_.size()) return true;
    if (in_[next] == (open_.back() == '{' ? '}' : ']')) {
      size_t beyond = SkipSpace(next + 1);
      return open_.size() == 1 || beyond == in_.size() || IsAnyOf(in_[beyond], ",}]");
    }
    if (in_[next] != ',') return false;
    next = SkipSpace(next + 1);
    return open_.back() == '[' || next == in_.size() || IsAnyOf(in_[next], ",}") || IsKeyAt(next);
  }

  // A path can end in a raw backslash. Valid JSON has neither a line break nor a key after an escaped quote.
  bool EndsAfterBackslash(size_t after) const {
    bool has_comma = Peek(after) == ',';
    size_t next = SkipSpace(after + has_comma);
    bool breaks_line = in_.substr(after, next - after).find('\n') != std::string_view::npos;
    bool has_key = has_comma && Peek(next) == '"' && std::isalpha(static_cast<unsigned char>(Peek(next + 1)));
    return breaks_line || has_key;
  }

  bool IsEscapeAt(size_t at) const {
    auto is_hex = [&](size_t offset) { return std::isxdigit(static_cast<unsigned char>(Peek(at + offset))); };
    char c = Peek(at + 1);
    if (c == '"') return !EndsAfterBackslash(at + 2);
    return c == 'u' ? is_hex(2) && is_hex(3) && is_hex(4) && is_hex(5) : IsAnyOf(c, "\\/bfnrt");
  }

  // Returns false if the input ends before the string does.
  bool CopyString(bool is_key) {
    at_++;
    size_t start = at_;
    bool has_raw_backslash = false;
    bool has_raw_character = false;
    for (;; at_++) {
      if (at_ >= in_.size()) return false;
      unsigned char c = in_[at_];
      if (c == '"' && QuoteCloses(at_ + 1, is_key)) break;
      if (c == '\\' && IsEscapeAt(at_)) {
        at_++;
      } else {
        has_raw_backslash |= c == '\\';
        has_raw_character |= c == '"' || c < ' ';
      }
    }
    std::string_view text = in_.substr(start, at_ - start);
    at_++;
    out_ += '"';
    if (has_raw_backslash || has_raw_character) {
      AppendEscaped(text, has_raw_backslash);
    } else {
      out_ += text;
    }
    out_ += '"';
    return true;
  }

  // One raw backslash shows that none is an escape: C:\data\train holds no tab.
  void AppendEscaped(std::string_view text, bool backslashes_are_raw) {
    repaired_ = true;
    for (size_t at = 0; at < text.size(); at++) {
      unsigned char c = text[at];
      if (c == '\\' && !backslashes_are_raw) {
        out_ += text.substr(at, 2);
        at++;
      } else if (c == '\\' || c == '"' || c < ' ') {
        out_ += {'\\', 'u', '0', '0', "0123456789abcdef"[c / 16], "0123456789abcdef"[c % 16]};
      } else {
        out_ += c;
      }
    }
  }

  std::string_view in_;
  const std::vector<std::string>& scaled_keys_;
  size_t max_depth_;
  size_t at_ = 0;
  JsonBatch batch_;
  std::string& out_;
  std::string open_;  // These brackets are open, the innermost last.
  bool repaired_ = false;
};

}  // namespace

JsonBatch CutJsonElements(std::string_view input, const std::vector<std::string>& scaled_keys, size_t max_depth) {
  return Cutter(input, scaled_keys, max_depth).Cut();
}

}  // namespace gpuwhy
