// Returns a sentence for each piece of text that is cut or covered, and each cell that is not under its heading.
() => {
  const faults = [];
  const shows = (element) => element.checkVisibility() && element.getBoundingClientRect().width > 0;
  const width = document.documentElement.clientWidth;
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  if (document.documentElement.scrollWidth > width) faults.push("The page scrolls sideways.");

  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    const node = texts.currentNode;
    const words = node.data.trim().slice(0, 60);
    if (!words || !shows(node.parentElement) || node.parentElement.closest("option")) continue;
    const box = node.parentElement.closest("td, th, .facts > *, .columns > *, .verdict, main").getBoundingClientRect();
    // A matrix of many classes may scroll within its frame.
    const right = node.parentElement.closest(".picture") ? box.right : Math.min(box.right, width);
    range.selectNodeContents(node);
    const lines = [...range.getClientRects()].filter((line) => line.width > 6); // a space may hang over the edge
    if (lines.some((line) => line.left < box.left - 1 || line.right > right + 1)) faults.push(`“${words}” is cut.`);
    if (!node.parentElement.closest("td") || node.parentElement.closest(".hash, .details, bdi")) continue;
    for (const number of node.data.matchAll(/\d[\d,.]*\d/g)) {
      range.setStart(node, number.index);
      range.setEnd(node, number.index + number[0].length);
      if (range.getClientRects().length > 1 && number[0].length < 15) faults.push(`${number[0]} is split.`);
    }
  }

  for (const cell of document.querySelectorAll("table:has(thead) td")) {
    if (!shows(cell) || !cell.innerText.trim()) continue;
    const head = cell.closest("table").tHead.rows[0];
    const heading = head.cells[cell.cellIndex];
    const name = heading.textContent.trim().replace(/\s+/g, " ");
    if (!name || getComputedStyle(cell, "::before").content === JSON.stringify(name)) continue;
    const [own, above] = [cell, heading].map((each) => each.getBoundingClientRect());
    // Where a row takes several lines, the cell must also be on the same line of it as its heading is.
    const line = (each) => [...each.parentElement.cells].filter((other) => shows(other) && other.getBoundingClientRect().bottom <= each.getBoundingClientRect().top + 1).length;
    const isUnder = shows(heading) && Math.abs(own.left - above.left) < 1.5 && line(cell) === line(heading);
    if (!isUnder) faults.push(`“${cell.innerText}” is not under “${name}”.`);
  }

  for (const cell of document.querySelectorAll("td:not(:has(.bar))")) {
    if (shows(cell.closest("table")) && shows(cell.parentElement) && cell.textContent.trim() && !shows(cell)) faults.push(`“${cell.textContent}” is hidden.`);
  }
  for (const chart of document.querySelectorAll("figure img")) {
    const box = chart.getBoundingClientRect();
    if (box.left < 0 || box.right > width) faults.push(`The chart “${chart.alt}” is cut.`);
  }
  return faults;
}
