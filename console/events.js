// Change events: keeping a list of the newest, and showing one.
import { every, follow, get } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { empty, pageLink } from "./parts.js";
import { cell, columnsOf, sameValue, showValue } from "./values.js";

export const OP_TONES = {
  insert: "good",
  update: "blue",
  delete: "bad",
  snapshot: "plain",
  truncate: "violet",
  gap: "warn",
};

// Past this, events would scroll by unseen, so the newest are fetched once a second instead.
const MOST_EVENTS_A_SECOND = 500;

/**
 * Calls `show({events, error})` with the newest `most` events that pass `filters`, the newest first,
 * and again as more come, until `signal` aborts. It picks up by itself after a restart.
 */
export function watchEvents(filters, most, signal, show) {
  let events = [];
  every(1000, signal, async () => {
    const round = new AbortController();
    const stop = AbortSignal.any([signal, round.signal]);
    // A browser has six connections to a server, for all of its tabs.
    document.addEventListener("visibilitychange", () => round.abort(), { signal: stop });
    let second = { start: 0, events: 0 };
    function take(batch) {
      if (performance.now() - second.start > 1000) second = { start: performance.now(), events: 0 };
      second.events += batch.length;
      if (second.events > MOST_EVENTS_A_SECOND) return round.abort();
      events = [...batch.reverse(), ...events].slice(0, most);
      show({ events });
    }
    try {
      const page = await get(
        "v1/history/events",
        { ...filters, order: "desc", limit: most },
        signal,
      );
      events = page.events;
      show({ events });
      if (!document.hidden)
        await follow("v1/history/follow", { ...filters, after: page.last_id }, stop, take);
    } catch (error) {
      if (!stop.aborted) show({ events, error });
    }
    round.abort();
  });
}

export const opPill = (op) => h(`span.pill.${OP_TONES[op] ?? "plain"}`, op);

export const eventTime = ({ time }) =>
  h("time.muted.small", { datetime: time, title: time }, clock(time));

/** A GTID is long, and its end is what tells it from others. */
export function txnLink({ txn }) {
  if (txn == null) return null;
  const short = txn.length > 14 ? `…${txn.slice(-11)}` : txn;
  return h("a.mono", { href: pageLink("history", { txn }), title: `Transaction ${txn}` }, short);
}

/** What an event did: the columns that an update changed, or else the whole row. */
export function diff({ op, before, after, reason }, mostCharacters) {
  if (op === "gap") return h("span", `Changes may be missing here: ${reason}`);
  if (op === "truncate") return h("span", "Every row was removed.");
  const show = (row, column) => showValue(cell(row, column), mostCharacters);
  const item = (column, ...value) => h("div", h("dt", column), h("dd", value));
  if (op !== "update") {
    const row = after ?? before;
    return h(
      "dl.diff",
      columnsOf(row).map((column) => item(column, show(row, column))),
    );
  }
  const changed = columnsOf(after).filter(
    (column) => !sameValue(cell(before, column), after[column]),
  );
  if (!changed.length) return h("span.muted", "No recorded column changed.");
  return h(
    "dl.diff",
    changed.map((column) =>
      item(
        column,
        h("del", show(before, column)),
        h("span.arrow", "→"),
        h("ins", show(after, column)),
      ),
    ),
  );
}

export const noHistory = () =>
  empty(
    "History is not configured",
    "It keeps every change with its before and after, in a file of its own. Add it to the config, and restart Freshet.",
    "history: {tables: [orders]}",
  );

/** Makes `parent` hold a node for each event. Those that it has are left alone, with their focus. */
export function syncEvents(parent, events, make) {
  const wanted = new Set(events.map(({ id }) => String(id)));
  const hadAny = parent.childElementCount > 0;
  for (const node of [...parent.children]) if (!wanted.has(node.dataset.id)) node.remove();
  let next = parent.firstElementChild;
  for (const event of events) {
    if (next?.dataset.id === String(event.id)) {
      next = next.nextElementSibling;
      continue;
    }
    const node = parent.insertBefore(make(event), next);
    node.dataset.id = event.id;
    node.classList.toggle("fresh", hadAny);
  }
}
