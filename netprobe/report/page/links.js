// Draws the links over the boxes, wherever the style sheet has put those.

const STUB_DROP = 12;
const LINK_LIFT = 4;
const BUS_TOP = 43;
const BUS_TITLES = { mesh: "node to node", probes: "node to Service" };
// More lines than this for one selection would be a tangle.
const MOST_LIT = 12;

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

function selectableLine(selection, label, classes, d, ...extras) {
  const chosen = selection === view.selection ? " selected" : "";
  const attributes = { class: `link ${classes}${chosen}`, "data-select": selection, role: "button", tabindex: 0 };
  const line = [svg("path", { class: "reach", d }), svg("path", { class: "line", d })];
  return svg("g", attributes, svg("title", {}, label), line, extras);
}

function classesOf({ state, kind, direct, mild }, dim) {
  return [state, kind, direct && "heavy", mild && state === "broken" && "mild", dim && "dim"].filter(Boolean).join(" ");
}

function places() {
  const origin = find("#map").getBoundingClientRect();
  const found = new Map();
  for (const element of all("#map .box").filter((box) => box.offsetParent)) {
    const { left, right, top, height } = element.getBoundingClientRect();
    const y = Math.round(top - origin.top + height / 2) + 0.5;
    found.set(numberOf(element), { left: left - origin.left, right: right - origin.left, y });
  }
  return found;
}

function curveOf(link, from, to) {
  const shift = link.kind === "served-by" ? STUB_DROP : -LINK_LIFT;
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
  // Both ways between two nodes are traced from the top, so that their dashes coincide.
  const traced = curve[0][1] > curve[3][1] ? curve.toReversed() : curve;
  return selectableLine(
    `link ${number}`,
    `${linkTitle(link)}: ${link.words}`,
    classesOf(link, dim),
    `M${traced[0]}C${traced.slice(1).join(" ")}`,
    link.kind !== "served-by" && arrowhead(curve[3], curve[2][0] < curve[3][0]),
    link.direct && sign(link.state, x, y),
  );
}

function drawBus(bus, x, placed, isDim) {
  const stubs = [...view.data.stubs.entries()].filter(([, stub]) => stub.bus === bus && placed.has(stub.box));
  if (stubs.length < 2) return [];
  const heights = stubs.map(([, stub]) => placed.get(stub.box).y + STUB_DROP);
  return [
    ...stubs.map(([number, stub], at) => {
      const { left, right } = placed.get(stub.box);
      const end = left > x ? left : right;
      return selectableLine(
        `stub ${number}`,
        `${stubTitle(stub)}: ${stub.words}`,
        classesOf(stub, isDim(number)),
        `M${x} ${heights[at]}H${end}`,
        stub.direct && sign(stub.state, (x + end) / 2, heights[at]),
      );
    }),
    // It covers the ends of its stubs, so that two which face each other aren't read as one line.
    svg("path", { class: "bus", d: `M${x} ${BUS_TOP}V${Math.max(...heights) + 8}` }),
    svg("text", { x, y: BUS_TOP - 16 }, BUS_TITLES[bus]),
    ...(bus === "mesh" ? view.data.splits : []).map(([box, finding]) => drawSplit(x, placed.get(box).y + STUB_DROP, heights, finding)),
  ];
}

function drawSplit(x, above, heights, finding) {
  const y = (above + (heights.filter((other) => other > above).sort((a, b) => a - b)[0] ?? above)) / 2;
  const d = `M${x} ${y - 17}v34`;
  const mark = selectableLine(`finding ${finding}`, "The nodes above can't connect with those below", "broken heavy", d, sign("broken", x, y));
  return svg("g", {}, svg("path", { class: "gap", d }), mark);
}

function drawLinks(light) {
  const { links, stubs, onMap } = view.data;
  const placed = places();
  const fits = (at) => at < onMap && links[at].from !== links[at].to && placed.has(links[at].from) && placed.has(links[at].to);
  // What works stays on the bus when a box is selected, or its one broken link would be lost among them.
  const called = [...(light?.links ?? [])].filter((at) => fits(at) && (light.kind === "link" || (light.kind === "box" && links[at].state !== "ok")));
  const drawn = new Set([...(called.length <= MOST_LIT ? called : []), ...[...links.keys()].filter((at) => links[at].drawn && fits(at))]);
  const onBus = [...(light?.links ?? [])].filter((at) => !drawn.has(at)).map((at) => links[at]);
  const busy = new Set(onBus.flatMap((link) => [`${link.bus} ${link.from}`, `${link.bus} ${link.to}`]));
  const isDim = (number) => light && view.selection !== `stub ${number}` && !busy.has(`${stubs[number].bus} ${stubs[number].box}`);
  const focused = find("#links :focus")?.dataset.select;
  find("#links").replaceChildren(
    ...drawBus("mesh", find("#map .nodes").offsetLeft - 46, placed, isDim),
    ...drawBus("probes", find("#map .services").offsetLeft - 54, placed, isDim),
    ...[...drawn].map((at) => drawLink(at, placed, light && !light.links.has(at))),
  );
  if (focused) find(`#links [data-select="${focused}"]`)?.focus({ preventScroll: true });
}

function drawKey() {
  for (const element of all("[data-key]")) {
    const state = element.dataset.key;
    const mark = !("thin" in element.dataset) && sign(state, 23, 10);
    const line = svg("path", { class: "line", d: "M0 10H46" });
    element.replaceChildren(svg("g", { class: `link ${state}${mark ? " heavy" : ""}` }, line, mark));
  }
}
