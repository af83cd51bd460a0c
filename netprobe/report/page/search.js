// Finds boxes and nodes by a name or an address, as it is pasted from a log or an alert.

const MOST_RESULTS = 8;

// A URL is cut down to its host and port, and kubectl's words for a kind are turned into the report's.
function query() {
  const text = find("#search").value.trim().toLowerCase();
  return (text.match(/^[a-z0-9+]+:\/\/(?:[^/]*@)?([^/?#]+)/)?.[1] ?? text)
    .replace(/\.(?=$|:\d+$)/, "")
    .replace(/^(svc|deploy|deployment|sts|statefulset|ds|daemonset|cronjob|job|pod|po|ing)s?(\.[a-z.]+)?\//, "");
}

// 2 for a whole name or address, 1 for a part of one, and 0 for no match.
function closeness(texts, sought) {
  const [, host, port] = sought.match(/^(.*?)(:\d+)?$/s);
  const isWhole = (text) => text === sought || text.startsWith(`${sought}:`) || text.startsWith(`${sought}.`) || text.endsWith(`/${sought}`);
  // NAME.NAMESPACE:PORT is short for NAME.NAMESPACE.svc.cluster.local:PORT.
  const isShortFor = (text) => port && text.startsWith(`${host}.`) && text.endsWith(port);
  const lower = texts.map((text) => text.toLowerCase());
  return lower.some((text) => isWhole(text) || isShortFor(text)) ? 2 : Number(lower.some((text) => text.includes(sought)));
}

function membersFound(box) {
  const sought = query();
  const scores = sought && box.terms ? box.members.map((ref, at) => closeness([ref, ...box.terms[at]], sought)) : [];
  return [2, 1].flatMap((score) => box.members.filter((_, at) => scores[at] === score));
}

function searchResults(sought) {
  const { application, network } = page.data;
  const dialled = Map.groupBy(application.calls, (call) => call.to);
  const boxes = application.boxes.map((box) => {
    const texts = [box.title, ...box.members, ...box.terms, ...(dialled.get(box.number) ?? []).map((call) => call.dials)];
    return { item: box, score: closeness(texts, sought), title: box.title, detail: box.group };
  });
  const places = network.boxes.filter((box) => box.terms).map((box) => {
    const score = closeness([...box.members, ...box.terms.flat()], sought);
    return { item: box, score, title: (score && membersFound(box)[0]) || box.title, detail: "the nodes' network" };
  });
  // A policy has no box, so it is found by its finding. Findings come last.
  const findings = all("[data-finding]").map(({ dataset }, number) => {
    const [cause, ...place] = dataset.id.split(":");
    const score = closeness([place.join(":")], sought) / 4;
    return { item: page.items.get(findingSelection(number)), score, title: cause, detail: place.join(":") };
  });
  const found = [...places, ...boxes, ...findings].filter(({ score }) => score);
  // A whole address would otherwise be lost among the longer ones that start with it.
  const isAddress = /^[\d.]+(:\d+)?$/.test(sought) && found.some(({ score }) => score === 2);
  return found.filter(({ score }) => !isAddress || score === 2).sort((a, b) => b.score - a.score);
}

// Lists the results, and returns the numbers of the application's boxes among them, or null with no query.
function showResults() {
  const results = query() ? searchResults(query()) : null;
  find("#matches").textContent = results ? `${results.length ? results.length.toLocaleString("en") : "Nothing"} found` : "";
  find("#results ul").replaceChildren(...(results ?? []).slice(0, MOST_RESULTS).map(({ item, title, detail }) => choice(item.select, "", title, detail)));
  return results && new Set(results.filter(({ item }) => kindOf(item.select) === "box").map(({ item }) => item.number));
}
