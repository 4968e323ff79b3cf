"use strict";
// The editor: its preview, its pictures, and what happens when an edit conflicts.

const writing = byId("writing"), source = byId("source");
const field = (name) => writing.elements[name];
const isEdit = writing.dataset.action === "update";

let previewing = null;
async function preview() {
  const asked = previewing = post("/preview", { title: field("title").value, body: source.value });
  const answer = await asked.catch(() => null);
  if (answer && previewing === asked) morphChildren(byId("preview"), parsed(answer.html).body);
}

let pause = null;
source.addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(preview, 250);
});

async function addPictures(files) {
  for (const file of files) {
    try {
      const { markdown } = await ask(`/picture?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
      const at = hasCursor ? source.selectionEnd : source.value.length;
      source.setRangeText(`\n\n${markdown}\n\n`, at, at, "end");
      source.dispatchEvent(new Event("input", { bubbles: true }));
      showFault(writing, "");
    } catch (error) {
      showFault(writing, error.message);
    }
  }
}

let hasCursor = false;
source.addEventListener("focus", () => { hasCursor = true; });
byId("picture").addEventListener("change", ({ target }) => addPictures([...target.files]).then(() => { target.value = ""; }));
for (const kind of ["paste", "drop"]) {
  source.addEventListener(kind, (event) => {
    const { files, types } = event.clipboardData ?? event.dataTransfer;
    // A word processor offers its text as a picture too.
    if (files.length === 0 || types.includes("text/plain")) return;
    event.preventDefault();
    addPictures([...files]);
  });
}

// The server merges the body with what others wrote since. A title cannot be merged, so a new
// one is saved only over the version that it was typed on, or once its writer has seen the clash.
writing.addEventListener("sending", ({ detail: request }) => {
  if (!isEdit) return;
  const { resolve, title } = request.arguments;
  const isTheirsNew = byId("stored").dataset.title !== field("old_title").value;
  request.shown.body = field("old_body").value;
  request.arguments.body = source.value;
  if (title === field("old_title").value || (isTheirsNew && resolve === "theirs")) delete request.arguments.title;
  else request.arguments.if_revision = isTheirsNew && !resolve ? field("old_revision").value : byId("stored").value;
  if (resolve) request.arguments.if_revision = byId("conflict").dataset.revision;
});

// Marks the lines that the other text lacks, and starts at the first.
function showBeside(box, text, other) {
  const shared = new Set(other.split("\n"));
  box.replaceChildren(...text.split("\n").map((line) => element(shared.has(line) ? "span" : "mark", {}, `${line}\n`)));
  box.scrollTop = (box.querySelector("mark")?.offsetTop ?? 0) - box.offsetTop - 48;
}

writing.addEventListener("refused", async ({ detail: error }) => {
  if (!isEdit || error.code !== "conflict") return;
  await refresh();
  const { value: revision, dataset: theirs } = byId("stored");
  const texts = [`${field("title").value}\n\n${source.value}`, `${theirs.title}\n\n${theirs.body}`];
  byId("conflict").dataset.revision = revision;
  byId("conflict").hidden = false;
  showBeside(byId("mine"), texts[0], texts[1]);
  showBeside(byId("theirs"), texts[1], texts[0]);
  byId("conflict").focus();
});

writing.addEventListener("stored", ({ detail: { answer, warnings, request } }) => {
  sessionStorage.setItem("news", warnings.join(". "));
  const id = answer.id ?? request.arguments.id;
  const folder = isEdit || request.arguments.body ? "artifacts" : "edit";
  location.assign(id ? `/${folder}/${id}.html` : "/index.html#kind=all");
});

writing.addEventListener("click", (event) => {
  if (event.target.type !== "reset") return;
  event.preventDefault();
  if (!confirm("Discard what you have typed here?")) return;
  dropDraft(writing);
  location.reload();
});

addEventListener("refreshed", () => {
  const isBehind = isEdit && byId("stored").dataset.body !== field("old_body").value;
  if (isBehind) say("news", "Someone has changed this text meanwhile. Saving merges your changes with theirs.");
  if (!writing.dataset.typed) preview();
});
writing.addEventListener("restored", preview);
preview();
