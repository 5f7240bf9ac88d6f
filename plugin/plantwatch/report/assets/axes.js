"use strict";
// Scales, ticks and labels. Times are milliseconds since 1970.

const DAY = 864e5;
const TIME_STEPS = [
  ...[1, 10, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1e3),
  ...[1, 2, 3, 6, 12, 24, 48, 96, 168, 336].map((hours) => hours * 36e5),
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const clocks = new Map();

/** The time whose UTC fields are what a clock in `zone` shows. */
function wallClock(time, zone) {
  if (zone === "UTC") return time;
  if (!clocks.has(zone)) {
    clocks.set(zone, new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }));
  }
  const offset = clocks.get(zone).format(time).match(/GMT([+\u2212-])(\d+):(\d+)/);
  return offset ? time + (offset[1] === "+" ? 6e4 : -6e4) * (60 * offset[2] + +offset[3]) : time;
}

function formatTime(time, zone, step) {
  if (!zone) return `row ${time}`;
  const text = new Date(wallClock(time, zone)).toISOString();
  return text.slice(0, step < 1e3 ? 23 : 19).replace("T", " ");
}

function formatNumber(value, figures = 6) {
  const rounded = +value.toPrecision(figures);
  const size = Math.abs(rounded);
  return size && (size >= 1e7 || size < 1e-4) ? rounded.toExponential() : String(rounded);
}

function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, n) => [(first + n) * step, formatNumber((first + n) * step, 9)]);
}

function timeTicks(from, to, count, zone) {
  if (!zone) return roundTicks(from, to, count);
  const rough = (to - from) / count;
  const step = TIME_STEPS.find((size) => size >= rough);
  const first = new Date(wallClock(from, zone));
  const months = [1, 2, 3, 6].find((n) => n * 31 * DAY >= rough) ?? 12 * Math.ceil(rough / DAY / 365);
  const ticks = [];
  for (let n = 0; n < count + 15; n++) {
    const wall = step
      ? (Math.floor(first / step) + n) * step
      : Date.UTC(first.getUTCFullYear(), (Math.floor(first.getUTCMonth() / months) + n) * months);
    const time = 2 * wall - wallClock(wall, zone);
    if (time < from || time > to) continue;
    const date = new Date(wallClock(time, zone));
    const month = MONTHS[date.getUTCMonth()];
    let label = date.toISOString().slice(11, step < 1e3 ? 23 : step < 6e4 ? 19 : 16);
    if (!step) label = `${month} ${date.getUTCFullYear()}`;
    else if (date % DAY === 0) label = `${date.getUTCDate()} ${month}`;
    ticks.push([time, label]);
  }
  return ticks;
}

/** A vertical axis: `share` maps a value to 0 at the bottom and 1 at the top. */
function valueAxis(low, high, count) {
  if (!(low <= high)) [low, high] = [0, 1];
  const margin = high > low ? Math.max(0.07 * (high - low), 1e-6 * Math.abs(high)) : Math.abs(high) / 20 || 1;
  [low, high] = [low - margin, high + margin];
  return { share: (value) => (value - low) / (high - low), ticks: roundTicks(low, high, count) };
}

/** Linear up to the limit at 1, and logarithmic above it. */
function scoreAxis(high) {
  const top = Math.max(Math.log10(high > 1 ? high : 1) * 1.06, 0.35);
  const limit = top > 1 ? 0.4 : 0.55;
  const share = (v) => (v <= 1 ? limit * Math.max(v, 0) : limit + ((1 - limit) * Math.log10(v)) / top);
  const decades = Math.ceil(top / 3.5);
  const above = top < 1 ? [2, 5] : top < 2 ? [3, 10, 30] : [1, 2, 3].map((n) => 10 ** (n * decades));
  const ticks = [0, 0.5, 1, ...above].filter((value) => share(value) <= 1);
  return { share, ticks: ticks.map((value) => [value, formatNumber(value)]) };
}
