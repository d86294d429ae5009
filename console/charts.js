// Plots, on Chart.js. A series is {label, tone, data}, and its tone is a colour of theme.css.
import { h, patch } from "./dom.js";
import { rate } from "./format.js";
import { shownSeconds } from "./monitor.js";
import { colour } from "./theme.js";

const compact = new Intl.NumberFormat("en-US", { notation: "compact" }).format;

function axis({ lines = false, ticks, ...rest }) {
  return {
    grid: { display: lines, color: () => colour("line"), drawBorder: false, drawTicks: false },
    ticks: { color: () => colour("muted"), padding: 8, maxRotation: 0, ...ticks },
    ...rest,
  };
}

const amounts = (rest) =>
  axis({
    lines: true,
    beginAtZero: true,
    ticks: { maxTicksLimit: 5, precision: 0, callback: (value) => compact(value) },
    ...rest,
  });

/** Returns {element, legend, show(series, labels)}. The chart lasts until `signal` aborts. */
function plot(description, signal, type, options, style) {
  Chart.defaults.font = {
    ...Chart.defaults.font,
    size: 11,
    family: getComputedStyle(document.body).fontFamily,
  };
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const element = h("div.chart", canvas);
  const legend = h("div.row.push");
  const chart = new Chart(canvas, {
    type,
    options: {
      animation: false,
      maintainAspectRatio: false,
      ...options,
      plugins: { legend: { display: false }, ...options.plugins },
    },
  });
  let shown = [[]];

  function show(series, labels) {
    shown = [series, labels];
    chart.data.labels = labels ?? [];
    chart.data.datasets = series.map(({ tone, ...rest }) => ({ ...rest, ...style(tone) }));
    chart.update();
    patch(
      legend,
      series.map(({ label, tone }) => h(`span.legend.dot.${tone}`, label)),
    );
  }

  addEventListener("themechange", () => show(...shown), { signal });
  signal.addEventListener("abort", () => chart.destroy());
  return { element, legend, show };
}

/** Rates over the last minute. Its data are the points of monitor.js's rates(). */
export function rateChart(description, signal) {
  const ago = (seconds) => (Math.round(seconds) ? `${-Math.round(seconds)} s ago` : "now");
  const options = {
    interaction: { mode: "nearest", axis: "x", intersect: false },
    scales: {
      x: axis({
        type: "linear",
        min: () => -shownSeconds(),
        max: 0,
        ticks: { count: 5, callback: ago },
      }),
      y: amounts({ suggestedMax: 4 }),
    },
    plugins: {
      tooltip: {
        callbacks: {
          title: ([item]) => ago(item.parsed.x),
          label: (item) => `${item.dataset.label}: ${rate(item.parsed.y)}/s`,
        },
      },
    },
  };
  return plot(description, signal, "line", options, (tone) => ({
    borderColor: colour(tone),
    backgroundColor: colour(tone, 0.07),
    borderWidth: 2,
    pointRadius: 0,
    cubicInterpolationMode: "monotone",
    fill: true,
  }));
}

/** Stacked bars, which stand, or lie if `along` is "y". */
export function barChart(description, signal, along) {
  const options = {
    indexAxis: along,
    interaction: { mode: "index", axis: along, intersect: false },
    scales: {
      [along]: axis({ stacked: true }),
      [along === "x" ? "y" : "x"]: amounts({ stacked: true }),
    },
  };
  return plot(description, signal, "bar", options, (tone) => ({
    backgroundColor: colour(tone, 0.85),
    borderRadius: 3,
    maxBarThickness: along === "x" ? 44 : 20,
  }));
}
