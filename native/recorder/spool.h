// The append-only file that one process records into.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "records.h"

namespace gpuwhy {

// Records in memory, grouped by type.
class Batch {
 public:
  template <typename Record>
  void Add(const Record& record) {
    Bytes(Record::kBlock).append(reinterpret_cast<const char*>(&record), sizeof record);
  }
  std::string& Bytes(Block type) { return blocks_[static_cast<size_t>(type)]; }

 private:
  std::array<std::string, static_cast<size_t>(Block::kCount)> blocks_;
};

class Spool {
 public:
  // This process's spool, opened on first use, or null where there is nowhere to write. A forked child gets its own.
  // It is never destroyed, because other threads may still record while the process exits.
  static Spool* Get();
  // For recording a part of a process: each part has a file of its own, and between them Get gives null.
  static Spool* Open(const char* folder);
  static void Close();

  // Queues a record for the next write. Safe on the program's threads: it does no I/O.
  template <typename Record>
  void Add(const Record& record) {
    std::lock_guard lock(queue_mutex_);
    queued_.Add(record);
  }
  uint32_t Intern(std::string_view text);
  // A copy of the text that lasts as long as the process; equal texts share one.
  const char* Keep(std::string_view text);
  void ReportProblem(const std::string& text);

  // Writes what is queued, then the batch. After a failed write, records are discarded and the program carries on.
  void Write(Batch batch = {});

  // Sets what the writer thread calls before each periodic write, and once more, with true, at exit.
  void CollectFrom(void (*collect)(bool last)) { collect_ = collect; }
  void Collect(bool last);
  void Finish() { Collect(true); }
  static void FinishAtExit();

 private:
  Spool();
  void Begin(int file);
  void WriteBlocks(Batch& batch);
  void WriteBytes(std::string_view bytes);
  void StartWriter();

  int file_ = -1;
  bool failed_ = false, finished_ = false;
  std::mutex collect_mutex_, file_mutex_, queue_mutex_;  // taken in this order
  Batch queued_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, uint32_t> text_ids_;
  std::atomic<void (*)(bool)> collect_{nullptr};
};

uint64_t Now();
uint32_t ThreadId();
bool WriteAll(int file, std::string_view bytes);

// No exception may cross into the driver or the program.
template <typename Work>
void Shielded(Work work) noexcept {
  try {
    if (Spool* spool = Spool::Get()) work(*spool);
  } catch (...) {
  }
}

}  // namespace gpuwhy
