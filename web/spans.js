// Rows as spans of time, such as the lives of processes. Lanes get thinner as more are in view.
import {AXIS_HEIGHT, Surface} from "./canvas.js";
import {rankedColours, seriesColour, themed} from "./dom.js";
import {entry} from "./model.js";
import {bindTime} from "./time_range.js";
import {formatCell, formatPeriod, formatQuantity} from "./units.js";

const LANE_HEIGHT = 22, LEAST_LABELLED_HEIGHT = 13, MOST_HEIGHT = 330;

/** @param {import("./page.js").Subject} subject @param {number[]} rows */
function readSpans({view, table, spec}, rows) {
  const {report} = view, labels = table.column(spec.label);
  const [starts, ends, pids, names] = table.columnsNamed("start_ns end_ns pid name");
  /** @type {Map<?string, string>} */
  const colours = new Map();
  const hasProcesses = rows.some(row => pids.number(row) !== pids.number(rows[0]));
  /** @param {number} row */
  const laneOf = row => `${hasProcesses ? `${pids.text(row)}: ` : ""}${formatCell(labels, row)}`;
  return rows.filter(row => starts.number(row) !== null).map(row => {
    const name = names.text(row), label = [name, !spec.label && pids.text(row)].filter(Boolean).join(" ");
    return {row, label, lane: spec.label ? laneOf(row) : row,
      colour: entry(colours, name, () => seriesColour(colours.size)),
      start: starts.numberOr(row, 0), end: ends.numberOr(row, report.end), isOpen: ends.number(row) === null};
  }).sort((a, b) => a.start - b.start);
}

/**
 * Where spans share lanes, only their colours tell them apart. It gives a legend.
 * @param {ReturnType<readSpans>} spans
 */
function colourByName(spans) {
  const {colours, legend} = rankedColours(spans.map(({label, start, end}) => [label, end - start]));
  for (const span of spans)
    span.colour = colours.get(span.label) || span.colour;
  return legend;
}

/** @param {import("./page.js").Subject} subject @returns {?import("./page.js").Figure} */
export function spanChart(subject) {
  const {view, table, spec} = subject, {range, report} = view, picksProcess = table === report.processTable;
  const spans = readSpans(subject, picksProcess ? table.rowsOf(null) : subject.rows);
  if (spans.length < (spec.label ? 1 : 2))
    return null;
  /** @type {(typeof spans)[]} */
  let lanes = [];
  let laneHeight = 0, left = 0;
  const height = Math.min(new Set(spans.map(span => span.lane)).size * LANE_HEIGHT, MOST_HEIGHT);
  /** @param {number} time */
  const xAt = time => left + Math.max(0, range.shareAt(time)) * (surface.width - left);

  const draw = () => {
    const byLane = new Map();
    for (const span of spans.filter(({start, end}) => start <= range.end && end >= range.start))
      entry(byLane, span.lane, () => []).push(span);
    lanes = [...byLane.values()];
    if (spec.label)
      lanes.sort(([a], [b]) => String(a.lane).localeCompare(String(b.lane), "en", {numeric: true}));
    laneHeight = Math.min(height / lanes.length, LANE_HEIGHT);
    const isLabelled = laneHeight >= LEAST_LABELLED_HEIGHT, gap = laneHeight > 4 ? laneHeight / 6 : 0;
    left = isLabelled ? Math.min(150, surface.width / 3) : 0;
    const pen = surface.begin(height + AXIS_HEIGHT), ink = themed("ink");
    surface.drawTimeAxis(range, left, height);
    lanes.forEach((lane, index) => {
      const [first] = lane, y = index * laneHeight;
      pen.globalAlpha = picksProcess && view.process && view.process.row !== first.row ? 0.3 : 1;
      pen.fillStyle = ink;
      if (isLabelled)
        surface.write(spec.label ? String(first.lane) : first.label, {x: 0, y: y + laneHeight / 2}, left - 8);
      for (const {start, end, colour} of lane) {
        pen.fillStyle = colour;
        pen.fillRect(xAt(start), y + gap, Math.max(xAt(end) - xAt(start), 2), Math.max(laneHeight - 2 * gap, 1));
      }
    });
  };
  const surface = new Surface(spec.title, view, draw);

  /** @param {import("./canvas.js").Point} at */
  const spanAt = ({x, y}) => {
    const lane = lanes[Math.floor(y / laneHeight)] || [];
    return !spec.label ? lane[0] : lane.find(({start, end}) => xAt(start) - 2 <= x && x <= xAt(end) + 2);
  };
  const values = table.columnsNamed(spec.values).filter(column => !column.isEmpty);
  surface.explain(at => {
    const span = spanAt(at);
    return !span ? null : [span.label || String(span.lane), formatPeriod(span.start, span.end),
      span.isOpen ? "had not ended" : `lasted ${formatQuantity(span.end - span.start, "ns")}`,
      ...values.filter(column => column.number(span.row) !== null)
        .map(column => `${column.label}: ${formatCell(column, span.row)}`)];
  });
  surface.canvas.addEventListener("click", event => {
    const span = spanAt({x: event.offsetX, y: event.offsetY});
    if (span && picksProcess)
      view.selectProcess(report.processes.find(process => process.row === span.row) || null);
  });
  view.onRange(draw);
  bindTime(surface.element, range, () => ({left, right: surface.width}));
  return {section: "time", isWide: true, remark: picksProcess ? "click one to select it" : "",
    content: [surface.element, spec.label && colourByName(spans)]};
}
