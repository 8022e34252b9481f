// One scan under every method, with one window and one zoom.
(() => {
  if (!data.scans.length) return;
  const SIDE = 512; // A panel's canvas.
  let scan, panels = [], turn = 0;
  let view; // The centre in pixels, and the width that a panel shows, in columns.

  // Undoes `packed` in page.py.
  async function unpacked(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const hu = new Int16Array(planes.length / 2);
    for (let k = 0, value = 0; k < hu.length; k++) {
      const folded = planes[k] | (planes[hu.length + k] << 8);
      hu[k] = value += (folded >> 1) ^ -(folded & 1);
    }
    return hu;
  }

  function element(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  const differing = (panel) => $("mode").value === "difference" && panel !== panels[0];
  const widest = () => Math.max(scan.columns, scan.rows * scan.aspect);

  function paint() {
    const low = +$("low").value, span = Math.max($("high").value - low, 1);
    const range = Math.max(+$("range").value, 1);
    $("range-label").hidden = $("mode").value !== "difference";
    for (const panel of panels) {
      const image = new ImageData(scan.columns, scan.rows), out = image.data, signed = differing(panel);
      for (let k = 0; k < panel.hu.length; k++) {
        if (signed) {
          const gap = ((panel.hu[k] - panels[0].hu[k]) * 255) / range;
          out[4 * k] = 255 + Math.min(gap, 0);
          out[4 * k + 1] = 255 - Math.abs(gap);
          out[4 * k + 2] = 255 - Math.max(gap, 0);
        } else out[4 * k] = out[4 * k + 1] = out[4 * k + 2] = ((panel.hu[k] - low) * 255) / span;
        out[4 * k + 3] = 255;
      }
      panel.whole.getContext("2d").putImageData(image, 0, 0);
    }
    move({});
  }

  function move(change) {
    const within = (value, low, high) => Math.min(Math.max(value, low), high);
    const next = { ...view, ...change };
    view = { x: within(next.x, 0, scan.columns), y: within(next.y, 0, scan.rows), width: within(next.width, 4, widest()) };
    const across = SIDE / view.width, down = across * scan.aspect;
    for (const panel of panels) {
      const context = panel.canvas.getContext("2d");
      context.clearRect(0, 0, SIDE, SIDE);
      context.imageSmoothingEnabled = across < 1;
      context.drawImage(panel.whole, SIDE / 2 - view.x * across, SIDE / 2 - view.y * down, scan.columns * across, scan.rows * down);
    }
  }

  function under(event) {
    const box = event.target.getBoundingClientRect(), step = view.width / box.width;
    return {
      x: view.x + (event.clientX - box.left - box.width / 2) * step,
      y: view.y + ((event.clientY - box.top - box.height / 2) * step) / scan.aspect,
    };
  }

  function zoom(factor, at = view) {
    const width = Math.min(Math.max(view.width / factor, 4), widest()), kept = width / view.width;
    move({ x: at.x + (view.x - at.x) * kept, y: at.y + (view.y - at.y) * kept, width });
  }

  function read(at) {
    const column = Math.floor(at.x), row = Math.floor(at.y), k = row * scan.columns + column;
    const inside = column >= 0 && row >= 0 && column < scan.columns && row < scan.rows;
    for (const panel of panels) {
      const value = panel.hu[k] - (differing(panel) ? panels[0].hu[k] : 0);
      const place = panel === panels[0] ? ` at row ${row}, column ${column}` : "";
      panel.note.textContent = inside ? `${value} HU${place}` : panel.scores;
    }
  }

  function build(one, hu) {
    const figure = element($("panels"), "figure");
    const canvas = element(figure, "canvas", { width: SIDE, height: SIDE });
    const note = element(element(figure, "figcaption", { textContent: one.name }), "small", { textContent: one.note });
    const label = element($("shown"), "label"), box = element(label, "input", { type: "checkbox", checked: true });
    label.append(` ${one.name}`);
    box.onchange = () => (figure.hidden = !box.checked);
    let held = null;
    canvas.onpointerdown = (event) => {
      held = under(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = canvas.onpointercancel = () => (held = null);
    canvas.onpointermove = (event) => {
      const at = under(event);
      if (held) move({ x: view.x + held.x - at.x, y: view.y + held.y - at.y });
      read(under(event));
    };
    canvas.onpointerleave = () => read({ x: -1, y: -1 });
    canvas.ondblclick = (event) => zoom(2, under(event));
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(event.deltaY < 0 ? 1.25 : 0.8, under(event));
    };
    const whole = Object.assign(document.createElement("canvas"), { width: scan.columns, height: scan.rows });
    return { hu, canvas, whole, note, scores: one.note };
  }

  async function open() {
    const chosen = data.scans[$("scan").value], own = ++turn;
    const images = await Promise.all(chosen.panels.map((one) => unpacked(one.pixels)));
    if (own !== turn) return;
    scan = chosen;
    $("panels").replaceChildren();
    $("shown").replaceChildren();
    panels = scan.panels.map((one, k) => build(one, images[k]));
    view = { x: scan.columns / 2, y: scan.rows / 2, width: widest() };
    paint();
  }

  function setWindow([low, high]) {
    [$("low").value, $("high").value] = [low, high];
    $("window").value = data.windows.findIndex(([, ends]) => ends[0] === low && ends[1] === high);
  }

  data.scans.forEach((one, k) => $("scan").add(new Option(one.title, k)));
  data.windows.forEach(([name], k) => $("window").add(new Option(name, k)));
  $("window").add(Object.assign(new Option("own", -1), { disabled: true }));
  setWindow(data.window);
  $("scan").onchange = open;
  $("mode").onchange = $("range").oninput = paint;
  $("window").onchange = () => {
    setWindow(data.windows[$("window").value][1]);
    paint();
  };
  $("low").onchange = $("high").onchange = () => {
    setWindow([+$("low").value, +$("high").value]);
    paint();
  };
  $("in").onclick = () => zoom(1.5);
  $("out").onclick = () => zoom(1 / 1.5);
  $("whole").onclick = () => move({ x: scan.columns / 2, y: scan.rows / 2, width: widest() });
  $("detail").onclick = () => {
    const [top, left, side] = scan.zoom;
    move({ x: left + side / 2, y: top + side / 2, width: side });
  };
  open();
})();
