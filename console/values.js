// Rows' values, as text and with every digit.
import { h } from "./dom.js";
import { count } from "./format.js";

/** JSON.parse, but a number that a double would change stays as it was written. */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && String(value) !== context.source
      ? JSON.rawJSON(context.source)
      : value,
  );

export const sameValue = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** A row's column; undefined if it has none, whatever the column is called. */
export const cell = (row, column) => (row && Object.hasOwn(row, column) ? row[column] : undefined);

export const columnsOf = (...rows) => [...new Set(rows.flatMap((row) => Object.keys(row ?? {})))];

export const special = (word) => h("span.value.special", word);

/** Shows up to `most` characters. With `indent`, a document is laid out over lines. */
export function showValue(value, most, indent) {
  if (value === undefined) return special("–");
  if (value === null) return special("NULL");
  if (value === "") return special("empty");
  const text = typeof value === "string" ? value : JSON.stringify(value, null, indent);
  const rest = text.length - most;
  return h("span.value", text.slice(0, most), rest > 0 && special(` … ${count(rest)} more`));
}
