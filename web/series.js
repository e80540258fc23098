// A table's rows as series over time. Time is cut into slots at every row's start and end.
import {entry, indices} from "./model.js";

/**
 * @typedef {import("./model.js").Column} Column
 * @typedef {{row: number, start: number, end: number}} Period
 * @typedef {{label: string, order: number, values: Float64Array, total: number}} Series NaN is unknown
 * @typedef {object} Timeline
 * @property {number[]} edges slot i is from edges[i] to edges[i + 1]
 * @property {Series[]} series
 * @property {string} unit
 * @property {boolean} isPerSecond
 * @property {boolean} isOnePeriod
 */

const MOST_SERIES = 8;

/**
 * A level holds until the same process's next row, and only while that process lives.
 * @param {import("./model.js").Report} report @param {Column} pids @param {Period[]} periods
 */
function holdLevels(report, pids, periods) {
  /** @type {Map<unknown, number>} */
  const nextStarts = new Map();
  for (const period of periods.sort((a, b) => b.start - a.start)) {
    const process = report.processAt(pids.numberOr(period.row, -1), period.start, period.end);
    if (!process)
      continue;
    const next = nextStarts.get(process);
    nextStarts.set(process, period.start);
    if (next !== period.start)
      period.end = Math.min(next === undefined ? report.end : next, process.end);
    period.start = Math.min(Math.max(period.start, process.start), period.end);
  }
}

/**
 * A level that is read less often than its neighbours also holds through the rows that lack it.
 * @param {Column} pids @param {Column} column @param {Period[]} periods
 */
function bridgeGaps(pids, column, periods) {
  /** @type {Map<?number, Period>} */
  const lasts = new Map();
  return [...periods].sort((a, b) => a.start - b.start).map(period => {
    const pid = pids.number(period.row), last = lasts.get(pid);
    const isGap = column.number(period.row) === null && last && last.end === period.start;
    const held = isGap ? {...period, row: last.row} : period;
    lasts.set(pid, held);
    return held;
  });
}

/**
 * Each row's series: the largest labels keep their own, and the rest share one.
 * @param {Column} labels @param {Column} values @param {Period[]} periods @param {boolean} isLevel
 */
function groupByLabel(labels, values, periods, isLevel) {
  /** @type {Map<string, {size: number, periods: Period[]}>} */
  const groups = new Map();
  for (const period of periods) {
    const text = labels.text(period.row), isNumber = text !== null && labels.type === "number";
    const group = entry(groups, isNumber ? `${labels.label} ${text}` : text || "(unknown)",
      () => ({size: 0, periods: /** @type {Period[]} */ ([])}));
    group.size += values.numberOr(period.row, 0) * (isLevel ? period.end - period.start : 1);
    group.periods.push(period);
  }
  const sorted = [...groups].sort((a, b) => b[1].size - a[1].size)
    .map(([label, group]) => ({label, periods: group.periods}));
  const rest = sorted.length > MOST_SERIES ? sorted.splice(MOST_SERIES - 1) : [];
  return rest.length ? [...sorted, {label: `${rest.length} others`, periods: rest.flatMap(each => each.periods)}]
    : sorted;
}

/** Adds amounts over ranges of slots, in time that does not grow with their length. */
class RangeSums {
  /** @param {number} slots */
  constructor(slots) {
    this.steps = new Float64Array(slots + 1);
  }

  /** @param {number} from @param {number} to @param {number} amount */
  add(from, to, amount) {
    this.steps[from] += amount;
    this.steps[to] -= amount;
  }

  sums() {
    let sum = 0;
    return this.steps.slice(0, -1).map(step => sum += step);
  }
}

/**
 * @param {Map<number, number>} slotAt @param {Period[]} periods @param {Column} column
 * @param {?Column} weights @param {boolean} isPerSecond
 */
function addUp(slotAt, periods, column, weights, isPerSecond) {
  const sums = indices(4).map(() => new RangeSums(slotAt.size - 1));
  const [amount, weight, known, unknown] = sums;
  let total = 0;
  for (const {row, start, end} of periods) {
    const from = slotAt.get(start) || 0, to = slotAt.get(end) || 0, value = column.number(row);
    (value === null ? unknown : known).add(from, to, 1);
    if (value === null)
      continue;
    const factor = weights ? weights.numberOr(row, 0) : isPerSecond ? 1e9 / (end - start) : 1;
    amount.add(from, to, value * factor);
    weight.add(from, to, factor);
    total += value;
  }
  const [amounts, weightSums, knowns, unknowns] = sums.map(each => each.sums());
  const values = amounts.map((sum, slot) => {
    if (!knowns[slot])
      return weights || unknowns[slot] ? NaN : 0;
    const value = weights ? sum / weightSums[slot] : sum;
    return Math.abs(value) < 1e-7 ? 0 : value; // what rounding has left of earlier slots
  });
  return {values, total};
}

/** @param {import("./page.js").Subject} subject @returns {?Timeline} */
export function makeTimeline({view, table, spec, rows}) {
  const [starts, ends, pids] = table.columnsNamed("start_ns end_ns pid");
  const columns = table.columnsNamed(spec.values), first = columns.find(column => !column.isEmpty);
  let periods = rows.map(row => ({row, start: starts.numberOr(row, 0), end: ends.numberOr(row, 0)}))
    .filter(({start, end}) => end > start);
  const isOnePeriod = !spec.hasEnds && starts.values.every(start => start === starts.values[0]) &&
    ends.values.some(end => end !== null && end >= view.report.end);
  if (spec.isLevel && !spec.hasEnds)
    holdLevels(view.report, pids, periods);
  periods = periods.filter(({start, end}) => end > start);
  if (!first || !periods.length)
    return null;
  const edges = [...new Set(periods.flatMap(({start, end}) => [start, end]))].sort((a, b) => a - b);
  const slotAt = new Map(edges.map((edge, slot) => [edge, slot]));
  const isPerSecond = !spec.isLevel && !spec.weights && ["count", "ns", "bytes"].includes(first.unit);
  const weights = table.columnsNamed(spec.weights);
  /** @param {number} index of the column @param {Period[]} part */
  const sum = (index, part) =>
    addUp(slotAt, spec.isLevel ? bridgeGaps(pids, columns[index], part) : part, columns[index],
      spec.weights ? weights[index] : null, isPerSecond);
  const series = spec.label
    ? groupByLabel(table.column(spec.label), first, periods, spec.isLevel)
      .map((group, order) => ({label: group.label, order, ...sum(columns.indexOf(first), group.periods)}))
    : columns.flatMap((column, order) =>
      column.isEmpty ? [] : [{label: column.label, order, ...sum(order, periods)}]);
  return {edges, series, unit: first.unit, isPerSecond, isOnePeriod};
}

/**
 * The slots within a range, as at most about `most` steps. Narrow neighbours are averaged over their time.
 * @param {Timeline} timeline @param {{start: number, end: number}} range @param {number} most
 * @returns {{start: number, end: number, values: (?number)[]}[]}
 */
export function thin({edges, series}, range, most) {
  const narrowest = (range.end - range.start) / most, steps = [];
  for (let from = 0, to = 1; to < edges.length && edges[from] < range.end; from = to++) {
    if (edges[to] <= range.start)
      continue;
    while (to + 1 < edges.length && edges[to + 1] - edges[from] <= narrowest)
      to++;
    steps.push({start: edges[from], end: edges[to], values: series.map(({values}) => {
      let sum = 0, time = 0;
      for (let slot = from; slot < to; slot++) {
        const length = Number.isFinite(values[slot]) ? edges[slot + 1] - edges[slot] : 0;
        sum += length ? values[slot] * length : 0;
        time += length;
      }
      return time ? sum / time : null;
    })});
  }
  return steps;
}
