import { TIME_UNITS } from "./format.js";
import { color } from "./theme.js";

export const RULER_HEIGHT = 22;
const LEAST_SPACING = 110;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Span} span
 * @param {number} left
 * @param {number} width
 * @param {number} top
 */
export function drawRuler(pen, [from, to], left, width, top = 0) {
  const rough = Math.max(((to - from) * LEAST_SPACING) / width, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [unit, size] = TIME_UNITS.find(([, size]) => to >= size) ?? TIME_UNITS[3];
  const decimals = Math.max(Math.ceil(Math.log10(size / step) - 1e-9), 0);
  for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
    const x = Math.round(left + ((tick * step - from) / (to - from)) * width);
    pen.fillStyle = color("quiet");
    pen.fillRect(x, top + 7, 1, RULER_HEIGHT - 7);
    pen.fillText(`${((tick * step) / size).toFixed(decimals)} ${unit}`, x + 4, top + RULER_HEIGHT / 2 + 1);
  }
}
