// What the page uses of Chart.js, and what TypeScript 4.8 does not yet know of browsers.

declare class Chart {
  constructor(canvas: HTMLCanvasElement, settings: object);
  static defaults: {color: string; borderColor: string; font: {family: string; size: number}};
  data: {datasets: {data: unknown[]; hidden?: boolean}[]};
  options: {scales: Record<string, {min?: number; max?: number}>};
  chartArea: {left: number; right: number};
  update(): void;
  destroy(): void;
}

declare class DecompressionStream extends TransformStream {
  constructor(format: string);
}
