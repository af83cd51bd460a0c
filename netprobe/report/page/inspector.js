// The panel that says what is selected.

const MOST_LISTED = 40;
// The state whose sign and colour each mark of a probe takes, in the order in which probes are listed.
const PROBE_STATES = { failed: "broken", denied: "denied", unclear: "untested", "not-sent": "untested", passed: "ok" };
const STEP_STATES = { failed: "broken", ok: "ok", unknown: "unknown", untested: "untested" };

const quiet = (text) => text && html("p", { class: "quiet" }, prose(text));
const action = (text, attributes) => html("button", { type: "button", class: "action", ...attributes }, text);

function heading(text) {
  const link = html("button", { type: "button", class: "copy", "data-link": "" }, "Copy link");
  return html("div", { class: "top" }, html("h3", {}, text), link, html("button", { type: "button", "data-select": "" }, "Clear"));
}

function listing(title, items, total = items.length) {
  const shown = items.slice(0, MOST_LISTED);
  const rest = total - shown.length;
  return total ? [html("h4", {}, title), html("ul", {}, shown), quiet(rest && `And ${rest.toLocaleString("en")} more.`)] : [];
}

function choice(selection, tone, text, detail, note) {
  const button = html("button", { type: "button", class: `choice ${tone}`, "data-select": selection });
  return html("li", {}, filled(button, {}, [html("span", {}, text, detail && html("small", {}, detail)), note && html("b", {}, note)]));
}

function findingList(numbers) {
  const items = numbers.map((number) => {
    const severity = find(".tag", card(number)).textContent;
    const [cause, ...place] = card(number).dataset.id.split(":");
    return choice(findingSelection(number), severity, cause, place.join(":"), severity);
  });
  return listing("Findings", items);
}

const callTitle = (call) => [call.from, call.to].map((box) => page.data.application.boxes[box].title).join(" → ");
const statusText = (status) => page.data.statuses[status].join(" ");

function callList(title, calls) {
  const item = (call) => choice(call.select, call.status, callTitle(call), call.dials, statusText(call.status));
  return listing(title, calls.slice(0, MOST_LISTED).map(item), calls.length);
}

function boxList(title, boxes, total = boxes.length) {
  const item = (box) => choice(box.select, box.health, box.title, box.group, ["blamed", "affected"].includes(box.health) && box.health);
  return listing(title, boxes.slice(0, MOST_LISTED).map(item), total);
}

function linkList(title, links) {
  const rank = (link) => Object.keys(SIGNS).indexOf(link.state) - link.direct;
  const sorted = links.filter((link) => !link.inMatrix).sort((a, b) => rank(a) - rank(b));
  const item = (link) => choice(link.select, link.state, linkTitle(link), "", `${SIGNS[link.state]} ${link.words}`);
  return listing(title, sorted.slice(0, MOST_LISTED).map(item), sorted.length);
}

function probeList(links) {
  const rank = ([, , , mark]) => Object.keys(PROBE_STATES).indexOf(mark);
  const probes = links.flatMap((link) => link.probes).sort((a, b) => rank(a) - rank(b));
  const items = probes.slice(0, MOST_LISTED).map(([from, to, aim, mark, outcome]) =>
    html(
      "li",
      { class: `probe ${PROBE_STATES[mark]}` },
      html("span", {}, `${from} → ${aim}`),
      html("code", { class: "quiet" }, to),
      html("b", {}, `${SIGNS[PROBE_STATES[mark]]} ${outcome}`),
    ),
  );
  return listing("Probes", items, links.reduce((sum, link) => sum + link.checks, 0));
}

function stepList(steps) {
  const item = ([name, result, detail, time, toTest]) =>
    html(
      "li",
      { class: `step ${STEP_STATES[result]}` },
      html("b", {}, `${SIGNS[STEP_STATES[result]] ?? "?"} ${name}`),
      html("span", { class: "quiet" }, [result !== "ok" && result, time].filter(Boolean).join(", ")),
      html("p", {}, prose(detail)),
      quiet(toTest),
    );
  return listing("Steps", steps.map(item));
}

function aboutFinding(finding) {
  const { number } = finding;
  const calls = page.data.application.calls.filter((call) => call.findings.includes(number));
  const copyOf = (selector) => find(selector, card(number)).cloneNode(true);
  const cause = find(".cause", card(number)).textContent;
  return [heading(cause), copyOf(".summary"), callList("Calls that it stops", calls), copyOf("dl"), linkList("Agents' paths that it breaks", linksOf(finding))];
}

function aboutBox(box) {
  const { calls } = page.data.application;
  const probed = page.data.network.boxes.filter((place) => place.select && place.size === 1 && box.members.includes(place.members[0]));
  return [
    heading(box.title),
    quiet([box.note, ...box.members].filter(Boolean).join(" · ")),
    view.focus !== box.select && action("Show only its neighbours", { "data-focus": box.select }),
    findingList(box.findings),
    callList("Called by", calls.filter((call) => call.to === box.number)),
    callList("Calls", calls.filter((call) => call.from === box.number)),
    box.untested.map((why) => quiet(`Not fully tested: ${why}.`)),
    listing("Agents' probes", probed.map((place) => choice(place.select, "", `From nodes to ${place.title}`))),
  ];
}

function aboutCall(call) {
  const seenIn = call.seenIn.length ? ` Seen in: ${call.seenIn.join(", ")}.` : "";
  const twins = page.data.application.calls.filter((other) => other !== call && other.from === call.from && other.to === call.to);
  return [
    heading(callTitle(call)),
    html("p", { class: call.status }, html("span", { class: "tag" }, statusText(call.status))),
    html("p", {}, call.why ? prose(call.why) : [html("code", {}, call.madeBy), " dials ", html("code", {}, call.dials), `.${seenIn}`]),
    findingList(call.findings),
    call.steps ? stepList(call.steps) : quiet("This page has no room for its steps. `netprobe why --from snapshot.json` prints them."),
    callList("Between the same two", twins),
  ];
}

function aboutArrow(arrow) {
  const calls = arrow.calls.map((number) => page.data.application.calls[number]);
  const serves = arrow.status === "serves" && quiet("The first passes requests on to the second: a controller to its rules, or a Service to its pods.");
  return [heading(arrow.title), serves, findingList([...new Set(arrow.findings)]), callList("Calls", calls)];
}

function aboutFold(fold) {
  const canOpen = fold.opens && fold.opens !== view.namespace && page.drawings.has(fold.opens);
  return [
    heading(fold.title || fold.note),
    canOpen && action(`Open ${fold.opens}`, { "data-namespace": fold.opens }),
    findingList(fold.findings),
    boxList("In this group", fold.boxes.map((number) => page.data.application.boxes[number]), fold.size),
  ];
}

function aboutPlace(box) {
  const members = [...new Set([...membersFound(box), ...box.members.slice(0, MOST_LISTED)])].slice(0, MOST_LISTED);
  return [
    heading(box.title),
    quiet([box.size === 1 && box.members[0], box.note].filter(Boolean).join(" · ")),
    box.untested && html("p", {}, prose(`Not tested: ${box.untested}.`)),
    findingList(box.findings),
    linkList("Links", linksOf(box)),
    box.size > 1 && listing("In this group", members.map((ref) => html("li", {}, html("code", {}, ref))), box.size),
  ];
}

function aboutLink(link) {
  const share = link.paths > 1 ? ` on ${link.alike.toLocaleString("en")} of ${counted(link.paths, "path")}` : "";
  const back = page.data.network.links.filter((other) => other !== link && other.from === link.to && other.to === link.from);
  return [
    heading(linkTitle(link)),
    html("p", { class: link.state }, html("span", { class: "tag" }, `${SIGNS[link.state]} ${link.words}`), share),
    link.why && html("p", {}, prose(link.why)),
    findingList(link.findings),
    linkList("The other way", back),
    probeList([link]),
  ];
}

function aboutStub(stub) {
  return [heading(stubTitle(stub)), linkList("Links", linksOf(stub)), probeList(linksOf(stub))];
}

function aboutNothing() {
  const hint = currentMap() === "network" ? "Select a box, a line or a cell to see its probes." : "Select a call to see its steps, or a box to see its calls.";
  const failing = page.data.application.calls.filter((call) => FAILING.includes(call.status));
  return [quiet(hint), findingList([...all("[data-finding]").keys()]), callList("Calls that fail", failing)];
}

const ABOUT = {
  finding: aboutFinding,
  box: aboutBox,
  call: aboutCall,
  arrow: aboutArrow,
  fold: aboutFold,
  place: aboutPlace,
  link: aboutLink,
  cell: aboutLink,
  "mesh-stub": aboutStub,
  "probes-stub": aboutStub,
};

function inspect(item) {
  const missing = () => [heading("Not in this report"), quiet(`It has no ${view.selection}.`)];
  const parts = item ? ABOUT[kindOf(view.selection)](item) : view.selection ? missing() : aboutNothing();
  find("#inspector").replaceChildren(...parts.flat(2).filter(Boolean));
  find("#inspector").classList.toggle("idle", !view.selection || !view.isSheetWanted);
}
