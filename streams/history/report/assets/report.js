// The timeline browser. Users' text reaches the page only as text nodes, never as markup.

const MAX_MATCHES = 200;
const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const severalClusters = byId("timelines").dataset.clusters > 1;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

async function loadObjects() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
  const loaded = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return loaded.map((object, number) => {
    const entries = object.entries.map(([time, kind, aspect, op, explanation, columns, cause, error]) => (
      { time, kind, aspect, op, explanation, columns, cause, error }
    ));
    const name = [object.label, object.cluster, object.uid].join("\n").toLowerCase();
    const words = new Set(entries.flatMap((entry) => [entry.explanation, entry.error]));
    return { ...object, number, entries, name, text: `${name}\n${[...words].join("\n").toLowerCase()}` };
  });
}

const objects = await loadObjects();
let chosen = null;

function entryItem(entry) {
  const when = entry.time === null ? "no time" : new Date(entry.time).toISOString().slice(0, 19).replace("T", "\n");
  const columns = entry.columns.split("\n").filter(Boolean).map((column) => element("code", {}, column));
  const item = element("li", {},
    element("time", {}, when),
    element("div", { className: "entry" },
      element("p", {},
        element("b", {}, entry.kind),
        ` ${entry.op}d`,
        entry.aspect && element("span", { className: "tag" }, entry.aspect),
        entry.error && element("span", { className: "tag error" }, entry.error)),
      element("p", { className: "explanation" }, entry.explanation),
      element("p", { className: "columns" }, ...columns),
      element("small", {}, `Cause: ${entry.cause}`)));
  item.dataset.op = entry.op;
  return item;
}

function markChosen() {
  for (const button of byId("matches").querySelectorAll("button")) {
    button.ariaCurrent = Number(button.value) === chosen?.number ? "true" : null;
  }
}

function showTimeline(object) {
  chosen = object;
  const cut = object.entries.length < object.rows ? `the latest ${object.entries.length} of ` : "";
  const facts = [`cluster ${object.cluster}`, object.uid && `uid ${object.uid}`, cut + count(object.rows, "decision")];
  byId("timeline").replaceChildren(
    element("h3", {}, object.label),
    element("p", { className: "note" }, facts.filter(Boolean).join(" · ")),
    element("ol", {}, ...object.entries.map(entryItem)));
  byId("timeline").scrollTop = 0;
  markChosen();
}

function matchItem(object) {
  const facts = [severalClusters && object.cluster, count(object.rows, "decision"), object.uid?.slice(0, 8)];
  return element("li", {},
    element("button", { value: object.number, onclick: () => showTimeline(object) },
      object.label,
      element("small", {}, facts.filter(Boolean).join(" · "))));
}

// Objects that match by name come before those that match by what was said about them.
function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const holds = (text) => words.every((word) => text.includes(word));
  const all = objects.filter((object) => holds(object.text));
  const matches = [...all.filter((object) => holds(object.name)), ...all.filter((object) => !holds(object.name))];
  const cut = matches.length > MAX_MATCHES ? `The first ${MAX_MATCHES} of ` : "";
  byId("match-count").textContent = cut + count(matches.length, "object");
  byId("matches").replaceChildren(...matches.slice(0, MAX_MATCHES).map(matchItem));
  if (matches.length) {
    showTimeline(matches[0]);
  } else {
    byId("timeline").replaceChildren(element("p", { className: "note" }, "No object on this page matches."));
  }
}

function followLink(hash) {
  const object = objects[/^#object-(\d+)$/.exec(hash)?.[1]];
  if (object) {
    byId("search").value = object.label;
    search();
    showTimeline(object);
    byId("timelines").scrollIntoView();
  }
}

byId("search").addEventListener("input", search);
// On a click too, because a link to the address that the page already has changes no hash.
byId("findings").addEventListener("click", (event) => followLink(event.target.hash));
addEventListener("hashchange", () => followLink(location.hash));
byId("search").disabled = false;
search();
followLink(location.hash);
