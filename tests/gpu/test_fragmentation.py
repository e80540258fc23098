"""The figures behind gpu-fragmentation, the forecasts, and the trace. Layouts are the stand-in's."""

import json

import pytest

from harness.gpu import KIB, MIB, marked, place

pytestmark = pytest.mark.only("standin")
PARTS = ("external_points", "unusable_points", "pattern_points", "sliver_points")


def test_a_checkerboard_has_its_bytes_its_map_and_one_alert(gpu):
    traced = gpu.habit("checkerboard", flags=["--save", "r.gaze"])
    [worst], [pin] = traced.table("gpu_fragmentation"), traced.table("gpu_pins")
    assert (worst["stranded_bytes"], worst["holes"], worst["largest_fit_bytes"]) == (80 * MIB, 160, 512 * KIB)
    assert worst["score"] >= 70 and worst["risk"] in ("high", "critical") and not worst["is_estimate"]
    assert sum(worst[part] for part in PARTS) == pytest.approx(worst["score"])
    assert place(pin) == marked("gpu_habits.c", "checkerboard") and pin["stranded_bytes"] == 80 * MIB
    pieces = [(piece["size_bytes"], piece["free_bytes"]) for piece in traced.table("gpu_layout")]
    assert pieces[:4] == [(512 * KIB, 0), (512 * KIB, 512 * KIB)] * 2
    assert max(row["score"] for row in traced.table("gpu_fragmentation_timeline")) == worst["score"]
    intervals = gpu.memgazer.run("report", "r.gaze", "-I", "--format", "json").stdout.splitlines()
    assert [each["id"] for line in intervals for each in json.loads(line)["findings"]] == [
        "gpu-fragmentation"
    ]


def test_a_pool_is_an_estimate_and_a_packed_one_scores_low(gpu):
    traced = gpu.habit("pool-packed")
    [worst] = traced.table("gpu_fragmentation")
    assert worst["score"] == 0 and worst["is_estimate"]
    assert traced.report["sources"]["gpu_fragmentation.stranded_bytes"]["kind"] == "simulated"


def test_a_leak_is_forecast_to_go_on_and_a_level_to_stay(gpu):
    [leak, _], [level, _] = (gpu.habit(name).table("gpu_forecasts") for name in ("leak", "weights"))
    assert (leak["metric"], leak["method"]) == ("live_bytes", "trend")
    assert leak["low"] <= leak["forecast"] <= leak["high"]
    gain = 40 * 64 * KIB * leak["horizon_ns"] / 1e9
    assert leak["forecast"] - leak["now"] == pytest.approx(gain, rel=0.5)
    assert level["forecast"] == level["now"] == pytest.approx(201 * 64 * KIB, rel=0.01)


@pytest.mark.only("cupti")
def test_the_trace_has_a_track_for_each_stream_and_counters_of_memory(gpu):
    traced = gpu.habit("overlapped-copy", flags=["--save", "r.gaze"])
    events = gpu.memgazer.run("report", "r.gaze", "--format", "trace").json["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event.get("cat") == "gpu_spans"]
    assert sorted((span["ph"], span["name"]) for span in spans) == [("X", "d2h")] * 12 + [("X", "spin")] * 12
    assert len({span["args"]["stream"] for span in spans}) == 2
    assert all(tracks[span["tid"]] == "stream {stream} {kind}".format(**span["args"]) for span in spans)
    levels = [sum(event["args"].values()) for event in events if event["name"] == "GPU memory by site"]
    assert levels == [256 * MIB, 0] and traced.totals["gpu_peak_bytes"] == 256 * MIB
