// Lists the files that match, kind by kind. Only what is open is built, so a long list costs no more than a short one.

const FIRST_FILES = 12; // of each kind
const FIRST_LINES = 10; // of each group
const MORE = 200;
const OUTCOMES_PER_FILE = 3;
const MODELS_NAMED = 3; // in a file's heading; the open file names them all

const tag = (word) => element("span", `tag ${word}`, word);

// Fills `list` with the first few items. A button adds more, and hands the focus to the first of those.
function paged(list, items, build, first, noun) {
  const button = element("button", "more screen-only");
  let shown = 0;
  const add = (more) => {
    const nodes = items.slice(shown, shown + more).map(build);
    for (const node of nodes) list.append(node);
    shown += nodes.length;
    const left = items.length - shown;
    button.hidden = left === 0;
    button.textContent = left > MORE ? `Show ${MORE} of ${count(left, `more ${noun}`)}` : `Show ${count(left, `more ${noun}`)}`;
    return nodes[0];
  };
  button.addEventListener("click", () => {
    const node = add(MORE);
    const summary = node.querySelector("summary");
    if (!summary) node.tabIndex = -1;
    (summary ?? node).focus();
  });
  add(first);
  return [list, button];
}

// A fold whose contents are built when it is first opened.
function fold(className, heading, isOpen, buildContents) {
  const details = element("details", className, element("summary", "", ...heading));
  const fill = () => details.children.length === 1 && details.append(...buildContents());
  details.addEventListener("toggle", fill);
  if (isOpen) {
    details.open = true;
    fill();
  }
  return details;
}

// The worst that the groups do to each model, worst first.
function outcomesOf(groups) {
  const candidates = groups.flatMap(({ description, readings }) => readings.map((one) => ({ ...one, marker: description.marker })));
  candidates.sort((one, other) => SEVERITIES.indexOf(one.severity) - SEVERITIES.indexOf(other.severity));
  const told = new Set();
  const outcomes = [];
  for (const candidate of candidates) {
    const models = candidate.models.filter((name) => !told.has(name));
    if (models.length) outcomes.push({ ...candidate, models });
    for (const name of models) told.add(name);
  }
  return outcomes;
}

function forModels(names, layout, most = Infinity) {
  if (!layout.namesModels) return "";
  return names.length > most ? ` for ${names.length} models` : ` for ${names.join(", ")}`;
}

function fileHeading({ file, groups, total, verdict }, layout) {
  const facts = [total ? count(total, "finding") : "for findings in other contexts"];
  if (verdict === "shield" && layout.namesModels) facts.unshift(`unsafe${forModels(file.unsafeFor, layout, MODELS_NAMED)}`);
  if (total && groups.every((group) => group.description.accepted)) facts.push("accepted");
  if (file.commits) facts.push(count(file.commits, "commit"));

  const outcomes = outcomesOf(groups);
  const areMany = outcomes.length > OUTCOMES_PER_FILE;
  const lines = (areMany ? outcomes.slice(0, 1) : outcomes).map((outcome) => {
    const whom = forModels(outcome.models, layout, MODELS_NAMED);
    const effect = areMany ? ` ${outcome.effect}; open it for the other models` : ` ${outcome.effect}`;
    return element("span", "outcome", `${outcome.severity}${whom}: `, element("code", "", outcome.marker), effect);
  });
  return [tag(verdict), " ", element("span", "name", file.path), " ", element("span", "facts", facts.join("; ")), ...lines];
}

function groupNode({ description, readings, count: total, lines }, layout) {
  const accepted = description.accepted ? ` (accepted: ${description.accepted})` : "";
  const title = element("p", "", element("code", "", description.marker), ` ${description.place}, ${total === 1 ? "once" : count(total, "time")}${accepted}`);
  const effects = readings.map((one) => element("p", "reading", tag(one.severity), element("span", "", one.effect + forModels(one.models, layout))));
  const lineNode = ({ where, before, after, remark, isStartCut, isEndCut, elsewhere }) => {
    const start = (isStartCut ? "..." : "") + before.trimStart();
    const end = isEndCut ? `${after}...` : after.trimEnd();
    const code = element("code", "", start, element("mark", readings[0].severity, description.marker), end);
    const row = element("li", "row", element("span", "dim", where), code);
    if (remark) row.append(element("small", "", remark));
    if (elsewhere) row.append(element("small", "", "Elsewhere on the line: ", element("code", "", elsewhere)));
    return row;
  };
  const node = element("div", "group", title, ...effects, ...paged(element("ul"), lines, lineNode, layout.firstLines, "line"));
  if (lines.length < total) node.append(element("p", "cut", `The page has the lines of ${number(lines.length)} of these ${number(total)}.`));
  return node;
}

function fileNode(one, layout) {
  return fold("file", fileHeading(one, layout), layout.opensFiles, () => {
    const groups = paged(element("div"), one.groups, (group) => groupNode(group, layout), layout.firstGroups, "marker");
    if (!layout.namesModels || one.file.unsafeFor.length <= MODELS_NAMED) return groups;
    return [element("p", "unsafe-for", `Unsafe${forModels(one.file.unsafeFor, layout)}.`), ...groups];
  });
}

// Such as "3 files (2 shield, 1 caution), 60,000 findings".
function totals(matches) {
  const shield = matches.filter((one) => one.verdict === "shield").length;
  const caution = matches.length - shield;
  let split = shield ? "shield" : "caution";
  if (shield && caution) split = `${number(shield)} shield, ${number(caution)} caution`;
  return `${count(matches.length, "file")} (${split}), ${count(countFindings(matches), "finding")}`;
}

// `layout` says how much is open at first, and whether there are models to tell apart.
function sectionNodes(matches, layout) {
  const sections = data.kinds.map((kind) => ({ kind, own: matches.filter((one) => one.file.kind === kind.name) }));
  return sections.filter(({ own }) => own.length).map(({ kind, own }, at) => {
    const heading = [element("h3", "", kind.label), " ", element("span", "facts", totals(own))];
    const isOpen = !kind.isFolded || at === 0 || layout.opensKinds;
    return fold("kind", heading, isOpen, () => paged(element("div"), own, (one) => fileNode(one, layout), layout.firstFiles, "file"));
  });
}

function screenLayout(matches, filters) {
  const namesModels = hasSeveralModels && !filters.model;
  return {
    namesModels,
    opensKinds: Boolean(filters.search.trim()),
    opensFiles: matches.length === 1 || (countFindings(matches) <= FIRST_LINES && !namesModels),
    firstFiles: FIRST_FILES,
    firstGroups: MORE,
    firstLines: FIRST_LINES,
  };
}
