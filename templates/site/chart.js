"use strict";
// Draws claims as bars in lanes. No bar hides another: each takes the first row that has room.

const ROW_HEIGHT = 25, LETTER_WIDTH = 6.8, TICK_WIDTH = 92;
const STEPS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY,
  2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 91 * DAY, 365 * DAY];

function placed(made, pixels) {
  for (const [side, length] of Object.entries(pixels)) made.style[side] = `${length}px`;
  return made;
}

// Round times, far enough apart that their labels do not meet.
function ticksOf({ from, to }, width) {
  const least = (to - from) * TICK_WIDTH / width;
  const step = STEPS.find((step) => step >= least) ?? least;
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const [day, clock] = stamp(time).split(" ");
    ticks.push({ time, label: step >= DAY ? day : `${day.slice(5)} ${clock}` });
  }
  return ticks;
}

function barOf(claim, name, x, width) {
  const label = (claim.isTakeover ? "⇄ " : "") + (claim.ending === "forced" ? "✕ " : "") + name;
  const start = Math.min(x(claim.from), width - 6);
  const length = Math.max(x(claim.to) - start, 6);
  const labelWidth = label.length * LETTER_WIDTH + 6;
  const isInside = length > labelWidth + 6;
  const isLeftward = !isInside && start + length + labelWidth > width;
  const whole = isInside ? length : length + labelWidth;
  const left = isLeftward ? start - labelWidth : start;

  const mark = placed(element("i", {}), { width: length });
  const bar = element("button", { type: "button", tabIndex: -1, title: claim.story }, mark, element("span", {}, label));
  bar.classList.add("bar", claim.ending);
  bar.classList.toggle("takeover", claim.isTakeover);
  bar.classList.toggle("inside", isInside);
  bar.classList.toggle("leftward", isLeftward);
  bar.ariaLabel = claim.story;
  bar.dataset.number = claim.number;
  return { bar: placed(bar, { left, width: whole }), left, right: left + whole };
}

function trackOf(bars, rules) {
  const rowEnds = [];
  for (const { bar, left, right } of bars.sort((a, b) => a.left - b.left)) {
    const free = rowEnds.findIndex((end) => end + 2 <= left);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = right;
    placed(bar, { top: row * ROW_HEIGHT });
  }
  const track = element("div", { className: "track" }, ...rules, ...bars.map(({ bar }) => bar));
  return placed(track, { height: rowEnds.length * ROW_HEIGHT });
}

// `laneOf` and `nameOf` give a claim's lane and the label of its bar.
function drawChart(chart, claims, range, laneOf, nameOf) {
  const width = chart.clientWidth;
  const x = (time) => Math.min(Math.max((time - range.from) / (range.to - range.from), 0), 1) * width;
  const ticks = ticksOf(range, width);
  const dates = ticks.filter(({ time }) => x(time) + TICK_WIDTH - 10 < width)
    .map(({ time, label }) => placed(element("span", {}, label), { left: x(time) }));
  chart.replaceChildren(element("div", { className: "axis" }, ...dates));

  const lanes = [...new Set(claims.map(laneOf))].sort(inOrder);
  for (const lane of lanes) {
    const bars = claims.filter((claim) => laneOf(claim) === lane).map((claim) => barOf(claim, nameOf(claim), x, width));
    const rules = ticks.map(({ time }) => placed(element("div", { className: "rule" }), { left: x(time) }));
    chart.append(element("div", { className: "lane" }, element("h3", {}, lane), trackOf(bars, rules)));
  }
}

// The chart is one tab stop. Left and right go along a lane, and up and down between lanes.
function barAfterKey(chart, bar, key) {
  const bars = [...chart.querySelectorAll(".bar")];
  const distance = (other) => Math.abs(other.offsetLeft - bar.offsetLeft);
  const nearestIn = (lane) => [...lane?.querySelectorAll(".bar") ?? []].sort((a, b) => distance(a) - distance(b))[0];
  switch (key) {
    case "ArrowLeft": return bars[bars.indexOf(bar) - 1];
    case "ArrowRight": return bars[bars.indexOf(bar) + 1];
    case "ArrowUp": return nearestIn(bar.closest(".lane").previousElementSibling);
    case "ArrowDown": return nearestIn(bar.closest(".lane").nextElementSibling);
    case "Home": return bars[0];
    case "End": return bars.at(-1);
  }
}
