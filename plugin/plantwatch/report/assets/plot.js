// Draws a `plantwatch.report.plots.Plot`. Text only ever enters the page as text nodes.

const LANE = 17;

function add(parent, name, attributes = {}, text = "") {
  const element = document.createElementNS(name === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

class Plot {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    this.figure = figure;
    for (const line of this.lines) {
      line.high = unpack(line.high);
      line.low = line.low ? unpack(line.low) : line.high;
    }
    this.length = this.lines[0].high.length;
    this.whole = [this.start, this.start + this.length * this.step];
    this.view = this.whole;
    const legend = figure.querySelector(".legend");
    if (this.lines.length > 1) this.lines.forEach((line) => add(legend, "span", { class: line.style }, line.name));
    if (this.usual) add(legend, "span", { class: "usual" }, "range in training");
    this.svg = add(figure, "svg", { role: "img", "aria-label": figure.querySelector("b").textContent });
    this.readout = add(figure, "div", { class: "readout", hidden: "" });
    this.reset = add(figure, "button", { class: "reset", hidden: "" }, "Show all");
    this.reset.onclick = this.svg.ondblclick = () => this.zoom(null);
    this.svg.onpointerdown = (event) => (this.anchor = this.pixel(event));
    this.svg.onpointermove = (event) => this.hover(this.pixel(event));
    this.svg.onpointerup = this.svg.onpointerleave = (event) => this.release(event);
  }

  x(time) {
    const share = (time - this.view[0]) / (this.view[1] - this.view[0]);
    return this.left + share * (this.right - this.left);
  }

  time(x) {
    return this.view[0] + ((x - this.left) / (this.right - this.left)) * (this.view[1] - this.view[0]);
  }

  bin(time) {
    return Math.max(0, Math.min(this.length - 1, Math.floor((time - this.start) / this.step)));
  }

  pixel(event) {
    return Math.max(this.left, Math.min(this.right, event.clientX - this.svg.getBoundingClientRect().left));
  }

  /** The lowest and highest value of a line in a run of bins; the lowest is greater if none is known. */
  range(line, first, last) {
    let [low, high] = [Infinity, -Infinity];
    for (let bin = first; bin <= last; bin++) {
      if (line.low[bin] < low) low = line.low[bin];
      if (line.high[bin] > high) high = line.high[bin];
    }
    return [low, high];
  }

  draw() {
    const { svg } = this;
    const width = this.figure.clientWidth;
    if (!width) return;
    const [top, bottom] = [8, this.lanes.length ? 200 : 134];
    const floor = bottom + (this.lanes.length ? 8 + LANE * this.lanes.length : 0);
    [this.left, this.right] = [this.lanes.length ? 104 : 68, width - 4];
    const [first, last] = this.view.map((time) => this.bin(time));
    const ranges = this.lines.map((line) => this.range(line, first, last));
    const [low, high] = [Math.min(...ranges.map((r) => r[0])), Math.max(...ranges.map((r) => r[1]))];
    const axis = this.score ? scoreAxis(high) : valueAxis(low, high, 4);
    const y = (value) => bottom - Math.max(0, Math.min(1, axis.share(value))) * (bottom - top);
    const across = { x: this.left, width: this.right - this.left };
    const rule = (level, style) => add(svg, "line", { class: style, x1: this.left, x2: this.right, y1: level, y2: level });
    const label = (x, level, anchor, text) => add(svg, "text", { x, y: level + 4, "text-anchor": anchor }, text);

    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${width} ${floor + 22}`);
    if (this.usual) {
      add(svg, "rect", { class: "usual", ...across, y: y(this.usual[1]), height: y(this.usual[0]) - y(this.usual[1]) });
    }
    for (const [value, text] of axis.ticks) {
      const limit = this.score && value === 1;
      rule(y(value), limit ? "limit" : "grid");
      label(this.left - 6, y(value), "end", limit ? "limit 1" : text);
    }
    rule(bottom, "grid");
    label(0, 0, "middle", this.unit).setAttribute("transform", `translate(7 ${(top + bottom) / 2}) rotate(-90)`);
    for (const [time, text] of timeTicks(...this.view, across.width / 78, this.zone)) {
      const x = this.x(time);
      add(svg, "line", { class: "grid", x1: x, x2: x, y1: top, y2: floor + 4 });
      if (x < width - 3 * text.length) label(x, floor + 13, "middle", text);
    }
    for (const band of this.bands) this.drawBand(band, "band", top, bottom - top);
    this.lanes.forEach((lane, n) => {
      const level = bottom + 8 + n * LANE;
      label(this.left - 6, level + 6, "end", lane.name);
      add(svg, "rect", { class: "track", ...across, y: level, height: LANE - 5 });
      for (const band of lane.bands) this.drawBand(band, "mark", level, LANE - 5);
    });
    for (const line of [...this.lines].sort((a, b) => (a.style < b.style ? -1 : 1))) {
      const d = this.trace(line, first, last, y);
      add(svg, "path", { class: line.style, d });
      if (this.score) add(add(svg, "svg", { width, height: y(1) }), "path", { class: "over", d });
    }
    if (!(low <= high)) label(this.x((this.view[0] + this.view[1]) / 2), (top + bottom) / 2, "middle", "no values");
    this.cursor = add(svg, "rect", { class: "cursor", y: top, height: floor - top, width: 0 });
    this.reset.hidden = this.view === this.whole;
  }

  /** A path through the extremes of each column of pixels, broken where nothing is known. */
  trace(line, first, last, y) {
    const stride = Math.ceil((last - first + 1) / (this.right - this.left));
    let [path, joined] = ["", false];
    for (let bin = first; bin <= last; bin += stride) {
      const [low, high] = this.range(line, bin, Math.min(bin + stride - 1, last));
      if (low <= high) {
        const x = Math.max(this.x(this.start + bin * this.step), this.left).toFixed(1);
        path += `${joined ? "L" : "M"}${x} ${y(low).toFixed(1)}V${y(high).toFixed(1)}`;
      }
      joined = low <= high;
    }
    return path;
  }

  drawBand(band, style, y, height) {
    if (band.end <= this.view[0] || band.start >= this.view[1]) return;
    const x = Math.min(Math.max(this.x(band.start), this.left), this.right - 3);
    const width = Math.max(Math.min(this.x(band.end), this.right) - x, 3);
    const parent = band.link ? add(this.svg, "a", { href: `#${band.link}` }) : this.svg;
    const mark = add(parent, "rect", { class: `${style} ${band.kind}`, x, y, width, height });
    if (band.label) add(mark, "title", {}, band.label);
  }

  hover(x) {
    const from = Math.min(x, this.anchor ?? x);
    this.cursor.setAttribute("x", from);
    this.cursor.setAttribute("width", Math.max(x, this.anchor ?? x) - from || 1);
    const [first, last] = [this.bin(this.time(x - 0.5)), this.bin(this.time(x + 0.5))];
    const values = this.lines.map((line) => {
      const [low, high] = this.range(line, first, last);
      const ends = this.score ? [formatNumber(high, 3)] : [...new Set([low, high].map((v) => formatNumber(v)))];
      return `${line.name}: ${low <= high ? `${ends.join(" to ")} ${this.score ? "" : this.unit}` : "unknown"}`;
    });
    this.readout.textContent = [formatTime(this.start + first * this.step, this.zone, this.step), ...values].join("\n");
    this.readout.hidden = false;
    this.readout.style.left = `${x > this.right / 2 ? x - 12 - this.readout.offsetWidth : x + 12}px`;
  }

  release(event) {
    const [anchor, x] = [this.anchor, this.pixel(event)];
    this.anchor = undefined;
    this.readout.hidden = true;
    this.cursor.setAttribute("width", 0);
    if (!(Math.abs(x - anchor) > 6)) return;
    const from = this.time(Math.min(x, anchor));
    this.zoom([from, Math.max(this.time(Math.max(x, anchor)), from + 4 * this.step)]);
  }

  /** Plots that share a `.plots` element zoom together. */
  zoom(view) {
    for (const { plot } of this.figure.closest(".plots")?.querySelectorAll(".plot") ?? [this.figure]) {
      if (!plot) continue;
      plot.view = view ?? plot.whole;
      plot.draw();
    }
  }
}
