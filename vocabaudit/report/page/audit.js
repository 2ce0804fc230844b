// Shows what the filters of an audit's page ask for.

const matrix = document.getElementById("matrix");
const ownTables = Array.from(document.querySelectorAll(".own"));
const differingRows = matrix ? rowsOf(matrix).filter((row) => row.node.hasAttribute("data-differs")) : [];
const differing = new Set(differingRows.flatMap((row) => row.members.map((member) => member.text)));

const firstResult = () => Array.from(document.querySelectorAll(".markers tbody tr:not([hidden])")).find((row) => row.offsetParent);

// Returns the sentence that counts what is shown.
function show(filters) {
  const model = filters.model ?? "";
  const own = matrix ? ownTables.find((table) => model && table.dataset.model === model) : ownTables[0];
  const { matching, total, tallies } = narrow(own ?? matrix, own ? [own] : ownTables, filters, differing);
  let sentence = matching === total ? count(total, "marker") : `${number(matching)} of ${count(total, "marker")}`;
  if (own) {
    sentence += describeLevels(tallies[0]);
  } else {
    const models = tallies.filter((tally) => sum(tally) > 0).length;
    sentence += `, in ${models} of ${tallies.length} models`;
    document.querySelectorAll(".tally").forEach((cell, column) => {
      cell.textContent = count(sum(tallies[column]), "marker") + describeLevels(tallies[column]);
    });
  }
  return sentence;
}

for (const button of document.querySelectorAll("button.link")) {
  button.addEventListener("click", () => {
    setFilters({ model: button.value });
    window.scrollTo(0, 0);
    form.elements.model.focus({ preventScroll: true }); // the button is hidden now, and would take the focus with it
  });
}

// Paper cannot be unfolded. Families stay as they are, since one can have thousands of members.
let openedForPrint = [];
window.addEventListener("beforeprint", () => {
  openedForPrint = Array.from(document.querySelectorAll("details:not([open], .markers *)"));
  for (const details of openedForPrint) details.open = true;
});
window.addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});

startFilters();
