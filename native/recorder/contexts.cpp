#include "contexts.h"

#include <mutex>
#include <unordered_map>

#include "records.h"

namespace gpuwhy {
namespace {

struct GreenContexts {
  std::mutex mutex;
  std::unordered_map<CUgreenCtx, uint32_t> ids;
};
GreenContexts& green = *new GreenContexts;

thread_local uint32_t last_created = kNone;

uint32_t IdOf(CUcontext context) {
  uint32_t id = kNone;
  return cupti.cuptiGetContextId(context, &id) == CUPTI_SUCCESS ? id : kNone;
}

}  // namespace

uint32_t ContextId(const CUpti_CallbackData& call, CUcontext context) {
  if (context) return IdOf(context);
  return call.contextUid ? call.contextUid : kNone;
}

void OnContextCreated(CUcontext context) { last_created = IdOf(context); }

void OnGreenContextCreate(const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER) {
    last_created = kNone;
    return;
  }
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
  std::lock_guard lock(green.mutex);
  green.ids[*static_cast<const cuGreenCtxCreate_params*>(call.functionParams)->phCtx] = last_created;
}

uint32_t GreenContextId(CUgreenCtx context) {
  std::lock_guard lock(green.mutex);
  auto found = green.ids.find(context);
  return found == green.ids.end() ? kNone : found->second;
}

}  // namespace gpuwhy
