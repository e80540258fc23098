// Making elements. A string is only ever added as text.
import {printable} from "./units.js";

/** @typedef {Node|string|null|undefined|false} Child */

/** @param {string} selector such as "p.note.small" @param {...Child} children */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children)
    if (child)
      made.append(typeof child === "string" ? printable(child) : child);
  return made;
}

/**
 * @template {HTMLElement} T
 * @param {T} target @param {Record<string, string|number|boolean>} attributes
 */
export function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes))
    target.setAttribute(name, String(value));
  return target;
}

/** @param {Child} content @param {() => void} act @param {string} [name] if the content is no words */
export function button(content, act, name) {
  const made = element("button", content);
  made.addEventListener("click", act);
  return withAttributes(made, name ? {"aria-label": name, title: name} : {});
}

/** @param {string} name @param {string[]} options @param {number} chosen @param {(index: number) => void} act */
export function chooser(name, options, chosen, act) {
  const select = withAttributes(document.createElement("select"), {"aria-label": name});
  for (const option of options)
    select.append(element("option", option));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => act(select.selectedIndex));
  return select;
}

/** @param {string} name @param {string} text @param {(text: string) => void} act */
export function searchBox(name, text, act) {
  const input = withAttributes(document.createElement("input"),
    {type: "search", "aria-label": name, placeholder: name, spellcheck: false});
  input.value = text;
  input.addEventListener("input", () => act(input.value));
  return input;
}

/**
 * A fold whose content is made when it is first opened.
 * @param {string} selector @param {Child[]} summary @param {{isOpen: boolean}} state @param {() => Node} make
 */
export function fold(selector, summary, state, make) {
  const details = /** @type {HTMLDetailsElement} */ (element(selector, element("summary", ...summary)));
  const fill = () => {
    state.isOpen = details.open;
    if (details.open && details.children.length === 1)
      details.append(make());
  };
  details.open = state.isOpen;
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

/**
 * The present value of one of page.css's variables.
 * @param {string} name
 */
export const themed = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const SERIES_COLOURS = 8;

/** @param {number} index */
export const seriesColour = index => themed(`series-${index % SERIES_COLOURS}`);

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span.swatch");
  made.style.background = colour;
  return made;
}

/**
 * A colour for each label, and their legend. Those with the least in all share the last colour.
 * @param {[string, number][]} amounts
 */
export function rankedColours(amounts) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const [label, amount] of amounts)
    sums.set(label, (sums.get(label) || 0) + amount);
  const labels = [...sums].sort((a, b) => b[1] - a[1]).map(([label]) => label), last = SERIES_COLOURS - 1;
  const named = labels.length > SERIES_COLOURS ? [...labels.slice(0, last), `${labels.length - last} others`] : labels;
  const colours = named.map((_, rank) => seriesColour(rank));
  return {colours: new Map(labels.map((label, rank) => [label, colours[Math.min(rank, last)]])),
    legend: element("div.legend.ranked", ...named.map((label, rank) =>
      withAttributes(element("span", swatch(colours[rank]), label), {title: printable(label)})))};
}

/** @param {number} share of the full width @param {string} [colour] */
export function meter(share, colour) {
  const bar = element("span");
  bar.style.width = `${Math.min(Math.max(share, 0), 1) * 100}%`;
  bar.style.minWidth = share > 0 ? "2px" : "0";
  bar.style.background = colour || "";
  return element("span.meter", bar);
}

/** @param {import("./model.js").Source|undefined} source */
export function sourceMark(source) {
  if (!source)
    return null;
  const share = source.counted_share === undefined ? "" : ` ${Math.floor(source.counted_share * 100)}%`;
  const mark = element(`span.mark.${source.kind}`, source.kind + share);
  mark.title = [source.event, source.note, source.reason].filter(Boolean).join("; ");
  return mark;
}
