"""Why each function of CUDA that has no role needs none. A pattern matches all of a name after `cu` or `cuda`.

Any of them can still be found to have waited, from the timestamps. One that launches work counts as a launch.
"""

REASONS = {
    "It only reads, chooses or describes something.": r"""
        \w*Get[A-Z0-9]\w* | DeviceGet | PeekAtLastError | ChooseDevice | CreateChannelDesc | Occupancy\w+
        | Device(CanAccessPeer|ComputeCapability|TotalMem) | EventElapsedTime | FuncIsLoaded | StreamIsCapturing
        | (Library|Module)Enumerate\w+ | TensorMap\w+ | DevResourceGenerateDesc | DevSmResourceSplit\w*
        | CtxFromGreenCtx | Logs\w+
    """,
    "It changes a setting on the host, for later calls.": r"""
        SetDevice(Flags)? | SetValidDevices | SetDoubleFor(Device|Host) | Ctx(Set|Push|Pop)Current | Ctx(At|De)tach
        | (Ctx|DevicePrimaryCtx|Stream)SetFlags | (Func|Kernel|Pointer|Stream|MemPool|Coredump)Set\w+
        | StreamCopyAttributes | (Device|Mem)SetMemPool | DeviceSetGraphMemAttribute | MemAdvise
        | ThreadExchangeStreamCaptureMode | StreamUpdateCaptureDependencies | Profiler(Initialize|Start|Stop)
        | (Coredump|Device)(R|Der|Unr)egister\w+
    """,
    "It sets up the arguments of a launch that follows.": r"""
        ConfigureCall | SetupArgument | (Push|Pop)CallConfiguration | ParamSet\w+
    """,
    "It makes or drops a handle, and queued work goes on.": r"""
        (Event|Stream|Link|MemPool)Create\w* | (Event|Stream|Link)Destroy | (Green|Execution)Ctx(StreamCreate|Create)
        | (Tex|Surf)(Object|Ref)(Create|Destroy|Set\w+) | (Create|Destroy)(Texture|Surface)Object
        | (Bind|Unbind)(Texture|Surface)\w* | UserObject\w+ | IpcOpenEventHandle | MemRetainAllocationHandle
        | Mem(Pool)?(Export|Import)\w+ | (Import|Destroy)External(Memory|Semaphore) | Multicast(Create|AddDevice)
    """,
    "It builds or changes a graph, and only a launch runs that.": r"""
        Graph(Add\w+|Clone|Create\w*|Destroy\w*|DebugDotPrint|ConditionalHandleCreate|RemoveDependencies|Upload)
        | Graph(Instantiate\w*|Exec(Destroy|Update)|Re(lease|tain)UserObject|Node(FindInClone|AddRelocation))
        | Graph\w*Node(Set\w+|CopyAttributes)
    """,
    "It registers or loads code, and the driver's own records say when that took time.": r"""
        (R|Unr)egister(FatBinary(End)?|Function|\w*Var|UnifiedTable) | InitModule | FuncLoad
    """,
    "It may wait for the GPU or not, so only the timestamps can tell.": r"""
        (Device|Ctx|Thread)Set(Limit|CacheConfig|SharedMemConfig) | (Device|Ctx)(En|Dis)ablePeerAccess
        | CtxResetPersistingL2Cache | (Device)?FlushGPUDirectRDMAWrites | (Green|Execution)CtxDestroy
        | Ipc(Open|Close)MemHandle | Multicast(Bind\w+|Unbind) | CheckpointProcess\w+
    """,
    "It queues work that has no record of its own, or only the page migrations that it causes.": r"""
        Mem(Prefetch|Discard|DiscardAndPrefetch)(Batch)?Async | StreamAttachMemAsync | MemMapArrayAsync
        | MemBatchDecompressAsync
    """,
    "It orders a stream against something that no trace shows.": r"""
        Stream(Wait|Write)Value(32|64) | StreamBatchMemOp | (Signal|Wait)ExternalSemaphoresAsync
    """,
    "It shares memory with a graphics or video library, whose work no trace shows.": r"""
        (D3D\d+|GL|EGL|VDPAU|Graphics)[A-Z]\w+
    """,
    "NVIDIA does not document it.": r"""
        BinaryFree | CompilePtx | (Mem)?Peer(R|Unr)egister | MultiKernelCooperativeDomain\w+ | NNSetAllocator
        | Semaphore(Create|Destroy|Export) | Subgrid\w+ | \d+
    """,
}
