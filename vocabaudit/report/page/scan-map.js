// The two charts of a scan's page: a bar for each model, and the map, which is a grid of the first files.

const MAP_FILES = 15;
const MAP_MARKERS = 12;

const readingFor = (group, model) => group.readings.find((reading) => reading.models.includes(model));

function header(scope, ...children) {
  const cell = element("th", "", ...children);
  cell.scope = scope;
  return cell;
}

// Each model, with how many of the matching files it cannot safely edit. The best model is first.
function rankModels(matches, filters) {
  const unsafe = new Map(data.models.map((model) => [model.name, 0]));
  const asksAboutFindings = ["search", "severity", "context", "marker", "state", "without"].some((name) => filters[name]);
  for (const { file, groups } of matches) {
    for (const name of file.unsafeFor) {
      const matchesForModel = !asksAboutFindings || groups.some((group) => readingFor(group, name));
      if (matchesForModel) unsafe.set(name, unsafe.get(name) + 1);
    }
  }
  const ranks = data.models.map((model) => ({ ...model, unsafe: unsafe.get(model.name) }));
  return ranks.sort((one, other) => one.unsafe - other.unsafe || one.name.localeCompare(other.name, "en"));
}

function barRows(ranks) {
  const most = Math.max(1, ...ranks.map((rank) => rank.unsafe));
  return ranks.map((rank) => {
    const bar = element("i", "shield");
    bar.style.width = `${(100 * rank.unsafe) / most}%`;
    const name = header("row", rank.name, " ", element("small", "", rank.evidence));
    return element("tr", "", name, element("td", "number", number(rank.unsafe)), element("td", "bar", bar));
  });
}

// A column has a name, the filters that its squares set, and a way to find its reading of a group, if it has one.
function modelColumns(ranks) {
  return ranks.map(({ name }) => ({ name, filters: { model: name }, reading: (group) => readingFor(group, name) }));
}

// `without` has the markers that are left out already.
function markerColumns(rows, without) {
  const counts = new Map();
  for (const { description, count } of rows.flatMap((one) => one.groups)) {
    counts.set(description.marker, (counts.get(description.marker) ?? 0) + count);
  }
  const markers = Array.from(counts.keys()).sort((one, other) => counts.get(other) - counts.get(one));
  const named = markers.slice(0, MAP_MARKERS);
  const columnFor = (name, filters, holds) => ({ name, filters, reading: (group) => holds(group.description.marker) && group.readings[0] });
  const columns = named.map((marker) => columnFor(marker, { marker }, (text) => text === marker));
  if (markers.length > named.length) columns.push(columnFor("the rest", { without: [...without, ...named].join("\n") }, (text) => !named.includes(text)));
  return columns;
}

function square({ file, groups }, column, onChoice) {
  const own = groups.filter(column.reading);
  if (!own.length) return element("td");
  const total = own.reduce((sum, group) => sum + group.count, 0);
  const worst = SEVERITIES.find((level) => own.some((group) => column.reading(group).severity === level));
  const button = element("button", worst, number(total));
  button.title = `${count(total, "finding")}, ${worst} at worst: ${column.name} in ${file.path}`;
  button.setAttribute("aria-label", button.title);
  button.addEventListener("click", () => onChoice({ file: file.path, ...column.filters }));
  return element("td", "", button);
}

// With `ranks` there is a column for each model, and without them one for each marker.
function mapParts(matches, filters, ranks, onChoice) {
  const rows = matches.slice(0, MAP_FILES);
  const columns = ranks ? modelColumns(ranks) : markerColumns(rows, markersLeftOut(filters));
  const heads = columns.map((column) => header("col", element("span", "", column.name)));
  const body = rows.map((one) => element("tr", "", header("row", one.file.path), ...columns.map((column) => square(one, column, onChoice))));
  return [element("thead", "", element("tr", "", header("col", "File"), ...heads)), element("tbody", "", ...body)];
}
