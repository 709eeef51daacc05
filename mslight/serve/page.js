"use strict";
const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token") ?? sessionStorage.getItem("token");
sessionStorage.setItem("token", token);
history.replaceState(null, "", location.pathname); // or a printout would show the token
const authorization = "Bearer " + token;
let shownBatch = null;

async function ask(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const answer = await fetch(path, { ...options, headers: { Authorization: authorization } });
  if (!answer.ok) throw new Error((await answer.json()).error);
  return answer;
}

function say(text, failed = false) {
  $("status").textContent = text;
  $("status").className = failed ? "box bad" : "";
}

// Fragments come from the server's templates, which escape every name.
async function refresh() {
  const [search, focused] = [$("search").value, document.activeElement.id];
  const past = await (await ask("history", { search })).text();
  if (search === $("search").value) $("history").innerHTML = past;
  if (shownBatch) $("result").innerHTML = await (await ask("result?batch=" + shownBatch)).text();
  if (focused) $(focused)?.focus();
}

function send(form) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // fetch tells nothing of an upload's progress
    request.open("POST", "predict");
    request.setRequestHeader("Authorization", authorization);
    request.responseType = "json";
    request.upload.onprogress = (event) => ($("progress").value = event.loaded / event.total);
    request.upload.onload = () => {
      $("progress").removeAttribute("value");
      say("Calling the samples…");
    };
    request.onload = () => {
      const answer = request.response;
      if (answer?.calls) resolve(answer);
      else reject(new Error(answer?.error ?? "The server answered " + request.status + "."));
    };
    request.onerror = () => reject(new Error("The upload was cut off. Is it too large, or has the server stopped?"));
    request.send(form);
  });
}

async function call(files) {
  const form = new FormData();
  for (const [name, file] of files) form.append("files", file, name);
  for (const key of ["samples", "map"]) if ($(key)?.files[0]) form.append(key, $(key).files[0]);
  say("Uploading…");
  shownBatch = null; // so that no earlier call is taken for one of these
  $("result").replaceChildren();
  $("notes").replaceChildren();
  $("progress").hidden = false;
  $("call").disabled = true;
  try {
    const answer = await send(form);
    shownBatch = answer.batch;
    for (const finding of answer.findings) note(finding.message, "box bad");
    for (const text of answer.notes) note(text, "");
    await refresh();
    $("upload").reset();
    say("Done.");
    $("result").focus();
  } finally {
    $("progress").hidden = true;
    $("call").disabled = false;
  }
}

function note(textContent, className) {
  $("notes").append(Object.assign(document.createElement("p"), { textContent, className }));
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath, await new Promise((done, failed) => entry.file(done, failed))]];
  const [reader, found] = [entry.createReader(), []];
  for (;;) {
    const some = await new Promise((done, failed) => reader.readEntries(done, failed));
    if (!some.length) return found;
    for (const each of some) found.push(...(await filesIn(each)));
  }
}

async function address(path) {
  return URL.createObjectURL(await (await ask(path)).blob());
}

const actions = {
  open: async ({ path }) => window.open(await address(path)),
  print: async ({ path }) => {
    const page = window.open(await address(path));
    page.addEventListener("load", () => page.print());
  },
  download: async ({ path, name }) =>
    Object.assign(document.createElement("a"), { href: await address(path), download: name }).click(),
  remove: async ({ patient }) => {
    if (!confirm("Delete every entry of " + patient + " for good?")) return;
    const answer = await (await ask("delete", { patient })).json();
    $("notes").replaceChildren();
    await refresh();
    say("Entries deleted: " + answer.deleted + ".");
  },
};

function on(target, name, handle) {
  target.addEventListener(name, (event) => handle(event)?.catch((error) => say(error.message, true)));
}

on($("upload"), "submit", (event) => {
  event.preventDefault();
  const chosen = [...$("files").files, ...$("folder").files];
  return call(chosen.map((file) => [file.webkitRelativePath || file.name, file]));
});
on(document, "dragover", (event) => {
  event.preventDefault();
  $("drop").className = "over";
});
on(document, "dragleave", () => void ($("drop").className = ""));
on(document, "drop", async (event) => {
  $("drop").className = "";
  if (event.target.type === "file") return; // such as a sheet, dropped on its own field
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = dropped.map(([entry, file]) => (entry ? filesIn(entry) : [[file.name, file]]));
  return call((await Promise.all(found)).flat());
});
on(document, "click", (event) => actions[event.target.dataset.action]?.(event.target.dataset));
on($("history"), "change", async (event) => {
  await ask("diagnosis", { entry: Number(event.target.dataset.entry), truth: event.target.value });
  await refresh();
  say("The diagnosis is saved.");
});
on($("search"), "input", refresh);
refresh().catch((error) => say(error.message, true));
