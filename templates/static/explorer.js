// Each target's explorer, and the paged table. Python worked out every statistic; this looks up counts and divides.
"use strict";
async function explore(root) {
  const PAGE = 50;
  const one = (selector, within = document) => within.querySelector(selector);
  const own = (id) => document.getElementById(id + root.dataset.suffix); // each of several targets has a suffix
  const filled = (sentence, values) => sentence.replace(/{(\w+)}/g, (_, name) => values[name]);
  const settings = JSON.parse(one(".settings", root).textContent);

  // Undoes the packing in report/render/explorer.py: byte planes of differences between neighbours.
  async function unpack(described, index) {
    const text = atob(root.querySelectorAll(".packed")[index].textContent);
    const deflated = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
    const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate-raw"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const { size, countBytes } = described;
    let next = 0;
    function unpackDoubles(length) {
      const bytes = new Uint8Array(8 * length);
      for (let plane = 0; plane < 8; plane++) {
        for (let i = 0, byte = 0; i < length; i++) bytes[8 * i + plane] = byte ^= planes[next++];
      }
      return new Float64Array(bytes.buffer);
    }
    function unpackSums(width) {
      const running = new Float64Array(size + 1);
      for (let i = 0; i < size; i++) {
        let step = 0;
        for (let plane = width - 1; plane >= 0; plane--) step = step * 256 + planes[next + plane * size + i];
        running[i + 1] = running[i] + step;
      }
      next += width * size;
      return running;
    }
    const scores = unpackDoubles(size);
    const [counts, weights, amounts] = ["counts", "weights", "amounts"].map((name) =>
      name in countBytes ? { size, tp: unpackSums(countBytes[name]), fp: unpackSums(countBytes[name]) } : null,
    );
    const totals = described.hasTotals ? unpackDoubles(size + 1) : null;
    return { ...described, scores, totals, ...counts, weights: weights ?? counts, amounts };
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
    if (/^[+-]?inf$/i.test(typed)) return typed[0] === "-" ? -Infinity : Infinity;
    return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(typed) ? Number(typed) : NaN;
  }
  const written = (threshold) => (threshold === null ? settings.nothing : String(threshold).replace("Infinity", "inf"));
  const thresholdAt = (table, cut) => (cut ? table.scores[cut - 1] : null);
  const cutAt = (table, threshold) =>
    threshold === null ? 0 : first(table.size, (i) => settings.sign * table.scores[i] < settings.sign * threshold);

  // The nearest threshold, no laxer than this one, whose counts the page holds exactly.
  function held(table, threshold) {
    if (threshold === null) return null;
    if (table.subset) return thresholdAt(table, cutAt(table, threshold));
    if (!settings.grid) return threshold;
    const [[top, bottom], reach] = [settings.grid, settings.sign * threshold];
    const nearest = Math.round((reach * bottom) / top);
    if (!Number.isSafeInteger(nearest)) return threshold;
    return (settings.sign * ((nearest * top) / bottom < reach ? nearest + 1 : nearest) * top) / bottom + 0;
  }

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
  const isPlain = (table) => !table.amounts && table.weights.tp === table.tp;
  function totalCost(table, cuts) {
    if (isPlain(table)) return scaledCost(table, cuts, settings.prices) / settings.scale;
    return Number((meanCost(table, cuts) * all(table)).toPrecision(10));
  }

  function rate(table, cuts, name, sums = table.weights) {
    const cells = cellsAt(sums, ...cuts);
    const [events, among] = settings.rates[name].map((which) => sum(cells, which));
    if (name !== "miss_rate") return name === "f1" ? (2 * events) / (among + events) : events / among;
    return exactMean([events, cells[2]], [settings.overlooked[0], ...settings.overlooked], among);
  }

  // Whole numbers are divided once, in lowest terms, so that a value that lies on its limit is equal to it.
  const commonFactor = (a, b) => (b ? commonFactor(b, a % b) : a);
  function exactMean(counts, [denominator, ...worths], size) {
    const top = counts.reduce((total, count, at) => total + BigInt(count) * BigInt(worths[at]), 0n);
    const bottom = BigInt(denominator) * BigInt(size);
    const factor = commonFactor(top, bottom) || 1n;
    return Number(top / factor) / Number(bottom / factor);
  }
  function measured(table, cuts, { measure, byAmount }) {
    if (measure !== "cost") return rate(table, cuts, measure, byAmount ? table.amounts : table.weights);
    const cells = [table.weights, table.amounts].flatMap((sums) => (sums ? cellsAt(sums, ...cuts) : []));
    return exactMean(cells, table.costs, all(table.weights));
  }
  const meets = (limit, value) => (limit.isFloor ? value >= limit.value : value <= limit.value);

  const count = new Intl.NumberFormat("en-US", { maximumFractionDigits: 20 }).format;
  const shownTotal = (table, cuts) => (isPlain(table) ? count : figure)(totalCost(table, cuts));
  const power = (value) => Math.floor(Math.log10(Math.abs(value)) + 1e-12);
  const formats = new Map();
  function fixed(value, places, style = "decimal") {
    const [key, digits] = [style + places, Math.min(places, 20)];
    if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en-US", { style, minimumFractionDigits: digits, maximumFractionDigits: digits }));
    return formats.get(key).format(value);
  }

  // As report/render/numbers.py rounds: with enough digits to fall on the right side of each limit.
  function figure(value, measure) {
    if (Number.isNaN(value)) return "undefined";
    const isShare = measure in settings.rates;
    if (value === 0 || (isShare && value === 1)) return isShare ? `${100 * value}%` : "0";
    const limits = settings.limits.filter((limit) => limit.measure === measure && limit.isKnown);
    let places = isShare ? Math.max(1, 2 - power(100 * value), -power(100 - 100 * value)) : Math.max(0, 2 - power(value));
    const asRead = () => Number(fixed(value, places + (isShare ? 2 : 0)).replaceAll(",", ""));
    while (places < 17 && limits.some((limit) => meets(limit, asRead()) !== meets(limit, value))) places++;
    return fixed(value, places, isShare ? "percent" : "decimal");
  }

  function startExplorer(table) {
    const { tp, fp, size } = table;
    const classes = [tp, fp].filter((running) => running[size]);
    const position = (cut) => classes.reduce((total, running) => total + running[cut] / running[size], 0) / classes.length;
    const across = (place) => (settings.sign > 0 ? 1 - place : place); // as on the cost chart's axis
    const edges = [...root.querySelectorAll("div.edge")].map((edge) => ({
      typed: one("[type=text]", edge),
      slider: one("[type=range]", edge),
      remark: one(".remark", edge),
    }));
    const record = settings.policy.map(parse);
    const ratio = one("input", own("ratio"));
    const limitRows = [...root.querySelectorAll(".explored-limits tbody tr")];
    const cutsOf = (thresholds) => thresholds.map((threshold) => cutAt(table, threshold));
    // What is half typed is shown, but starts afresh from `settled` at each key.
    let [settled, factor] = [record, 0];

    function show(thresholds, typing) {
      const cuts = cutsOf(thresholds);
      edges.forEach(({ typed, slider, remark }, i) => {
        if (typed !== typing) typed.value = written(thresholds[i]);
        typed.setCustomValidity("");
        remark.textContent = "";
        slider.value = 1000 * across(position(cuts[i]));
        slider.setAttribute("aria-valuetext", written(thresholds[i]));
      });
      cellsAt(table, ...cuts).forEach((cases, cell) => {
        const shown = one(`.cell-${cell}`, root);
        if (shown) shown.firstChild.textContent = count(cases);
      });
      const value = (measure) => measured(table, cuts, { measure });
      for (const shown of root.querySelectorAll("[data-measure]")) {
        const name = shown.dataset.measure;
        shown.textContent = name === "total_cost" ? shownTotal(table, cuts) : figure(value(name), name);
      }
      for (const chart of root.querySelectorAll(".marked")) {
        const [x, y] = chart.dataset.axes.split(" ");
        const places = x === "position" ? edges.map((_, i) => across(position(cuts[i]))) : [value(x)];
        chart.querySelectorAll("i").forEach((ring, i) => putRing(ring, chart, places[i], value(y)));
      }
      const state = own("state");
      const isRecord = edges.every((_, i) => thresholds[i] === record[i]);
      state.textContent = isRecord ? state.dataset.record : state.dataset.moved;
      state.classList.toggle("moved", !isRecord);
      showLimits(cuts);
      showScenario(cuts);
    }

    function showLimits(cuts) {
      settings.limits.forEach((limit, i) => {
        const [, observed, outcome] = limitRows[i].cells;
        const value = limit.isKnown ? measured(table, cuts, limit) : null;
        const standing = !limit.isKnown ? "unknown" : meets(limit, value) ? "met" : "missed";
        observed.textContent = limit.isKnown ? figure(value, limit.measure) : "–";
        outcome.textContent = own("explored-limits").dataset[standing];
        outcome.classList.toggle("fail", standing === "missed");
      });
    }

    function showScenario(cuts) {
      const [scenario, answer] = [settings.scenarios[factor], own("answer")];
      if (!scenario) return;
      ratio.value = factor;
      ratio.setAttribute("aria-valuetext", scenario.price);
      own("price").textContent = scenario.price;
      const best = cutsOf(scenario.best.map(parse));
      const broken = limitRows.filter((_, i) => settings.limits[i].isKnown && !meets(settings.limits[i], measured(table, best, settings.limits[i])));
      const limits = new Intl.ListFormat("en-GB").format(broken.map((row) => row.dataset.name));
      const warning = Object.assign(document.createElement("b"), { className: "fail", textContent: limits && `${filled(answer.dataset.breaks, { limits })} ` });
      const cost = figure(scaledCost(table, cuts, scenario.prices) / all(table.weights), "cost");
      answer.replaceChildren(`${scenario.answer} `, warning, filled(answer.dataset.setting, { cost }));
    }

    // A band's edges cannot cross, so the one that moves pushes the other.
    function moved(i, threshold) {
      const thresholds = settled.map((old, edge) => (edge === i ? threshold : old));
      const [flag, clear] = thresholds.map((edge) => (edge === null ? Infinity : settings.sign * edge));
      const crossed = edges.length > 1 && (clear > flag || (thresholds[1] === null && thresholds[0] !== null));
      return crossed ? [threshold, threshold] : thresholds;
    }
    const settle = (thresholds) => show((settled = thresholds));
    const move = (i, threshold) => settle(moved(i, threshold));

    function read(i, isFinal) {
      const { typed, remark } = edges[i];
      const [text, wanted] = [typed.value.trim(), parse(typed.value)];
      const say = (sentence, applied) => (remark.textContent = filled(sentence, { typed: text, applied: written(applied) }));
      if (Number.isNaN(wanted)) {
        show(settled, typed);
        typed.setCustomValidity(typed.dataset.invalid);
        return say(remark.dataset.invalid, settled[i]);
      }
      const isNoReview = i === 1 && wanted === null;
      const applied = isNoReview ? settled[0] : wanted === record[i] ? wanted : held(table, wanted);
      if (isFinal) move(i, applied);
      else show(moved(i, applied), typed);
      if (applied !== wanted && !isNoReview) say(remark.dataset.moved, applied);
    }

    edges.forEach(({ typed, slider }, i) => {
      typed.addEventListener("input", () => read(i, false));
      typed.addEventListener("change", () => read(i, true));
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
        const cut = cutAt(table, settled[i]) - settings.sign * (right ?? page * Math.ceil(size / 50));
        move(i, thresholdAt(table, Math.min(Math.max(cut, 0), size)));
      });
    });

    function reset() {
      factor = settings.scenarios.findIndex((scenario) => scenario.stated);
      settle(record);
    }
    own("ratio").hidden = !settings.scenarios.length;
    ratio.max = settings.scenarios.length - 1;
    ratio.addEventListener("input", () => {
      factor = Number(ratio.value);
      show(settled);
    });
    own("take-best").addEventListener("click", () => settle(settings.scenarios[factor].best.map(parse)));
    whenRestored(() => show(settled));
    own("reset").addEventListener("click", reset);
    reset();
    own("needs-script").hidden = true;
    root.hidden = false;
  }

  // After Back, a browser may put old values into the controls, and fires no event for them.
  const whenRestored = (agree) => addEventListener("pageshow", () => setTimeout(agree));

  function putRing(ring, chart, x, y) {
    const [left, bottom, width, height, xLow, xHigh, yLow, yHigh] = chart.dataset.frame.split(" ").map(Number);
    ring.hidden = Number.isNaN(x + y);
    ring.style.left = `${100 * (left + (width * (x - xLow)) / (xHigh - xLow))}%`;
    ring.style.bottom = `${100 * (bottom + height * Math.min(1, Math.max(0, (y - yLow) / (yHigh - yLow))))}%`;
  }

  const counts = ({ tp, fp, size }, cut) => [tp[cut], fp[cut], tp[size] - tp[cut], fp[size] - fp[cut]];

  // The table as report/record/thresholds.py writes it, byte for byte.
  function tableFile(table) {
    function double(value) {
      if (value === null || Number.isNaN(value)) return "";
      if (!Number.isFinite(value)) return written(value);
      if (value && (Math.abs(value) < 1e-5 || Math.abs(value) >= 1e16)) return value.toExponential();
      return Number.isInteger(value) ? `${Object.is(value, -0) ? "-" : ""}${value}.0` : String(value);
    }
    const writers = {
      threshold: (cut) => double(thresholdAt(table, cut)),
      total_cost: (cut) => double(table.totals ? table.totals[cut] : totalCost(table, [cut, cut])),
      accepted: (cut) => table.tp[cut] + table.fp[cut],
      errors: (cut) => table.fp[cut],
    };
    ["tp", "fp", "fn", "tn"].forEach((name, at) => (writers[name] = (cut) => counts(table, cut)[at]));
    for (const name in settings.rates) writers[name] = (cut) => double(rate(table, [cut, cut], name));
    for (const [prefix, sums] of Object.entries({ service_: table.weights, amount_: table.amounts })) {
      for (const name of ["tp", "fp"]) writers[prefix + name] = (cut) => double(sums[name][cut] * table.units[prefix]);
    }
    const lines = [table.columns.join()];
    for (let cut = 0; cut <= table.size; cut++) lines.push(table.columns.map((name) => writers[name](cut)).join());
    return new Blob([lines.join("\n"), "\n"], { type: "text/csv" });
  }

  // Null where the browser offers no hashing, as on a page served without TLS.
  async function sha256(file) {
    if (!crypto.subtle) return null;
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
    return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  function startPager(tables) {
    const printed = one("#thresholds .listing");
    const live = printed.cloneNode(true);
    const picker = one("#pager-table");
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
        const texts = [...counts(table, cut).map(count), ...settings.listed.map((name) => figure(rate(table, cuts, name), name)), shownTotal(table, cuts)];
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
      one("#pager-note").textContent = picker.selectedOptions[0].dataset.note;
      one("#pager-saved").textContent = "";
      show((policyCuts(table)[0] ?? 0) - 5);
    }

    // Only the very file that the page gives the hash of may bear its name.
    async function download() {
      const [{ file: stem, subset }, stated] = [table, picker.selectedOptions[0].dataset.sha256];
      const file = tableFile(table);
      const differs = Boolean(subset) || ((await sha256(file)) ?? stated) !== stated;
      const name = `${stem}${subset ? "-subset" : differs ? "-rebuilt" : ""}.csv`;
      one("#pager-saved").textContent = differs ? filled(one("#pager-saved").dataset.differs, { name }) : "";
      Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
    }

    picker.selectedIndex = tables.length - 1;
    picker.parentElement.hidden = tables.length === 1;
    picker.addEventListener("change", pick);
    whenRestored(() => (picker.selectedIndex = tables.indexOf(table)));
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
  if (one("#pager")) startPager(tables);
}

// An explorer that is folded away is unpacked only when it is first opened.
for (const root of document.querySelectorAll(".explorer")) {
  const fold = root.closest("details");
  if (fold && !fold.open) fold.addEventListener("toggle", () => explore(root), { once: true });
  else explore(root);
}
