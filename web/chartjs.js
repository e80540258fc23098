// Chart.js in the page's colours, with a legend that works by keyboard.
import {button, element, swatch, themed, withAttributes} from "./dom.js";
import {axisTicks} from "./units.js";

/**
 * @param {import("./page.js").View} view @param {string} name
 * @param {{type: string, data: object, options: object, tooltip: object}} settings
 * @returns {{frame: HTMLElement, chart: ?Chart}}
 */
export function createChart(view, name, {type, data, options, tooltip}) {
  if (typeof Chart === "undefined")
    return {frame: element("p.hint", "This memgazer was built without Chart.js. See the tables."), chart: null};
  Chart.defaults.color = themed("soft");
  Chart.defaults.borderColor = themed("line");
  Chart.defaults.font.family = themed("font");
  const canvas = withAttributes(document.createElement("canvas"), {role: "img", "aria-label": name});
  const frame = element(`div.chart.${type}`, canvas);
  const chart = new Chart(canvas, {type, data, options: {
    animation: false,
    maintainAspectRatio: false,
    plugins: {legend: {display: false}, tooltip: {boxPadding: 4, ...tooltip}},
    ...options,
  }});
  view.onLeave(() => chart.destroy());
  return {frame, chart};
}

/**
 * A linear axis whose ticks are round in the unit's own scale.
 * @param {string} unit @param {number} gap px
 */
export function unitAxis(unit, gap) {
  /** @type {{value: number, label: string}[]} */
  let ticks = [];
  return {
    type: "linear",
    grid: {drawBorder: false, tickLength: 6, tickColor: "transparent"},
    /** @param {{min: number, max: number, axis: string, maxWidth: number, maxHeight: number, ticks: object[]}}
     *    axis */
    afterBuildTicks(axis) {
      ticks = axisTicks(axis.min, axis.max, unit, (axis.axis === "x" ? axis.maxWidth : axis.maxHeight) / gap);
      axis.ticks = ticks.map(({value}) => ({value}));
    },
    ticks: {
      autoSkip: false,
      maxRotation: 0,
      /** @param {number} _ @param {number} index */
      callback: (_, index) => ticks[index] ? ticks[index].label : "",
    },
  };
}

/** @param {Chart} chart @param {{label: string, colour: string}[]} series @param {Set<string>} hidden */
export function legend(chart, series, hidden) {
  return element("div.legend", ...series.map(({label, colour}, index) => {
    const apply = () => {
      chart.data.datasets[index].hidden = hidden.has(label);
      withAttributes(toggle, {"aria-pressed": !hidden.has(label)});
    };
    const toggle = button(element("span", swatch(colour), label), () => {
      if (!hidden.delete(label))
        hidden.add(label);
      apply();
      chart.update();
    });
    apply();
    return toggle;
  }));
}
