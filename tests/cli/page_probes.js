// Measures a report's page as the browser has laid it out. test_html.py calls these.

var all = (selector, root = document) => [...root.querySelectorAll(selector)];
var box = element => element.getBoundingClientRect();
var words = element => element.textContent.trim().replace(/\s+/g, ' ');
var unfold = () => all('details').forEach(details => details.open = true);

// What a reader makes of a place, from the first and the last label of its axis.
function readAxis(labels, coordinate, parse) {
  const [a, b] = [labels[0], labels.at(-1)].map(label => [coordinate(label), parse(words(label))]);
  return at => a[1] + (at - a[0]) / (b[0] - a[0]) * (b[1] - a[1]);
}
var middle = element => box(element).x + box(element).width / 2;
var number = text => parseFloat(text.replaceAll(',', '')) * ({k: 1e3, M: 1e6}[text.at(-1)] ?? 1);
var units = {KiB: 2 ** 10, MiB: 2 ** 20, s: 1, min: 60, h: 3600};
var quantity = text => number(text.split(' ')[0]) * units[text.split(' ')[1]];

function bars(id) {
  return all(`#${id} .case:not(.axis) .row`).map(row => {
    const rect = row.querySelector('rect');
    const bar = {
      case: words(row.closest('.case').querySelector('h4')),
      name: words(row.querySelector('b')),
      note: words(row.querySelector('p')),
    };
    if (!rect) return bar;
    const read = readAxis(all('.axis text', row.closest('.bars')), middle, number);
    return {
      ...bar,
      label: words(row.querySelector('text')),
      from: read(box(rect).left),
      to: read(box(rect).right),
      pixels: box(rect).width,
      colour: getComputedStyle(rect).fill,
    };
  });
}

function panels(id, logarithmic) {
  return Object.fromEntries(all(`#${id} .plot`).map(plot => {
    const x = readAxis(all('.x', plot), middle, t => logarithmic ? Math.log2(quantity(t)) : quantity(t));
    const rule = label => box(label.previousElementSibling).y;
    const y = readAxis(all('.y', plot), rule, number);
    const lines = all('polyline', plot).map(line => ({
      colour: getComputedStyle(line).stroke,
      dashed: getComputedStyle(line).strokeDasharray != 'none',
      points: [...line.points].map(point => point.matrixTransform(line.getScreenCTM()))
                              .map(point => [x(point.x), y(point.y)]),
    }));
    const failures = all('.failure line', plot).map(line => x(middle(line)));
    return [words(plot.querySelector('h4')), {lines, failures}];
  }));
}

// Each visible line of text, with its element.
function labels() {
  const found = [], range = new Range();
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode());) {
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    range.selectNode(node);
    for (const rect of range.getClientRects())
      found.push({text: node.data, element: node.parentElement, rect});
  }
  return found;
}

function luminance(colour) {
  const [r, g, b] = colour.match(/[\d.]+/g).map(value => value / 255)
      .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

// As WCAG defines it.
function contrast(first, second) {
  const [a, b] = [first, second].map(colour => luminance(colour) + 0.05);
  return Math.max(a / b, b / a);
}

function background(element) {
  const colour = getComputedStyle(element).backgroundColor;
  return colour == 'rgba(0, 0, 0, 0)' ? background(element.parentElement) : colour;
}

// Everything that makes the page hard to read, in words.
function flaws() {
  const found = [], texts = labels().sort((a, b) => a.rect.top - b.rect.top);
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) found.push('the page is too wide');
  texts.forEach(({text, element, rect}, place) => {
    const style = getComputedStyle(element);
    const ink = element instanceof SVGElement ? style.fill : style.color;
    if (contrast(ink, background(element)) < 4.5) found.push(`faint: ${text}`);

    // A table may scroll sideways, but not on paper.
    const frames = matchMedia('print').matches ? '.scroll' : 'table';
    const frame = box(element.closest(`${frames}, figure, .box, main`));
    if (rect.left < frame.left - 1 || rect.right > frame.right + 1 ||
        rect.top < frame.top - 1 || rect.bottom > frame.bottom + 1)
      found.push(`clipped: ${text}`);

    for (let next = place + 1; texts[next]?.rect.top < rect.bottom - 1; next++) {
      const other = texts[next].rect;
      if (Math.min(rect.right, other.right) - Math.max(rect.left, other.left) > 1)
        found.push(`overlap: ${text} and ${texts[next].text}`);
    }
  });
  return {texts: texts.length, found};
}
