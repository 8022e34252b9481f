// Quality against time, and the paired differences. Names only ever become text nodes.
(() => {
  if (!data.charts.length) return;
  const WIDTH = 640;

  function add(parent, tag, attributes, text = "") {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  function canvas(id, height) {
    $(id).replaceChildren();
    return add($(id), "svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img" });
  }

  // A linear scale round the values, with ticks at multiples of 1, 2 or 5.
  function scale(values, from, to) {
    const spare = Math.max(0.06 * (Math.max(...values) - Math.min(...values)), 0.001 * Math.abs(values[0])) || 1;
    const low = Math.min(...values) - spare, high = Math.max(...values) + spare;
    const power = 10 ** Math.floor(Math.log10((high - low) / 7));
    const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 7);
    const at = (value) => from + ((value - low) / (high - low)) * (to - from);
    at.ticks = [];
    for (let k = Math.ceil(low / step); k * step <= high; k++) at.ticks.push(+(k * step).toPrecision(8));
    return at;
  }

  const short = (name) => (name.length > 36 ? `${name.slice(0, 35)}…` : name);

  const inUnit = (chart) => (chart.unit ? ` (${chart.unit})` : "");
  const told = (chart, value) => `${+value.toPrecision(4)} ${chart.unit}`.trim();

  function quality(chart) {
    const points = chart.points;
    const svg = canvas("quality", 420), kinds = [...new Set(points.map((one) => one.hardware))];
    const several = kinds.length > 1;
    $("hardware").textContent = kinds.map((kind, k) => (several ? `[${k + 1}] ` : "On ") + kind).join("; ") + ".";
    if (!points.length) return;
    const logs = points.map((one) => Math.log10(one.seconds));
    const first = Math.floor(Math.min(...logs)), last = Math.floor(Math.max(...logs)) + 1;
    const x = (log) => 56 + ((log - first) / (last - first)) * (WIDTH - 80);
    const y = scale(points.map((one) => one.score), 375, 15);
    for (let log = first; log <= last; log++) {
      add(svg, "line", { x1: x(log), x2: x(log), y1: 15, y2: 375, class: "grid" });
      add(svg, "text", { x: x(log), y: 392, "text-anchor": "middle" }, +(10 ** log).toPrecision(1));
    }
    for (const tick of y.ticks) {
      add(svg, "line", { x1: 56, x2: WIDTH - 24, y1: y(tick), y2: y(tick), class: "grid" });
      add(svg, "text", { x: 50, y: y(tick) + 4, "text-anchor": "end" }, tick);
    }
    add(svg, "text", { x: WIDTH / 2, y: 414, "text-anchor": "middle" }, "Time (s)");
    add(svg, "text", { transform: "translate(11 195) rotate(-90)", "text-anchor": "middle" }, chart.metric + inUnit(chart));
    const taken = points.map((one, k) => ({ x: x(logs[k]) - 5, y: y(one.score) - 5, width: 10, height: 10 }));
    const clear = (a) => a.x > 56 && a.x + a.width < WIDTH && a.y > 0 && a.y < 365 && taken.every((b) =>
      a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y);
    points.forEach((one, k) => {
      const cx = x(logs[k]), cy = y(one.score);
      const label = add(svg, "text", {}, short(one.name) + (several ? ` [${kinds.indexOf(one.hardware) + 1}]` : ""));
      const width = label.getComputedTextLength();
      const places = [0, -1, 1, -2, 2, -3, 3, -4, 4].flatMap((row) =>
        [cx + 8, cx - 8 - width].map((left) => ({ x: left, y: cy - 6 + 13 * row, width, height: 12 })));
      const place = places.find(clear) ?? places[0];
      taken.push(place);
      label.setAttribute("x", place.x);
      label.setAttribute("y", place.y + 10);
      add(svg, "line", { x1: cx, y1: cy, x2: cx + Math.sign(place.x - cx) * 7, y2: place.y + 6, class: "zero" });
      const mark = add(svg, "rect", { x: cx - 4, y: cy - 4, width: 8, height: 8, rx: one.control ? 0 : 4, class: one.control ? "soft" : "mark" });
      add(mark, "title", {}, `${one.name}: ${told(chart, one.score)} in ${one.seconds.toPrecision(3)} s`);
    });
  }

  function paired(chart) {
    const lines = chart.differences, bottom = 10 + 26 * lines.length, svg = canvas("paired", bottom + 45);
    $("paired-note").textContent = !lines.length ? "There are no two methods to compare."
      : "Each dot is a patient, and each diamond their mean. " + (chart.tested
        ? "Bars are 95% intervals. Orange, with †: not distinguishable after Holm's correction."
        : "There are too few patients to test.");
    if (!lines.length) return;
    const left = 20 + 6.6 * Math.max(...lines.map((one) => short(one.name).length + 1));
    const x = scale([0, ...lines.flatMap((one) => [...one.dots, one.low ?? 0, one.high ?? 0])], left, WIDTH - 10);
    for (const tick of x.ticks) {
      add(svg, "line", { x1: x(tick), x2: x(tick), y1: 5, y2: bottom, class: tick ? "grid" : "zero" });
      add(svg, "text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, tick);
    }
    add(svg, "text", { x: (left + WIDTH) / 2, y: bottom + 38, "text-anchor": "middle" }, `${chart.metric} less that of ${short(chart.against)}${inUnit(chart)}`);
    lines.forEach((one, k) => {
      const y = 20 + 26 * k, kind = one.tied ? "tied" : "mark";
      add(svg, "text", { x: left - 8, y: y + 4, "text-anchor": "end" }, short(one.name) + (one.tied ? "†" : ""));
      for (const dot of one.dots) add(svg, "circle", { cx: x(dot), cy: y + 7, r: 2, class: "soft", opacity: 0.6 });
      if ("low" in one) add(svg, "line", { x1: x(one.low), x2: x(one.high), y1: y, y2: y, class: kind, "stroke-width": 2 });
      const mark = add(svg, "path", { d: `M${x(one.mean)} ${y - 4}l4 4-4 4-4-4z`, class: kind });
      add(mark, "title", {}, `${one.name}: ${told(chart, one.mean)}`);
    });
  }

  data.charts.forEach((chart, k) => $("column").add(new Option(chart.title, k)));
  $("column").onchange = () => {
    const chart = data.charts[$("column").value];
    quality(chart);
    paired(chart);
  };
  $("column").onchange();
})();
