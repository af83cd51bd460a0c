// What the other scripts share. Text is only ever added as text nodes, never parsed as markup.

const WORDS = { broken: "broken", denied: "denied by policy", predicted: "predicted to fail", ok: "works", untested: "not tested" };
const SIGNS = { broken: "✕", denied: "⊘", predicted: "◇", ok: "✓", untested: "?" };

// `selection` is as in the data-select attributes: "finding 0", "box 3", "link 7" or "stub 2".
const view = { data: null, selection: "", unfolded: false };

const find = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const numberOf = (element) => Number(element.dataset.select.split(" ")[1]);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(find("#links").namespaceURI, tag), attributes, children);

function linkTitle(link) {
  const [from, to] = [link.from, link.to].map((box) => view.data.boxes[box].title);
  return { calls: `${from} calls ${to}`, "served-by": `${from} is served by ${to}`, probes: `${from} → ${to}` }[link.kind];
}

// The numbers of the links and boxes that the selection lights, or null if nothing is selected.
function lit() {
  if (!view.selection) return null;
  const { boxes, links, stubs, onMap } = view.data;
  const [kind, text] = view.selection.split(" ");
  const number = Number(text);
  const touches = (link, box) => link.from === box || link.to === box;
  const test = {
    finding: (link) => link.findings.includes(number),
    box: (link) => touches(link, number),
    link: (_, at) => at === number,
    stub: (link, at) => at < onMap && !link.direct && link.bus === stubs[number].bus && touches(link, stubs[number].box),
  }[kind];
  const chosen = [...links.keys()].filter((at) => test(links[at], at));
  const ends = new Set(chosen.flatMap((at) => [links[at].from, links[at].to]));
  boxes.forEach((box, at) => {
    if ((kind === "box" && at === number) || (kind === "finding" && box.findings.includes(number))) ends.add(at);
  });
  return { kind, number, links: new Set(chosen), boxes: ends };
}
