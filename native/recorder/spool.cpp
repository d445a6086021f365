#include "spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace gpuwhy {
namespace {

constexpr std::chrono::milliseconds kWritePeriod{250};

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

int OpenFile(const char* folder) {
  if (!folder) return -1;
  // A process keeps its id across exec, so the id alone is not a unique name.
  std::string path = std::string(folder) + "/" + std::to_string(Now()) + "-" + std::to_string(getpid()) + ".spool";
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
}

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
  if (int file = current ? -1 : OpenFile(folder); file >= 0) {
    if (!only) only = new Spool;
    only->Begin(file);
    current = only;
  }
  tried = true;
  return current;
}

void Spool::Close() {
  std::lock_guard lock(opening);
  if (Spool* spool = current.exchange(nullptr)) {
    std::scoped_lock locks(spool->collect_mutex_, spool->file_mutex_);
    close(spool->file_);
    spool->failed_ = spool->finished_ = true;
  }
}

Spool::Spool() {
  StartWriter();
  std::atexit(FinishAtExit);
}

void Spool::Begin(int file) {
  {
    std::scoped_lock locks(collect_mutex_, file_mutex_, queue_mutex_);
    file_ = file;
    failed_ = finished_ = false;
    collect_ = nullptr;
    queued_ = {};
    for (const std::string& text : texts_) queued_.Bytes(Block::kStrings).append(text).push_back('\0');
    WriteBytes({kSpoolMagic, sizeof kSpoolMagic});
  }
  Add(Fact{Fact::kProcess, getpid()});
  Write();
}

void Spool::StartWriter() {
  // The thread inherits this mask, so that it never takes a signal meant for the program.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([this] {
      for (;;) {
        std::this_thread::sleep_for(kWritePeriod);
        Shielded([this](Spool&) { Collect(false); });
      }
    }).detach();
  } catch (const std::system_error&) {
    // Without the thread, records are still written when a buffer fills and at exit.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Spool::FinishAtExit() {
  if (current) Shielded([](Spool& spool) { spool.Collect(true); });
}

void Spool::Collect(bool last) {
  std::lock_guard lock(collect_mutex_);
  if (finished_) return;
  if (auto collect = collect_.load()) collect(last);
  Batch trailer;
  if (last) trailer.Add(Fact{Fact::kFinished, 1});
  Write(std::move(trailer));
  finished_ = last;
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
  Write();
}

void Spool::Write(Batch batch) {
  std::lock_guard lock(file_mutex_);
  Batch queued;
  {
    std::lock_guard queue_lock(queue_mutex_);
    std::swap(queued, queued_);
  }
  // Queued strings go first, so that a file cut off anywhere has the text of every record in it.
  WriteBlocks(queued);
  WriteBlocks(batch);
}

void Spool::WriteBlocks(Batch& batch) {
  for (uint32_t type = 0; type < static_cast<uint32_t>(Block::kCount); type++) {
    const std::string& bytes = batch.Bytes(static_cast<Block>(type));
    if (bytes.empty()) continue;
    uint32_t header[] = {type, static_cast<uint32_t>(bytes.size())};
    WriteBytes({reinterpret_cast<const char*>(header), sizeof header});
    WriteBytes(bytes);
  }
}

void Spool::WriteBytes(std::string_view bytes) { failed_ = failed_ || !WriteAll(file_, bytes); }

bool WriteAll(int file, std::string_view bytes) {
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
