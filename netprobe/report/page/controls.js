// Turns clicks into changes of the view, and shows the view.

const COPIED_MS = 1500;
const ZOOM_STEP = 1.25;
const THEME = "netprobe-theme";

// Runs `redraw`, and puts the keyboard's focus back on what it was on, even if that has been made anew.
function keepingFocus(redraw) {
  const active = document.activeElement;
  const region = active.closest("#inspector, #results, #maps")?.id;
  const finding = active.closest("[data-id]")?.dataset.id;
  redraw();
  if (active.isConnected && isShown(active)) return;
  const within = region && document.getElementById(region);
  const same = document.getElementById(active.id) ?? (within && active.dataset.select && elementOf(active.dataset.select, within));
  const summary = all("[data-id]").find((each) => each.dataset.id === finding)?.firstElementChild;
  const nearby = within && [find("#inspector:not(.idle)"), ...all('#maps .roving [tabindex="0"]')].find((each) => each && isShown(each));
  [same, summary, nearby].find((each) => each && isShown(each))?.focus({ preventScroll: true });
}

function show() {
  const item = selected();
  for (const finding of all("[data-finding]")) finding.classList.toggle("selected", view.selection === `finding ${finding.dataset.id}`);
  if (!find("#maps")) return;
  for (const tab of all("[data-map]")) {
    tab.setAttribute("aria-pressed", tab.dataset.map === currentMap());
    document.getElementById(tab.dataset.map).hidden = tab.dataset.map !== currentMap();
  }
  const found = showResults();
  if (currentMap() === "network") showNetwork(item);
  else showApplication(item, found);
  inspect(item);
  setTabStops();
}

function change(changes) {
  const isOtherDrawing = ["namespace", "focus"].some((key) => key in changes && changes[key] !== view[key]);
  Object.assign(view, { map: currentMap(), isSheetWanted: true }, isOtherDrawing && { zoom: 0 }, changes);
  if (addressOf(view) !== location.href) history.pushState(null, "", addressOf(view));
  keepingFocus(show);
  find("#inspector")?.scrollTo(0, 0);
}

function clear() {
  if (find("#search")) find("#search").value = "";
  change({ selection: "" });
}

// On a narrow screen the inspector covers the foot of the window, so what was selected is moved above it.
function scrollToSelection() {
  const lit = ["#maps .roving .selected[data-select]", "#maps .roving :is(.is-broken.label, .heavy):not(.dim)", "#maps .roving .blamed:not(.dim)"];
  lit.flatMap((selector) => all(selector)).find(isShown)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function followAddress() {
  // A plain anchor, such as #untested, only scrolls.
  if (/^#[^=]+$/.test(location.hash)) return;
  if (find("#search")) find("#search").value = "";
  readAddress();
  view.isSheetWanted = true;
  const finding = kindOf(view.selection) === "finding" && selected();
  if (finding) card(finding.number).open = true;
  keepingFocus(show);
  if (!view.selection || !find("#maps")) return;
  find("#maps").scrollIntoView();
  scrollToSelection();
}

async function copy(button) {
  const link = button.dataset.link;
  const text = link === undefined ? button.previousElementSibling.textContent : addressOf(link ? { selection: link } : view);
  const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  // Without a clipboard, as on a page that isn't served securely, the text is selected, or the link is the address.
  if (!isCopied && link === undefined) getSelection().selectAllChildren(button.previousElementSibling);
  if (!isCopied && link) history.pushState(null, "", text);
  button.dataset.words ??= button.textContent;
  button.textContent = isCopied ? "Copied" : link === undefined ? "Selected" : "It's in the address bar";
  setTimeout(() => (button.textContent = button.dataset.words), COPIED_MS);
}

// A page that a CI system shows in a sandbox has no storage, and then keeps no theme.
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  storage()?.setItem(THEME, root.dataset.theme);
}

function zoom(scale) {
  view.zoom = Math.min(Math.max(scale, 0.1), 3);
  scaleDrawing();
}

const BUTTONS = {
  theme: switchTheme,
  skip: skipToMap,
  more: () => change({ unfolded: !view.unfolded }),
  unfocus: () => change({ focus: "" }),
  fit: () => zoom(Math.min(fittingScale(), (innerHeight * 0.78 - 24) / drawn.height)),
  "zoom-in": () => zoom(currentScale() * ZOOM_STEP),
  "zoom-out": () => zoom(currentScale() / ZOOM_STEP),
};

function select(selection, isOnTheMap) {
  if (!selection) return clear();
  if (isOnTheMap) change({ selection: selection === view.selection ? "" : selection });
  else change({ ...viewThatShows(selection), selection });
  scrollToSelection();
}

function onClick(event) {
  const target = event.target.closest("[data-select], [data-for], summary, button, .to-map");
  if (!target) return;
  const { dataset } = target;
  if (target.matches(".to-map")) {
    event.preventDefault();
    history.pushState(null, "", target.href);
    followAddress();
    find("#inspector").focus({ preventScroll: true });
  } else if (target.matches("summary")) {
    const finding = target.parentElement;
    const selection = `finding ${finding.dataset.id}`;
    event.preventDefault();
    finding.open = !(finding.open && finding.classList.contains("selected"));
    // The card itself is the answer, so on a narrow screen nothing is put over it.
    change(finding.open ? { ...viewThatShows(selection), selection, isSheetWanted: false } : { selection: "" });
  } else if ("select" in dataset || "for" in dataset) select(dataset.select ?? dataset.for, Boolean(target.closest(".roving")));
  else if (target.matches(".copy")) copy(target);
  else if (dataset.map) change({ map: dataset.map });
  else if (dataset.focus) change({ map: "application", focus: dataset.focus });
  else if (dataset.namespace) change({ namespace: dataset.namespace, focus: "", selection: "" });
  else BUTTONS[target.id]?.();
}

function onDoubleClick(event) {
  const selection = event.target.closest(".tile")?.dataset.select;
  const tile = currentDrawing().tiles.find((each) => each.select === selection);
  if (page.drawings.has(tile?.opens || null)) change({ namespace: tile.opens, focus: "", selection: "" });
  else if (page.items.has(selection)) change({ focus: selection, selection });
}

function onInput({ target }) {
  if (target.id === "namespace") return change({ namespace: target.value, focus: "", selection: "" });
  if (view.selection) change({ selection: "" });
  else show();
}

// The network's lines are drawn between boxes that the style sheet places, and the application is scaled to fit.
const resized = new ResizeObserver(() => {
  if (currentMap() === "application") return requestAnimationFrame(scaleDrawing);
  keepingFocus(() => {
    showNetwork(selected());
    setTabStops();
  });
});

function start() {
  load();
  drawn = null;
  resized.disconnect();
  if (!find("#maps")) return;
  resized.observe(find("#maps"));
  drawNetworkKey();
}

document.documentElement.classList.add("running");
if (storage()?.getItem(THEME)) document.documentElement.dataset.theme = storage().getItem(THEME);
document.addEventListener("click", onClick);
document.addEventListener("dblclick", onDoubleClick);
document.addEventListener("keydown", onKey);
document.addEventListener("input", onInput);
addEventListener("popstate", followAddress);
start();
show();
followAddress();
