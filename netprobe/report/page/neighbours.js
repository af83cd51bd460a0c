// Lays out one box between its callers and what it calls. There are too many such views to lay out beforehand.

const MOST_NEIGHBOURS = 50;
const TILE_HEIGHT = 44;
const ROW = TILE_HEIGHT + 12;
const FRAME = { padding: 12, title: 26, gap: 10 };
// Next to a neighbour, a line runs straight for its label, and then bends to the box in the middle.
const BEND = 56;

// One entry for each box at the other end: the gravest, in order of namespace and name.
function neighboursAt(box, near, far) {
  const { boxes, calls, serving } = page.data.application;
  const found = new Map();
  // The calls come with the gravest first.
  for (const call of calls.filter((each) => each[near] === box.number)) found.set(call[far], [...(found.get(call[far]) ?? []), call]);
  for (const [from, to] of serving) {
    const pair = { from, to };
    if (pair[near] === box.number && !found.has(pair[far])) found.set(pair[far], []);
  }
  const entries = [...found].map(([number, own]) => ({ box: boxes[number], calls: own }));
  const inOrder = (a, b) => a.box.group.localeCompare(b.box.group, "en") || a.box.title.localeCompare(b.box.title, "en");
  return { shown: entries.slice(0, MOST_NEIGHBOURS).sort(inOrder), leftOut: entries.slice(MOST_NEIGHBOURS).length };
}

// Sets boxes below each other, with a frame for each namespace.
function stack(boxes, left, top) {
  const width = Math.max(...boxes.map((box) => Math.max(box.fitted[2], Math.min(box.group.length * 6.5, 220))), 0);
  const [frames, tiles] = [[], []];
  let y = top;
  for (const [group, members] of Map.groupBy(boxes, (box) => box.group)) {
    const frameTop = y;
    y += FRAME.title;
    for (const box of members) {
      const place = [left + FRAME.padding, y, left + FRAME.padding + width, y + TILE_HEIGHT];
      tiles.push({ ...box, title: box.fitted[0], note: box.fitted[1], boxes: [box.number], place });
      y += ROW;
    }
    frames.push([group.slice(0, 34), [left, frameTop, left + width + 2 * FRAME.padding, y]]);
    y += FRAME.gap;
  }
  return { frames, tiles, right: boxes.length ? left + width + 2 * FRAME.padding : left, bottom: y };
}

function arrowBetween(from, to, calls, isToTheMiddle, straight) {
  const [[x1, y1], [x2, y2]] = [[from.place[2], from.place[1] + TILE_HEIGHT / 2], [to.place[0] - 8, to.place[1] + TILE_HEIGHT / 2]];
  const [turn, level] = isToTheMiddle ? [x1 + straight, y1] : [x2 - straight, y2];
  const run = (a, b) => [[a, level], [b, level], [b, level]];
  const bend = (a, b, yA, yB) => [[(a + b) / 2, yA], [(a + b) / 2, yB], [b, yB]];
  const curve = [[x1, y1], ...(isToTheMiddle ? [...run(x1, turn), ...bend(turn, x2, y1, y2)] : [...bend(x1, turn, y1, y2), ...run(turn, x2)])];
  const [worst] = calls;
  const [width, height] = worst?.labelSize ?? [0, 0];
  const centre = turn + (isToTheMiddle ? -straight : straight) / 2;
  return {
    ends: [from.select, to.select],
    title: `${from.title} → ${to.title}`,
    status: worst?.status ?? "serves",
    mild: worst?.mild,
    findings: calls.flatMap((call) => call.findings),
    calls: calls.map((call) => call.number),
    label: worst?.label ?? [],
    place: worst?.label.length ? [centre - width / 2, level - height / 2, centre + width / 2, level + height / 2] : null,
    curve,
    tip: [x2 + 8, y2],
  };
}

function neighboursOf(box) {
  const [callers, callees] = [neighboursAt(box, "to", "from"), neighboursAt(box, "from", "to")];
  const [before, after] = [callers, callees].map(({ shown }) => Math.max(...shown.map(({ calls }) => calls[0]?.labelSize[0] ?? 0), 30) + 40);
  const left = stack(callers.shown.map((each) => each.box), 8, 8);
  const rows = Math.min(Math.max(callers.shown.length, callees.shown.length, 1), 9);
  const middle = stack([box], callers.shown.length ? left.right + before + BEND : 8, 8 + ((rows - 1) * ROW) / 2);
  const right = stack(callees.shown.map((each) => each.box), middle.right + after + BEND, 8);
  const columns = [left, middle, right];
  const leftOut = callers.leftOut + callees.leftOut;
  return {
    width: (callees.shown.length ? right : middle).right + 8,
    height: Math.max(...columns.map((column) => column.bottom)),
    frames: columns.flatMap((column) => column.frames),
    tiles: columns.flatMap((column) => column.tiles),
    arrows: [
      ...callers.shown.map(({ calls }, at) => arrowBetween(left.tiles[at], middle.tiles[0], calls, true, before)),
      ...callees.shown.map(({ calls }, at) => arrowBetween(middle.tiles[0], right.tiles[at], calls, false, after)),
    ],
    caption: leftOut ? `Not drawn: ${counted(leftOut, "more neighbour")}, whose calls fare no worse.` : "",
  };
}
