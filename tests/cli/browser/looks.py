"""What every page must look like."""

# The least contrast between any visible text and what is behind it, as WCAG 2 defines it.
LEAST_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  const light = (colour) => { const [r, g, b] = channels(colour).map(linear); return 0.2126 * r + 0.7152 * g + 0.0722 * b; };
  const behind = (node) => {
    const colour = getComputedStyle(node.closest(".bar.inside")?.firstChild ?? node).backgroundColor;
    return channels(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.data?.trim());
  const texts = [...document.querySelectorAll("body *")].filter((node) => hasText(node) && node.checkVisibility());
  return Math.min(...texts.map((node) => {
    const [a, b] = [light(getComputedStyle(node).color) + 0.05, light(behind(node)) + 0.05];
    return Math.max(a / b, b / a);
  }));
}"""


def check_legible(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    assert page.evaluate(LEAST_CONTRAST) >= 4.5, page.url
