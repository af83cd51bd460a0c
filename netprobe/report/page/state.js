// What is shown and selected. It is kept in the address, so that a link or a reload shows the same.

// A selection is a kind and a name, as in the data-select attributes: "box workload/NAMESPACE/NAME".
const KINDS = ["finding", "box", "call", "arrow", "fold", "place", "link", "cell", "mesh-stub", "probes-stub"];
const NETWORK_KINDS = KINDS.slice(KINDS.indexOf("place"));

// `focus` is the selection of the box whose neighbours are shown.
const view = { map: "", namespace: "", focus: "", selection: "", zoom: 0, unfolded: false, isSheetWanted: true };
// The report's data, and all that can be selected in it on any view.
const page = { data: null, items: new Map(), drawings: new Map() };

const kindOf = (selection) => selection.split(" ", 1)[0];
const nameOf = (selection) => selection.slice(selection.indexOf(" ") + 1);
const findingSelection = (number) => `finding ${card(number).dataset.id}`;

function load() {
  page.data = JSON.parse(find("#data").textContent);
  const { application, network } = page.data;
  const findings = all("[data-finding]").map((_, number) => ({ select: findingSelection(number) }));
  const lists = [findings, application.boxes, application.calls, network.boxes, network.links, network.stubs];
  for (const list of lists) list.forEach((item, number) => (item.number = number));
  page.items = new Map(lists.flat().filter((item) => item.select).map((item) => [item.select, item]));
  page.drawings = new Map(application.drawings);
}

// What is selected, if this report has it. A fold or an arrow exists only in its own drawing.
function selected() {
  const drawn = () => [...currentDrawing().tiles, ...currentDrawing().arrows].find((part) => part.select === view.selection);
  return page.items.get(view.selection) ?? (view.selection && find("#maps") ? drawn() : undefined);
}

function addressOf({ map, namespace, focus, selection }) {
  const parts = [["map", map], ["namespace", namespace], ["focus", focus && nameOf(focus)], [kindOf(selection), nameOf(selection)]];
  const readable = (text) => encodeURIComponent(text.toWellFormed()).replace(/%2F|%3A/g, decodeURIComponent);
  const hash = parts.filter(([, value]) => value).map(([key, value]) => `${key}=${readable(value)}`).join("&");
  return `${location.href.split("#")[0]}#${hash}`;
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const kind = KINDS.find((each) => given.has(each));
  view.selection = kind ? `${kind} ${given.get(kind)}` : "";
  view.namespace = given.get("namespace") ?? "";
  view.focus = given.has("focus") ? `box ${given.get("focus")}` : "";
  view.map = ["application", "network"].includes(given.get("map")) ? given.get("map") : "";
  if (!view.map && view.selection) Object.assign(view, viewThatShows(view.selection));
}

const currentMap = () => view.map || page.data.firstMap;

// The view nearest to the current one in which the selection can be seen.
function viewThatShows(selection) {
  const [kind, item] = [kindOf(selection), page.items.get(selection)];
  if (NETWORK_KINDS.includes(kind) || (kind === "finding" && page.data.findingMaps[item?.number] === "network")) return { map: "network" };
  if (!item || !find("#maps")) return { map: "application" };
  const { boxes, calls } = page.data.application;
  const marked = (parts) => parts.filter((part) => part.findings.includes(item.number));
  const wanted = {
    box: () => [item],
    call: () => [item.from, item.to].map((box) => boxes[box]),
    finding: () => [...marked(calls).flatMap((call) => [boxes[call.from], boxes[call.to]]), ...marked(boxes)],
  }[kind]();
  const shown = (drawing) => {
    const hasLine = kind !== "call" || drawing.arrows.some((arrow) => arrow.calls.includes(item.number));
    return hasLine ? wanted.filter((box) => drawing.tiles.some((tile) => tile.select === box.select)).length : 0;
  };
  const choices = [
    { namespace: view.namespace, focus: view.focus },
    { namespace: "", focus: "" },
    { namespace: wanted[0]?.group ?? "", focus: "" },
    { namespace: "", focus: wanted[0]?.select ?? "" },
  ];
  const counts = choices.map((choice) => shown(drawingFor(choice)));
  return { map: "application", ...choices[counts.indexOf(Math.max(...counts))] };
}
