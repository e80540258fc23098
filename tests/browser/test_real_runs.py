"""Reports of real runs, used as a reader would. Expected numbers come from the JSON of the same recording."""

import pytest

from harness import ROOT, Memgazer, program

keys = pytest.importorskip("selenium.webdriver").Keys
ActionChains = pytest.importorskip("selenium.webdriver").ActionChains

FLAME, SITES = "[data-flame=fault_sites]", "[data-table=fault_sites]"


@pytest.fixture(scope="module")
def orders(build, tmp_path_factory):
    memgazer = Memgazer(build, tmp_path_factory.mktemp("orders"))
    memgazer.run(
        "faults", "--pages", "-I", "100ms", "--save", "r.gaze", "-o", "r.html", "--", program("orders")
    )
    return memgazer.folder / "r.html", memgazer.json("report", "r.gaze")


def number(text: str) -> int:
    return int(text.replace(",", ""))


def share_under(report, function: str) -> str:
    sites = report["tables"]["fault_sites"]
    under = sum(site["count"] for site in sites if any(f["function"] == function for f in site["stack"]))
    return f"({under / sum(site['count'] for site in sites):.1%})"


@pytest.mark.needs_bpf
class TestFaults:
    def test_it_opens_with_findings_totals_and_the_hot_line(self, page, orders):
        page.open(orders[0])
        assert orders[1]["findings"][0]["text"] in page.texts(".finding")[0]
        assert (
            number(page.texts(".tile[data-name=minor_faults] .number")[0])
            == orders[1]["totals"]["minor_faults"]
        )
        assert page.texts(".tile[data-name=minor_faults] .mark") == ["measured"]
        titles = {
            "Faults by kind",
            "Pages allocated and freed",
            "Process lifetimes",
            "Faults by address and time",
        }
        assert titles <= set(page.texts("#time h3"))
        source = (ROOT / "tests/programs/orders.c").read_text().splitlines()
        copy = next(f"{index + 1}{line}" for index, line in enumerate(source) if "memcpy(" in line)
        assert page.texts(".spots .hot")[0] == copy

    def test_time_zooms_and_pans_in_all_charts_and_a_series_can_be_hidden(self, page, orders):
        page.open(orders[0])
        chart, heat = page.figure("Faults by kind"), page.figure("Faults by address and time")
        whole = page.texts(".period"), page.picture(heat), page.picture(chart)
        ActionChains(page.driver).drag_and_drop_by_offset(page.find("canvas", chart), 120, 0).perform()
        zoomed = page.texts(".period"), page.picture(heat), page.picture(chart)
        assert all(now != before for now, before in zip(zoomed, whole, strict=True))
        page.find(".timed", heat).send_keys(keys.LEFT)
        assert page.texts(".period") != zoomed[0]
        page.find("[aria-label='Show the whole run']").click()
        assert (page.texts(".period"), page.picture(heat)) == whole[:2]
        shown = page.picture(chart)
        page.find(".legend button", chart).click()
        assert page.picture(chart) != shown

    def test_hovering_tells_the_values_under_the_pointer(self, page, orders):
        page.open(orders[0])
        canvas = page.find("canvas", page.figure("Faults by kind"))
        ActionChains(page.driver).move_to_element(canvas).pause(0.2).perform()
        lines = "return Chart.getChart(arguments[0]).tooltip.body.map(item => item.lines[0].split(':')[0])"
        assert page.driver.execute_script(lines, canvas) == ["minor faults", "major faults"]
        ActionChains(page.driver).move_to_element(page.find(f"{FLAME} canvas")).perform()
        assert "faults: " in page.texts(".tooltip")[0]

    def test_the_flame_graph_searches_and_zooms_by_keyboard_and_mouse(self, page, orders):
        page.open(orders[0])
        page.find(f"{FLAME} input").send_keys("APPLY_disc")
        assert page.texts(f"{FLAME} .matches")[0].endswith(share_under(orders[1], "apply_discounts"))
        canvas = page.find(f"{FLAME} canvas")
        for _ in range(8):
            canvas.send_keys(keys.DOWN)
            if page.texts(f"{FLAME} .status")[0].startswith("run_worker"):
                break
        assert share_under(orders[1], "run_worker") in page.texts(f"{FLAME} .status")[0]
        whole = page.picture(page.find(FLAME))
        canvas.send_keys(keys.ENTER)
        assert page.picture(page.find(FLAME)) != whole
        top_row = 10 - canvas.size["height"] // 2
        ActionChains(page.driver).move_to_element_with_offset(canvas, 0, top_row).click().perform()
        assert page.texts(f"{FLAME} .status")[0].startswith("all")
        page.find(f"{FLAME} select").send_keys("time")
        assert page.texts(f"{FLAME} h4") == ["Hot spots, by time"]

    def test_tables_sort_and_filter(self, page, orders):
        page.open(orders[0])
        sites = orders[1]["tables"]["fault_sites"]
        for is_descending in (True, False):
            page.find(f"{SITES} th[data-name=count] button").click()
            expected = sorted((site["count"] for site in sites), reverse=is_descending)[:10]
            assert list(map(number, page.column("fault_sites", "count"))) == expected
        page.find(f"{SITES} input").send_keys("copy_on_write apply_discounts")
        expected = [
            site["count"]
            for site in sites
            if site["cause"] == "copy_on_write"
            and any(f["function"] == "apply_discounts" for f in site["stack"])
        ]
        assert expected and list(map(number, page.column("fault_sites", "count"))) == sorted(expected)

    def test_selecting_a_process_filters_the_page(self, page, orders):
        page.open(orders[0])
        worker = max(orders[1]["tables"]["processes"], key=lambda process: process["start_ns"])
        page.driver.find_element("xpath", f"//option[. = 'orders {worker['pid']}']").click()
        page.settle()
        assert number(page.texts(".tile[data-name=minor_faults] .number")[0]) == worker["minor_faults"]
        assert set(page.column("fault_mappings", "pid")) == {str(worker["pid"])}
        assert page.texts("[data-table=fault_causes] .scope") == ["all processes"]
        assert "build_index" not in "".join(page.texts(".spot"))

    def test_it_fits_a_phone_and_follows_the_theme(self, page, orders):
        page.open(orders[0], width=360, theme="dark")
        page.open_folds()
        assert page.width() <= 360
        assert page.texts(f"{SITES} th button")[:2] == ["faults", "stack"]
        dark = page.find("body").value_of_css_property("background-color")
        page.find("#theme").send_keys(keys.ENTER)
        page.settle()
        light = page.find("body").value_of_css_property("background-color")
        assert int(dark[5:].split(",")[0]) < 64 < 192 < int(light[5:].split(",")[0])


@pytest.mark.needs_valgrind
def test_a_run_of_one_interval_gets_bars_and_no_time_axis(page, memgazer):
    memgazer.run("stat", "--simulate", "-I", "1m", "--save", "r.gaze", "-o", "r.html", "--", "true")
    page.open(memgazer.folder / "r.html")
    assert page.texts("#charts h3") == ["Miss rates", "Misses by level"]
    assert set(page.texts("#charts .mark")) == {"simulated"}
    rate = memgazer.json("report", "r.gaze")["totals"]["l1d_miss_rate"]
    assert float(page.texts(".bars .value")[0].removesuffix("%")) == pytest.approx(100 * rate, abs=0.051)
    assert not page.find("#time").is_displayed()
    assert "CPU time" in page.texts(".caveats")[0]


@pytest.mark.needs_root
@pytest.mark.needs_tool("perf")
def test_perf_and_memgazer_get_paired_bars(page, memgazer):
    memgazer.run("compare", "--with-perf", "-r", "2", "-o", "r.html", f"{program('fault_rounds')} 1000 10")
    page.open(memgazer.folder / "r.html")
    assert page.texts(".legend:has(+ .bars) > span") == ["1: perf stat", "2: memgazer"]
    first = page.texts(".bars .name").index("minor faults")
    assert [number(text[:6]) for text in page.texts(".bars .value")[first : first + 2]] == pytest.approx(
        [10_050, 10_050], abs=50
    )


@pytest.mark.parametrize("command", [["doctor"], ["demo", "--size", "1M"], ["stat", "-r", "2", "--", "true"]])
def test_other_commands_get_a_page_with_the_tables_of_their_json(page, memgazer, command):
    memgazer.run(command[0], "-o", "r.html", *command[1:])
    page.open(memgazer.folder / "r.html")
    page.open_folds()
    tables = [name for name, rows in memgazer.json(*command)["tables"].items() if rows]
    assert tables and all(page.texts(f"[data-table={name}] td") for name in tables)
