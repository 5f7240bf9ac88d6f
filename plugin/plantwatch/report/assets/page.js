// Plots are drawn once they take up room; long lists get a filter and are shown a part at a time.

const resized = new ResizeObserver((entries) => {
  for (const { target: figure } of entries) {
    if (!figure.clientWidth || figure.clientWidth === figure.drawnAt || figure.closest("details:not([open])")) continue;
    figure.drawnAt = figure.clientWidth;
    requestAnimationFrame(() => (figure.plot ??= new Plot(figure)).draw());
  }
});

function watchPlots(root) {
  for (const figure of root.querySelectorAll(".plot")) {
    resized.unobserve(figure);
    resized.observe(figure);
  }
}

function shorten(list) {
  const items = [...list.querySelectorAll(":scope > table > tbody > tr, :scope > details")];
  let most = +list.dataset.list;
  if (items.length <= most) return;
  const filter = add(list, "input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const more = add(list, "button", { class: "more" });
  const texts = items.map((item) => {
    const copy = item.cloneNode(true);
    copy.querySelectorAll("script").forEach((script) => script.remove());
    return copy.textContent.toLowerCase();
  });
  const update = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    let matches = 0;
    items.forEach((item, n) => {
      item.hidden = !words.every((word) => texts[n].includes(word)) || (++matches > most && !item.open);
    });
    more.hidden = matches <= most;
    more.textContent = `Show more (${matches - most} left)`;
  };
  list.prepend(filter);
  filter.oninput = update;
  more.onclick = () => ((most = Math.max(4 * most, 100)), update());
  update();
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  target.hidden = false;
  target.open = true;
  target.scrollIntoView();
}

document.querySelectorAll("[data-list]").forEach(shorten);
watchPlots(document);
document.addEventListener("toggle", (event) => watchPlots(event.target), true);
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href") ?? ""));
reveal(location.hash);
