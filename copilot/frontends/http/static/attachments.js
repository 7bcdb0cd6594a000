// Attached files. They go with every question until they are removed or a new conversation begins.

import * as api from "./api.js";
import { announce, byId, complain, fill, make } from "./dom.js";
import { inBrief, showReading } from "./reading.js";

let files = [];

/** The ids, once every upload has ended. */
export async function attachedIds() {
  await Promise.all(files.map((file) => file.arrived));
  return files.map((file) => file.id);
}

export function clearAttachments() {
  keep([]);
}

/** Adds those of an earlier turn. */
export function restoreAttachments(uploads) {
  const added = uploads.filter(({ id }) => !files.some((file) => file.id === id)).map((upload) => ({ ...upload }));
  keep([...files, ...added]);
  for (const file of added) read(file).catch(complain);
}

async function read(file) {
  file.reading = await api.get(`files/${file.id}`);
  keep(files);
}

function keep(kept) {
  files = kept;
  const chip = (file) => {
    const remove = () => {
      keep(files.filter((other) => other !== file));
      byId("question").focus();
    };
    // A corrected file is a new one, so that earlier answers keep the reading that they were made with.
    const correct = async (tables) => read(Object.assign(file, await api.post(`files/${file.id}/columns`, { tables })));
    const open = () => file.reading && showReading(file.name, file.reading, correct);
    file.state ??= make("span.soft");
    file.state.textContent = ` · ${file.reading ? inBrief(file.reading) : file.id ? "reading…" : "uploading…"}`;
    return (file.chip ??= make(
      "li",
      make("button.name", { type: "button", title: "How it was read", click: open }, file.name, file.state),
      make("button.icon", { type: "button", "aria-label": `Remove ${file.name}`, click: remove }, "✕"),
    ));
  };
  const [chips, shown] = [files.map(chip), [...byId("files").children]];
  if (chips.length !== shown.length || chips.some((each, place) => each !== shown[place])) fill(byId("files"), chips);
}

function attach(chosen, limit) {
  complain(null);
  for (const source of chosen) {
    // Said here, since a browser that is refused in mid-upload reports only a broken connection.
    if (source.size > limit) {
      complain(new Error(`${source.name} is larger than ${limit / 2 ** 20} MB, which is the limit. Split it.`));
      continue;
    }
    const file = { name: source.name };
    file.arrived = api.upload(source).then((upload) => {
      Object.assign(file, upload);
      keep(files);
      announce(`Attached ${file.name}`);
      read(file).catch(complain);
    });
    file.arrived.catch((error) => {
      keep(files.filter((other) => other !== file));
      complain(error);
    });
    keep([...files, file]);
  }
}

export function startAttachments({ file_types, max_file_bytes }) {
  const picker = byId("picker");
  picker.accept = file_types.join(",");
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    attach(picker.files, max_file_bytes);
    picker.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") attach(event.dataTransfer.files, max_file_bytes);
    });
  }
}
