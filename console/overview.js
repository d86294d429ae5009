// The source, and each pipeline with its state.
import { post } from "./api.js";
import { rateChart } from "./charts.js";
import { h, patch } from "./dom.js";
import { bytes, count, counted, duration, percent, productName, rate } from "./format.js";
import { monitor, rates, sample, watch } from "./monitor.js";
import { action, card, empty, figures, heading, notice, pill } from "./parts.js";

const SERIES_TONES = ["accent", "violet", "blue", "warn", "good"];
const MOST_TABLES = 12;
const TONES = {
  streaming: "good",
  backfilling: "blue",
  starting: "blue",
  paused: "warn",
  standby: "plain",
};

export const toneOf = (state) => TONES[state] ?? "bad";

/** Rows per second, from the log and from backfills. */
function rowRates(sink) {
  return rates(({ status }) => {
    const pipeline = status.pipelines.find((each) => each.sink === sink);
    return pipeline?.tables.reduce((sum, table) => sum + table.rows_copied, pipeline.changes);
  });
}

function backfill({ table, state, rows_copied: copied, rows_estimated: estimated }) {
  const name = h("code", table);
  if (state === "missing") return h("div.row", name, h("span.push", pill("bad", "missing")));
  // The total is the database's estimate, so the bar waits short of its end.
  const share = state === "copying" ? Math.min(copied / Math.max(estimated, 1), 0.99) : 0.99;
  const text =
    state === "copying"
      ? `${count(copied)} of about ${counted(Math.max(estimated, copied), "row")} · ${percent(share)}`
      : "removing what has no row";
  return h(
    "div.backfill",
    h("div.row", name, h("span.push.muted.small", text)),
    h("progress", { value: share, "aria-label": `Backfill of ${table}` }),
  );
}

function tableList(tables) {
  const busy = tables.filter((table) => table.state !== "ready");
  const ready = tables.filter((table) => table.state === "ready");
  ready.sort((one, other) => one.table.localeCompare(other.table));
  const more = (list, what) =>
    list.length > MOST_TABLES &&
    h("span.muted.small", `and ${count(list.length - MOST_TABLES)} more ${what}`);
  const chips = ready.slice(0, MOST_TABLES).map(({ table }) => h("code.chip", table));
  return [
    busy.slice(0, MOST_TABLES).map(backfill),
    more(busy, "waiting"),
    ready.length > 0 && h("div.row", chips, more(ready, "ready")),
  ];
}

function pauseButton({ sink, state }) {
  const [text, verb] = state === "paused" ? ["Resume", "resume"] : ["Pause", "pause"];
  return action(text, `${text} ${productName(sink)}`, async () => {
    await post(`v1/pipelines/${sink}/${verb}`);
    await sample();
    return `Asked the ${productName(sink)} pipeline to ${verb}.`;
  });
}

function pipelineCard(pipeline) {
  const { sink, state, error, gaps, rejected, retained_log_bytes: retained } = pipeline;
  const pausable = monitor.info.sinks.includes(sink);
  return card(
    [
      productName(sink),
      pill(toneOf(state), state),
      pausable && h("span.push", pauseButton(pipeline)),
    ],
    error && notice("bad", error),
    figures([
      ["Lag", duration(pipeline.lag_ms)],
      ["Rows/s", rate(rowRates(sink).at(-1)?.y)],
      ["Changes", count(pipeline.changes)],
      retained != null && ["Retained log", bytes(retained)],
    ]),
    gaps > 0 &&
      notice("warn", { cause: `${counted(gaps, "gap")}. The last: ${pipeline.last_gap}` }),
    rejected > 0 &&
      notice("warn", {
        cause: `${counted(rejected, "row")} refused`,
        cure: "see `freshet rejected`",
      }),
    tableList(pipeline.tables),
    pipeline.position &&
      h("p.position.mono", { title: pipeline.position }, `at ${pipeline.position}`),
  );
}

function sourceCard(pipelines) {
  const { source, gateway } = monitor.info;
  const most = (field) => {
    const known = pipelines.map((each) => each[field]).filter((value) => value != null);
    return known.length ? Math.max(...known) : null;
  };
  const tables = new Set(pipelines.flatMap((each) => each.tables.map(({ table }) => table)));
  const streaming = pipelines.filter((each) => each.state === "streaming").length;
  const retained = most("retained_log_bytes");
  const items = [
    source && [
      "Source",
      source.database ?? productName(source.kind),
      `${productName(source.kind)} at ${source.address}`,
    ],
    [
      "Streaming",
      `${streaming} of ${pipelines.length}`,
      `${counted(tables.size, "table")} followed`,
    ],
    ["Greatest lag", duration(most("lag_ms")), "from a commit to its sink"],
    retained != null
      ? ["Retained log", bytes(retained), "kept by the database for Freshet"]
      : ["Gateway", gateway ? "On" : "Off", gateway && `at ${gateway}`],
  ];
  return card(null, figures(items, "large"));
}

export function overviewPage(_, signal) {
  const summary = h("div.stack");
  const cards = h("div.stack");
  const chart = rateChart("Rows per second in each pipeline, over the last minute", signal);
  const chartCard = card(["Rows per second", chart.legend], chart.element);
  const idle = "Give the config a source and a sink, or post a connector to /connectors.";

  watch(signal, ({ status: { pipelines } }) => {
    chartCard.hidden = !pipelines.length;
    chartCard.classList.toggle("wide", pipelines.length % 2 === 0);
    patch(
      summary,
      pipelines.length ? sourceCard(pipelines) : card(null, empty("No pipelines yet", idle)),
    );
    patch(cards, pipelines.map(pipelineCard));
    chart.show(
      pipelines.map(({ sink }, i) => ({
        label: productName(sink),
        tone: SERIES_TONES[i % SERIES_TONES.length],
        data: rowRates(sink),
      })),
    );
  });
  return [
    heading("Overview", "Each pipeline reads the source's log for one sink."),
    summary,
    h("div.columns", cards, chartCard),
  ];
}
