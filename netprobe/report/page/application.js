// Draws the application's map from a drawing: one that came laid out with the page, or a box's neighbours.

// Below this the names can't be read, so the map scrolls instead.
const SMALLEST_SCALE = 0.8;
const LARGEST_SCALE = 1.15;
const LABEL_LINE = 13;
const FAILING = ["is-broken", "is-would-fail", "is-denied"];

const statusWords = (status) => page.data.statuses[status]?.[1] ?? "serves";
let drawn = null;

function drawingFor({ namespace, focus }) {
  const box = page.items.get(focus);
  const drawing = box ? (box.neighbours ??= neighboursOf(box)) : (page.drawings.get(namespace) ?? page.drawings.get(""));
  for (const arrow of drawing.arrows) {
    arrow.select ??= arrow.calls.length === 1 ? page.data.application.calls[arrow.calls[0]].select : `arrow ${arrow.ends.map(nameOf).join(">")}`;
  }
  return drawing;
}

const currentDrawing = () => drawingFor(view);
const rectangle = ([left, top, right, bottom], name, radius) =>
  svg("rect", { class: name, x: left, y: top, width: right - left, height: bottom - top, rx: radius });

function drawTile(tile) {
  const [left, top, right, bottom] = tile.place;
  const middle = (top + bottom) / 2;
  const box = page.items.get(tile.select);
  const name = box ? `${box.title}, in ${box.group}: ${box.note}` : `${tile.title} ${tile.note}`.trim();
  const isStack = kindOf(tile.select) === "fold" && tile.title;
  return svg(
    "g",
    { class: classes("tile", tile.health, tile.mild && "mild"), "data-select": tile.select, role: "button", "aria-label": name },
    svg("title", {}, name),
    isStack && rectangle([left + 4, top + 4, right - 4, bottom + 4], "behind", 6),
    rectangle(tile.place, "face", 6),
    tile.title && svg("text", { class: "name", x: left + 10, y: middle + (tile.note ? -3 : 4) }, tile.title),
    tile.note && svg("text", { x: left + 10, y: middle + (tile.title ? 13 : 4) }, tile.note),
  );
}

function lineWithHead(curve, tip) {
  const [x, y] = curve.at(-1);
  const angle = Math.atan2(tip[1] - y, tip[0] - x);
  const [dx, dy] = [4 * Math.sin(angle), -4 * Math.cos(angle)];
  const d = `M${curve[0]}C${curve.slice(1).join(" ")}`;
  const head = `M${tip}L${x + dx} ${y + dy}L${x - dx} ${y - dy}Z`;
  return [svg("path", { class: "reach", d }), svg("path", { class: "line", d }), svg("path", { class: "head", d: head })];
}

const arrowClasses = (arrow) => classes("arrow", arrow.status, FAILING.includes(arrow.status) && "fails", arrow.mild && arrow.status === "is-broken" && "mild");

function drawLine(arrow) {
  return svg("g", { class: arrowClasses(arrow), "data-for": arrow.select }, lineWithHead(arrow.curve, arrow.tip));
}

// A label is drawn apart from its line, so that no other line crosses over it. It is what the keyboard reaches.
function drawLabel(arrow) {
  const [x, y] = arrow.curve[Math.floor(arrow.curve.length / 2)];
  const [left, top, right, bottom] = arrow.place ?? [x - 6, y - 6, x + 6, y + 6];
  const first = (top + bottom) / 2 + 4 - (LABEL_LINE * (arrow.label.length - 1)) / 2;
  const name = `${arrow.title}: ${statusWords(arrow.status)}`;
  return svg(
    "g",
    { class: classes(arrowClasses(arrow), "label", !arrow.place && "blank"), "data-select": arrow.select, role: "button", "aria-label": name },
    svg("title", {}, name),
    rectangle([left, top, right, bottom], "face", 5),
    arrow.label.map((line, at) => svg("text", { x: (left + right) / 2, y: first + at * LABEL_LINE }, line)),
  );
}

function drawApplicationKey({ tiles, arrows, caption }) {
  const used = [...Object.keys(page.data.statuses), "serves"].filter((status) => arrows.some((arrow) => arrow.status === status));
  const sample = (status) => svg("g", { class: `arrow ${status}` }, lineWithHead([[0, 10], [0, 10], [37, 10], [37, 10]], [45, 10]).slice(1));
  const dashed = svg("svg", { width: 28, height: 20, "aria-hidden": true, class: "tile untested" }, rectangle([1, 3, 27, 17], "", 4));
  const partial = page.data.application.isPartial && "This page has no room for every workload and call. report.json has all the calls.";
  find("#application-key").replaceChildren(
    ...used.map((status) => html("li", {}, svg("svg", { width: 46, height: 20, "aria-hidden": true }, sample(status)), statusWords(status))),
    ...(tiles.some((tile) => tile.health === "untested") ? [html("li", {}, dashed, "not seen to answer or to call")] : []),
    ...[!arrows.length && "No call is known here.", caption, partial].filter(Boolean).map((text) => html("li", { class: "wide" }, text)),
  );
}

const fittingScale = () => Math.min((find("#viewport").clientWidth - 24) / Math.max(drawn.width, 1), LARGEST_SCALE);
const currentScale = () => view.zoom || Math.max(fittingScale(), SMALLEST_SCALE);

function scaleDrawing() {
  filled(find("#drawing"), { width: drawn.width * currentScale(), height: drawn.height * currentScale() }, []);
}

// Scrolls the map alone, and not the page.
function scrollMapTo(element) {
  const [frame, place] = [find("#viewport"), element].map((each) => each.getBoundingClientRect());
  const isInside = place.left >= frame.left && place.right <= frame.right && place.top >= frame.top && place.bottom <= frame.bottom;
  if (!isInside) find("#viewport").scrollBy((place.left + place.right - frame.left - frame.right) / 2, (place.top + place.bottom - frame.top - frame.bottom) / 2);
}

// The selections of the tiles and arrows that stay bright, or null if all do.
function litInApplication({ tiles, arrows }, item, found) {
  const kind = kindOf(view.selection);
  if (!item || NETWORK_KINDS.includes(kind)) return found && new Set(tiles.filter((tile) => tile.boxes.some((box) => found.has(box))).map((tile) => tile.select));
  const isOwn = (part) => (kind === "finding" ? part.findings.includes(item.number) : part.select === view.selection);
  const lit = arrows.filter((arrow) => isOwn(arrow) || arrow.ends.includes(view.selection) || (kind === "call" && arrow.calls.includes(item.number)));
  return new Set([...tiles.filter(isOwn).map((tile) => tile.select), ...lit.flatMap((arrow) => [arrow.select, ...arrow.ends])]);
}

function showApplication(item, found) {
  const drawing = currentDrawing();
  const isNew = drawing !== drawn;
  if (isNew) {
    drawn = drawing;
    const frames = drawing.frames.map(([title, place]) => svg("g", { class: "frame" }, rectangle(place, "", 8), svg("text", { x: place[0] + 12, y: place[1] + 16 }, title)));
    const gravestLast = drawing.arrows.toSorted((a, b) => FAILING.includes(a.status) - FAILING.includes(b.status));
    find("#drawing").setAttribute("viewBox", `0 0 ${drawing.width} ${drawing.height}`);
    find("#drawing").replaceChildren(...frames, ...gravestLast.map(drawLine), ...drawing.tiles.map(drawTile), ...gravestLast.map(drawLabel));
    drawApplicationKey(drawing);
  }
  scaleDrawing();
  const focused = page.items.get(view.focus);
  find("#namespace").value = page.drawings.has(view.namespace) ? view.namespace : "";
  find("#unfocus").hidden = !focused;
  find("#unfocus").textContent = `Only ${focused?.title} and its neighbours ✕`;
  const lit = litInApplication(drawing, item, found);
  for (const element of all("#drawing [data-select], #drawing [data-for]")) {
    const selection = element.dataset.select ?? element.dataset.for;
    element.classList.toggle("dim", Boolean(lit?.size) && !lit.has(selection));
    element.classList.toggle("selected", selection === view.selection);
  }
  const first = ["#drawing .selected[data-select]", "#drawing .label.is-broken:not(.dim)", "#drawing .tile.blamed:not(.dim)", lit && "#drawing .tile:not(.dim)"];
  const main = first.map((selector) => selector && find(selector)).find(Boolean);
  if (main && (isNew || lit)) scrollMapTo(main);
}
