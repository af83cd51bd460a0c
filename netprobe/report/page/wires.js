// Draws the links over the boxes, wherever the style sheet has put those.

const STUB_DROP = 12;
const WIRE_LIFT = 4;
// More lines than this for one selection would be a tangle.
const MOST_LIT = 60;

function sign(state, x, y) {
  const at = { transform: `translate(${x} ${y})` };
  if (state === "broken") {
    return svg("g", at, svg("circle", { class: "solid", r: 8 }), svg("path", { class: "cross", d: "M-3-3 3 3M-3 3 3-3" }));
  }
  if (state === "denied") {
    return svg("g", at, svg("circle", { class: "hollow", r: 7 }), svg("path", { class: "hollow", d: "M-5 5 5-5" }));
  }
  return state === "predicted" && svg("path", { ...at, class: "hollow", d: "M-8 0 0-8 8 0 0 8Z" });
}

function arrowhead([x, y], rightwards) {
  return svg("path", { class: "solid", d: `M${x} ${y}l${rightwards ? -9 : 9} -4.5v9Z` });
}

function wire(selection, label, classes, d, ...extras) {
  const chosen = selection === view.selection ? " selected" : "";
  const attributes = { class: `wire ${classes}${chosen}`, "data-select": selection, role: "button", tabindex: 0 };
  const line = [svg("path", { class: "reach", d }), svg("path", { class: "line", d })];
  return svg("g", attributes, svg("title", {}, label), line, extras);
}

function places() {
  const origin = one("#map").getBoundingClientRect();
  const found = new Map();
  for (const element of all("#map .box").filter((box) => box.offsetParent)) {
    const { left, right, top, height } = element.getBoundingClientRect();
    const y = Math.round(top - origin.top + height / 2) + 0.5;
    found.set(numberOf(element), { left: left - origin.left, right: right - origin.left, y });
  }
  return found;
}

function curveOf(link, from, to) {
  const shift = link.kind === "served-by" ? STUB_DROP : -WIRE_LIFT;
  const [y1, y2] = [from.y + shift, to.y + shift];
  if (Math.abs(from.left - to.left) < 1) {
    const bulge = 55 + (85 * Math.abs(y2 - y1)) / (Math.abs(y2 - y1) + 160);
    const [x, turn] = link.bus ? [from.left, from.left - bulge] : [from.right, from.right + bulge * 0.6];
    return [[x, y1], [turn, y1], [turn, y2], [x, y2]];
  }
  const [x1, x2] = from.left < to.left ? [from.right, to.left] : [from.left, to.right];
  return [[x1, y1], [x1 + (x2 - x1) * 0.6, y1], [x2 - (x2 - x1) * 0.6, y2], [x2, y2]];
}

function drawLink(number, placed, dim) {
  const link = view.data.links[number];
  const curve = curveOf(link, placed.get(link.from), placed.get(link.to));
  const [x, y] = [0, 1].map((axis) => (curve[0][axis] + 3 * curve[1][axis] + 3 * curve[2][axis] + curve[3][axis]) / 8);
  const classes = [link.state, link.kind, link.direct && "heavy", link.mild && link.state === "broken" && "mild", dim && "dim"];
  return wire(
    `link ${number}`,
    `${linkTitle(link)}: ${WORDS[link.state]}`,
    classes.filter(Boolean).join(" "),
    `M${curve[0]}C${curve.slice(1).join(" ")}`,
    link.kind !== "served-by" && arrowhead(curve[3], curve[2][0] < curve[3][0]),
    link.direct && sign(link.state, x, y),
  );
}

function drawBus(bus, x, placed, isDim) {
  const stubs = [...view.data.stubs.entries()].filter(([, stub]) => stub.bus === bus && placed.has(stub.box));
  if (stubs.length < 2) return [];
  const heights = stubs.map(([, stub]) => placed.get(stub.box).y + STUB_DROP);
  const state = stubs.some(([, stub]) => stub.state === "ok") ? "ok" : stubs[0][1].state;
  const spine = svg("path", { class: "line", d: `M${x} ${Math.min(...heights)}V${Math.max(...heights)}` });
  const dim = stubs.every(([number]) => isDim(number)) ? " dim" : "";
  return [
    svg("g", { class: `wire ${state}${dim}` }, spine),
    ...stubs.map(([number, stub], at) => {
      const { left, right } = placed.get(stub.box);
      return wire(
        `stub ${number}`,
        `${stubTitle(stub)}: ${WORDS[stub.state]}`,
        stub.state + (isDim(number) ? " dim" : ""),
        `M${x} ${heights[at]}H${left > x ? left : right}`,
        svg("circle", { class: "solid", cx: x, cy: heights[at], r: 2.6 }),
      );
    }),
  ];
}

function drawWires(light) {
  const { links, stubs, onMap } = view.data;
  const placed = places();
  const fits = (at) => at < onMap && links[at].from !== links[at].to && placed.has(links[at].from) && placed.has(links[at].to);
  // What works stays on the bus when a box is selected, or its one broken link would be lost among them.
  const called = [...(light?.links ?? [])].filter((at) => fits(at) && (light.kind === "link" || links[at].state !== "ok"));
  const drawn = new Set([...(called.length <= MOST_LIT ? called : []), ...[...links.keys()].filter((at) => links[at].drawn && fits(at))]);
  const onBus = [...(light?.links ?? [])].filter((at) => !drawn.has(at)).map((at) => links[at]);
  const busy = new Set(onBus.flatMap((link) => [`${link.bus} ${link.from}`, `${link.bus} ${link.to}`]));
  const isDim = (number) => light && view.selection !== `stub ${number}` && !busy.has(`${stubs[number].bus} ${stubs[number].box}`);
  const focused = one("#wires :focus")?.dataset.select;
  one("#wires").replaceChildren(
    ...drawBus("mesh", one("#map .nodes").offsetLeft - 16.5, placed, isDim),
    ...drawBus("probes", one("#map .services").offsetLeft - 20.5, placed, isDim),
    ...[...drawn].map((at) => drawLink(at, placed, light && !light.links.has(at))),
  );
  if (focused) one(`#wires [data-select="${focused}"]`)?.focus({ preventScroll: true });
}

function drawKey() {
  for (const element of all("[data-key]")) {
    const state = element.dataset.key;
    const mark = sign(state, 23, 10);
    const line = svg("path", { class: "line", d: "M0 10H46" });
    element.replaceChildren(svg("g", { class: `wire ${state}${mark ? " heavy" : ""}` }, line, mark));
  }
}
