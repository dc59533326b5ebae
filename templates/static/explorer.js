// The explorer and the paged table. Python worked out every statistic; this looks up counts and divides.
"use strict";
(async () => {
  const PAGE = 50;
  const one = (selector, within = document) => within.querySelector(selector);
  const filled = (sentence, values) => sentence.replace(/{(\w+)}/g, (_, name) => values[name]);
  const settings = JSON.parse(one("#settings").textContent);

  // Undoes the packing in report/render/explorer.py: byte planes of differences between neighbours.
  async function unpack(described, index) {
    const text = atob(document.querySelectorAll(".packed")[index].textContent);
    const deflated = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
    const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const { size, countBytes } = described;
    const bytes = new Uint8Array(8 * size);
    for (let plane = 0; plane < 8; plane++) {
      for (let i = 0, byte = 0; i < size; i++) bytes[8 * i + plane] = byte ^= planes[plane * size + i];
    }
    let nextPlane = 8;
    function unpackSums(width) {
      const running = new Float64Array(size + 1);
      for (let i = 0; i < size; i++) {
        let step = 0;
        for (let plane = nextPlane + width - 1; plane >= nextPlane; plane--) step = step * 256 + planes[plane * size + i];
        running[i + 1] = running[i] + step;
      }
      nextPlane += width;
      return running;
    }
    const [counts, weights, amounts] = ["counts", "weights", "amounts"].map((name) =>
      name in countBytes ? { size, tp: unpackSums(countBytes[name]), fp: unpackSums(countBytes[name]) } : null,
    );
    return { ...described, scores: new Float64Array(bytes.buffer), ...counts, weights: weights ?? counts, amounts };
  }

  // The first whole number from 0 to `size` at which `reached` holds, or `size`.
  function first(size, reached) {
    let [low, high] = [0, size];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = reached(middle) ? [low, middle] : [middle + 1, high];
    }
    return low;
  }

  // A threshold is a number, or null for flagging nothing. Text that is neither gives NaN.
  function parse(text) {
    const typed = (text ?? "").trim().replace("−", "-");
    if (typed === "" || typed === settings.nothing) return null;
    return /^[+-]?inf$/i.test(typed) ? (typed[0] === "-" ? -Infinity : Infinity) : Number(typed);
  }
  const written = (threshold) => (threshold === null ? settings.nothing : String(threshold).replace("Infinity", "inf"));
  const thresholdAt = (table, cut) => (cut ? table.scores[cut - 1] : null);
  const cutAt = (table, threshold) =>
    threshold === null ? 0 : first(table.size, (i) => settings.sign * table.scores[i] < settings.sign * threshold);

  // Flagged, abstained and cleared; positives before negatives in each.
  function cellsAt({ tp, fp, size }, flagCut, clearCut) {
    const end = { threshold: flagCut, band: clearCut, selective: size }[settings.kind];
    return [tp[flagCut], fp[flagCut], tp[end] - tp[flagCut], fp[end] - fp[flagCut], tp[size] - tp[end], fp[size] - fp[end]];
  }
  const sum = (cells, which) => which.reduce((total, cell) => total + cells[cell], 0);
  const priced = (cells, prices) => cells.reduce((total, count, cell) => total + count * prices[cell], 0);
  const all = ({ tp, fp, size }) => tp[size] + fp[size];

  function scaledCost(table, cuts, [each, perAmount]) {
    const byAmount = table.amounts ? priced(cellsAt(table.amounts, ...cuts), perAmount) * table.amountUnit : 0;
    return priced(cellsAt(table.weights, ...cuts), each) + byAmount;
  }
  const meanCost = (table, cuts) => scaledCost(table, cuts, settings.prices) / (settings.scale * all(table.weights));

  // For as many cases in service as there are rows.
  function totalCost(table, cuts) {
    if (!table.amounts && table.weights.tp === table.tp) return scaledCost(table, cuts, settings.prices) / settings.scale;
    return Number((meanCost(table, cuts) * all(table)).toPrecision(10));
  }

  function rate(table, cuts, name) {
    const [cells, [events, among]] = [cellsAt(table.weights, ...cuts), settings.rates[name]];
    return (sum(cells, events) + (name === "miss_rate" ? settings.overlooked * cells[2] : 0)) / sum(cells, among);
  }

  const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
  const count = formatter({ maximumFractionDigits: 20 });
  const significant = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
  const amount = (value) => (value === 0 || Math.abs(value) >= 100 ? count(Math.round(value)) : significant(value));
  function percent(share) {
    if (Number.isNaN(share)) return "undefined";
    if (share === 0 || share === 1) return `${100 * share}%`;
    const [value, power] = [100 * share, (x) => Math.floor(Math.log10(x) + 1e-12)];
    const places = Math.max(1, 2 - power(value), -power(100 - value));
    return formatter({ style: "percent", minimumFractionDigits: places, maximumFractionDigits: places })(share);
  }

  function startExplorer(table) {
    const { tp, fp, size } = table;
    const classes = [tp, fp].filter((running) => running[size]);
    const position = (cut) => classes.reduce((total, running) => total + running[cut] / running[size], 0) / classes.length;
    const across = (place) => (settings.sign > 0 ? 1 - place : place); // as on the cost chart's axis
    const edges = [...document.querySelectorAll("#flag-edge, #clear-edge")].map((edge) => ({
      typed: one("[type=text]", edge),
      slider: one("[type=range]", edge),
    }));
    const record = settings.policy.map(parse);
    const ratio = one("#ratio input");
    let thresholds = record;

    function show(moved, keepText) {
      thresholds = moved;
      const cuts = thresholds.map((threshold) => cutAt(table, threshold));
      const cells = cellsAt(table, ...cuts);
      edges.forEach(({ typed, slider }, i) => {
        const applied = table.subset && thresholds[i] !== record[i] ? thresholdAt(table, cuts[i]) : thresholds[i];
        if (typed !== keepText) typed.value = written(applied);
        typed.setCustomValidity("");
        slider.value = 1000 * across(position(cuts[i]));
        slider.setAttribute("aria-valuetext", written(applied));
      });
      cells.forEach((cases, cell) => {
        const shown = one(`#explorer .cell-${cell}`);
        if (shown) shown.firstChild.textContent = count(cases);
      });
      const value = (name) => (name === "cost" ? meanCost(table, cuts) : rate(table, cuts, name));
      for (const shown of document.querySelectorAll("[data-measure]")) {
        const name = shown.dataset.measure;
        shown.textContent = name === "total_cost" ? count(totalCost(table, cuts)) : (name === "cost" ? amount : percent)(value(name));
      }
      for (const figure of document.querySelectorAll(".marked")) {
        const [x, y] = figure.dataset.axes.split(" ");
        const places = x === "position" ? edges.map((_, i) => across(position(cuts[i]))) : [value(x)];
        figure.querySelectorAll("i").forEach((ring, i) => putRing(ring, figure, places[i], value(y)));
      }
      const state = one("#state");
      const isRecord = edges.every((_, i) => thresholds[i] === record[i]);
      state.textContent = isRecord ? state.dataset.record : state.dataset.moved;
      state.classList.toggle("moved", !isRecord);
      const scenario = settings.scenarios[ratio.value];
      if (scenario) {
        one("#price").textContent = scenario.price;
        ratio.setAttribute("aria-valuetext", scenario.price);
        const cost = amount(scaledCost(table, cuts, scenario.prices) / all(table.weights));
        one("#answer").textContent = `${scenario.answer} ${filled(one("#answer").dataset.setting, { cost })}`;
      }
    }

    // A band's edges cannot cross, so the one that moves pushes the other.
    function move(i, threshold, keepText) {
      const moved = thresholds.map((old, edge) => (edge === i ? threshold : old));
      const [flag, clear] = moved.map((edge) => (edge === null ? Infinity : settings.sign * edge));
      const crossed = edges.length > 1 && (clear > flag || (moved[1] === null && moved[0] !== null));
      show(crossed ? [threshold, threshold] : moved, keepText);
    }

    edges.forEach(({ typed, slider }, i) => {
      typed.addEventListener("input", () => {
        const threshold = parse(typed.value);
        typed.setCustomValidity(Number.isNaN(threshold) ? typed.dataset.invalid : "");
        // Half-typed text must not push the other edge of a band.
        if (typed.validity.valid && edges.length === 1) move(i, threshold, typed);
      });
      typed.addEventListener("change", () => typed.reportValidity() && move(i, parse(typed.value)));
      slider.addEventListener("input", () => {
        const place = across(slider.value / 1000);
        const beyond = first(size, (cut) => position(cut) >= place);
        const nearer = beyond && place - position(beyond - 1) < position(beyond) - place ? beyond - 1 : beyond;
        move(i, thresholdAt(table, nearer));
      });
      slider.addEventListener("keydown", (event) => {
        const right = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
        const page = { PageUp: 1, PageDown: -1 }[event.key];
        if (!right && !page) return;
        event.preventDefault();
        const cut = cutAt(table, thresholds[i]) - settings.sign * (right ?? page * Math.ceil(size / 50));
        move(i, thresholdAt(table, Math.min(Math.max(cut, 0), size)));
      });
    });

    function reset() {
      ratio.value = settings.scenarios.findIndex((scenario) => scenario.stated);
      show(record);
    }
    one("#ratio").hidden = !settings.scenarios.length;
    ratio.max = settings.scenarios.length - 1;
    ratio.addEventListener("input", () => show(thresholds));
    one("#take-best").addEventListener("click", () => show(settings.scenarios[ratio.value].best.map(parse)));
    one("#reset").addEventListener("click", reset);
    reset();
    one("#needs-script").hidden = true;
    one("#explorer").hidden = false;
  }

  function putRing(ring, figure, x, y) {
    const [left, bottom, width, height, xLow, xHigh, yLow, yHigh] = figure.dataset.frame.split(" ").map(Number);
    ring.hidden = Number.isNaN(x + y);
    ring.style.left = `${100 * (left + (width * (x - xLow)) / (xHigh - xLow))}%`;
    ring.style.bottom = `${100 * (bottom + height * Math.min(1, Math.max(0, (y - yLow) / (yHigh - yLow))))}%`;
  }

  function startPager(tables) {
    const printed = one("#thresholds .listing");
    const live = printed.cloneNode(true);
    const picker = one("#pager-table");
    const counts = ({ tp, fp, size }, cut) => [tp[cut], fp[cut], tp[size] - tp[cut], fp[size] - fp[cut]];
    const policyCuts = (table) => settings.shaded.map((edge) => cutAt(table, parse(edge)));
    let [table, start] = [null, 0];

    function show(from, found) {
      start = Math.max(0, Math.min(from, table.size + 1 - PAGE));
      const stop = Math.min(start + PAGE, table.size + 1);
      const body = one("tbody", live);
      body.replaceChildren();
      for (let cut = start; cut < stop; cut++) {
        const [row, cuts] = [body.insertRow(), [cut, cut]];
        row.className = cut === found ? "found" : policyCuts(table).includes(cut) ? "chosen" : "";
        const texts = [...counts(table, cut).map(count), ...settings.listed.map((name) => percent(rate(table, cuts, name))), count(totalCost(table, cuts))];
        row.insertCell().textContent = written(thresholdAt(table, cut));
        for (const text of texts) Object.assign(row.insertCell(), { textContent: text, className: "r" });
      }
      const place = { first: count(start + 1), last: count(stop), all: count(table.size + 1) };
      one("#pager-place").textContent = `${filled(one("#pager-place").dataset.place, place)} ${table.subset}`;
      one("#pager-previous").disabled = start === 0;
      one("#pager-next").disabled = stop > table.size;
    }

    function pick() {
      table = tables[picker.selectedIndex];
      show((policyCuts(table)[0] ?? 0) - 5);
    }

    function download() {
      const lines = ["threshold,tp,fp,fn,tn,total_cost\n"];
      for (let cut = 0; cut <= table.size; cut++) {
        lines.push(`${cut ? written(thresholdAt(table, cut)) : ""},${counts(table, cut)},${totalCost(table, [cut, cut])}\n`);
      }
      const href = URL.createObjectURL(new Blob([lines.join("")], { type: "text/csv" }));
      Object.assign(document.createElement("a"), { href, download: `${table.file}${table.subset ? "-subset" : ""}.csv` }).click();
    }

    picker.append(...tables.map((table) => new Option(table.rows)));
    picker.selectedIndex = tables.length - 1;
    picker.parentElement.hidden = tables.length === 1;
    picker.addEventListener("change", pick);
    one("#pager-previous").addEventListener("click", () => show(start - PAGE));
    one("#pager-next").addEventListener("click", () => show(start + PAGE));
    one("#pager-download").addEventListener("click", download);
    const jump = one("#pager-jump input");
    jump.addEventListener("input", () => jump.setCustomValidity(Number.isNaN(parse(jump.value)) ? jump.dataset.invalid : ""));
    jump.form.addEventListener("submit", (event) => {
      event.preventDefault();
      const cut = cutAt(table, parse(jump.value));
      show(cut - 5, cut);
    });
    pick();
    // Printing keeps the fixed table and its sentence; the screen gets the paged one.
    live.classList.add("live");
    printed.after(live);
    one("#thresholds").classList.add("paged");
    one("#pager").hidden = false;
  }

  const tables = await Promise.all(settings.tables.map(unpack));
  startExplorer(tables[0]);
  startPager(tables);
})();
