// Backed memory end to end, in lines like text: blocks in their site's colour, and holes between them.
import {Surface} from "./canvas.js";
import {element, rankedColours, swatch, themed} from "./dom.js";
import {entry} from "./model.js";
import {formatCell, formatQuantity} from "./units.js";

const TITLE_HEIGHT = 24, LINE_HEIGHT = 22, LINE_GAP = 3, MOST_LINES = 12, PIECE_WIDTH = 7;

/**
 * @typedef {{row: number, offset: number, size: number, free: number, label: string}} Piece
 * @typedef {{title: string, pieces: Piece[], size: number, free: number}} Arena
 */

/** @param {number} value */
const bytes = value => formatQuantity(value, "bytes");

/** @param {import("./page.js").Subject} subject */
function readArenas({table, spec, rows}) {
  const [sizes, frees] = table.columnsNamed(spec.values), labels = table.column(spec.label);
  const naming = table.columnsNamed(`${spec.group} time_ns`);
  /** @type {Map<string, Arena>} */
  const arenas = new Map();
  for (const row of rows.filter(each => sizes.numberOr(each, 0) > 0)) {
    const title = naming.filter(column => column.number(row) !== null)
      .map(column => `${column.label} ${formatCell(column, row)}`).join(", ");
    const arena = entry(arenas, title, () => ({title, pieces: /** @type {Piece[]} */ ([]), size: 0, free: 0}));
    const size = sizes.numberOr(row, 0), free = frees.numberOr(row, 0);
    arena.pieces.push({row, offset: arena.size, size, free, label: labels.text(row) || "(unknown)"});
    arena.size += size;
    arena.free += free;
  }
  return [...arenas.values()];
}

/** @param {Arena[]} arenas @param {number} width */
function layOut(arenas, width) {
  let bottom = 0;
  return arenas.map(arena => {
    const lines = Math.min(2 ** Math.ceil(Math.log2(Math.ceil(arena.pieces.length * PIECE_WIDTH / width))), MOST_LINES);
    const top = bottom + TITLE_HEIGHT;
    bottom = top + lines * LINE_HEIGHT;
    return {...arena, top, bottom, pixelsPerByte: lines * width / arena.size};
  });
}

/**
 * A piece that is partly free is filled that much less, from the bottom.
 * @param {Surface} surface @param {ReturnType<layOut>[0]} arena @param {Piece} piece @param {string} colour
 */
function drawPiece({pen, width}, arena, {offset, size, free}, colour) {
  const [from, to] = [offset, offset + size].map(at => Math.round(at * arena.pixelsPerByte));
  const full = LINE_HEIGHT - LINE_GAP, height = Math.ceil(full * (1 - free / size));
  const length = Math.max(to - from - (to - from >= 2 * PIECE_WIDTH ? 1 : 0), 1);
  pen.fillStyle = colour;
  for (let line = Math.floor(from / width); line * width < from + length; line++)
    pen.fillRect(from - line * width, arena.top + line * LINE_HEIGHT + full - height, length, height);
}

/** @param {import("./page.js").Subject} subject @returns {?import("./page.js").Figure} */
export function blockMap(subject) {
  const {view, table, spec} = subject, arenas = readArenas(subject);
  if (!arenas.length)
    return null;
  const {colours, legend} = rankedColours(arenas.flatMap(arena => arena.pieces)
    .filter(({size, free}) => size > free).map(({label, size, free}) => [label, size - free]));
  const holeColour = themed("line");
  legend.prepend(element("span", swatch(holeColour), "hole"));
  /** @type {ReturnType<layOut>} */
  let shown = [];
  const surface = new Surface(spec.title, view, () => {
    shown = layOut(arenas, surface.width);
    const pen = surface.begin(shown[shown.length - 1].bottom);
    for (const arena of shown) {
      pen.fillStyle = themed("ink");
      surface.write(`${bytes(arena.free)} free of ${bytes(arena.size)} · ${arena.title}`,
        {x: 0, y: arena.top - 10}, surface.width);
      pen.fillStyle = holeColour;
      for (let y = arena.top; y < arena.bottom; y += LINE_HEIGHT)
        pen.fillRect(0, y, surface.width, LINE_HEIGHT - LINE_GAP);
      for (const piece of arena.pieces)
        drawPiece(surface, arena, piece, colours.get(piece.label) || holeColour);
    }
  });
  surface.explain(({x, y}) => {
    const arena = shown.find(({top, bottom}) => top <= y && y < bottom);
    const at = arena ? (Math.floor((y - arena.top) / LINE_HEIGHT) * surface.width + x) / arena.pixelsPerByte : 0;
    const piece = arena && arena.pieces.find(({offset, size}) => at < offset + size);
    if (!piece)
      return null;
    const blocks = table.column("blocks").numberOr(piece.row, 0);
    return [blocks ? piece.label : "hole", `${bytes(piece.size)} at ${table.column("address").text(piece.row)}`,
      ...blocks > 1 || (blocks && piece.free) ? [`blocks: ${blocks}, free: ${bytes(piece.free)}`] : []];
  });
  return {section: "charts", isWide: true, remark: "backed memory, by address", content: [surface.element, legend]};
}
