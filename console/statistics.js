// The history's two plots: operations by table, and rows per transaction.
import { every, get } from "./api.js";
import { barChart } from "./charts.js";
import { h, patch } from "./dom.js";
import { OP_TONES } from "./events.js";
import { count, percent } from "./format.js";
import { card, empty, figures, notice } from "./parts.js";

const OPS = ["insert", "update", "delete", "snapshot"];
const MOST_TABLES = 6;
const BUCKET_ENDS = [1, 2, 3, 4, 5, 10, 100, 1000, Infinity];

const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);

function operations(signal) {
  const chart = barChart("Operations by table", signal, "y");
  const numbers = h("div");
  function show({ tables }) {
    const total = (table) => OPS.reduce((events, op) => events + table[op], 0);
    const sorted = tables.toSorted((one, other) => total(other) - total(one));
    const bars = sorted.slice(0, MOST_TABLES).map((table) => [table.table, [table]]);
    if (sorted.length > MOST_TABLES) bars.push(["all others", sorted.slice(MOST_TABLES)]);
    chart.show(
      OPS.map((op) => ({
        label: op,
        tone: OP_TONES[op],
        data: bars.map(([, part]) => sum(part, op)),
      })),
      bars.map(([name]) => name),
    );
    const name = (op) => `${op[0].toUpperCase()}${op.slice(1)}s`;
    patch(numbers, figures(OPS.map((op) => [name(op), count(sum(tables, op))])));
  }
  return { element: card(["Operations", chart.legend], numbers, chart.element), show };
}

function transactionSizes(signal) {
  const chart = barChart("Transactions by their number of rows", signal, "x");
  const numbers = h("div");
  const nothing = empty("No transactions yet", "Snapshots belong to none.");
  function show({ transactions }) {
    const { histogram, median, max, multi_row_share: share } = transactions;
    const buckets = BUCKET_ENDS.map((end, i) => {
      const start = (BUCKET_ENDS[i - 1] ?? 0) + 1;
      const range = end === Infinity ? `>${start - 1}` : `${start}–${end}`;
      const inside = histogram.filter(({ rows }) => rows >= start && rows <= end);
      return {
        start,
        label: start === end ? String(end) : range,
        size: sum(inside, "transactions"),
      };
    }).filter(({ start }) => start <= Math.max(max, 5));
    chart.show(
      [{ label: "transactions", tone: "accent", data: buckets.map(({ size }) => size) }],
      buckets.map(({ label }) => label),
    );
    patch(
      numbers,
      figures([
        ["Transactions", count(transactions.count)],
        ["Median rows", count(median)],
        ["Most rows", count(max)],
        ["Multi-row", percent(Number(share.rawJSON ?? share))],
      ]),
    );
    nothing.hidden = transactions.count > 0;
    numbers.hidden = chart.element.hidden = !nothing.hidden;
  }
  return { element: card("Rows per transaction", numbers, chart.element, nothing), show };
}

export function statistics(table, signal) {
  const plots = [operations(signal), transactionSizes(signal)];
  const problem = h("div.stack");
  const both = h(
    "div.columns",
    { hidden: "" },
    plots.map((plot) => plot.element),
  );
  every(3000, signal, async () => {
    try {
      const stats = await get("v1/history/stats", { table }, signal);
      both.hidden = stats.events === 0;
      for (const plot of plots) plot.show(stats);
      patch(problem);
    } catch (error) {
      patch(problem, notice("bad", error));
    }
  });
  return [problem, both];
}
