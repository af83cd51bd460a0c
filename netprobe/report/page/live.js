// The aggregator's page fetches itself again, and takes over what has changed.

const REFRESH_MS = 5000;
const PATIENCE_MS = 60000;

// What must be shown at once, even to someone who is in the middle of reading.
const news = (page) =>
  JSON.stringify([find("h1", page).textContent, ...all("[data-id], [data-incident]", page).map(({ dataset }) => dataset.id ?? dataset.incident)]);

function takeOver(page) {
  const values = all("#search, #namespace").map(({ id, value }) => [id, value]);
  const opened = new Map(all("[data-finding]").map((finding) => [finding.dataset.id, finding.open]));
  const chosen = find(".finding.selected")?.dataset.id;
  const focused = document.activeElement.id;
  find("main").replaceWith(find("main", page));
  document.title = page.title;
  find("#taken").textContent = find("#taken", page).textContent;
  view.selection = "";
  for (const finding of all("[data-finding]")) {
    finding.open = opened.get(finding.dataset.id) ?? finding.open;
    if (finding.dataset.id === chosen) view.selection = `finding ${finding.dataset.finding}`;
  }
  for (const [id, value] of values) if (find(`#${id}`)) find(`#${id}`).value = value;
  start();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function poll() {
  if (!document.hidden) {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
    const text = response?.ok && (await response.text().catch(() => ""));
    find("#lost").hidden = Boolean(text);
    if (text) {
      const page = new DOMParser().parseFromString(text, "text/html");
      const isReading = view.selection || find("main :focus-visible") || !getSelection().isCollapsed;
      if (!isReading || news(page) !== news(document)) takeOver(page);
    }
  }
  setTimeout(poll, REFRESH_MS);
}

if ("live" in document.body.dataset) setTimeout(poll, REFRESH_MS);
