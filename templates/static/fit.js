// Before a browser prints, this shrinks page 1 until it fits one sheet, with its signatures.
addEventListener("beforeprint", () => {
  const PIXELS_PER_MM = 96 / 25.4;
  const WIDTH = 174 * PIXELS_PER_MM; // within the margins of A4, the narrower paper
  const HEIGHT = 243 * PIXELS_PER_MM; // within those of Letter, the shorter, and above the footer
  const SMALLEST = 0.6;
  const page = document.getElementById("summary");

  // The page is still laid out for the screen, so it is measured with the rules for print switched on.
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]).filter((rule) => rule.media);
  const stated = rules.map((rule) => rule.media.mediaText);
  const scrolled = scrollY;
  rules.forEach((rule, at) => (rule.media.mediaText = stated[at] === "print" ? "all" : "not all"));
  let scale = 1;
  for (; scale > SMALLEST; scale -= 0.02) {
    page.style.cssText = `--fit: ${scale}; width: ${WIDTH / scale}px`;
    if (page.getBoundingClientRect().height <= HEIGHT) break;
  }
  page.style.cssText = `--fit: ${scale}`;
  rules.forEach((rule, at) => (rule.media.mediaText = stated[at]));
  scrollTo(scrollX, scrolled);
});
