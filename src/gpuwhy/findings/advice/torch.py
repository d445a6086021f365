"""Advice for programs that use PyTorch, by topic."""

from gpuwhy.findings.wording import Advice

ADVICE = {
    "readback": Advice(
        "Keep the value on the GPU and read it once.",
        "total += loss.item()",
        "total += loss.detach()",
    ),
    "needless-sync": Advice(
        "Work in one stream runs in order without it, so wait once, after the loop. "
        "An upload without non_blocking=True syncs too.",
        "for x in data: step(x.cuda()); torch.cuda.synchronize()",
        "for x in data: step(x.cuda(non_blocking=True))",
    ),
    "device-sync": Advice(
        "Wait for your own stream only.",
        "torch.cuda.synchronize()",
        "torch.cuda.current_stream().synchronize()",
    ),
    "pageable-copy": Advice(
        "Pin the host tensors, with pin_memory=True in a DataLoader, and copy without blocking.",
        'x = batch.to("cuda")',
        'x = pinned_batch.to("cuda", non_blocking=True)',
    ),
    "serial-copies": Advice(
        "Upload the next batch in a second stream, and call wait_stream before using it.",
        'x = batch.to("cuda", non_blocking=True)',
        'with torch.cuda.stream(side): ahead = next_batch.to("cuda", non_blocking=True)',
    ),
    "allocation": Advice(
        "Let the caching allocator keep its memory. "
        "For varying shapes, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        "for x in data: step(x); torch.cuda.empty_cache()",
        "for x in data: step(x)",
    ),
    "mapping": Advice(
        "Let the caching allocator keep its memory.",
        "for x in data: step(x); torch.cuda.empty_cache()",
        "for x in data: step(x)",
    ),
    "launch-bound": Advice(
        "Run the step as a CUDA graph, with torch.compile or torch.cuda.graph.",
        "y = model(x)",
        'model = torch.compile(model, mode="reduce-overhead"); y = model(x)',
    ),
    "host-bound": Advice(
        "Do that work ahead of time in worker processes, or make it faster.",
        "for item in items: step(prepare(item))",
        "for x in DataLoader(PreparedItems(items), num_workers=8): step(x)",
    ),
    "data-loader": Advice(
        "Give the DataLoader more workers.",
        "DataLoader(dataset, batch_size)",
        "DataLoader(dataset, batch_size, num_workers=8, pin_memory=True, persistent_workers=True)",
    ),
    "cold-start": Advice(
        "It is paid once in a process. Warm up before timing, and keep the process alive.",
        "start_timer(); step()",
        "step(); torch.cuda.synchronize(); start_timer(); step()",
    ),
}
