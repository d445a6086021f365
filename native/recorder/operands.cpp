#include "operands.h"

#include <map>

#include "functions.h"

namespace gpuwhy {
namespace {

struct Events {
  std::mutex mutex;
  std::unordered_map<CUevent, uint32_t> ids;
};
Events& events = *new Events;

// A new event at an old one's address takes its id. That is harmless, since a wait binds to the latest record.
uint32_t EventId(CUevent event) {
  std::lock_guard lock(events.mutex);
  return events.ids.try_emplace(event, events.ids.size() + 1).first->second;
}

Operand StreamAndEvent(const CUpti_CallbackData& call, CUstream stream, CUevent event) {
  Operand operand = StreamOperand(call, stream);
  operand.event = EventId(event);
  return operand;
}

template <typename Parameters>
const Parameters& As(const CUpti_CallbackData& call) {
  return *static_cast<const Parameters*>(call.functionParams);
}

using Reader = Operand (*)(const CUpti_CallbackData&);

// Functions that share a reader begin with the same parameters, as do their _ptsz variants.
Reader ReaderOf(std::string_view function) {
  constexpr Reader record = [](const CUpti_CallbackData& call) {
    return StreamAndEvent(call, As<cuEventRecord_params>(call).hStream, As<cuEventRecord_params>(call).hEvent);
  };
  constexpr Reader wait = [](const CUpti_CallbackData& call) {
    return StreamAndEvent(call, As<cuStreamWaitEvent_params>(call).hStream, As<cuStreamWaitEvent_params>(call).hEvent);
  };
  constexpr Reader stream = [](const CUpti_CallbackData& call) {
    return StreamOperand(call, As<cuStreamSynchronize_params>(call).hStream);
  };
  constexpr Reader event = [](const CUpti_CallbackData& call) {
    return Operand{call.correlationId, call.contextUid, kNone, EventId(As<cuEventSynchronize_params>(call).hEvent)};
  };
  constexpr Reader context = [](const CUpti_CallbackData& call) {
    return Operand{call.correlationId, call.contextUid, kNone, kNone};
  };
  static const auto& readers = *new std::map<std::string_view, Reader>{
      {"cuEventRecord", record},       {"cuEventRecordWithFlags", record}, {"cuStreamWaitEvent", wait},
      {"cuStreamSynchronize", stream}, {"cuStreamQuery", stream},          {"cuEventSynchronize", event},
      {"cuEventQuery", event},         {"cuCtxSynchronize", context}};
  auto found = readers.find(PlainName(function));
  return found == readers.end() ? nullptr : found->second;
}

}  // namespace

Operand StreamOperand(const CUpti_CallbackData& call, CUstream stream) {
  bool per_thread = std::string_view(call.functionName).find("_ptsz") != std::string_view::npos;
  uint32_t id = kNone;
  if (cupti.cuptiGetStreamIdEx(call.context, stream, per_thread, &id) == CUPTI_SUCCESS) {
    return {call.correlationId, call.contextUid, id, kNone};
  }
  // The stream may belong to another device, so it is looked up again without the call's context.
  bool is_known = stream && cupti.cuptiGetStreamIdEx(nullptr, stream, per_thread, &id) == CUPTI_SUCCESS;
  return {call.correlationId, kNone, is_known ? id : kNone, kNone};
}

bool HasOperands(std::string_view function) { return ReaderOf(function); }

void AddOperands(Spool& spool, const CUpti_CallbackData& call) {
  if (Reader read = ReaderOf(call.functionName)) spool.Add(read(call));
}

}  // namespace gpuwhy
