// The gateway's reads, write-behind, the last verify, and the keys that are mapped.
import { every, get, post } from "./api.js";
import { rateChart } from "./charts.js";
import { h, patch } from "./dom.js";
import { clock, count, counted, duration, percent } from "./format.js";
import { monitor, rates, samples, watch } from "./monitor.js";
import {
  action,
  card,
  empty,
  figures,
  heading,
  notice,
  pageLink,
  pill,
  prose,
  table,
} from "./parts.js";

const MOST_REJECTED = 100;
const MOST_ENTRIES = 200;

export const noRedis = () =>
  card(
    null,
    empty(
      "Redis is not configured",
      "Add it to the config, and restart Freshet.",
      "redis: redis://127.0.0.1:6379\nkeys:\n  - table: orders",
    ),
  );

function readFigures({ reads, write_behind: queue }) {
  const hits = reads && reads.near_hits + reads.hits;
  const total = reads && hits + reads.misses;
  const items = [
    [
      "Hit rate",
      percent(hits / total),
      total ? `of ${counted(total, "read")} since the start` : "no reads through the gateway yet",
    ],
    ["Misses", count(reads?.misses), "answered by the database"],
    ["Fills", count(reads?.fills), "rows loaded into Redis"],
    [
      "Write-behind depth",
      count(queue?.depth),
      queue ? "not yet in the database" : "no key writes behind",
    ],
  ];
  return card(null, figures(items, "large"));
}

function verifyCard(last) {
  if (!last) {
    const text = "It compares every key with its row, under live writes.";
    return card("Last verify", empty("Not run since the start", text, "freshet verify"));
  }
  const drift = last.missing + last.extra + last.different;
  const verdict = last.repaired ? pill("warn", "drift repaired") : pill("bad", "drift");
  return card(
    [
      "Last verify",
      drift ? verdict : pill("good", "no drift"),
      h("span.push.muted.small", clock(last.time_ms)),
    ],
    figures(
      [
        ["Rows", count(last.rows)],
        ["Missing", count(last.missing)],
        ["Extra", count(last.extra)],
        ["Different", count(last.different)],
      ],
      "pairs",
    ),
    drift > 0 &&
      !last.repaired &&
      notice("bad", {
        cause: `${counted(drift, "key")} did not match`,
        cure: "run `freshet verify --repair`",
      }),
  );
}

function entriesCard(entries) {
  if (!entries.length)
    return card("Keys", empty("No keys are mapped", "Add an entry to `keys` in the config."));
  const rows = entries
    .slice(0, MOST_ENTRIES)
    .map((entry) =>
      h(
        "tr",
        h("th", { scope: "row" }, h("code", entry.key)),
        h("td", entry.table),
        h("td", entry.as),
        h("td", entry.load === "all" ? "every row" : "on demand"),
        h("td", entry.ttl_ms ? duration(entry.ttl_ms) : "–"),
        h("td", entry.write ?? "–"),
        h("td", entry.ready ? pill("good", "ready") : pill("blue", "not ready")),
      ),
    );
  return card(
    [
      "Keys",
      entries.length > rows.length &&
        h("span.muted.small", `the first ${rows.length} of ${count(entries.length)}`),
    ],
    table("entries", ["Template", "Table", "Shape", "Load", "TTL", "Write", "State"], rows),
  );
}

function rejectedCard(writes, refresh) {
  if (!writes.length) {
    const text = "A write-behind write that the database refuses is kept here for retry.";
    return card("Rejected writes", empty("None", text));
  }
  const retry = (id) => async () => {
    const { applied, kept, refusal } = await post("v1/rejected/retry", { id });
    await refresh();
    return `${counted(applied, "write")} applied.${kept ? ` ${count(kept)} refused again: ${refusal.cause}` : ""}`;
  };
  const rows = writes.map(({ id, key, columns, reason }) =>
    h(
      "tr",
      h("th", { scope: "row" }, h("a.value", { href: pageLink("keys", { key }) }, key)),
      h("td.mono", columns.join(", ")),
      h("td", prose(reason)),
      h("td", action("Retry", `Retry ${key}`, retry(id))),
    ),
  );
  const amount = writes.length < MOST_REJECTED ? count(writes.length) : `${MOST_REJECTED} or more`;
  return card(
    ["Rejected writes", pill("bad", amount), h("span.push", action("Retry all", null, retry()))],
    table("rejected", ["Key", "Columns", "Reason", "Action"], rows),
  );
}

function rejectedPanel(signal) {
  const panel = h("div.stack");
  async function refresh() {
    if (!samples.at(-1)?.cache?.write_behind) return patch(panel);
    try {
      const { writes } = await get("v1/rejected", { limit: MOST_REJECTED }, signal);
      patch(panel, rejectedCard(writes, refresh));
    } catch (error) {
      patch(panel, card("Rejected writes", notice("bad", error)));
    }
  }
  every(2000, signal, refresh);
  return panel;
}

export function cachePage(_, signal) {
  const title = heading("Cache", "Reads and writes through this process's gateway.");
  if (!monitor.info.sinks.includes("redis")) return [title, noRedis()];
  const [summary, verify, entries] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const chart = rateChart("Reads per second by what answered them, over the last minute", signal);
  const series = (label, tone, field) => ({
    label,
    tone,
    data: rates(({ cache }) => cache?.reads?.[field]),
  });

  watch(signal, ({ status, cache }) => {
    if (!cache) return;
    patch(
      summary,
      status.bypass &&
        notice("warn", { cause: "Reads bypass Redis", cure: "run `freshet bypass off`" }),
      cache.write_behind?.error && notice("bad", cache.write_behind.error),
      readFigures(cache),
    );
    patch(verify, verifyCard(status.pipelines.find(({ sink }) => sink === "redis").last_verify));
    patch(entries, entriesCard(cache.entries));
    chart.show([
      series("Memory", "violet", "near_hits"),
      series("Redis", "accent", "hits"),
      series("Database", "warn", "misses"),
    ]);
  });
  const plot = card(["Reads per second", chart.legend], chart.element);
  return [title, summary, h("div.split.even", plot, verify), rejectedPanel(signal), entries];
}
