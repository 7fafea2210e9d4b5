// Draws a timeline: negative share above, volume below, with incidents and releases marked.

const VOLUME_HEIGHT = 0.2;
const FONT_PIXELS = 12;
const font = (scale = 1) => `${FONT_PIXELS * scale}px Inter, system-ui, sans-serif`;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const seconds = (time) => Date.parse(time) / 1000;
const percent = (share) => `${Math.round(100 * share)}%`;
const inUtc = (time, parts) => new Date(time * 1000).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
const DAY = { day: "numeric", month: "short" };
const CLOCK = { hour: "2-digit", minute: "2-digit" };

const plots = new Map();

export function drawCharts() {
  for (const [figure, plot] of plots) {
    if (!figure.isConnected) {
      plot.destroy();
      plots.delete(figure);
    }
  }
  for (const figure of document.querySelectorAll("[data-timeline]")) {
    if (!plots.has(figure)) plots.set(figure, draw(figure, JSON.parse(figure.dataset.timeline)));
  }
}

const sizeOf = (element) => ({ width: element.clientWidth, height: element.clientHeight });
addEventListener("resize", () => plots.forEach((plot) => plot.setSize(sizeOf(plot.root.parentNode))));
const repaint = () => plots.forEach((plot) => plot.redraw(true, true));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
document.fonts.ready.then(repaint);

function draw(figure, timeline) {
  const element = figure.querySelector(".plot");
  const start = seconds(timeline.starts_at);
  const step = timeline.step_seconds;
  const middles = timeline.mentions.map((_, index) => start + (index + 0.5) * step);
  const highest = Math.max(0.2, timeline.baseline_share ?? 0, ...timeline.negative_share);
  const tick = highest > 0.5 ? 0.25 : 0.1;
  const ticks = Array.from({ length: Math.ceil(highest / tick) + 1 }, (_, index) => index * tick);
  const axis = { stroke: () => colour("muted"), font: font(), ticks: { show: false } };
  const plot = new uPlot(
    {
      ...sizeOf(element),
      padding: [24, 18, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
      scales: {
        x: { range: [start, start + middles.length * step] },
        // The share's zero sits above the bars, so that the two never overlap.
        share: { range: [-1.5 * VOLUME_HEIGHT * ticks.at(-1), ticks.at(-1)] },
        volume: { range: [0, Math.max(1, ...timeline.mentions) / VOLUME_HEIGHT] },
      },
      axes: [
        { ...axis, grid: { show: false }, size: 28, space: 80, values: timeLabels },
        {
          ...axis,
          scale: "share",
          size: 42,
          splits: ticks,
          values: ticks.map(percent),
          grid: { stroke: () => colour("line"), width: 1 },
        },
      ],
      series: [
        {},
        { scale: "volume", fill: () => colour("volume"), width: 0, paths: uPlot.paths.bars({ size: [0.75, 24] }), points: { show: false } },
        { scale: "share", stroke: () => colour("muted"), width: 1.5, dash: [6, 5], points: { show: false } },
        { scale: "share", stroke: () => colour("negative"), width: 2.25, points: { show: false, size: 5, fill: () => colour("negative"), filter: lonePoints } },
      ],
      hooks: {
        drawClear: [(self) => shadeIncidents(self, timeline.incidents)],
        draw: [(self) => markReleases(self, timeline.releases)],
        setCursor: [(self) => (figure.querySelector("output").value = reading(timeline, self.cursor.idx))],
      },
    },
    [middles, timeline.mentions, middles.map(() => timeline.baseline_share), timeline.negative_share],
    element,
  );
  element.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    const index = Math.min(Math.max((plot.cursor.idx ?? middles.length) + move, 0), middles.length - 1);
    plot.setCursor({ left: plot.valToPos(middles[index], "x"), top: 1 });
  });
  return plot;
}

function timeLabels(_plot, times, _axis, _space, interval) {
  if (interval >= 28 * 86400) return times.map((time) => inUtc(time, { month: "short", year: "numeric" }));
  return times.map((time) => inUtc(time, time % 86400 ? CLOCK : DAY));
}

// A line needs two points, so a step between two gaps would otherwise not show.
function lonePoints(plot, series) {
  const shares = plot.data[series];
  return [...shares.keys()].filter((at) => shares[at] != null && shares[at - 1] == null && shares[at + 1] == null);
}

function reading(timeline, index) {
  if (index == null) return "";
  const time = seconds(timeline.starts_at) + index * timeline.step_seconds;
  const when = inUtc(time, timeline.step_seconds < 86400 ? { ...DAY, ...CLOCK } : { ...DAY, year: "numeric" });
  const [negative, mentions] = [timeline.negative, timeline.mentions].map((counts) => counts[index].toLocaleString("en"));
  return `${when} UTC: ${timeline.mentions[index] ? `${negative} of ${mentions} negative` : "no mentions"}`;
}

function shadeIncidents(plot, incidents) {
  const { ctx, bbox } = plot;
  const place = (time) => Math.min(Math.max(plot.valToPos(seconds(time), "x", true), bbox.left), bbox.left + bbox.width);
  ctx.save();
  for (const incident of incidents) {
    const left = place(incident.started_at);
    const width = Math.max((incident.resolved_at ? place(incident.resolved_at) : bbox.left + bbox.width) - left, 2);
    ctx.fillStyle = colour("negative-soft");
    ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.fillStyle = colour("negative");
    ctx.fillRect(left, bbox.top, width, 2 * devicePixelRatio);
  }
  ctx.restore();
}

function markReleases(plot, releases) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { font: font(devicePixelRatio), textAlign: "left", textBaseline: "bottom", lineWidth: 1.5 * devicePixelRatio });
  ctx.fillStyle = ctx.strokeStyle = colour("accent");
  ctx.setLineDash([2 * devicePixelRatio, 3 * devicePixelRatio]);
  // The newest first, so that it keeps its label where two would collide.
  let free = Infinity;
  for (const release of [...releases].reverse()) {
    const x = plot.valToPos(seconds(release.first_seen_at), "x", true);
    ctx.beginPath();
    ctx.moveTo(x, bbox.top - 4 * devicePixelRatio);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    const label = release.version.slice(0, 16);
    const width = ctx.measureText(label).width;
    const left = Math.min(x - width / 2, bbox.left + bbox.width - width);
    if (left + width < free) {
      ctx.fillText(label, left, bbox.top - 6 * devicePixelRatio);
      free = left - 8 * devicePixelRatio;
    }
  }
  ctx.restore();
}
