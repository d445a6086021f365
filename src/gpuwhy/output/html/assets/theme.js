/** @type {Map<string, string>} */
const known = new Map();

/** @param {string} name one of the style sheet's colours */
export function color(name) {
  if (!known.has(name))
    known.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  return /** @type {string} */ (known.get(name));
}

/**
 * As an ImageData holds it, with no alpha yet.
 * @param {string} name
 * @param {number} shade below 1 darkens
 */
export function pixel(name, shade = 1) {
  const rgb = Number.parseInt(color(name).slice(1), 16);
  const [red, green, blue] = [rgb >> 16, (rgb >> 8) & 255, rgb & 255].map((part) => Math.min(part * shade, 255));
  return red | (green << 8) | (blue << 16);
}

/**
 * Follows the system until the button is used.
 * @param {HTMLElement} toggle
 * @param {() => void} redraw
 */
export function followTheme(toggle, redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (/** @type {boolean} */ isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    known.clear();
    redraw();
  };
  system.onchange = () => apply(system.matches);
  toggle.onclick = () => apply(document.documentElement.dataset.theme !== "dark");
  apply(system.matches);
}
