// A stack as text, and the source around one of its places.
import {element, fold} from "./dom.js";

/** @typedef {import("./model.js").Place} Place @typedef {import("./model.js").Report} Report */

const LINES_AROUND = 3;

/** @param {string} path */
export const baseName = path => path.slice(path.lastIndexOf("/") + 1);

/** @param {Place} place */
export function placeLabel({name, file, line, module}) {
  const where = file && line ? `${baseName(file)}:${line}` : baseName(module || "");
  const label = element("span.place", element("code", name), " ",
    !name.startsWith(`${where}+`) && element("span.where", where));
  label.title = [file, module].filter(Boolean).join("\n");
  return label;
}

/**
 * The program's own innermost frame, which opens to all.
 * @param {Report} report @param {number} node
 */
export function stackFold({stacks}, node) {
  return fold("details.stack", [placeLabel(stacks.place(stacks.blame(node)))], {isOpen: false}, () =>
    element("ol", ...stacks.placesOf(node).map(place => element(place.isRuntime ? "li.runtime" : "li",
      placeLabel(place)))));
}

/**
 * The innermost of the program's own nodes whose source is here, or else the one to blame.
 * @param {Report} report @param {number} node
 */
export function sourceNode(report, node) {
  const found = !report.sourceFiles.size ? -1 : report.stacks.find(node, place => {
    const file = !place.isRuntime && report.sourceFileOf(place);
    return Boolean(file && (file.omitted || file.lines.has(place.line)));
  });
  return found < 0 ? report.stacks.blame(node) : found;
}

/** @param {Report} report @param {Place} place */
export function sourceLines(report, place) {
  const file = report.sourceFileOf(place);
  if (file && file.omitted)
    return element("p.hint", `No source: ${file.omitted}.`);
  if (!file || !file.lines.has(place.line))
    return null;
  const lines = [];
  for (let line = place.line - LINES_AROUND; line <= place.line + LINES_AROUND; line++) {
    const text = file.lines.get(line);
    if (text !== undefined)
      lines.push(element(line === place.line ? "div.hot" : "div", element("span.number", String(line)),
        text.replace(/\t/g, "    ")));
  }
  return element("pre.source", element("div", ...lines));
}
