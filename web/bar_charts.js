// Bars by name, histograms, and the bars and radar of a comparison.
import {createChart, legend, unitAxis} from "./chartjs.js";
import {element, meter, seriesColour, swatch, themed} from "./dom.js";
import {entry} from "./model.js";
import {formatCell, formatQuantity, printable} from "./units.js";

/**
 * @typedef {import("./page.js").Subject} Subject
 * @typedef {import("./page.js").Figure} Figure
 * @typedef {{label: string, value: ?number, unit: string, colour: string, share?: number, remark?: ?Node}} Bar
 */

const MOST_GROUPS = 12;

/**
 * Bars without a share are scaled to the longest, or to 100%. One without a label goes with the last.
 * @param {Bar[]} bars
 */
export function barList(bars) {
  const longest = Math.max(...bars.map(({value, unit}) => Math.max(value || 0, unit === "share" ? 1 : 0)));
  return element("div.bars", ...bars.map(({label, value, unit, colour, share, remark}) =>
    element(label ? "div.first" : "div", element("span.name", label),
      meter(share === undefined ? (value || 0) / longest || 0 : share, colour),
      element("span.value", formatQuantity(Number.isNaN(value) ? null : value, unit), remark))));
}

/**
 * The names of the two sides that a row compares. "Before" is side 1.
 * @param {Subject} subject @param {number} row
 */
export function sideNames({table, spec}, row) {
  const [before, after] = table.columnsNamed(spec.values), against = table.column(spec.against).text(row);
  return [against === null ? before.label : `1: ${against}`, table.textsAt(spec.group, row).join(": ") || after.label];
}

/** @param {string[]} labels */
function key(labels) {
  return labels.length < 2 ? null : element("div.legend",
    ...labels.map((label, index) => element("span", swatch(seriesColour(index)), label)));
}

/** @param {Subject} subject @param {import("./model.js").Column[]} columns @returns {Figure} */
function histogram({view, table, spec, rows}, columns) {
  const labels = table.column(spec.label), {unit} = columns[0];
  const datasets = columns.map((column, index) => ({label: column.label, backgroundColor: seriesColour(index),
    data: rows.map(row => column.number(row)), categoryPercentage: 0.95}));
  /** @param {{raw: number, datasetIndex: number}} item */
  const label = item => `${columns[item.datasetIndex].label}: ${formatQuantity(item.raw, unit)}`;
  /** @param {{label: string}[]} items */
  const title = items => `${labels.label} ${items[0].label}`;
  const {frame} = createChart(view, spec.title, {
    type: "bar",
    data: {labels: rows.map(row => formatCell(labels, row)), datasets},
    tooltip: {callbacks: {label, title}},
    options: {interaction: {mode: "index", intersect: false},
      scales: {x: {grid: {display: false}, ticks: {maxRotation: 0, autoSkipPadding: 12}}, y: unitAxis(unit, 36)}},
  });
  return {section: "charts", content: [frame, key(columns.map(column => column.label))]};
}

/** @param {Subject} subject @returns {?Figure} */
export function barChart(subject) {
  const {table, spec, rows} = subject, labels = table.column(spec.label);
  const named = table.columnsNamed(spec.values);
  const columns = named.filter(column => rows.some(row => column.number(row) !== null));
  if (!columns.length)
    return null;
  const {unit} = columns[0];
  if (!spec.label) {
    return {section: "charts", content: [barList(columns.map(column => ({label: column.label, unit,
      value: column.number(rows[0]), colour: seriesColour(named.indexOf(column))})))]};
  }
  if (labels.type === "number" && labels.unit !== "none")
    return histogram(subject, columns);
  /** @type {Map<string, (?number)[]>} */
  const sums = new Map();
  for (const row of rows) {
    const values = entry(sums, formatCell(labels, row), () => columns.map(() => /** @type {?number} */ (null)));
    columns.forEach((column, index) => {
      if (column.number(row) !== null)
        values[index] = (values[index] || 0) + column.numberOr(row, 0);
    });
  }
  const groups = [...sums], isCut = groups.length > MOST_GROUPS;
  if (isCut)
    groups.sort((a, b) => (b[1][0] || 0) - (a[1][0] || 0)).length = MOST_GROUPS;
  const bars = groups.flatMap(([label, values]) =>
    values.map((value, index) => ({label: index ? "" : label, value, unit, colour: seriesColour(index)})));
  return {section: "charts", remark: isCut ? `the largest ${MOST_GROUPS} of ${sums.size}` : "",
    content: [barList(bars), key(columns.map(column => column.label))]};
}

/**
 * For each label, the row and value of each side, of which the first is "before".
 * @param {Subject} subject
 */
function readSides(subject) {
  const {table, spec, rows} = subject, [before, after] = table.columnsNamed(spec.values);
  const labels = table.column(spec.label);
  /** @param {number} row */
  const sideOf = row => sideNames(subject, row)[1];
  const sides = [...new Set(rows.map(sideOf))];
  /** @type {Map<string, {label: string, unit: string, values: (?number)[], rows: number[]}>} */
  const byLabel = new Map();
  for (const row of rows.filter(each => before.number(each) || after.number(each))) {
    const label = formatCell(labels, row), side = sides.indexOf(sideOf(row)) + 1;
    const found = entry(byLabel, label, () => ({label, unit: table.unitAt(before, row),
      values: [before.number(row), ...sides.map(() => null)], rows: /** @type {number[]} */ ([])}));
    found.values[side] = after.number(row);
    found.rows[side] = row;
  }
  const metrics = [...byLabel.values()].map(metric => {
    const largest = Math.max(...metric.values.map(value => value || 0));
    return {...metric, shares: metric.values.map(value => value === null ? null : value / largest)};
  });
  return {sides: [rows.length ? sideNames(subject, rows[0])[0] : "", ...sides], metrics};
}

/**
 * The change, with the verdict and the interval if the table has them.
 * @param {import("./model.js").Table} table @param {number|undefined} row
 */
function changeMark(table, row) {
  const [changes, lows, highs, verdicts] = table.columnsNamed("change low high verdict");
  if (row === undefined || changes.number(row) === null)
    return null;
  const verdict = verdicts.text(row), isClear = verdict === "better" || verdict === "worse";
  const mark = element(isClear ? `span.mark.${verdict}` : "span.mark",
    formatCell(changes, row), verdict && `${isClear ? "" : ":"} ${verdict}`);
  if (lows.number(row) !== null)
    mark.title = `95% interval: from ${formatCell(lows, row)}${
      highs.number(row) === null ? "" : ` to ${formatCell(highs, row)}`}`;
  return mark;
}

/** @param {Subject} subject @returns {?Figure} */
export function pairChart(subject) {
  const {sides, metrics} = readSides(subject);
  const bars = metrics.flatMap(({label, unit, values, shares, rows}) => values.map((value, side) => ({
    label: side ? "" : label, value, unit, colour: seriesColour(side), share: shares[side] || 0,
    remark: changeMark(subject.table, rows[side])})));
  return bars.length ? {section: "charts", content: [key(sides), barList(bars)]} : null;
}

/** @param {Subject} subject @returns {?Figure} */
export function radarChart(subject) {
  const {view, spec, id} = subject, {sides, metrics} = readSides(subject);
  if (metrics.length < 3)
    return null;
  const series = sides.map((label, side) => ({label, colour: seriesColour(side)}));
  const datasets = series.map(({colour}, side) => ({data: metrics.map(({shares}) => shares[side]),
    borderColor: colour, backgroundColor: `${colour}26`, pointBackgroundColor: colour, borderWidth: 2}));
  /** @param {{dataIndex: number, datasetIndex: number}} item */
  const label = ({dataIndex, datasetIndex}) => `${printable(sides[datasetIndex])}: ${
    formatQuantity(metrics[dataIndex].values[datasetIndex], metrics[dataIndex].unit)}`;
  const r = {min: 0, max: 1, ticks: {display: false, stepSize: 0.25}, angleLines: {color: themed("line")}};
  const {frame, chart} = createChart(view, spec.title, {type: "radar", tooltip: {callbacks: {label}},
    data: {labels: metrics.map(metric => metric.label), datasets}, options: {scales: {r}}});
  const content = [frame, chart && legend(chart, series, view.remember(id, new Set()))];
  if (chart)
    chart.update();
  return {section: "charts", remark: "each as a share of its largest", content};
}
