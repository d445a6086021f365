"""One small run, as each tool would have saved or printed it."""

import json
import sqlite3
from pathlib import Path

NVPROF_TEXT = """\
==41== NVPROF is profiling process 41, command: ./app 7
the answer is 42
==41== Profiling application: ./app 7
==41== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   99.99%  479.00ms         1  479.00ms  479.00ms  479.00ms  compute(float const *, int)
                    0.01%  20.000us         2  10.000us  9.0000us  11.000us  [CUDA memcpy DtoH]
      API calls:   78.65%  479.04ms         2  239.52ms  25.000us  479.02ms  cuMemcpyDtoH
                   21.34%  130.00ms         1  130.00ms  130.00ms  130.00ms  cuCtxCreate
                    0.01%  1.5000ms      1500  1.0000us     500ns  2.0000us  cuDeviceGetAttribute
"""
ROWS = [
    ("kernel", "compute(float const *, int)", 1, 479_000_000, 479_000_000, 479_000_000),
    ("copy", "memcpy DtoH", 2, 20_000, 9_000, 11_000),
    ("call", "cuMemcpyDtoH", 2, 479_040_000, 25_000, 479_020_000),
    ("call", "cuCtxCreate", 1, 130_000_000, 130_000_000, 130_000_000),
    ("call", "cuDeviceGetAttribute", 1500, 1_500_000, 500, 2_000),
]
NVPROF_CSV = """\
==41== Profiling result:
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,ms,
"GPU activities",99.995825,479.000000,1,479000.000000,479000.000000,479.000000,"compute(float const *, int)"
"GPU activities",0.004175,0.020000,2,10.000000,9.000000,0.011000,"[CUDA memcpy DtoH]"
"API calls",78.461690,479.040000,2,239520.000000,25.000000,479.020000,"cuMemcpyDtoH"
"API calls",21.292626,130.000000,1,130000.000000,130000.000000,130.000000,"cuCtxCreate"
"API calls",0.245684,1.500000,1500,1.000000,0.500000,0.002000,"cuDeviceGetAttribute"
"""
NSYS_TEXT = """\
[4/8] Executing 'osrt_sum' stats report
 Time (%)  Total Time (ns)  Num Calls     Avg (ns)      Min (ns)     Max (ns)    Name
 --------  ---------------  ---------  -------------  -----------  -----------  ------
    100.0      900,000,000          2  450,000,000.0  400,000,000  500,000,000  poll
[5/8] Executing 'cuda_api_sum' stats report
 Time (%)  Total Time (ns)  Num Calls     Avg (ns)      Min (ns)     Max (ns)    Name
 --------  ---------------  ---------  -------------  -----------  -----------  ------
     78.5      479,040,000          2  239,520,000.0       25,000  479,020,000  cuMemcpyDtoH
     21.3      130,000,000          1  130,000,000.0  130,000,000  130,000,000  cuCtxCreate
      0.2        1,500,000      1,500        1,000.0          500        2,000  cuDeviceGetAttribute
[6/8] Executing 'cuda_gpu_kern_sum' stats report
 Time (%)  Total Time (ns)  Instances     Avg (ns)      Min (ns)     Max (ns)    Name
 --------  ---------------  ---------  -------------  -----------  -----------  ------
    100.0      479,000,000          1  479,000,000.0  479,000,000  479,000,000  compute(float const *, int)
[7/8] Executing 'cuda_gpu_mem_time_sum' stats report
 Time (%)  Total Time (ns)  Count  Avg (ns)  Min (ns)  Max (ns)  Operation
 --------  ---------------  -----  --------  --------  --------  ---------
    100.0           20,000      2  10,000.0     9,000    11,000  [CUDA memcpy Device-to-Host]
[8/8] Executing 'cuda_gpu_mem_size_sum' stats report
 Total (MB)  Count  Avg (MB)  Min (MB)  Max (MB)  Operation
 ----------  -----  --------  --------  --------  ---------
      0.008      2     0.004     0.004     0.004  [CUDA memcpy Device-to-Host]
"""
EPOCH_NS = 1_600_000_000_000_000_123


def event(category, name, start, length, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": 5, "tid": 6, "ts": start, "dur": length, "args": arguments}


def torch_json(launches=3, name="scale"):
    """Launches 200 µs apart, each of a 100 µs kernel."""
    events = []
    for number in range(1, launches + 1):
        start = 1_700_000_000_000_000 + 200 * number
        events.append(event("cuda_runtime", "cudaLaunchKernel", start, 5, correlation=number))
        events.append(event("kernel", name, start + 10, 100, correlation=number, device=0, context=1, stream=7))
    return json.dumps({"traceEvents": events, "deviceProperties": [{"id": 0, "name": "Test GPU"}]}, indent=1)


def nvprof_database(path):
    """A launch, and a copy that waits for it, inside a range."""
    Path(path).unlink(missing_ok=True)
    zero, thread, kind = EPOCH_NS, -2, "CUPTI_ACTIVITY_KIND_"
    owner = "x'29000000feffffff00000000'"
    database = sqlite3.connect(path)
    database.executescript(f"""
        create table StringTable(_id_, value);
        insert into StringTable values (1, '_Z7computePKfi'), (2, 'Old GPU'), (3, 'step'), (4, './app 7');
        create table {kind}RUNTIME(cbid, start, end, processId, threadId, correlationId, returnValue);
        insert into {kind}RUNTIME values
            (211, {zero + 1000}, {zero + 6000}, 41, {thread}, 1, 0),
            (31, {zero + 7000}, {zero + 515000}, 41, {thread}, 2, 0);
        create table {kind}CONCURRENT_KERNEL(start, end, deviceId, contextId, streamId, correlationId, name,
            gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory);
        insert into {kind}CONCURRENT_KERNEL values
            ({zero + 8000}, {zero + 508000}, 0, 1, 7, 1, 1, 40, 1, 1, 256, 1, 1, 16, 2048, 0);
        create table {kind}MEMCPY(start, end, deviceId, contextId, streamId, correlationId, runtimeCorrelationId,
            copyKind, srcKind, dstKind, bytes);
        insert into {kind}MEMCPY values ({zero + 510000}, {zero + 512000}, 0, 1, 7, 99, 2, 2, 3, 1, 4096);
        create table {kind}DEVICE(id, name);
        insert into {kind}DEVICE values (0, 2);
        create table {kind}NAME(objectKind, name);
        insert into {kind}NAME values (1, 4);
        create table {kind}MARKER(flags, timestamp, id, objectKind, objectId, name, domain);
        insert into {kind}MARKER values (2, {zero}, 5, 2, {owner}, 3, 0), (4, {zero + 520000}, 5, 2, {owner}, 0, 0);
    """)
    database.close()
    return path
