// What the other scripts share. Text is only ever added as text nodes, never parsed as markup.

// The states of a link between nodes, the gravest first.
const SIGNS = { broken: "✕", denied: "⊘", predicted: "◇", ok: "✓", untested: "?" };

const find = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const isShown = (element) => element.getClientRects().length > 0;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const classes = (...names) => names.filter(Boolean).join(" ");
const card = (number) => find(`[data-finding="${number}"]`);
const elementOf = (selection, within = document) => all("[data-select]", within).find((each) => each.dataset.select === selection && isShown(each));

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(3).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(find("#links").namespaceURI, tag), attributes, children);

// Shows what a sentence has in backticks as code.
const prose = (text) => text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? html("code", {}, piece) : piece));
