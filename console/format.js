// Numbers and times for people. A row's own values are not rounded: see values.js.

const NONE = "–";
const digits = (number, most) => number.toLocaleString("en-US", { maximumFractionDigits: most });

export const count = (number) => (number == null ? NONE : digits(number, 0));
export const rate = (number) => (number == null ? NONE : digits(number, number < 10 ? 1 : 0));
export const percent = (share) => (Number.isFinite(share) ? `${digits(100 * share, 1)}%` : NONE);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function scaled(number, units) {
  if (number == null) return NONE;
  const [size, unit] = units.findLast(([size]) => number >= size) ?? units[0];
  return `${digits(number / size, number < 10 * size ? 1 : 0)} ${unit}`;
}

export const duration = (ms) =>
  ms === 0
    ? "<1 ms"
    : scaled(ms, [
        [1, "ms"],
        [1e3, "s"],
        [6e4, "min"],
        [36e5, "h"],
        [864e5, "d"],
      ]);

export const bytes = (number) =>
  scaled(
    number,
    ["B", "KB", "MB", "GB", "TB"].map((unit, power) => [1024 ** power, unit]),
  );

/** In the browser's time zone, with the date unless it is today. */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? "" : `${date.toLocaleDateString("sv")} `;
  return day + date.toLocaleTimeString("en-GB", { hour12: false });
}

const NAMES = new Map([
  ["redis", "Redis"],
  ["kafka", "Kafka"],
  ["search", "Search"],
  ["history", "History"],
  ["kurrentdb", "KurrentDB"],
  ["mysql", "MySQL / MariaDB"],
  ["postgres", "PostgreSQL"],
]);

export const productName = (word) => NAMES.get(word) ?? word;
