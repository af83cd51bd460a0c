// The map of the nodes' network: draws the links over the boxes, wherever the style sheet has put those.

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

function selectableLine(selection, label, names, d, ...extras) {
  const chosen = selection === view.selection ? " selected" : "";
  const attributes = { class: `link ${names}${chosen}`, "data-select": selection, role: "button" };
  const line = [svg("path", { class: "reach", d }), svg("path", { class: "line", d })];
  return svg("g", attributes, svg("title", {}, label), line, extras);
}

const classesOf = ({ state, direct, mild }, dim) => classes(state, direct && "heavy", mild && state === "broken" && "mild", dim && "dim");
const linkTitle = (link) => [link.from, link.to].map((box) => page.data.network.boxes[box].title).join(" → ");
const touches = (link, box) => link.from === box || link.to === box;
const isOnStub = (link, stub) => !link.inMatrix && !link.direct && link.bus === stub.bus && touches(link, stub.box);

function stubTitle(stub) {
  const box = page.data.network.boxes[stub.box];
  if (stub.bus === "mesh") return `Between ${box.title} and other nodes`;
  return /^(node|edge)\//.test(box.members[0]) ? `From ${box.title} to Services` : `From nodes to ${box.title}`;
}

// The links that the selection is about.
function linksOf(item) {
  const tests = {
    finding: (link) => link.findings.includes(item.number),
    place: (link) => touches(link, item.number),
    "mesh-stub": (link) => isOnStub(link, item),
    "probes-stub": (link) => isOnStub(link, item),
  };
  return page.data.network.links.filter(tests[kindOf(item.select)] ?? ((link) => link === item));
}

// What stays bright on the map, or null if all does.
function litInNetwork(item) {
  const kind = kindOf(view.selection);
  if (!item || kind === "cell" || !(kind === "finding" || NETWORK_KINDS.includes(kind))) return null;
  const { boxes, stubs } = page.data.network;
  const links = linksOf(item).filter((link) => !link.inMatrix);
  if (kind !== "finding") {
    // What works stays on the bus when a box is selected, or its one broken link would be lost among them.
    const wanted = links.filter((link) => link.from !== link.to && (kind === "link" || (kind === "place" && link.state !== "ok")));
    const lines = wanted.length <= MOST_LIT ? wanted : [];
    const isUsed = (stub) => stub === item || links.some((link) => !lines.includes(link) && isOnStub(link, stub));
    const ends = [...links.flatMap((link) => [link.from, link.to]), ...(kind === "place" ? [item.number] : [])];
    return { lines, links, stubs: stubs.filter(isUsed), boxes: new Set(ends) };
  }
  // A fault's probes also end at healthy nodes and at another fault's. Only its own marks and its victims stay bright.
  const isOwn = (part) => part.findings.includes(item.number);
  const isVictim = (stub) => !stub.direct && stub.state === "broken" && links.some((link) => isOnStub(link, stub));
  const own = stubs.filter((stub) => isOwn(stub) || isVictim(stub));
  const direct = links.filter((link) => link.direct);
  const ends = [...boxes.filter(isOwn).map((box) => box.number), ...own.map((stub) => stub.box), ...direct.flatMap((link) => [link.from, link.to])];
  return { lines: [], links: direct, stubs: own, boxes: new Set(ends), finding: item.number };
}

function places() {
  const origin = find("#network-map").getBoundingClientRect();
  const found = new Map();
  for (const element of all("#network-map .box").filter(isShown)) {
    const { left, right, top, height } = element.getBoundingClientRect();
    const y = Math.round(top - origin.top + height / 2) + 0.5;
    found.set(Number(element.dataset.box), { left: left - origin.left, right: right - origin.left, y });
  }
  return found;
}

function curveOf(link, from, to) {
  const [y1, y2] = [from.y - LINK_LIFT, to.y - LINK_LIFT];
  if (link.bus === "mesh") {
    const bulge = 55 + (85 * Math.abs(y2 - y1)) / (Math.abs(y2 - y1) + 160);
    const [x, turn] = [from.left, from.left - bulge];
    return [[x, y1], [turn, y1], [turn, y2], [x, y2]];
  }
  const [x1, x2] = [from.right, to.left];
  return [[x1, y1], [x1 + (x2 - x1) * 0.6, y1], [x2 - (x2 - x1) * 0.6, y2], [x2, y2]];
}

function drawLink(link, placed, dim) {
  const curve = curveOf(link, placed.get(link.from), placed.get(link.to));
  const [x, y] = [0, 1].map((axis) => (curve[0][axis] + 3 * curve[1][axis] + 3 * curve[2][axis] + curve[3][axis]) / 8);
  // Both ways between two nodes are traced from the top, so that their dashes coincide.
  const traced = curve[0][1] > curve[3][1] ? curve.toReversed() : curve;
  return selectableLine(
    link.select,
    `${linkTitle(link)}: ${link.words}`,
    classesOf(link, dim),
    `M${traced[0]}C${traced.slice(1).join(" ")}`,
    arrowhead(curve[3], curve[2][0] < curve[3][0]),
    link.direct && sign(link.state, x, y),
  );
}

function drawBus(bus, x, placed, light) {
  const stubs = page.data.network.stubs.filter((stub) => stub.bus === bus && placed.has(stub.box));
  if (stubs.length < 2) return [];
  const heights = stubs.map((stub) => placed.get(stub.box).y + STUB_DROP);
  return [
    ...stubs.map((stub, at) => {
      const { left, right } = placed.get(stub.box);
      const end = left > x ? left : right;
      return selectableLine(
        stub.select,
        `${stubTitle(stub)}: ${stub.words}`,
        classesOf(stub, light && !light.stubs.includes(stub)),
        `M${x} ${heights[at]}H${end}`,
        stub.direct && sign(stub.state, (x + end) / 2, heights[at]),
      );
    }),
    // It covers the ends of its stubs, so that two which face each other aren't read as one line.
    svg("path", { class: "bus", d: `M${x} ${BUS_TOP}V${Math.max(...heights) + 8}` }),
    svg("text", { x, y: BUS_TOP - 16 }, BUS_TITLES[bus]),
    ...(bus === "mesh" ? page.data.network.splits : []).map(([box, finding]) => drawSplit(x, placed.get(box).y + STUB_DROP, heights, finding, light)),
  ];
}

function drawSplit(x, above, heights, finding, light) {
  const y = (above + (heights.filter((other) => other > above).sort((a, b) => a - b)[0] ?? above)) / 2;
  const d = `M${x} ${y - 17}v34`;
  const names = classes("broken heavy", light && light.finding !== finding && "dim");
  const mark = selectableLine(findingSelection(finding), "The nodes above can't connect with those below", names, d, sign("broken", x, y));
  return svg("g", {}, svg("path", { class: "gap", d }), mark);
}

function drawLinks(light) {
  const placed = places();
  const lines = new Set([...(light?.lines ?? []), ...page.data.network.links.filter((link) => link.direct)]);
  const fitting = [...lines].filter((link) => placed.has(link.from) && placed.has(link.to));
  find("#links").replaceChildren(
    ...drawBus("mesh", find("#network-map .nodes").offsetLeft - 46, placed, light),
    ...drawBus("probes", find("#network-map .services").offsetLeft - 54, placed, light),
    ...fitting.map((link) => drawLink(link, placed, light && !light.links.includes(link))),
  );
}

function foldServices(item) {
  const folded = all("#network-map [data-folded]");
  const picked = item && { place: [item.number], link: [item.to], "probes-stub": [item.box] }[kindOf(item.select)];
  for (const box of folded) box.hidden = !view.unfolded && !picked?.includes(Number(box.dataset.box));
  for (const frame of all("#network-map .services .frame")) frame.hidden = !find(".box:not([hidden])", frame);
  const words = { blamed: "blamed", affected: "affected", denied: "closed to the agents", untested: "not tested" };
  const tally = Object.entries(words).map(([state, text]) => [folded.filter((box) => box.classList.contains(state)).length, text]);
  const notes = tally.filter(([number]) => number).map((entry) => entry.join(" "));
  find("#more").hidden = !folded.length;
  find("#more").textContent = view.unfolded ? "Show fewer" : `Show ${folded.length} more${notes.length ? ` (${notes.join(", ")})` : ""}`;
}

function showNetwork(item) {
  const light = litInNetwork(item);
  foldServices(item);
  for (const box of all("#network-map .box")) box.classList.toggle("dim", Boolean(light) && !light.boxes.has(Number(box.dataset.box)));
  for (const cell of all("#matrix [data-select]")) {
    cell.classList.toggle("dim", light?.finding !== undefined && !page.items.get(cell.dataset.select).findings.includes(light.finding));
  }
  for (const element of all("#network button[data-select]")) element.classList.toggle("selected", element.dataset.select === view.selection);
  drawLinks(light);
}

function drawNetworkKey() {
  for (const element of all("[data-key]")) {
    const state = element.dataset.key;
    const mark = !("thin" in element.dataset) && sign(state, 23, 10);
    const line = svg("path", { class: "line", d: "M0 10H46" });
    element.replaceChildren(svg("g", { class: `link ${state}${mark ? " heavy" : ""}` }, line, mark));
  }
}
