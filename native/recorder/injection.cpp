// The recorder has two callers: the driver, which loads the library that CUDA_INJECTION64_PATH names, and
// gpuwhy.record.
#include <cstdlib>
#include <stdexcept>

#include "tracing.h"

using gpuwhy::Shielded;
using gpuwhy::Spool;

extern "C" {

int InitializeInjection() {
  static std::once_flag once;
  std::call_once(once, [] {
    Shielded([](Spool& spool) {
      try {
        gpuwhy::StartTracing(spool, std::getenv("GPUWHY_CUPTI_FALLBACKS"), true);
      } catch (const std::runtime_error& error) {
        spool.ReportProblem(error.what());
      }
    });
  });
  return 1;
}

// Returns null, or a sentence for the user. Python lets one thread at a time call these.
const char* GpuwhyStart(const char* folder, const char* cupti_fallbacks) {
  static std::string& problem = *new std::string;
  if (Spool::Get()) return "gpuwhy is already recording this process.";
  Spool* spool = Spool::Open(folder);
  if (!spool) return "The temporary folder cannot be written. Set TMPDIR.";
  try {
    gpuwhy::StartTracing(*spool, cupti_fallbacks, false);
    return nullptr;
  } catch (const std::exception& error) {
    Spool::Close();
    problem = error.what();
    return problem.c_str();
  }
}

void GpuwhyFlush() {
  Shielded([](Spool& spool) { spool.Flush(false); });
}

void GpuwhyStop(int detach) {
  Shielded([=](Spool& spool) { gpuwhy::StopTracing(spool, detach); });
  Spool::Close();
}

}  // extern "C"
