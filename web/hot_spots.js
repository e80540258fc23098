// The source lines that most of a table's weight is due to.
import {element, fold, meter} from "./dom.js";
import {entry} from "./model.js";
import {placeLabel, sourceLines, sourceNode} from "./stack_list.js";
import {formatQuantity} from "./units.js";

const MOST_SPOTS = 8, OPEN_SPOTS = 2, LEAST_SHARE = 0.005;

/** @param {import("./page.js").Subject} subject @param {import("./model.js").Column} column */
export function hotSpots({view, table, rows, id}, column) {
  const {report} = view, stacks = table.column("stack");
  /** @type {Map<import("./model.js").Place, {weight: number}>} */
  const byPlace = new Map();
  let total = 0, opened = 0;
  for (const row of rows) {
    const node = stacks.numberOr(row, -1), weight = column.numberOr(row, 0);
    total += weight;
    if (node >= 0)
      entry(byPlace, report.stacks.place(sourceNode(report, node)), () => ({weight: 0})).weight += weight;
  }
  const spots = [...byPlace].sort((a, b) => b[1].weight - a[1].weight).slice(0, MOST_SPOTS)
    .filter(([, {weight}], index) => weight > 0 && (!index || weight >= total * LEAST_SHARE));
  return element("div.spots", spots.length > 0 && element("h4", `Hot spots, by ${column.label}`),
    ...spots.map(([place, {weight}]) => {
      const summary = element("span.spot", element("span.value", formatQuantity(weight / total, "share")),
        meter(weight / total), placeLabel(place), element("span.value", formatQuantity(weight, column.unit)));
      const lines = sourceLines(report, place);
      if (!lines)
        return element("div.sourceless", summary);
      const state = view.remember(`${id} ${place.file}:${place.line}`, {isOpen: opened++ < OPEN_SPOTS});
      return fold("details", [summary], state, () => lines);
    }));
}
