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
    function unpackColumns(width) {
      const [tp, fp] = [unpackSums(width), unpackSums(width)];
      return { size, tp, fp, unlabelled: described.hasUnlabelled ? unpackSums(width) : null };
    }
    const scores = unpackDoubles(size);
    const [counts, weights, amounts] = ["counts", "weights", "amounts"].map((name) =>
      name in countBytes ? unpackColumns(countBytes[name]) : null,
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

  // A score of many digits gives way to the shortest decimal that picks the same rows.
  function shortest(table, cut) {
    const score = thresholdAt(table, cut);
    if (String(score).length <= 8 || table.subset || settings.grid || cut === 0 || cut === table.size) return score;
    const middle = (score + table.scores[cut]) / 2;
    const rounded = Array.from({ length: 16 }, (_, digits) => Number(middle.toPrecision(digits + 1)));
    return rounded.find((each) => Number.isFinite(each) && cutAt(table, each) === cut) ?? score;
  }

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

  // Flagged, abstained and cleared, with positives before negatives in each; then the same for rows with no label.
  function cellsAt({ tp, fp, unlabelled, size }, flagCut, clearCut) {
    const end = { threshold: flagCut, band: clearCut, selective: size }[settings.kind];
    const [p, n, u] = [tp, fp, unlabelled].map((of) => (of ? [of[flagCut], of[end] - of[flagCut], of[size] - of[end]] : [0, 0, 0]));
    return [p[0], n[0], p[1], n[1], p[2], n[2], ...u];
  }
  const NO_CELLS = Array(9).fill(0);
  const LABELLED = [0, 1, 2, 3, 4, 5];
  const NO_ROWS = { counts: NO_CELLS, weights: NO_CELLS, amounts: NO_CELLS };

  // A table's counts, weights and amounts in each cell, on top of those of some other rows.
  function sumsAt(table, cuts, others = NO_ROWS) {
    const added = (of, more) => (of ? cellsAt(of, ...cuts) : NO_CELLS).map((each, cell) => each + more[cell]);
    return { counts: added(table, others.counts), weights: added(table.weights, others.weights), amounts: added(table.amounts, others.amounts) };
  }
  const sum = (cells, which) => which.reduce((total, cell) => total + cells[cell], 0);
  const priced = (cells, prices) => prices.reduce((total, price, cell) => total + cells[cell] * price, 0);
  const scaledCost = (table, sums, [each, perAmount]) => priced(sums.weights, each) + priced(sums.amounts, perAmount) * table.amountUnit;

  // For as many cases in service as there are rows.
  const isPlain = (table) => !table.amounts && table.weights.tp === table.tp;
  function totalCost(table, sums) {
    const scaled = scaledCost(table, sums, settings.prices);
    if (isPlain(table)) return scaled / settings.scale;
    return Number(((scaled / (settings.scale * sum(sums.weights, LABELLED))) * sum(sums.counts, LABELLED)).toPrecision(10));
  }

  function rate(cells, name) {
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
  function measured(table, sums, { measure, byAmount }) {
    if (measure !== "cost") return rate(byAmount ? sums.amounts : sums.weights, measure);
    const cells = [sums.weights, sums.amounts].flatMap((each) => each.slice(0, LABELLED.length));
    return exactMean(cells, table.costs, sum(sums.weights, LABELLED));
  }
  const meets = (limit, value) => (limit.isFloor ? value >= limit.value : value <= limit.value);

  const count = new Intl.NumberFormat("en-US", { maximumFractionDigits: 20 }).format;
  const isUnknown = (measure) => settings.unknown.includes(measure);
  const inUnits = (text) => (settings.unit && text !== "unknown" ? `${text}\u00a0${settings.unit}` : text);
  const shownTotal = (table, sums) => (isUnknown("cost") ? "unknown" : (isPlain(table) ? count : figure)(totalCost(table, sums)));
  const power = (value) => Math.floor(Math.log10(Math.abs(value)) + 1e-12);
  const formats = new Map();
  function fixed(value, places, style = "decimal") {
    const [key, digits] = [style + places, Math.min(places, 20)];
    if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en-US", { style, minimumFractionDigits: digits, maximumFractionDigits: digits }));
    return formats.get(key).format(value);
  }

  // As report/render/numbers.py rounds: with enough digits to fall on the right side of each limit.
  function figure(value, measure, limits = settings.limits.filter((limit) => limit.measure === measure && limit.isKnown && !limit.between)) {
    if (Number.isNaN(value)) return "undefined";
    if (isUnknown(measure)) return "unknown";
    const isShare = measure in settings.rates;
    if (value === 0 || (isShare && value === 1)) return isShare ? `${100 * value}%` : "0";
    let places = isShare ? Math.max(1, 2 - power(100 * value), -power(100 - 100 * value)) : Math.max(0, 2 - power(value));
    const asRead = () => Number(fixed(value, places + (isShare ? 2 : 0)).replaceAll(",", ""));
    while (places < 17 && limits.some((limit) => meets(limit, asRead()) !== meets(limit, value))) places++;
    return fixed(value, places, isShare ? "percent" : "decimal");
  }

  // How far down some running sums a cut is, with an equal share for each of them.
  function position(columns, cut) {
    const filledColumns = columns.filter((running) => running?.at(-1));
    return filledColumns.reduce((total, running) => total + running[cut] / running.at(-1), 0) / filledColumns.length;
  }
  const across = (place) => (settings.sign > 0 ? 1 - place : place); // as on the cost chart's axis

  // Each of `parts` has the rows that one set of edges decides. A plain policy has one.
  function startExplorer(parts) {
    const edges = [...root.querySelectorAll("div.edge")].map((edge) => ({
      typed: one("[type=text]", edge),
      slider: one("[type=range]", edge),
      remark: one(".remark", edge),
    }));
    const records = settings.policy.map((texts) => texts.map(parse));
    const [ratio, segment, widest] = [own("ratio")?.querySelector("input"), own("segment"), own("widest")];
    const limitRows = [...root.querySelectorAll(".explored-limits tbody tr")];
    // `settled` has the thresholds of each part. What is half typed is shown, but starts afresh from those at each key.
    let [settled, at, table, others, factor] = [[], 0, parts[0], NO_ROWS, 0];
    const cutsOf = (thresholds, of = table) => thresholds.map((threshold) => cutAt(of, threshold));
    const onSlider = (cut) => position([table.tp, table.fp, table.unlabelled], cut);
    const isJudged = (limit) => limit.isKnown && !isUnknown(limit.measure);
    const worded = (value, measure) => (measure === "cost" ? inUnits(figure(value, measure)) : figure(value, measure));

    function pick(part) {
      [at, table] = [part, parts[part]];
      const ruled = { ...NO_ROWS, ...settings.ruled };
      others = parts.reduce((sums, other, i) => (i === at ? sums : sumsAt(other, cutsOf(settled[i], other), sums)), ruled);
      if (segment) segment.selectedIndex = at;
      own("subset").textContent = table.subset;
      show(settled[at]);
    }

    function show(thresholds, typing) {
      const cuts = cutsOf(thresholds);
      const sums = sumsAt(table, cuts, others);
      edges.forEach(({ typed, slider }, i) => {
        if (typed !== typing) typed.value = written(thresholds[i]);
        typed.setCustomValidity("");
        slider.value = 1000 * across(onSlider(cuts[i]));
        slider.setAttribute("aria-valuetext", written(thresholds[i]));
      });
      for (const remark of root.querySelectorAll(".remark")) remark.textContent = "";
      sums.counts.forEach((cases, cell) => {
        const shown = one(`.cell-${cell}`, root);
        if (shown) shown.firstChild.textContent = count(cases);
      });
      root.querySelectorAll(".matrix tbody td:last-child").forEach((total, row) => (total.textContent = count(sum(sums.counts, [row, row + 2, row + 4]))));
      const value = (measure) => measured(table, sums, { measure });
      for (const shown of root.querySelectorAll("[data-measure]")) {
        const name = shown.dataset.measure;
        shown.textContent = name === "total_cost" ? inUnits(shownTotal(table, sums)) : worded(value(name), name);
      }
      for (const chart of root.querySelectorAll(".marked")) {
        const [x, y] = chart.dataset.axes.split(" ");
        const places = x === "position" ? cuts.map((cut) => across(position([table.tp, table.fp], cut))) : [value(x)];
        chart.querySelectorAll("i").forEach((ring, i) => putRing(ring, chart, places[i], value(y)));
      }
      const state = own("state");
      const isRecord = records.every((record, part) => record.every((edge, i) => edge === (part === at ? thresholds : settled[part])[i]));
      state.textContent = isRecord ? state.dataset.record : state.dataset.moved;
      state.classList.toggle("moved", !isRecord);
      showLimits(sums, cuts);
      if (ratio) showScenario(sums);
    }

    // A limit on each segment has the value of the weakest. One between segments has that of the farthest two.
    function ofSegments(limit, cuts) {
      const values = limit.parts.map((i) => {
        const own = sumsAt(parts[i], i === at ? cuts : cutsOf(settled[i], parts[i]), settings.ruledOfParts[i]);
        return measured(parts[i], own, limit);
      });
      const [lowest, highest] = [Math.min(...values), Math.max(...values)];
      if (!limit.between) return limit.isFloor ? lowest : highest;
      // Rounding must not carry a value that lies on its limit across it.
      return values.length < 2 ? NaN : Number((limit.between === "ratio" ? lowest / highest : highest - lowest).toFixed(14));
    }
    const wordedBetween = (value, limit) =>
      figure(value, limit.between === "ratio" ? "ratio" : limit.measure, [limit]).replace("%", "\u00a0points");

    function showLimits(sums, cuts) {
      settings.limits.forEach((limit, i) => {
        const [, observed, outcome] = limitRows[i].cells;
        const value = !isJudged(limit) ? null : limit.parts ? ofSegments(limit, cuts) : measured(table, sums, limit);
        const standing = !limit.isKnown ? "elsewhere" : value === null ? "unknown" : meets(limit, value) ? "met" : "missed";
        observed.textContent = value === null ? "–" : limit.between ? wordedBetween(value, limit) : worded(value, limit.measure);
        outcome.textContent = own("explored-limits").dataset[standing];
        outcome.classList.toggle("fail", standing === "missed");
      });
    }

    function showScenario(sums) {
      const [scenario, answer] = [settings.scenarios[factor], own("answer")];
      ratio.value = factor;
      ratio.setAttribute("aria-valuetext", scenario.price);
      own("price").textContent = scenario.price;
      const best = sumsAt(table, cutsOf(scenario.best.map(parse)));
      const missed = limitRows.filter((_, i) => isJudged(settings.limits[i]) && !meets(settings.limits[i], measured(table, best, settings.limits[i])));
      const limits = new Intl.ListFormat("en-GB").format(missed.map((row) => row.dataset.name));
      const warning = Object.assign(document.createElement("b"), { className: "fail", textContent: limits && `${filled(answer.dataset.misses, { limits })} ` });
      const cost = worded(scaledCost(table, sums, scenario.prices) / sum(sums.weights, LABELLED), "cost");
      answer.replaceChildren(`${scenario.answer} `, warning, filled(answer.dataset.setting, { cost }));
    }

    // The risk does not rise steadily with the coverage, so every candidate is tried.
    function takeWidest() {
      const most = Number(`${one("input", widest).value}e-2`);
      const { tp, fp } = table.weights;
      const [right, wrong] = others.weights;
      let cut = table.size;
      while (cut >= 0 && !((wrong + fp[cut]) / (right + wrong + tp[cut] + fp[cut]) <= most)) cut--;
      if (cut >= 0) settle([shortest(table, cut)]);
      else one(".remark", widest).textContent = one(".remark", widest).dataset.none;
    }

    // A band's edges cannot cross, so the one that moves pushes the other.
    function moved(i, threshold) {
      const thresholds = settled[at].map((old, edge) => (edge === i ? threshold : old));
      const [flag, clear] = thresholds.map((edge) => (edge === null ? Infinity : settings.sign * edge));
      const crossed = edges.length > 1 && (clear > flag || (thresholds[1] === null && thresholds[0] !== null));
      return crossed ? [threshold, threshold] : thresholds;
    }
    const settle = (thresholds) => show((settled[at] = thresholds));
    const move = (i, threshold) => settle(moved(i, threshold));

    function read(i, isFinal) {
      const { typed, remark } = edges[i];
      const [text, wanted] = [typed.value.trim(), parse(typed.value)];
      const say = (sentence, applied) => (remark.textContent = filled(sentence, { typed: text, applied: written(applied) }));
      if (Number.isNaN(wanted)) {
        show(settled[at], typed);
        typed.setCustomValidity(typed.dataset.invalid);
        return say(remark.dataset.invalid, settled[at][i]);
      }
      const isNoReview = i === 1 && wanted === null;
      const applied = isNoReview ? settled[at][0] : wanted === records[at][i] ? wanted : held(table, wanted);
      if (isFinal) move(i, applied);
      else show(moved(i, applied), typed);
      if (applied !== wanted && !isNoReview) say(remark.dataset.moved, applied);
    }

    edges.forEach(({ typed, slider }, i) => {
      typed.addEventListener("input", () => read(i, false));
      typed.addEventListener("change", () => read(i, true));
      slider.addEventListener("input", () => {
        const place = across(slider.value / 1000);
        const beyond = first(table.size, (cut) => onSlider(cut) >= place);
        const nearer = beyond && place - onSlider(beyond - 1) < onSlider(beyond) - place ? beyond - 1 : beyond;
        move(i, shortest(table, nearer));
      });
      slider.addEventListener("keydown", (event) => {
        const right = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
        const page = { PageUp: 1, PageDown: -1 }[event.key];
        if (!right && !page) return;
        event.preventDefault();
        const cut = cutAt(table, settled[at][i]) - settings.sign * (right ?? page * Math.ceil(table.size / 50));
        move(i, shortest(table, Math.min(Math.max(cut, 0), table.size)));
      });
    });

    function reset() {
      factor = settings.scenarios.findIndex((scenario) => scenario.stated);
      settled = [...records];
      pick(at);
    }
    if (ratio) {
      ratio.max = settings.scenarios.length - 1;
      ratio.addEventListener("input", () => {
        factor = Number(ratio.value);
        show(settled[at]);
      });
      own("take-best").addEventListener("click", () => settle(settings.scenarios[factor].best.map(parse)));
    }
    segment?.addEventListener("change", () => pick(segment.selectedIndex));
    widest?.addEventListener("submit", (event) => {
      event.preventDefault();
      takeWidest();
    });
    whenRestored(() => pick(at));
    own("reset").addEventListener("click", reset);
    reset();
    own("needs-script").hidden = true;
    root.hidden = false;
  }

  // After Back, a browser may put old values into the controls, and fires no event for them.
  const whenRestored = (agree) => addEventListener("pageshow", () => setTimeout(agree));

  // A value beyond the axis gets an arrow at the edge, and a remark, in place of a ring.
  function putRing(ring, chart, x, y) {
    const [left, bottom, width, height, xLow, xHigh, yLow, yHigh] = chart.dataset.frame.split(" ").map(Number);
    const [up, remark] = [(y - yLow) / (yHigh - yLow), chart.nextElementSibling];
    ring.hidden = Number.isNaN(x + y);
    ring.textContent = up > 1 ? "▲" : up < 0 ? "▼" : "";
    ring.classList.toggle("off", Boolean(ring.textContent));
    if (ring.textContent && !ring.hidden) remark.textContent = remark.dataset.off;
    ring.style.left = `${100 * (left + (width * (x - xLow)) / (xHigh - xLow))}%`;
    ring.style.bottom = `${100 * (bottom + height * Math.min(1, Math.max(0, up)))}%`;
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
      total_cost: (cut) => double(table.totals ? table.totals[cut] : totalCost(table, sumsAt(table, [cut, cut]))),
      accepted: (cut) => table.tp[cut] + table.fp[cut],
      errors: (cut) => table.fp[cut],
    };
    ["tp", "fp", "fn", "tn"].forEach((name, at) => (writers[name] = (cut) => counts(table, cut)[at]));
    for (const name in settings.rates) writers[name] = (cut) => double(rate(cellsAt(table.weights, cut, cut), name));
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
        const [row, sums] = [body.insertRow(), sumsAt(table, [cut, cut])];
        row.className = cut === found ? "found" : policyCuts(table).includes(cut) ? "chosen" : "";
        const texts = [...counts(table, cut).map(count), ...settings.listed.map((name) => figure(rate(sums.weights, name), name)), shownTotal(table, sums)];
        row.insertCell().textContent = written(shortest(table, cut));
        for (const text of texts.slice(0, live.querySelectorAll("thead th").length - 1)) Object.assign(row.insertCell(), { textContent: text, className: "r" });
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
  startExplorer(tables.slice(0, settings.policy.length));
  if (one("#pager")) startPager(tables.filter((table) => table.file));
}

// An explorer that is folded away is unpacked only when it is first opened.
for (const root of document.querySelectorAll(".explorer")) {
  const fold = root.closest("details");
  if (fold && !fold.open) fold.addEventListener("toggle", () => explore(root), { once: true });
  else explore(root);
}
