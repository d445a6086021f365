#include "operands.h"

#include <map>

#include "captures.h"
#include "contexts.h"

namespace gpuwhy {
namespace {

using CallData = const CUpti_CallbackData&;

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

template <typename Parameters>
const Parameters& As(CallData call) {
  return *static_cast<const Parameters*>(call.functionParams);
}

template <typename Parameters>
Operand OfStream(CallData call) {
  return StreamOperand(call, As<Parameters>(call).hStream);
}

template <typename Parameters>
Operand OfStreamAndEvent(CallData call) {
  Operand operand = OfStream<Parameters>(call);
  operand.event = EventId(As<Parameters>(call).hEvent);
  return operand;
}

Operand OfRecord(CallData call) {
  Operand operand = OfStreamAndEvent<cuEventRecord_params>(call);
  OnEventRecord(operand.stream, operand.event);
  return operand;
}

// An external record becomes a node of the graph, and does not spread the capture.
Operand OfRecordWithFlags(CallData call) {
  bool is_external = As<cuEventRecordWithFlags_params>(call).flags & CU_EVENT_RECORD_EXTERNAL;
  return is_external ? OfStreamAndEvent<cuEventRecordWithFlags_params>(call) : OfRecord(call);
}

Operand OfWait(CallData call) {
  Operand operand = OfStreamAndEvent<cuStreamWaitEvent_params>(call);
  OnEventWait(operand.stream, operand.event);
  return operand;
}

Operand OfCurrentContext(CallData call) { return {call.correlationId, ContextId(call, nullptr)}; }

Operand OfNamedContext(CallData call) {
  return {call.correlationId, ContextId(call, As<cuCtxSynchronize_v2_params>(call).ctx)};
}

Operand OfEvent(CallData call) {
  return {call.correlationId, ContextId(call, nullptr), kNone, EventId(As<cuEventSynchronize_params>(call).hEvent)};
}

Operand OfContextAndEvent(CallData call) {
  auto& parameters = As<cuCtxRecordEvent_params>(call);
  return {call.correlationId, ContextId(call, parameters.hCtx), kNone, EventId(parameters.hEvent)};
}

Operand OfGreenContextAndEvent(CallData call) {
  auto& parameters = As<cuGreenCtxRecordEvent_params>(call);
  return {call.correlationId, GreenContextId(parameters.hCtx), kNone, EventId(parameters.hEvent)};
}

using Reader = Operand (*)(CallData);

// Functions that share a reader have the same parameters, as do their _ptsz variants. A new version of a function can
// move them, so each version is listed.
Reader ReaderOf(std::string_view function) {
  static const auto& readers = *new std::map<std::string_view, Reader>{
      {"cuEventRecord", OfRecord},
      {"cuEventRecordWithFlags", OfRecordWithFlags},
      {"cuStreamWaitEvent", OfWait},
      {"cuStreamSynchronize", OfStream<cuStreamSynchronize_params>},
      {"cuStreamQuery", OfStream<cuStreamQuery_params>},
      {"cuEventSynchronize", OfEvent},
      {"cuEventQuery", OfEvent},
      {"cuCtxSynchronize", OfCurrentContext},
      {"cuCtxSynchronize_v2", OfNamedContext},
      {"cuCtxRecordEvent", OfContextAndEvent},
      {"cuCtxWaitEvent", OfContextAndEvent},
      {"cuGreenCtxRecordEvent", OfGreenContextAndEvent},
      {"cuGreenCtxWaitEvent", OfGreenContextAndEvent},
      {"cuMemcpyPeerAsync", OfStream<cuMemcpyPeerAsync_params>},
      {"cuMemcpy3DPeerAsync", OfStream<cuMemcpy3DPeerAsync_params>},
      {"cuMemcpyBatchAsync", OfStream<cuMemcpyBatchAsync_params>},
      {"cuMemcpyBatchAsync_v2", OfStream<cuMemcpyBatchAsync_v2_params>},
      {"cuMemcpy3DBatchAsync", OfStream<cuMemcpy3DBatchAsync_params>},
      {"cuMemcpy3DBatchAsync_v2", OfStream<cuMemcpy3DBatchAsync_v2_params>},
      {"cuMemAllocAsync", OfStream<cuMemAllocAsync_params>},
      {"cuMemAllocFromPoolAsync", OfStream<cuMemAllocFromPoolAsync_params>},
      {"cuMemFreeAsync", OfStream<cuMemFreeAsync_params>},
      {"cuMemMapArrayAsync", OfStream<cuMemMapArrayAsync_params>},
      {"cuMemCreate", OfCurrentContext},
      {"cuMemMap", OfCurrentContext},
      {"cuMemSetAccess", OfCurrentContext},
      {"cuMemUnmap", OfCurrentContext},
      {"cuMemRelease", OfCurrentContext},
  };
  auto found = readers.find(function.substr(0, function.find("_ptsz")));
  return found == readers.end() ? nullptr : found->second;
}

}  // namespace

Operand StreamOperand(CallData call, CUstream stream) {
  bool per_thread = std::string_view(call.functionName).find("_ptsz") != std::string_view::npos;
  uint32_t id = kNone;
  if (cupti.cuptiGetStreamIdEx(call.context, stream, per_thread, &id) == CUPTI_SUCCESS) {
    return {call.correlationId, call.contextUid, id};
  }
  // The stream may belong to another device, so it is looked up again without the call's context.
  bool is_known = stream && cupti.cuptiGetStreamIdEx(nullptr, stream, per_thread, &id) == CUPTI_SUCCESS;
  return {call.correlationId, kNone, is_known ? id : kNone};
}

Operand GraphLaunchOperand(CallData call) {
  Operand operand = OfStream<cuGraphLaunch_params>(call);
  CUgraphExec graph = As<cuGraphLaunch_params>(call).hGraph;
  uint32_t id = kNone;
  if (graph && cupti.cuptiGetGraphExecId && cupti.cuptiGetGraphExecId(graph, &id) == CUPTI_SUCCESS) operand.graph = id;
  return operand;
}

bool HasOperands(std::string_view function) { return ReaderOf(function); }

void AddOperands(Spool& spool, CallData call) {
  Reader read = ReaderOf(call.functionName);
  if (!read) return;
  Operand operand = read(call);
  if (!IsCaptured(operand.stream)) spool.Add(operand);  // A captured call orders a graph, and not the streams.
}

}  // namespace gpuwhy
