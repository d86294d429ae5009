// One key: its value in Redis beside its row, and the row's changes.
import { every, get } from "./api.js";
import { noRedis } from "./cache.js";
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
import { counted, duration } from "./format.js";
import { monitor, samples } from "./monitor.js";
import { card, empty, heading, notice, pageForm, pageLink, pill, prose, table } from "./parts.js";
import { cell, columnsOf, sameValue, showValue } from "./values.js";

const MOST_CHARACTERS = 5000;
const MOST_EVENTS = 30;
const MOST_TEMPLATES = 12;

const isRow = (value) => value != null && Object.getPrototypeOf(value) === Object.prototype;

function compare({ redis, database }) {
  const both = redis.state === "present" && database.state === "present";
  return columnsOf(database.value, isRow(redis.value) ? redis.value : null).map((column) => {
    const [cached, stored] = [cell(redis.value, column), cell(database.value, column)];
    return { column, cached, stored, differs: both && !sameValue(cached, stored) };
  });
}

/** [tone, word, explanation], or null if the sides disagree. */
function agreement({ redis, database, complete }, columns) {
  if (redis.error || database.error) return ["bad", "not compared"];
  if (redis.state === "rebuilding") {
    return ["blue", "not ready", "Redis is shown once the pipeline vouches for this entry."];
  }
  if (database.state === "none") return ["plain", "not compared", "The source is not a database."];
  if (redis.state === "present") {
    const same = database.state === "present" && !columns.some((each) => each.differs);
    return same && !redis.stray_fields ? ["good", "in sync"] : null;
  }
  if (database.state === "filtered") {
    return ["plain", "filtered out", "The row does not pass the entry's `where`."];
  }
  if (database.state === "absent") {
    return ["plain", "no such row", "Neither Redis nor the database has it."];
  }
  return complete ? null : ["plain", "not cached", "The next read through the gateway loads it."];
}

function drift({ redis, database }) {
  const cure = "If the pipeline is not behind, run `freshet verify --repair`.";
  if (redis.state === "absent") return ["bad", "missing from Redis", cure];
  if (database.state !== "present") return ["bad", "only in Redis", cure];
  const strays = `The hash has ${counted(redis.stray_fields, "field")} that the row lacks. `;
  return ["bad", "differs", redis.stray_fields ? strays + cure : cure];
}

/** The sides are not read at one instant, so they differ only once both have `settled`. */
function sidesCard(key, found, settled) {
  const { redis, database } = found;
  const columns = compare(found);
  const [tone, word, explanation] =
    agreement(found, columns) ?? (settled ? drift(found) : ["blue", "changing"]);
  const rows = columns.map(({ column, cached, stored, differs }) =>
    h(
      differs && settled ? "tr.differs" : "tr",
      h(
        "th",
        { scope: "row" },
        h("span.value.muted", column),
        differs && settled && h("span.pill.bad", "differs"),
      ),
      [cached, stored].map((value) => h("td", showValue(value, MOST_CHARACTERS, 2))),
    ),
  );
  const facts = [
    `table ${found.table}`,
    found.shape,
    redis.ttl_ms != null && `expires in ${duration(redis.ttl_ms)}`,
  ];
  return card(
    [
      "Value",
      h("span.chip", showValue(key, 200)),
      pill(tone, word),
      h("span.push.muted.small", facts.filter(Boolean).join(" · ")),
    ],
    [redis.error, database.error].map((error) => error && notice("bad", error)),
    explanation && h("p.muted", prose(explanation)),
    rows.length > 0 && table("sides", ["Column", "Redis", "Database"], rows),
  );
}

function timelineCard(name, key, signal) {
  if (!monitor.info.sinks.includes("history")) return card("Timeline", noHistory());
  if (key == null)
    return card("Timeline", empty("No row to follow", "This key does not say which row it was."));
  const [list, message] = [h("ol.timeline"), h("div.stack")];
  const item = (event) =>
    h(
      `li.dot.${OP_TONES[event.op] ?? "plain"}`,
      h("div.row", opPill(event.op), eventTime(event), txnLink(event)),
      diff(event, MOST_CHARACTERS),
    );
  watchEvents({ table: name, key }, MOST_EVENTS, signal, ({ events, error }) => {
    syncEvents(list, events, item);
    const nothing = empty(
      "No changes are recorded",
      `History must follow the table ${name} to have them.`,
    );
    patch(message, error ? notice("bad", error) : !events.length && nothing);
  });
  const all = h("a.push", { href: pageLink("history", { table: name, key }) }, "Open in History");
  return card(["Timeline", all], message, list);
}

function inspection(key, signal) {
  const [sides, timeline] = [h("div.stack"), h("div.stack")];
  let followed = null; // The row of the timeline.
  let following = null;
  let lastValues = null;
  every(1000, signal, async () => {
    try {
      const found = await get(`v1/keys/${encodeURIComponent(key)}/inspect`, {}, signal);
      const values = [found.redis.value, found.database.value];
      patch(sides, sidesCard(key, found, sameValue(values, lastValues)));
      lastValues = values;
      // A row that has gone keeps its timeline.
      if (following && (found.history_key ?? followed) === followed) return;
      followed = found.history_key;
      following?.abort();
      following = new AbortController();
      fill(
        timeline,
        timelineCard(found.table, followed, AbortSignal.any([signal, following.signal])),
      );
    } catch (error) {
      patch(sides, notice("bad", error), error.status === 400 && templates());
    }
  });
  return h("div.split", sides, timeline);
}

function templates() {
  const entries = samples
    .at(-1)
    .cache.entries.filter((entry) => ["hash", "json"].includes(entry.as));
  const hint = empty(
    "Look at any mapped key",
    "Type it as it is in Redis. Looking fills no cache.",
  );
  hint.append(
    h(
      "div.row",
      entries.slice(0, MOST_TEMPLATES).map((entry) => h("code.chip", entry.key)),
    ),
  );
  return card(null, hint);
}

export function inspectorPage({ key }, signal) {
  const title = heading(
    "Key inspector",
    "A key's value in Redis, beside its row and the row's changes.",
  );
  if (!monitor.info.sinks.includes("redis")) return [title, noRedis()];
  const placeholder = samples.at(-1).cache.entries[0]?.key.replace(/\{\w+\}/g, "1");
  const input = h("input.mono", {
    name: "key",
    value: key,
    placeholder,
    required: "",
    spellcheck: false,
  });
  const form = pageForm("keys", h("label", "Key", input), h("button.primary", "Inspect"));
  return [title, form, key ? inspection(key, signal) : templates()];
}
