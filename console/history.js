// The live feed, and the rows of one transaction.
import { get } from "./api.js";
import { fill, h, patch } from "./dom.js";
import {
  OP_TONES,
  diff,
  eventTime,
  noHistory,
  opPill,
  syncEvents,
  txnLink,
  watchEvents,
} from "./events.js";
import { counted } from "./format.js";
import { monitor, samples } from "./monitor.js";
import { card, empty, heading, notice, pageForm, pageLink, pill, table } from "./parts.js";
import { statistics } from "./statistics.js";
import { showValue } from "./values.js";

const PAGE_EVENTS = 50;
const TRANSACTION_EVENTS = 500;
const COLUMNS = ["Time", "Operation", "Row", "Change", "Transaction"];

function eventRow(event, mostCharacters) {
  const { table: name, key } = event;
  const row = h(
    "a",
    { href: pageLink("history", { table: name, key }) },
    name,
    " ",
    key != null && showValue(key, 60),
  );
  return h(
    "tr",
    h("td", eventTime(event)),
    h("td", opPill(event.op)),
    h("th", { scope: "row" }, row),
    h("td", diff(event, mostCharacters)),
    h("td", txnLink(event)),
  );
}

function filterForm(filters) {
  const field = (label, name, placeholder) =>
    h("label", label, h("input", { name, placeholder, value: filters[name], spellcheck: false }));
  const choice = (label, name, values) => {
    const all = new Set([...values, filters[name]].filter(Boolean));
    const options = [...all].map((value) =>
      h("option", { value, selected: value === filters[name] ? "" : null }, value),
    );
    return h("label", label, h("select", { name }, h("option", { value: "" }, "All"), options));
  };
  const { tables } = samples.at(-1).status.pipelines.find(({ sink }) => sink === "history");
  return pageForm(
    "history",
    choice(
      "Table",
      "table",
      tables.map((each) => each.table),
    ),
    field("Row key", "key", "Any"),
    choice("Operation", "op", Object.keys(OP_TONES)),
    field("Transaction", "txn", "Any"),
    field("Since", "since", "15m, or a date"),
    h("button.primary", "Filter"),
    Object.values(filters).some(Boolean) &&
      h(
        "button.quiet",
        { type: "button", onclick: () => (location.hash = pageLink("history")) },
        "Clear",
      ),
  );
}

/** A table of events. Its `show` takes what watchEvents() gives. */
function eventList(filters, mostCharacters) {
  const body = h("tbody");
  const rows = table("feed", COLUMNS, body);
  const message = h("div.stack");
  rows.hidden = true;
  const nothing = () =>
    Object.values(filters).some(Boolean)
      ? empty("No events match", "Widen the filters, or wait for a change that fits them.")
      : empty("No events yet", "Change a row of a followed table, and it shows here at once.");
  function show({ events, error }) {
    rows.hidden = !events.length;
    syncEvents(body, events, (event) => eventRow(event, mostCharacters));
    patch(message, error ? notice("bad", error) : !events.length && nothing());
  }
  return { elements: [message, rows], show };
}

function liveCard(filters, signal) {
  const list = eventList(filters, filters.key ? 2000 : 80);
  const [state, older] = [h("span"), h("div.stack")];
  const button = h("button.small.push", { type: "button" });
  let watching = null;

  function show({ events, error }) {
    list.show({ events, error });
    patch(state, error ? pill("bad", "interrupted") : pill("good", "live"));
    const link = () =>
      h(
        "a",
        { href: pageLink("history", { ...filters, before: events.at(-1).id }) },
        "Older events",
      );
    patch(older, events.length === PAGE_EVENTS && h("p", link()));
  }
  button.onclick = () => {
    watching?.abort();
    watching = watching ? null : new AbortController();
    button.textContent = watching ? "Hold" : "Go live";
    if (watching)
      watchEvents(filters, PAGE_EVENTS, AbortSignal.any([signal, watching.signal]), show);
    else patch(state, pill("warn", "held"));
  };
  button.onclick();
  return card(["Feed", state, button], list.elements, older);
}

/** One page that stands still: a transaction in its own order, or older events, the newest first. */
function stillCard(filters, { before, after }, signal) {
  const { txn } = filters;
  const list = eventList(filters, txn ? 2000 : 80);
  const [amount, more] = [h("span.muted.small"), h("div.stack")];
  const paging = txn
    ? { after, limit: TRANSACTION_EVENTS }
    : { before, order: "desc", limit: PAGE_EVENTS };
  get("v1/history/events", { ...filters, ...paging }, signal).then(
    ({ events, next }) => {
      list.show({ events });
      fill(
        amount,
        counted(events.length, txn ? "row" : "event"),
        (next != null || after) && " on this page",
      );
      const href = pageLink("history", { ...filters, [txn ? "after" : "before"]: next });
      fill(more, next != null && h("p", h("a", { href }, txn ? "More rows" : "Older events")));
    },
    (error) => list.show({ events: [], error }),
  );
  const back = h("a.push", { href: pageLink("history", txn ? {} : filters) }, "Back to the feed");
  return card(
    [txn ? "Transaction" : "Older events", txn && h("code.chip", txn), amount, back],
    list.elements,
    more,
  );
}

export function historyPage({ table: name, key, op, txn, since, before, after }, signal) {
  const title = heading("History", "Every change, once and in order.");
  if (!monitor.info.sinks.includes("history")) return [title, card(null, noHistory())];
  const filters = { table: name, key, op, txn, since };
  return [
    title,
    filterForm(filters),
    !txn && key == null && statistics(name, signal),
    txn || before ? stillCard(filters, { before, after }, signal) : liveCard(filters, signal),
  ];
}
