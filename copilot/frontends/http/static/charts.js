// Charts drawn from their values with Chart.js, which is loaded when the first one is shown.

import { fill, make } from "./dom.js";

// They differ also for the colour-blind, and stand out from both backgrounds.
const COLOURS = ["#1f9a86", "#d9731a", "#4a86d8", "#c25f9f", "#a08a12", "#7d8785", "#d1504a", "#8a6fd6"];
const LIBRARIES = ["chart.umd.min.js", "chartjs-plugin-zoom.min.js"];
const FEWEST_TO_ZOOM = 12;
const BAR_HEIGHT = 28;
const number = new Intl.NumberFormat("en", { maximumFractionDigits: 2, maximumSignificantDigits: 4, roundingPriority: "morePrecision" });
const drawn = new Set();
let loading = null;

function load() {
  const script = (name) =>
    new Promise((resolve, reject) => {
      const element = make("script", { src: `static/vendor/${name}`, load: resolve, error: reject });
      element.async = false;
      document.head.append(element);
    });
  return (loading ??= Promise.all(LIBRARIES.map(script)));
}

export function repaintCharts() {
  for (const chart of drawn) chart.update();
}

/** Frees those that have left the page. */
export function sweepCharts() {
  for (const chart of drawn) if (!chart.canvas.isConnected && drawn.delete(chart)) chart.destroy();
}

export async function drawChart(place, { title, panels }) {
  await load();
  if (!place.isConnected) return;
  const figure = make("figure.chart", make("figcaption", title));
  place.replaceWith(figure);
  for (const panel of panels) drawPanel(figure, panel, title);
}

function drawPanel(figure, { kind, heading, traces }, title) {
  const places = [...new Set(traces.flatMap((trace) => trace.values.map(([place]) => place)))];
  if (kind === "days" || kind === "area" || places.every((place) => /^(FY)?\d{4}$/.test(place))) places.sort();
  const zooms = kind !== "ranks" && places.length >= FEWEST_TO_ZOOM;
  const keys = `Left and right arrows read its values${zooms ? ", plus and minus zoom" : ""}.`;
  const canvas = make("canvas", { role: "img", tabindex: 0, "aria-label": `${title}. ${heading}. ${keys}` });
  const [frame, legend, tools] = [make("div.frame", canvas), make("div.legend"), make("p.tools")];
  const [span, reading] = [make("span.span"), make("p.reading", { "aria-live": "polite" })];
  if (kind === "ranks") frame.style.height = `${places.length * BAR_HEIGHT * traces.length + 44}px`;
  figure.append(make("p.heading", heading), legend, frame, reading, tools);

  const showSpan = ({ chart }) => (span.textContent = `${places[chart.scales.x.min]} to ${places[chart.scales.x.max]}`);
  const chart = new Chart(canvas, configuration(kind, traces, places, figure, zooms && showSpan, (at) => read(at)));
  drawn.add(chart);
  const axis = () => chart.scales[kind === "ranks" ? "y" : "x"];
  const visible = (at) => chart.data.datasets.filter((set, index) => chart.isDatasetVisible(index) && set.data[at] !== null);
  let cursor = places.length - 1;

  function read(at) {
    cursor = at;
    const values = visible(at).map(({ label, data }) => `${label} ${number.format(data[at])}`.trim());
    reading.textContent = `${places[at]}: ${values.join(" · ") || "no value"}`;
  }

  function point(at) {
    read(Math.min(axis().max, Math.max(axis().min, at)));
    const active = visible(cursor).map((set) => ({ datasetIndex: chart.data.datasets.indexOf(set), index: cursor }));
    chart.setActiveElements(active);
    chart.tooltip.setActiveElements(active, { x: 0, y: 0 });
    chart.update();
  }

  /** Shows `factor` times as many places, around the one that was read last. */
  function zoom(factor) {
    const width = Math.min(places.length - 1, Math.max(3, Math.round((axis().max - axis().min) * factor)));
    const min = Math.max(0, Math.min(places.length - 1 - width, cursor - Math.round(width / 2)));
    chart.zoomScale("x", { min, max: min + width });
    showSpan({ chart });
  }

  canvas.onkeydown = (event) => {
    const to = { ArrowLeft: cursor - 1, ArrowRight: cursor + 1, Home: 0, End: Infinity }[event.key];
    const factor = zooms && { "+": 0.5, "-": 2 }[event.key];
    if (to === undefined && !factor) return;
    event.preventDefault();
    if (factor) zoom(factor);
    else point(to);
  };
  const switcher = ({ label, borderColor }, index) => {
    const swatch = make("span.swatch");
    swatch.style.background = borderColor;
    const toggle = ({ currentTarget }) => {
      chart.setDatasetVisibility(index, !chart.isDatasetVisible(index));
      currentTarget.ariaPressed = chart.isDatasetVisible(index);
      point(cursor);
    };
    return make("button.quiet", { type: "button", "aria-pressed": "true", click: toggle }, swatch, label);
  };
  if (traces.length > 1) fill(legend, chart.data.datasets.map(switcher));
  if (zooms) {
    const button = (words, factor) => make("button.quiet", { type: "button", click: () => zoom(factor) }, words);
    fill(tools, span, button("Zoom in", 0.5), button("Zoom out", 2), button("All", Infinity));
    showSpan({ chart });
  }
  read(kind === "ranks" ? 0 : cursor);
}

function configuration(kind, traces, places, figure, onZoom, onPoint) {
  const style = (name) => () => getComputedStyle(figure)[name];
  const [color, grid] = [style("color"), { color: style("borderTopColor") }];
  const datasets = traces.map(({ name, values }, index) => {
    const [known, colour] = [new Map(values), COLOURS[index % COLOURS.length]];
    const look = { borderColor: colour, backgroundColor: colour, borderDash: index < COLOURS.length ? [] : [5, 3] };
    return { label: name, data: places.map((place) => known.get(place) ?? null), ...look };
  });
  const short = function (at) {
    const label = this.getLabelForValue(at);
    return label.length > 18 ? `${label.slice(0, 17)}…` : label;
  };
  const spacing = kind === "ranks" ? { autoSkip: false } : { maxRotation: 0, autoSkipPadding: 18 };
  const byPlace = { grid: { display: false }, ticks: { color, callback: short, ...spacing } };
  const byValue = { grid, border: { display: false }, ticks: { color, maxTicksLimit: 6 } };
  return {
    type: ["columns", "ranks"].includes(kind) ? "bar" : "line",
    data: { labels: places, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      locale: "en",
      indexAxis: kind === "ranks" ? "y" : "x",
      spanGaps: true,
      interaction: { mode: "index", intersect: false, axis: kind === "ranks" ? "y" : "x" },
      elements: { line: { borderWidth: 2 }, point: { radius: kind === "points" ? 3 : 0, hoverRadius: 4 } },
      scales: kind === "ranks" ? { x: byValue, y: byPlace } : { x: byPlace, y: byValue },
      onHover: (_, [active]) => active && onPoint(active.index),
      plugins: {
        legend: { display: false },
        tooltip: { callbacks: { label: ({ dataset, raw }) => `${dataset.label} ${number.format(raw)}`.trim() } },
        zoom: onZoom && { zoom: { mode: "x", drag: { enabled: true, threshold: 8 }, pinch: { enabled: true }, onZoomComplete: onZoom } },
      },
    },
  };
}
