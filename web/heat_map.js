// A value by time and by offset, in a band for each mapping. Low addresses are at the bottom of a band.
import {AXIS_HEIGHT, Surface} from "./canvas.js";
import {button, element, swatch, themed} from "./dom.js";
import {entry, indices} from "./model.js";
import {bindTime} from "./time_range.js";
import {formatCell, formatPeriod, formatQuantity} from "./units.js";

const SHADES = 6, FIRST_BANDS = 4, TITLE_HEIGHT = 24, LEAST_HEIGHT = 24, MOST_HEIGHT = 130;

/**
 * @typedef {{start: number, end: number, low: number, high: number, value: number}} Cell
 * @typedef {{label: string, pid: ?string, cells: Cell[], low: number, high: number, total: number}} Band
 */

/**
 * The busiest first.
 * @param {import("./page.js").Subject} subject
 */
function readBands({table, spec, rows}) {
  const [starts, ends, offsets, sizes, pids, addresses] =
    table.columnsNamed("start_ns end_ns offset_bytes size_bytes pid mapping_address");
  const [values] = table.columnsNamed(spec.values), labels = table.column(spec.label);
  /** @type {Map<string, Band>} */
  const bands = new Map();
  for (const row of rows.filter(each => values.numberOr(each, 0) > 0)) {
    const label = labels.text(row) || "", pid = pids.text(row), low = offsets.numberOr(row, 0);
    const cell = {start: starts.numberOr(row, 0), end: ends.numberOr(row, 0), low,
      high: low + sizes.numberOr(row, 1), value: values.numberOr(row, 0)};
    const band = entry(bands, `${pid} ${formatCell(addresses, row)} ${label}`,
      () => ({label, pid, cells: /** @type {Cell[]} */ ([]), low, high: low, total: 0}));
    band.cells.push(cell);
    band.low = Math.min(band.low, cell.low);
    band.high = Math.max(band.high, cell.high);
    band.total += cell.value;
  }
  return [...bands.values()].sort((a, b) => b.total - a.total);
}

/** @param {Band[]} bands */
function layOut(bands) {
  let bottom = 0;
  return bands.map(band => {
    const height = Math.round(Math.max(MOST_HEIGHT * Math.sqrt(band.total / bands[0].total), LEAST_HEIGHT));
    bottom += TITLE_HEIGHT + height;
    return {...band, bottom, height, pixelsPerByte: height / (band.high - band.low)};
  });
}

/** @param {import("./page.js").Subject} subject @returns {?import("./page.js").Figure} */
export function heatMap(subject) {
  const {view, table, spec, id} = subject, {range} = view, bands = readBands(subject);
  if (!bands.length)
    return null;
  const [column] = table.columnsNamed(spec.values), state = view.remember(id, {showsAll: false});
  const largest = bands.flatMap(band => band.cells).reduce((most, cell) => Math.max(most, cell.value), 0);
  const shades = indices(SHADES).map(shade => themed(`heat-${shade}`));
  /** @param {number} value */
  const shadeOf = value => shades[Math.ceil(SHADES * Math.log1p(value) / Math.log1p(largest) - 1e-9) - 1];
  /** @param {number} value */
  const describe = value => `${column.label}: ${formatQuantity(value, column.unit)}`;
  /** @type {ReturnType<layOut>} */
  let shown = [];

  const draw = () => {
    shown = layOut(state.showsAll ? bands : bands.slice(0, FIRST_BANDS));
    const {bottom} = shown[shown.length - 1], {width} = surface, pen = surface.begin(bottom + AXIS_HEIGHT);
    surface.drawTimeAxis(range, 0, bottom);
    for (const band of shown) {
      const top = band.bottom - band.height, size = formatQuantity(band.high - band.low, "bytes");
      const facts = `${size} · ${describe(band.total)}${band.pid && width > 500 ? ` · pid ${band.pid}` : ""}`;
      const factsLeft = width - pen.measureText(facts).width;
      pen.clearRect(0, top - TITLE_HEIGHT, width, TITLE_HEIGHT);
      pen.fillStyle = themed("soft");
      pen.fillText(facts, factsLeft, top - 9);
      pen.fillStyle = themed("ink");
      surface.write(band.label.replace(/^\/.*\//, ""), {x: 0, y: top - 9}, factsLeft - 12);
      pen.fillStyle = themed("wash");
      pen.fillRect(0, top, width, band.height);
      for (const cell of band.cells) {
        const [left, right] = [cell.start, cell.end].map(time => Math.round(range.shareAt(time) * width));
        const [high, low] = [cell.high, cell.low].map(at => Math.round((at - band.low) * band.pixelsPerByte));
        pen.fillStyle = shadeOf(cell.value);
        pen.fillRect(left, band.bottom - Math.max(high, 1), Math.max(right - left, 1), Math.max(high - low, 1));
      }
    }
  };
  const surface = new Surface(spec.title, view, draw);
  surface.explain(({x, y}) => {
    const band = shown.find(({bottom}) => y < bottom);
    if (!band)
      return null;
    const time = range.timeAt(x / surface.width), offset = band.low + (band.bottom - y) / band.pixelsPerByte;
    const slack = 1 / band.pixelsPerByte;
    const cell = band.cells.find(({start, end, low, high}) =>
      start <= time && time < end && low - slack <= offset && offset < high + slack);
    return !cell ? [band.label] : [band.label, formatPeriod(cell.start, cell.end),
      `offset ${formatQuantity(cell.low, "bytes")} to ${formatQuantity(cell.high, "bytes")}`,
      describe(cell.value)];
  });
  view.onRange(draw);
  bindTime(surface.element, range, () => ({left: 0, right: surface.width}));
  const more = button(`Show all ${bands.length}`, () => {
    more.hidden = state.showsAll = true;
    draw();
  });
  more.hidden = state.showsAll || bands.length <= FIRST_BANDS;
  const scale = element("span.scale", "few ", ...shades.map(swatch),
    ` ${formatQuantity(largest, column.unit)} in a cell, on a log scale`);
  return {section: "time", isWide: true, remark: "addresses rise upward in each band",
    content: [surface.element, element("div.controls.spread", scale, more)]};
}
