// Selecting, searching, filtering and the keyboard.

const query = () => find("#search").value.trim().toLowerCase();
const matches = (box) => [box.title, box.note, ...box.members].some((text) => text.toLowerCase().includes(query()));

// The boxes of the chosen namespace, and those that they call or are called by.
function inNamespace() {
  const { boxes, links } = view.data;
  const own = (box) => boxes[box].namespace === find("#namespace").value;
  const calls = links.filter((link) => link.kind === "calls" && (own(link.from) || own(link.to)));
  return new Set([...[...boxes.keys()].filter(own), ...calls.flatMap((link) => [link.from, link.to])]);
}

function filterRows(found, light) {
  const near = find("#namespace").value ? inNamespace() : null;
  const rows = all("#map .frame .row").map((row) => [row, all(".box", row).map(numberOf)]);
  const hits = rows.some(([, boxes]) => boxes.some((box) => found?.has(box)));
  const isPicked = (box) => light?.boxes.has(box) && (light.kind === "link" || (light.kind === "box" && light.number === box));
  for (const [row, boxes] of rows) {
    const wanted = hits ? boxes.some((box) => found.has(box)) : near || view.unfolded || !("folded" in row.dataset);
    row.hidden = !boxes.some(isPicked) && (!wanted || (near && !boxes.some((box) => near.has(box))));
  }
  for (const frame of all("#map .services .frame")) frame.hidden = !find(".row:not([hidden])", frame);
  const folded = all("#map [data-folded] .box");
  const tally = ["blamed", "affected", "denied", "untested"].map((state) => [state, folded.filter((box) => box.classList.contains(state)).length]);
  const notes = tally.filter(([, number]) => number).map(([state, number]) => `${number} ${WORDS[state] ?? state}`);
  find("#more").hidden = !folded.length || hits || Boolean(near);
  find("#more").textContent = view.unfolded ? "Show fewer" : `Show ${folded.length} more${notes.length ? ` (${notes.join(", ")})` : ""}`;
}

function refresh() {
  for (const element of all("[data-finding]")) element.classList.toggle("selected", view.selection === `finding ${element.dataset.finding}`);
  if (!find("#map")) return;
  const { boxes, onMap } = view.data;
  const light = lit();
  const found = query() ? new Set([...boxes.keys()].filter((at) => matches(boxes[at]))) : null;
  const inMatrix = light?.kind === "link" && light.number >= onMap;
  const onTheMap = inMatrix ? null : light;
  filterRows(found, onTheMap);
  for (const element of all("#map .box, .cell[data-select]")) {
    const number = numberOf(element);
    const isBox = element.classList.contains("box");
    const dim = isBox ? (onTheMap ? !light.boxes.has(number) : found && !found.has(number)) : light?.kind === "finding" && !light.links.has(number);
    element.classList.toggle("dim", Boolean(dim));
    element.classList.toggle("selected", element.dataset.select === view.selection);
    element.setAttribute("aria-pressed", element.dataset.select === view.selection);
  }
  const rows = all("#matrix [data-box]");
  const hits = rows.filter((row) => found?.has(Number(row.dataset.box)));
  for (const row of rows) row.classList.toggle("dim", hits.length > 0 && !hits.includes(row));
  const shown = all("#map .box").filter((box) => box.offsetParent && found?.has(numberOf(box))).length;
  find("#matches").textContent = found ? `${shown || "Nothing"} found` : "";
  drawLinks(onTheMap);
  inspect(light);
}

function select(selection) {
  view.selection = selection;
  refresh();
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  // Without a clipboard, as on a page that isn't served securely, it is at least selected.
  const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

function onClick(event) {
  const target = event.target.closest("[data-select], summary, button");
  if (target?.matches("summary")) {
    const finding = target.parentElement;
    event.preventDefault();
    finding.open = !(finding.open && finding.classList.contains("selected"));
    select(finding.open ? `finding ${finding.dataset.finding}` : "");
  } else if (target?.matches("[data-select]")) {
    select(target.dataset.select === view.selection && !target.matches("a") ? "" : target.dataset.select);
  } else if (target?.matches(".copy")) {
    copy(target);
  } else if (target?.id === "theme") {
    switchTheme();
  } else if (target?.id === "more") {
    view.unfolded = !view.unfolded;
    refresh();
  }
}

// The matrix is one stop for Tab, and the arrows move within it.
function moveInMatrix(cell, [down, right]) {
  const grid = all("#matrix [data-box]").map((row) => all("td", row));
  let row = grid.findIndex((cells) => cells.includes(cell.parentElement));
  let column = grid[row].indexOf(cell.parentElement);
  for (let place; (place = grid[(row += down)]?.[(column += right)]); ) {
    const next = find("button", place);
    if (next) {
      [cell.tabIndex, next.tabIndex] = [-1, 0];
      return next.focus();
    }
  }
}

function onKey(event) {
  const { key, target } = event;
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
  if (key === "Escape") return select("");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "/" && find("#search") && !target.matches("input")) find("#search").focus();
  else if (step && target.matches(".cell")) moveInMatrix(target, step);
  else if ((key === "Enter" || key === " ") && target.matches(".link")) onClick(event);
  else return;
  event.preventDefault();
}

const resized = new ResizeObserver(() => {
  const light = lit();
  drawLinks(light?.kind === "link" && light.number >= view.data.onMap ? null : light);
});

function start() {
  view.data = JSON.parse(find("#data").textContent);
  resized.disconnect();
  if (find("#map")) {
    resized.observe(find("#map"));
    find("#matrix button")?.setAttribute("tabindex", 0);
    drawKey();
  }
  refresh();
}

document.documentElement.classList.add("running");
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.addEventListener("input", () => select(""));
start();
