"""Reports of recordings with known numbers and hostile names."""

import pytest

from harness.recording import SECOND, Recording

HOSTILE = b"</script><img src=x onerror=alert(1)><!--\"',;=1\n\x1b[31m\xff\xe2\x80\xae{{data}}"
AS_TEXT = "</script><img src=x onerror=alert(1)><!--\"',;=1\\n\\x1b[31m\ufffd\\u202e{{data}}"
PLOTTED = "return Chart.getChart(arguments[0]).data.datasets.map(set => set.data.map(point => point.y))"


@pytest.fixture
def recording(tmp_path):
    made = Recording(tmp_path / "memgazer.gaze", intervals=2)
    yield made
    made.database.close()


def show(page, memgazer):
    memgazer.run("report", "-o", "r.html")
    page.open(memgazer.folder / "r.html")


def plotted(page, title: str) -> list[list]:
    """Each series' value in each step."""
    return [
        points[::2] for points in page.driver.execute_script(PLOTTED, page.find("canvas", page.figure(title)))
    ]


def test_rates_are_weighted_counts_are_per_second_and_memory_is_of_the_living(page, memgazer, recording):
    recording.add("intervals", start_ns=2 * SECOND, end_ns=5 * SECOND // 2)
    busy, brief = recording.process(10), recording.process(11, end_ns=SECOND // 2)
    recording.count(busy, 1, l1d_loads=900, l1d_load_misses=90, minor_faults=5)
    recording.count(brief, 1, l1d_loads=100, l1d_load_misses=100, minor_faults=2)
    recording.count(busy, 3, l1d_loads=100, l1d_load_misses=50, minor_faults=5)
    recording.add("memory", interval_id=1, process_id=1, anonymous_bytes=1000)
    recording.add("memory", interval_id=1, process_id=2, anonymous_bytes=30)
    show(page, memgazer)
    assert page.texts("#charts .value") == ["21.8%"]
    page.driver.execute_script("document.querySelector('#charts').remove()")
    assert plotted(page, "Miss rates") == [[pytest.approx(0.19), None, pytest.approx(0.5)]]
    assert plotted(page, "Faults by kind") == [[7, 0, 10]]
    assert plotted(page, "Resident and swapped memory") == [[1030, 1000]]


def test_hostile_names_stay_text(page, memgazer, recording):
    recording.add("facts", key="run.target", value=HOSTILE)
    recording.add("facts", key=b"machine." + HOSTILE, value=HOSTILE)
    recording.add("facts", key="faults.each", value=0)
    recording.add("notes", text=HOSTILE)
    module = recording.add("modules", path=HOSTILE)
    place = recording.add("places", module_id=module, address=1)
    recording.add("frames", place_id=place, depth=0, function=HOSTILE, file=HOSTILE, line=1)
    recording.add(
        "source_lines",
        file_id=recording.add("source_files", module_id=module, path=HOSTILE),
        line=1,
        text=HOSTILE,
    )
    stack = recording.add("stacks", place_id=place, is_cut=1)
    sums = {"is_major": 0, "count": 1, "jumps": 0, "total_ns": 1, "max_ns": 1}
    for interval, name in enumerate((HOSTILE, "__proto__"), 1):
        thread = recording.process(interval, name)
        recording.count(thread, interval, cpu_ns=1000)
        recording.add(
            "fault_counts", interval_id=interval, thread_id=thread, stack_id=stack, cause=HOSTILE, **sums
        )
    show(page, memgazer)
    page.open_folds()
    for selector in (
        ".notes p",
        ".facts dd",
        ".legend button",
        ".bars .name",
        ".spot code",
        "td",
        ".stack code",
    ):
        assert AS_TEXT in page.texts(selector), selector
    assert page.texts(".hot") == [f"1{AS_TEXT}"]
    assert "</script><img" in page.driver.title
    assert page.texts("img") == []


def test_an_empty_recording_gives_a_page_and_a_cut_file_says_so(page, memgazer, recording):
    show(page, memgazer)
    assert page.texts("h1") == ["a recording, 2.00 s"]
    whole = (memgazer.folder / "r.html").read_text()
    assert "Permission is hereby granted" in whole and "Chart.js Contributors" in whole
    (memgazer.folder / "cut.html").write_text(whole[:-200])
    page.driver.get((memgazer.folder / "cut.html").as_uri())
    page.driver.implicitly_wait(10)
    assert page.driver.find_element("xpath", "//p[contains(., 'cut short')]")
    page.driver.implicitly_wait(0)
