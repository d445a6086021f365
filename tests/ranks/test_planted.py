"""Seeded jobs in every disguise, whose report must recover what was planted. Times are microseconds."""

import random
import re
import shlex

import pytest
from job import ALL_REDUCE, HOST, KERNEL, TRANSFER, merge_job, write_job
from written import FREE, OTHER_FREE, Written

import gpuwhy
from gpuwhy.platforms.collectives import is_collective, operation_of_kernel

SEND_RECEIVE = "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*, unsigned long, ncclWork*)"
OWN_KERNELS = {
    "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 2>(vllm::RankData*, int)": "allreduce",
    "void sglang::cross_device_reduce_2stage<half, 8>(sglang::RankData*)": "allreduce",
    "_ZN5aiter26cross_device_reduce_1stageIDF16bLi8EEEvPNS_8RankDataE": "allreduce",
    "void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 4>(AllReduceParams)": "allreduce",
    "void flashinfer::trtllm_allreduce_fusion::allreduce_fusion_kernel_oneshot_lamport<1>(Params)": "allreduce",
    "void (anonymous namespace)::multimem_all_gather_kernel<16>(char*)": "allgather",
    "void tensorrt_llm::kernels::moe_comm::moeA2ADispatchKernel<8>(int const*)": "alltoall",
    "void deep_ep::internode_ll::dispatch<true, 7168>(void*)": "dispatch",
    "void deep_ep::intranode::cached_notify_combine<8>(void**)": "cached_notify",
    "_Z39ncclKernel_AllReduce_RING_LL_Sum_float_P11ncclDevComm": "allreduce",
}
LOCAL_KERNELS = [
    "void at::native::reduce_kernel<512, 1>(at::native::ReduceOp<float>)",
    "small_reduce",
    "triton_poi_fused_add_all_reduce_3",
    "void rms_norm_kernel<AllReduceFusionOp>(AllReduceParams)",
    "_Z15rms_norm_kernel15AllReduceParams",
    "void flashinfer::trtllm_allreduce_fusion::lamport_initialize_kernel<float>(float*)",
    "void deep_ep::layout::get_dispatch_layout<256>(long const*)",
    "void moe::dispatch(float*)",
    "",
]
COLLECTIVES = {
    "numbered": {},
    "vLLM": {"numbered": False, "name": next(iter(OWN_KERNELS))},
    "DeepEP": {"numbered": False, "name": "void deep_ep::intranode::notify_dispatch<8>(int const*)"},
    "all-to-all": {"numbered": False, "name": SEND_RECEIVE, "annotation": "nccl:all_to_all"},
    "no correlation id": {"numbered": False, "lost": ["correlation"]},
    "no launch call": {"numbered": False, "lost": ["call"]},
    "neither": {"lost": ["call", "correlation"]},
}
MERGERS = {
    "labelled": {},
    "labelled behind": {"pid": lambda rank, pid: f"{pid} (rank {rank})", "by_time": True},
    "one after another": {"pid": lambda rank, pid: pid and pid + rank},
    "interleaved": {"pid": lambda rank, pid: pid + rank, "by_time": True},
}


@pytest.mark.parametrize(("kernel", "operation"), OWN_KERNELS.items())
def test_a_collective_is_known_by_its_functions_name(kernel, operation):
    assert (is_collective(kernel), operation_of_kernel(kernel)) == (True, operation)


@pytest.mark.parametrize("kernel", LOCAL_KERNELS)
def test_a_local_kernel_is_none_whatever_its_arguments_and_neighbors_are_called(kernel):
    assert not is_collective(kernel)


def planted(seed):
    """Return the size of a job, its straggler, the delay, and the rest of the arguments of `write_job`."""
    rng = random.Random(seed)
    ranks = rng.randint(2, 4)
    straggler, delay = rng.randrange(ranks), rng.randint(800, 3000)
    slow = {straggler: {rng.choice(["host", "kernel"]): delay}}
    return ranks, straggler, delay, {"steps": 12, "slow": slow, "seed": seed}


def assert_recovered(job, ranks, straggler, delay, slow):
    cause = "kernel" if "kernel" in slow[straggler] else "host_code"
    assert [(one.rank, one.cause) for one in job.stragglers] == [(straggler, cause)]
    assert ([rank.rank for rank in job.ranks], job.late_starts, job.left_out) == (list(range(ranks)), (), ())
    assert job.stragglers[0].held_up_ns == pytest.approx(12_000 * delay, rel=0.03)
    waiter = job.ranks[straggler - 1]
    assert waiter.instances_ns / waiter.instances == pytest.approx(1000 * (HOST + KERNEL + TRANSFER + delay), rel=0.03)
    assert waiter.communication_ns / waiter.instances == pytest.approx(1000 * (TRANSFER + delay), rel=0.03)


@pytest.mark.parametrize(("seed", "options"), list(enumerate(COLLECTIVES.values())), ids=list(COLLECTIVES))
def test_the_straggler_is_found_through_any_collective(seed, options):
    ranks, straggler, delay, arguments = planted(seed)
    job = gpuwhy.report_job(write_job("job", ranks, **arguments, **options))
    assert_recovered(job, ranks, straggler, delay, arguments["slow"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("merger", MERGERS.values(), ids=list(MERGERS))
def test_a_merged_file_gives_its_ranks_back(merger, seed):
    ranks, straggler, delay, arguments = planted(seed)
    job = gpuwhy.report_job(merge_job(write_job("job", ranks, **arguments), "merged.json", **merger))
    assert_recovered(job, ranks, straggler, delay, arguments["slow"])
    assert (job.quality, job.world_size) == ((), ranks)


def test_merged_ranks_that_each_say_device_0_have_a_gpu_each():
    folder = write_job("job", 3)
    alone = [gpuwhy.report(gpuwhy.load(file)) for file in folder.iterdir()]
    merged = gpuwhy.report(gpuwhy.load(merge_job(folder, "merged.json", by_time=True)))
    assert merged.devices == ("Simulated GPU",) * 3
    assert merged.gpu_busy_ns == pytest.approx(sum(report.gpu_busy_ns for report in alone), rel=1e-4)


def test_ranks_merged_under_one_pid_are_flagged():
    merged = merge_job(write_job("job", 2), "merged.json", pid=lambda rank, pid: pid)
    assert gpuwhy.load(merged).damage == {"repeated-correlation": 12}


def test_interleaved_ranks_whose_gpus_have_one_pid_are_flagged():
    merged = merge_job(write_job("job", 3), "merged.json", pid=lambda rank, pid: pid and pid + rank, by_time=True)
    assert gpuwhy.load(merged).damage == {"repeated-correlation": 24}


@pytest.mark.parametrize("annotation", ["nccl:send 0->1", "all_to_all_layer"])
def test_sends_and_receives_stay_unmatched_unless_the_library_names_an_all_to_all(annotation):
    folder = write_job("job", 2, numbered=False, name=SEND_RECEIVE, annotation=annotation)
    assert gpuwhy.report_job(folder).matched_by_order == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_late_start_is_told_from_a_straggler_in_the_same_job(seed):
    ranks, straggler, _, arguments = planted(seed)
    late = (straggler + 1) % ranks
    job = gpuwhy.report_job(write_job("job", ranks, late={late: 200_000}, **arguments))
    assert ([one.rank for one in job.stragglers], [one.rank for one in job.late_starts]) == ([straggler], [late])
    assert job.late_starts[0].held_up_ns == pytest.approx(200e6, rel=0.02)


def test_a_late_start_alone_makes_no_straggler():
    job = gpuwhy.report_job(write_job("job", 2, steps=12, late={1: 50_000}))
    text = " ".join(str(job).split())
    assert (job.stragglers, "Rank 1 starts late" in text, "does not recur" in text) == ((), True, True)


def test_a_late_start_is_explained_by_a_range_before_the_first_call():
    job = gpuwhy.report_job(write_job("job", 2, steps=12, late={1: 50_000}))
    (late,) = job.late_starts
    assert (late.cause, late.where) == ("host_code", "range load_batch")
    assert late.cause_ns == pytest.approx(50e6, rel=0.01)
    assert "Counting the start," in " ".join(str(job).split())


def several_gpus():
    written = Written()
    for step in range(6):
        at = 1000 * step + 10
        for device in range(2):
            written.kernel(ALL_REDUCE, at + 6 * device, (at + 20, at + 990), device=device, context=device + 1)
        written.call("cudaDeviceSynchronize", (at + 15, at + 993))
    written.trace().save("job.gpuwhy")
    return "job.gpuwhy"


def waiting_in_two_streams():
    written = Written()
    for step in range(6):
        at = 1000 * step + 10
        for process, arrival in ((1, 20), (2, 900)):
            for stream in (FREE, OTHER_FREE):
                launched = at + arrival - 15 + 6 * (stream - FREE)
                written.kernel(ALL_REDUCE, launched, (at + arrival, at + 990), stream, process=process, device=process)
            written.call("cudaDeviceSynchronize", (at + arrival, at + 993), process=process)
    written.trace().save("job.gpuwhy")
    return "job.gpuwhy"


def test_waiting_in_two_collectives_at_once_counts_once():
    job = gpuwhy.report_job(waiting_in_two_streams())
    assert (job.ranks[0].waiting_ns, job.ranks[1].held_up_ns) == (6 * 880_000, 6 * 880_000)
    assert job.stragglers[0].cause_ns <= job.stragglers[0].held_up_ns


@pytest.mark.parametrize(
    "write",
    [
        several_gpus,
        waiting_in_two_streams,
        lambda: write_job("a job", 2, steps=2, late={1: 90_000}),
        lambda: write_job("job", 3, steps=12, missing={1: range(1, 12)}, slow={1: {"host": 9000}}),
        lambda: merge_job(write_job("job", 2, slow={0: {"host": 9000}}), "merged.json"),
    ],
)
def test_every_share_is_possible_and_every_hint_works(cli, write):
    text = cli("report", "--ranks", write()).stdout
    assert max(map(int, re.findall(r"(\d+)%", text))) <= 100
    hints = re.findall(r"(?m)^(?:Next:)? +gpuwhy (.*)", text)
    assert [cli(*shlex.split(hint)).returncode for hint in hints] == [0, 0]
