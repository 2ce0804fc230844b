// The filters of a page. They are kept in the URL's fragment, so a view can be shared and survives Back.
// The page's own script defines show(filters), which returns a sentence that counts what it shows, and
// firstResult(), which returns the first element that passes the filters, if any does.

const SEEN = "seen";

const form = document.getElementById("filters");
const fields = Array.from(form.querySelectorAll("input, select"));

const chosenFields = () => fields.filter((field) => field.value);

// `ignored` has what the address asks for and this page lacks.
function refresh(ignored = []) {
  const filters = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.dataset.view !== (filters.model ?? "");

  let sentence = show(filters);
  if (ignored.length) sentence += `. Ignored in the address, since this report has none: ${ignored.join(", ")}`;
  document.getElementById("count").textContent = `${sentence}.`;

  const chosen = chosenFields().map((field) => `${field.name} ${field.value}`);
  document.getElementById("chosen").textContent = chosen.length ? `Filtered by: ${chosen.join(", ")}` : "";
}

// Whether the last step in the history is a search that is still being typed. Its keystrokes are one step for Back.
let typing = false;

function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const ignored = [];
  for (const field of fields) {
    const value = asked.get(field.name) ?? "";
    const known = !field.options || Array.from(field.options).some((option) => option.value === value);
    field.value = known ? value : "";
    if (!known) ignored.push(`${field.name} ${value}`);
  }
  for (const [name, value] of asked) {
    if (value && !fields.some((field) => field.name === name)) ignored.push(`${name} ${value}`);
  }
  typing = false;
  refresh(ignored);
}

// A link with filters was sent for what they find, and a long lead may stand above that. A model has a lead of its own.
// A step of the history that was seen before is marked, since the browser knows where the reader was in it.
function followAddress() {
  readAddress();
  if (history.state === SEEN) return;
  history.replaceState(SEEN, "");
  if (chosenFields().every((field) => field.name === "model")) return;
  const isInView = () => (firstResult() ?? form).getBoundingClientRect().top < window.innerHeight * 0.75;
  if (isInView()) return;
  for (const fold of document.querySelectorAll("details.gives-way")) fold.open = false;
  form.scrollIntoView();
  firstResult()?.scrollIntoView({ block: "nearest" });
}

function writeAddress(changed) {
  const address = new URL(location.href);
  address.hash = new URLSearchParams(chosenFields().map((field) => [field.name, field.value]));
  const searching = changed === form.elements.search;
  if (typing && searching) history.replaceState(SEEN, "", address);
  else if (address.href !== location.href) history.pushState(SEEN, "", address);
  typing = searching;
}

// Another model has another lead above the filters. They stay where they are on the screen, under the reader's hand.
function onChange(field) {
  const before = form.getBoundingClientRect().top;
  refresh();
  window.scrollBy(0, form.getBoundingClientRect().top - before);
  writeAddress(field);
}

// For a button elsewhere on the page.
function setFilters(values) {
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
  writeAddress(null); // first, so that Back returns to where the button is
  refresh();
}

function startFilters() {
  form.addEventListener("input", (event) => event.target.type === "search" && onChange(event.target));
  form.addEventListener("change", (event) => event.target.options && onChange(event.target));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    for (const field of fields) field.value = "";
    onChange(null);
  });
  window.addEventListener("popstate", followAddress);
  window.addEventListener("pageshow", (event) => event.persisted && readAddress());
  form.hidden = false;
  followAddress();
}
