// Samples the server's status once a second, whichever page is open, so that charts have a past.
import { every, get } from "./api.js";

const WINDOW_SECONDS = 60;

/** The oldest first: {time, status, cache}. `cache` is null without Redis. */
export const samples = [];
export const monitor = Object.assign(new EventTarget(), { info: null, error: null });

export async function sample() {
  try {
    // After a restart, the config may be another.
    if (!monitor.info || monitor.error) monitor.info = await get("v1/info");
    const [status, cache] = await Promise.all([
      get("v1/status"),
      monitor.info.sinks.includes("redis") ? get("v1/cache") : null,
    ]);
    samples.push({ time: performance.now(), status, cache });
    while (samples[0].time < performance.now() - 1000 * (WINDOW_SECONDS + 3)) samples.shift();
    monitor.error = null;
  } catch (error) {
    monitor.error = error;
  }
  monitor.dispatchEvent(new Event("sample"));
}

export const startMonitor = () => every(1000, null, sample);

/** Calls `show` with the last sample, and with each new one until `signal` aborts. */
export function watch(signal, show) {
  const showLast = () => samples.length && show(samples.at(-1));
  monitor.addEventListener("sample", showLast, { signal });
  showLast();
}

/** How far back a chart goes. It widens in steps, so that a new tab's is not nearly empty. */
export function shownSeconds() {
  const sampled = samples.length && (samples.at(-1).time - samples[0].time) / 1000;
  return [8, 20, 40].find((seconds) => sampled <= seconds + 1) ?? WINDOW_SECONDS;
}

/** How fast a counter rose: points of seconds before now, and the rise per second. */
export function rates(counter) {
  const points = [];
  let from = samples[0];
  for (const to of samples) {
    if (to.time - from.time < 500) continue; // An extra sample, taken after a click.
    const rise = counter(to) - counter(from);
    const x = (to.time - samples.at(-1).time) / 1000;
    if (rise >= 0) points.push({ x, y: (1000 * rise) / (to.time - from.time) });
    from = to;
  }
  return points;
}
