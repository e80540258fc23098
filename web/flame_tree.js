// Stacks merged by function into a tree. Frame 0 is the root, and a caller comes before its callees.

/** @typedef {import("./model.js").Stacks} Stacks */

/** @type {import("./model.js").Place} */
const ROOT = {name: "all", file: null, line: 0, module: null, isRuntime: true};
const NO_STACK = {...ROOT, name: "[no stack]"};

export class FlameTree {
  /** @param {Stacks} stacks @param {import("./model.js").Column} column @param {number[]} rows */
  constructor(stacks, column, rows) {
    this.rows = rows;
    this.parents = [-1, 0];
    this.places = [ROOT, NO_STACK];
    this.firstChildren = [1, -1];
    this.nextSiblings = [-1, -1];
    const frameOfNode = this.merge(stacks, rows.map(row => column.numberOr(row, -1)));
    this.frameOfRow = rows.map(row => frameOfNode[column.numberOr(row, -1)] || 1);
    /** @type {Map<number, number[]>} */
    this.sortedChildren = new Map();
  }

  /** @param {Stacks} stacks @param {number[]} leaves */
  merge({callers, nodePlaces, placeNames, places}, leaves) {
    const isUsed = new Uint8Array(callers.length), frameOfNode = new Int32Array(callers.length);
    for (let node of leaves)
      for (; node >= 0 && !isUsed[node]; node = callers[node])
        isUsed[node] = 1;
    // An open hash table by parent and name: a Map takes several times as long for a million frames.
    const bits = Math.ceil(Math.log2(callers.length + 1)) + 1, slots = new Int32Array(2 ** bits);
    const names = new Int32Array(callers.length + 2);
    for (let node = 0; node < callers.length; node++) {
      if (!isUsed[node])
        continue;
      const parent = callers[node] < 0 ? 0 : frameOfNode[callers[node]], name = placeNames[nodePlaces[node]];
      let slot = Math.imul(Math.imul(parent, 0x85ebca6b) ^ name, 0x9e3779b1) >>> (32 - bits);
      while (slots[slot] && (this.parents[slots[slot]] !== parent || names[slots[slot]] !== name))
        slot = (slot + 1) % slots.length;
      if (!slots[slot]) {
        slots[slot] = this.add(parent, places[nodePlaces[node]]);
        names[slots[slot]] = name;
      }
      frameOfNode[node] = slots[slot];
    }
    return frameOfNode;
  }

  /** @param {number} parent @param {import("./model.js").Place} place */
  add(parent, place) {
    const frame = this.parents.push(parent) - 1;
    this.places.push(place);
    this.firstChildren.push(-1);
    this.nextSiblings.push(this.firstChildren[parent]);
    return this.firstChildren[parent] = frame;
  }

  /**
   * By name, so that a frame keeps its place whatever the weight.
   * @param {number} frame
   */
  children(frame) {
    let children = this.sortedChildren.get(frame);
    if (!children) {
      children = [];
      for (let child = this.firstChildren[frame]; child >= 0; child = this.nextSiblings[child])
        children.push(child);
      children.sort((a, b) => this.places[a].name < this.places[b].name ? -1 : 1);
      this.sortedChildren.set(frame, children);
    }
    return children;
  }

  /**
   * Each frame's weight, with its callees'.
   * @param {import("./model.js").Column} column
   */
  weigh(column) {
    const weights = new Float64Array(this.parents.length);
    this.rows.forEach((row, index) => weights[this.frameOfRow[index]] += Math.max(column.numberOr(row, 0), 0));
    for (let frame = weights.length - 1; frame > 0; frame--)
      weights[this.parents[frame]] += weights[frame];
    return weights;
  }

  /**
   * Marks the frames whose names hold the text, and adds up their weight: that of a stack counts once.
   * @param {string} text @param {Float64Array} weights
   */
  search(text, weights) {
    const wanted = text.toLowerCase(), isMatch = new Uint8Array(weights.length), isWithin = isMatch.slice();
    /** @type {Map<object, boolean>} */
    const known = new Map();
    let weight = 0;
    for (let frame = 1; wanted && frame < weights.length; frame++) {
      const place = this.places[frame], isCounted = isWithin[this.parents[frame]];
      if (!known.has(place))
        known.set(place, place.name.toLowerCase().includes(wanted));
      isMatch[frame] = known.get(place) ? 1 : 0;
      isWithin[frame] = isMatch[frame] | isCounted;
      weight += isMatch[frame] && !isCounted ? weights[frame] : 0;
    }
    return {isMatch, weight};
  }

  /**
   * From the root to the frame.
   * @param {number} frame
   */
  path(frame) {
    const path = [];
    for (; frame >= 0; frame = this.parents[frame])
      path.push(frame);
    return path.reverse();
  }
}
