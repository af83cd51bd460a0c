// The aggregator's page fetches itself again, and takes over what has changed.

const REFRESH_MS = 5000;
const PATIENCE_MS = 60000;

// What must be shown at once, even to someone who is in the middle of selecting text or choosing a namespace.
const news = (source) =>
  JSON.stringify([find("h1", source).textContent, ...all("[data-id], [data-incident]", source).map(({ dataset }) => dataset.id ?? dataset.incident)]);

function takeOver(fresh) {
  const sought = find("#search")?.value ?? "";
  const opened = new Map(all("[data-finding]").map((finding) => [finding.dataset.id, finding.open]));
  const scrollers = "#viewport, #inspector, #network .scroll";
  const scrolled = all(scrollers).map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  const [x, y] = [scrollX, scrollY];
  keepingFocus(() => {
    find("main").replaceWith(find("main", fresh));
    for (const finding of all("[data-finding]")) finding.open = opened.get(finding.dataset.id) ?? finding.open;
    if (find("#search")) find("#search").value = sought;
    start();
    show();
  });
  all(scrollers).forEach((element, at) => scrolled[at] && element.scrollTo(...scrolled[at]));
  scrollTo(x, y);
  document.title = fresh.title;
  find("#taken").textContent = find("#taken", fresh).textContent;
}

async function poll() {
  if (!document.hidden) {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
    const text = response?.ok && (await response.text().catch(() => ""));
    find("#lost").hidden = Boolean(text);
    if (text) {
      const fresh = new DOMParser().parseFromString(text, "text/html");
      const isBusy = !getSelection().isCollapsed || document.activeElement.matches("select");
      if (!isBusy || news(fresh) !== news(document)) takeOver(fresh);
    }
  }
  setTimeout(poll, REFRESH_MS);
}

if ("live" in document.body.dataset) setTimeout(poll, REFRESH_MS);
