// The panel that says what is selected.

const MOST_LISTED = 40;
const RANKS = Object.keys(WORDS);
// The state whose sign and colour each mark of a probe takes, in the order in which probes are listed.
const PROBE_STATES = { failed: "broken", denied: "denied", unclear: "untested", "not-sent": "untested", passed: "ok" };

const card = (number) => find(`[data-finding="${number}"]`);
const quiet = (text) => text && html("p", { class: "quiet" }, text);
const heading = (text) => html("div", { class: "top" }, html("h3", {}, text), html("button", { type: "button", "data-select": "" }, "Clear"));

function stubTitle(stub) {
  const box = view.data.boxes[stub.box];
  if (stub.bus === "mesh") return `Between ${box.title} and other nodes`;
  return /^(node|edge)\//.test(box.members[0]) ? `From ${box.title} to Services` : `From nodes to ${box.title}`;
}

function listing(title, items, total = items.length) {
  const shown = items.slice(0, MOST_LISTED);
  const rest = total - shown.length;
  return total ? [html("h4", {}, title), html("ul", {}, shown), quiet(rest && `And ${rest.toLocaleString("en")} more, in snapshot.json.`)] : [];
}

function choice(selection, tone, text, note) {
  const button = html("button", { type: "button", class: tone, "data-select": selection }, html("span", {}, text), html("b", {}, note));
  return html("li", {}, button);
}

function findingList(numbers) {
  const items = numbers.map((number) => {
    const severity = find(".tag", card(number)).textContent;
    const [cause, ...place] = card(number).dataset.id.split(":");
    return choice(`finding ${number}`, severity, [cause, html("small", {}, place.join(":"))], severity);
  });
  return listing("Findings", items);
}

function linkList(title, numbers) {
  const { links, onMap } = view.data;
  const rank = (at) => RANKS.indexOf(links[at].state) - links[at].direct;
  const sorted = [...numbers].filter((at) => at < onMap).sort((a, b) => rank(a) - rank(b));
  const item = (at) => choice(`link ${at}`, links[at].state, linkTitle(links[at]), `${SIGNS[links[at].state]} ${links[at].words}`);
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

function aboutFinding({ number, links }) {
  const [cause, summary] = [".cause", ".summary"].map((part) => find(part, card(number)).textContent);
  return [heading(cause), html("p", {}, summary), find("dl", card(number)).cloneNode(true), linkList("Paths that it breaks", links)];
}

function aboutBox({ number, links }) {
  const box = view.data.boxes[number];
  const sought = box.members.filter((ref) => query() && ref.toLowerCase().includes(query()));
  const members = [...new Set([...sought, ...box.members.slice(0, MOST_LISTED)])].slice(0, MOST_LISTED);
  return [
    heading(box.title),
    quiet([box.size === 1 && box.members[0], box.note].filter(Boolean).join(" · ")),
    box.untested && html("p", {}, `Not tested: ${box.untested}.`),
    findingList(box.findings),
    linkList("Links", links),
    box.size > 1 && listing("In this group", members.map((ref) => html("li", {}, html("code", {}, ref))), box.size),
  ];
}

function aboutLink({ number }) {
  const { links, boxes } = view.data;
  const link = links[number];
  const share = link.paths > 1 ? ` on ${link.alike.toLocaleString("en")} of ${counted(link.paths, "path")}` : "";
  const others = (test) => [...links.keys()].filter((at) => at !== number && test(links[at]));
  const isCall = link.kind === "calls";
  const beside = isCall ? others((other) => other.kind === "probes" && other.to === link.to) : [];
  return [
    heading(linkTitle(link)),
    link.kind !== "served-by" && html("p", { class: link.state }, html("span", { class: "tag" }, `${SIGNS[link.state]} ${link.words}`), share),
    link.kind === "served-by" && quiet(link.state === "ok" ? "Its pods are the Service's endpoints." : "The Service selects its pods, and has no endpoint."),
    link.why && html("p", {}, link.why),
    findingList(link.findings),
    link.bus === "mesh" && linkList("The other way", others((other) => other.from === link.to && other.to === link.from)),
    isCall && quiet(`No probe is sent from the workload itself.${beside.length ? ` These are the agents' probes of ${boxes[link.to].title}.` : ""}`),
    probeList(isCall ? beside.map((at) => links[at]) : [link]),
  ];
}

function aboutStub({ number, links }) {
  return [heading(stubTitle(view.data.stubs[number])), linkList("Links", links), probeList([...links].map((at) => view.data.links[at]))];
}

function inspect(light) {
  const about = { finding: aboutFinding, box: aboutBox, link: aboutLink, stub: aboutStub };
  const parts = light
    ? about[light.kind](light)
    : [quiet("Select a finding to highlight its paths, or a box, a line or a cell to see its probes."), findingList([...all("[data-finding]").keys()])];
  const panel = find("#inspector");
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(...parts.flat(2).filter(Boolean));
  panel.classList.toggle("idle", !light);
  panel.scrollTop = 0;
  if (hadFocus) panel.focus({ preventScroll: true });
}
