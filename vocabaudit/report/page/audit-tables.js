// Reads the tables of markers out of the page, and narrows them. The page holds no second copy of its data.

// A member is one marker of a row: its text, the line that lists it in a family, and its id if the table tells it.
function readMember(line) {
  const [text, id = ""] = line.split("\t");
  return { text, line, id: id.replace(/\D/g, "") };
}

function readRow(node) {
  const head = node.cells[0];
  const name = head.querySelector(".name");
  const list = head.querySelector(".members");
  const members = list
    ? list.textContent.split("\n").filter(Boolean).map(readMember)
    : [{ text: name.textContent, id: node.querySelector("td.id")?.textContent ?? "" }];
  // The head's whole text has a lossy character's code point too.
  for (const member of members) member.searched = (list ? member.text : head.textContent).toLowerCase();
  return { node, name, list, members, listed: members, ratings: Array.from(node.querySelectorAll("[data-severity]")) };
}

const rowsByTable = new Map();

function rowsOf(table) {
  if (!rowsByTable.has(table)) rowsByTable.set(table, Array.from(table.tBodies[0].rows, readRow));
  return rowsByTable.get(table);
}

// The texts of the markers that have this id in a model's own table.
function textsWithId(table, id) {
  if (!/^\d+$/.test(id)) return new Set();
  const members = rowsOf(table).flatMap((row) => row.members);
  return new Set(members.filter((member) => member.id === id).map((member) => member.text));
}

// A test of a member against what was typed.
function searchFor(typed, ownTable) {
  const spellings = spellingsOf(typed);
  const withId = textsWithId(ownTable, typed.trim());
  return (member) => withId.has(member.text) || spellings.some((spelling) => member.searched.includes(spelling));
}

// A family is named for its first member that matches, and lists only those that do.
function showMembers(row, members) {
  const unchanged = members.length === row.listed.length && members.every((member, at) => member === row.listed[at]);
  if (unchanged) return;
  const narrowed = members.length < row.members.length;
  row.listed = members;
  row.name.textContent = members[0].text;
  row.list.textContent = members.map((member) => member.line).join("\n");
  row.node.querySelector(".others").textContent = narrowed
    ? `${number(members.length)} of ${number(row.members.length)} in this family`
    : `and ${number(members.length - 1)} like it`;
  row.node.querySelector("details").open = narrowed;
  // A row's ids are those of the family's first member. The matrix knows no others, and hides them.
  const idCell = row.node.querySelector("td.id");
  if (idCell) idCell.textContent = members[0].id;
  row.node.classList.toggle("renamed", members[0] !== row.members[0]);
}

// Shows the rows of `table` that pass the filters. `ownTables` has the own table of each model that it rates, in
// order, and `differing` the texts on which models differ. Returns how many markers pass, in all and for each model.
function narrow(table, ownTables, filters, differing) {
  const searches = ownTables.map((ownTable) => searchFor(filters.search, ownTable));
  const tallies = ownTables.map(() => new Map());
  let matching = 0;
  let total = 0;
  for (const row of rowsOf(table)) {
    const candidates = filters.only ? row.members.filter((member) => differing.has(member.text)) : row.members;
    const passed = new Set();
    for (const rating of row.ratings) {
      const column = rating.cellIndex - 1;
      const rated = ["severity", "role", "kind"].every((name) => !filters[name] || rating.dataset[name] === filters[name]);
      const members = rated ? candidates.filter(searches[column]) : [];
      const { severity } = rating.dataset;
      tallies[column].set(severity, (tallies[column].get(severity) ?? 0) + members.length);
      rating.classList.toggle("unmatched", members.length === 0);
      for (const member of members) passed.add(member);
    }
    row.node.hidden = passed.size === 0;
    if (row.list && passed.size) showMembers(row, row.members.filter((member) => passed.has(member)));
    matching += passed.size;
    total += row.members.length;
  }
  return { matching, total, tallies };
}

// A tally has the number of markers of each severity.
const sum = (tally) => Array.from(tally.values()).reduce((total, markers) => total + markers, 0);

// Such as " (2 critical, 3 high)", or nothing.
function describeLevels(tally) {
  const parts = SEVERITIES.filter((level) => tally.get(level)).map((level) => `${number(tally.get(level))} ${level}`);
  return parts.length ? ` (${parts.join(", ")})` : "";
}
