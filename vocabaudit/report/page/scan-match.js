// Finds what passes the filters of a scan's page. scan_data.py says what a description and a group are.

const PASSAGE_MARGIN = 30;

const data = JSON.parse(document.getElementById("data").textContent);
const hasSeveralModels = data.models.length > 1;
const orders = new Map(data.orders.map((order) => [order.model, order.files.map((at) => data.files[at])]));

for (const description of data.descriptions) description.searched = description.marker.toLowerCase();
const wholeLines = data.wholeLines.map((text) => ({ text, searched: text.toLowerCase() }));
for (const file of data.files) {
  file.searched = file.path.toLowerCase();
  for (const group of file.groups) {
    group.description = data.descriptions[group.description];
    group.lines = group.lines.map(([where, before, after, remark, isStartCut, isEndCut, wholeAt]) => {
      const searched = (before + group.description.marker + after).toLowerCase();
      return { where, before, after, remark, searched, isStartCut, isEndCut, whole: wholeLines[wholeAt], isPartial: wholeAt === null };
    });
  }
}

function verdictOf(file, model) {
  const isUnsafe = model ? file.unsafeFor.includes(model) : file.unsafeFor.length > 0;
  return isUnsafe ? "shield" : "caution";
}

// The map's last column sets this filter. No marker on a page holds a line end, since control characters are escaped.
const markersLeftOut = (filters) => (filters.without ? filters.without.split("\n") : []);

// A reading is what a marker is to some models. These are the ones that pass, with only the chosen model in them.
function passingReadings(description, filters) {
  const state = description.accepted ? "accepted" : "new";
  const own = { context: description.context, marker: description.marker, state };
  if (Object.entries(own).some(([name, value]) => filters[name] && filters[name] !== value)) return [];
  if (markersLeftOut(filters).includes(description.marker)) return [];
  const readings = description.readings.filter((reading) => !filters.severity || reading.severity === filters.severity);
  if (!filters.model) return readings;
  const ofModel = readings.filter((reading) => reading.models.includes(filters.model));
  return ofModel.map((reading) => ({ ...reading, models: [filters.model] }));
}

// A file's whole path finds only that file, and a whole marker only that marker. "/server" or "server/" finds a folder:
// the one at the top if there is one, and else any of that name. All else is looked for in paths, markers and lines.
function readSearch(typed) {
  const query = typed.trim().replaceAll("\t", " ");
  if (!query) return { fitsPath: () => true };
  const named = data.files.find((file) => file.path === typed || file.path === query);
  if (named) return { fitsPath: (searched, path) => path === named.path };

  const spellings = spellingsOf(query);
  const alike = data.descriptions.filter((one) => spellings.includes(one.searched.trim())).map((one) => one.marker);
  if (alike.length) {
    const markers = new Set(alike.includes(query) ? [query] : alike);
    return { fitsPath: () => false, markers };
  }

  if (/^\.?\/|\/$/.test(query)) {
    const folder = `${query.toLowerCase().replace(/^\.?\/|\/$/g, "")}/`;
    const isAtTop = (searched) => searched.startsWith(folder);
    const isAnywhere = (searched) => searched.includes(`/${folder}`);
    if (data.files.some((file) => isAtTop(file.searched))) return { fitsPath: isAtTop, scope: `the folder ${folder}` };
    if (data.files.some((file) => isAnywhere(file.searched))) return { fitsPath: isAnywhere, scope: `folders named ${folder}` };
  }
  const fitsText = (searched) => spellings.some((spelling) => searched.includes(spelling));
  return { fitsPath: (searched) => fitsText(`/${searched}`), fitsText, spellings };
}

// The lines that hold the text. One that holds it only outside its excerpt gets that passage as `elsewhere`.
function linesWith(lines, search, passageIn) {
  const found = [];
  for (const line of lines) {
    if (search.fitsText(line.searched)) found.push(line);
    else if (line.whole && passageIn(line.whole)) found.push({ ...line, elsewhere: passageIn(line.whole) });
  }
  return found;
}

// Gives the passage of a whole line around the text, or "". A line is searched once, though it has many findings.
function passageFinder(spellings) {
  const passages = new Map();
  return (whole) => {
    if (!passages.has(whole)) {
      const spelling = spellings.find((one) => whole.searched.includes(one));
      passages.set(whole, spelling ? passageAround(whole, spelling) : "");
    }
    return passages.get(whole);
  };
}

function passageAround({ text, searched }, spelling) {
  const source = text.length === searched.length ? text : searched; // a few letters grow when they are made small
  const at = searched.indexOf(spelling);
  const [start, end] = [Math.max(0, at - PASSAGE_MARGIN), at + spelling.length + PASSAGE_MARGIN];
  return `${start ? "..." : ""}${source.slice(start, end)}${end < source.length ? "..." : ""}`;
}

// Returns `matches`, which has each file that passes, with only those of its groups and lines that do.
// `unsearched` counts the findings whose lines are not on the page, so that the search could not look at them.
// `partlySearched` counts those that did not match, and of whose lines the page has only an excerpt.
function match(filters) {
  const search = readSearch(filters.search);
  const folder = filters.folder ?? "";
  const readingsOf = new Map(data.descriptions.map((one) => [one, passingReadings(one, filters)]));
  const asksAboutFindings = ["severity", "context", "marker", "state", "without"].some((name) => filters[name]);
  const matches = [];
  const passageIn = passageFinder(search.spellings);
  const isInScope = (path) => path.startsWith(folder) && (!filters.file || path === filters.file);
  let unsearched = 0;
  let partlySearched = 0;

  for (const file of orders.get(filters.model ?? "")) {
    if (!isInScope(file.path) || (filters.kind && file.kind !== filters.kind)) continue;
    const isNamed = search.fitsPath(file.searched, file.path);
    if (!isNamed && !search.fitsText && !search.markers) continue;
    const groups = [];
    let total = 0;
    for (const { description, count, lines } of file.groups) {
      const readings = readingsOf.get(description);
      if (!readings.length || (search.markers && !search.markers.has(description.marker))) continue;
      const group = { description, readings, count, lines };
      if (!isNamed && search.fitsText && !search.fitsText(description.searched)) {
        unsearched += count - lines.length;
        group.lines = linesWith(lines, search, passageIn);
        partlySearched += lines.filter((line) => line.isPartial && !search.fitsText(line.searched)).length;
        group.count = group.lines.length;
      }
      if (group.count) groups.push(group);
      total += group.count;
    }
    // After `scan --context`, a file may have a verdict and no finding to list.
    if (total || (isNamed && !asksAboutFindings)) matches.push({ file, groups, total, verdict: verdictOf(file, filters.model) });
  }
  const skipped = data.skipped.filter((path) => isInScope(path) && search.fitsPath(path.toLowerCase(), path));
  return { matches, unsearched, partlySearched, skipped: skipped.length, scope: search.scope, markers: search.markers };
}

const countFindings = (matches) => matches.reduce((sum, one) => sum + one.total, 0);
