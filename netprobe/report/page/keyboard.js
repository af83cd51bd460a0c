// A map or the matrix is one stop for Tab, and the arrows move within it.

const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

const stopsIn = (group) => all("[data-select]", group).filter(isShown);

function setTabStops() {
  for (const group of all(".roving")) {
    const stops = stopsIn(group);
    const choices = [(each) => each === document.activeElement, (each) => each.matches(".selected"), (each) => each.matches(".blamed"), (each) => each.matches(".is-broken"), () => true];
    const first = choices.map((test) => stops.find(test)).find(Boolean);
    for (const stop of stops) {
      stop.setAttribute("tabindex", stop === first ? 0 : -1);
      stop.setAttribute("aria-pressed", stop.dataset.select === view.selection);
    }
  }
}

// Moves to the nearest thing that way, and prefers one straight ahead to one that is off to the side.
function move(from, [dx, dy]) {
  const centre = (element) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [left + width / 2, top + height / 2];
  };
  const [x, y] = centre(from);
  const cost = (element) => {
    const [toX, toY] = centre(element);
    const [ahead, aside] = [(toX - x) * dx + (toY - y) * dy, Math.abs((toX - x) * dy + (toY - y) * dx)];
    return ahead > 1 ? ahead + 2 * aside : Infinity;
  };
  const [nearest] = stopsIn(from.closest(".roving")).map((each) => [cost(each), each]).filter(([value]) => value < Infinity).sort((a, b) => a[0] - b[0]);
  if (nearest) focusOn(nearest[1]);
}

function focusOn(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
  setTabStops();
}

function skipToMap() {
  find("#maps").scrollIntoView();
  focusOn(all('#maps .roving [tabindex="0"]').find(isShown) ?? find("#search"));
}

function onKey(event) {
  const { key, target } = event;
  const isTyping = target.matches?.("input, select");
  if (key === "Escape") return clear();
  if (event.ctrlKey || event.metaKey || event.altKey || !find("#maps")) return;
  if (key === "/" && !isTyping) find("#search").focus();
  else if (key === "m" && !isTyping) skipToMap();
  else if (key === "Enter" && target.id === "search") find("#results button")?.click();
  else if (DIRECTIONS[key] && target.matches?.(".roving [data-select]")) move(target, DIRECTIONS[key]);
  else if ((key === "Enter" || key === " ") && target.matches?.("g[data-select]")) onClick(event);
  else return;
  event.preventDefault();
}
