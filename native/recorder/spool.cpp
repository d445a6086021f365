#include "spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "collector.h"
#include "window.h"

namespace gpuwhy {
namespace {

constexpr std::chrono::milliseconds kTick{10}, kFlushPeriod{200};

std::mutex opening;
std::atomic<Spool*> current{nullptr};
Spool* only = nullptr;
std::atomic<bool> tried{false};
thread_local uint32_t thread_id = 0;

// The parent's locks and writer thread did not survive the fork, and flushing CUPTI in a child hangs.
void ForgetParent() {
  current = only = nullptr;
  tried = false;
  thread_id = 0;
  opening.unlock();
}

int Create(const std::string& path) { return open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600); }

}  // namespace

uint64_t Now() {
  timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

uint32_t ThreadId() {
  if (!thread_id) thread_id = syscall(SYS_gettid);
  return thread_id;
}

Spool* Spool::Get() { return tried ? current.load() : Open(std::getenv("GPUWHY_SPOOL")); }

Spool* Spool::Open(const char* folder) {
  [[maybe_unused]] static int hooked = pthread_atfork([] { opening.lock(); }, [] { opening.unlock(); }, ForgetParent);
  std::lock_guard lock(opening);
  // A process keeps its id across exec, so the id alone is not a unique name.
  std::string stem = folder ? folder + ("/" + std::to_string(Now()) + "-" + std::to_string(getpid())) : "";
  if (int file = current || !folder ? -1 : Create(stem + ".spool"); file >= 0) {
    if (!only) only = new Spool;
    only->Begin(file, folder, stem);
    current = only;
  }
  tried = true;
  return current;
}

void Spool::Close() {
  std::lock_guard lock(opening);
  if (Spool* spool = current.exchange(nullptr)) {
    std::scoped_lock locks(spool->flush_mutex_, spool->file_mutex_);
    close(spool->file_);
    spool->finished_ = true;
  }
}

Spool::Spool() {
  StartThreads();
  std::atexit(FinishAtExit);
}

void Spool::Begin(int file, const std::string& folder, const std::string& stem) {
  std::scoped_lock locks(flush_mutex_, file_mutex_, queue_mutex_);
  file_ = file;
  folder_ = folder;
  stem_ = stem;
  failed_ = finished_ = false;
  collectors_.clear();
  queued_ = {};
  for (const std::string& text : texts_) queued_.Bytes(Block::kStrings).append(text).push_back('\0');
  queued_.Add(Fact{Fact::kProcess, getpid()});
  if (!WriteAll(file_, {kSpoolMagic, sizeof kSpoolMagic})) Fail();
}

void Spool::StartThreads() {
  // The threads inherit this mask, so that they never take a signal meant for the program.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([this] {
      for (auto due = std::chrono::steady_clock::now() + kFlushPeriod;;) {
        std::this_thread::sleep_for(kTick);
        auto now = std::chrono::steady_clock::now();
        Shielded([&](Spool&) { now < due ? Tick() : Flush(false); });
        if (now >= due) due = now + kFlushPeriod;
        rounds_++;
      }
    }).detach();
    std::thread([this] {
      for (uint64_t seen = 0;;) {
        std::this_thread::sleep_for(kFlushPeriod);
        if (uint64_t now = rounds_; std::exchange(seen, now) == now) Shielded([&](Spool&) { Salvage(); });
      }
    }).detach();
  } catch (const std::system_error&) {
    // Without the threads, records are still written at exit.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Spool::FinishAtExit() {
  if (current) Shielded([](Spool& spool) { spool.Finish(); });
}

// The list is under the queue's lock, since the others can be held by a flush that waits for the program.
void Spool::AddCollector(Collector& collector) {
  std::lock_guard lock(queue_mutex_);
  collectors_.insert(collectors_.begin(), &collector);
}

std::vector<Collector*> Spool::Collectors() {
  std::lock_guard lock(queue_mutex_);
  return collectors_;
}

void Spool::Tick() {
  std::lock_guard lock(flush_mutex_);
  if (finished_) return;
  CheckPause(*this);
  for (Collector* collector : Collectors()) collector->Tick();
  std::lock_guard writing(file_mutex_);
  WriteQueued();
}

void Spool::Flush(bool is_last) {
  std::lock_guard lock(flush_mutex_);
  if (finished_) return;
  Batch pending;
  for (Collector* collector : Collectors()) collector->Flush(*this, is_last, pending);
  std::lock_guard writing(file_mutex_);
  WriteQueued();
  WritePending(pending);
  if (!is_last) return;
  Add(Fact{Fact::kFinished, 1});
  WriteQueued();
  finished_ = true;
}

void Spool::Salvage() {
  std::lock_guard writing(file_mutex_);
  std::vector<Collector*> collectors = Collectors();
  if (finished_ || collectors.empty()) return;
  Batch pending;
  for (Collector* collector : collectors) collector->Salvage(*this, pending);
  WriteQueued();
  WritePending(pending);
}

void Spool::Add(Batch& batch, size_t records) {
  std::lock_guard lock(queue_mutex_);
  if (queued_.Bytes(Block::kCall).size() + queued_.Bytes(Block::kKernel).size() >= kMostQueued) {
    dropped_ += records;
    return;
  }
  for (uint32_t type = 0; type < static_cast<uint32_t>(Block::kCount); type++) {
    std::string &ours = queued_.Bytes(Block{type}), &theirs = batch.Bytes(Block{type});
    ours.empty() ? ours.swap(theirs) : void(ours += theirs);
  }
}

uint32_t Spool::Intern(std::string_view text) {
  std::lock_guard lock(queue_mutex_);
  if (auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  queued_.Bytes(Block::kStrings).append(text).push_back('\0');
  uint32_t id = texts_.size();
  text_ids_.emplace(texts_.emplace_back(text), id);
  return id;
}

const char* Spool::Keep(std::string_view text) {
  uint32_t id = Intern(text);
  std::lock_guard lock(queue_mutex_);
  return texts_[id].c_str();
}

void Spool::ReportProblem(const std::string& text) {
  Add(Fact{Fact::kProblem, Intern(text)});
  Tick();
}

void Spool::WriteQueued() {
  Batch batch;
  {
    std::lock_guard lock(queue_mutex_);
    std::swap(batch, queued_);
    if (dropped_) batch.Add(Fact{Fact::kDropped, std::exchange(dropped_, 0)});
  }
  if (!failed_ && !WriteAll(file_, batch.Encoded())) Fail();
}

// A full disk has no room for a message, so the file's mode tells.
void Spool::Fail() {
  failed_ = true;
  chmod((stem_ + ".spool").c_str(), S_IRUSR);
}

void Spool::WritePending(const Batch& pending) {
  std::string path = stem_ + ".pending", draft = stem_ + ".draft", bytes = pending.Encoded();
  if (failed_) return;
  if (bytes.empty()) return void(unlink(path.c_str()));
  int file = Create(draft);
  if (file < 0) return;
  bool is_whole = WriteAll(file, {kSpoolMagic, sizeof kSpoolMagic}) && WriteAll(file, bytes);
  close(file);
  if (is_whole) std::rename(draft.c_str(), path.c_str());
}

// Strings go first, so that a file cut off anywhere has the text of every record in it.
std::string Batch::Encoded() const {
  std::string bytes;
  for (uint32_t type = 0; type < blocks_.size(); type++) {
    uint32_t header[] = {type, static_cast<uint32_t>(blocks_[type].size())};
    if (header[1]) bytes.append(reinterpret_cast<const char*>(header), sizeof header).append(blocks_[type]);
  }
  return bytes;
}

bool WriteAll(int file, std::string_view bytes) {
  rlimit limit;
  if (!bytes.empty() && !getrlimit(RLIMIT_FSIZE, &limit) && lseek(file, 0, SEEK_CUR) + bytes.size() > limit.rlim_cur) {
    return false;
  }
  while (!bytes.empty()) {
    ssize_t written = write(file, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace gpuwhy
