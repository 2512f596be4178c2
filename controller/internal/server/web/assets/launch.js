// The form that launches a saved job. The server checks all of it.
import { count, say, setText } from "./dom.js";

// A long list of hosts can be narrowed. Those that are picked stay picked while they are hidden.
function setUpPicker(picker) {
  const field = picker.parentElement;
  const filter = picker.querySelector("input");
  const boxes = [...field.querySelectorAll("[type=checkbox]")];
  const tally = () => setText(picker.querySelector("span"), `${boxes.filter((box) => box.checked).length} of ${count(boxes.length, "host")} picked`);
  filter.addEventListener("input", () => {
    for (const box of boxes) box.parentElement.hidden = !box.value.toLowerCase().includes(filter.value.trim().toLowerCase());
  });
  // Enter would launch, and with no host picked that may mean all of them.
  filter.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  picker.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    for (const box of boxes) box.checked = target.value === "pick" && (box.checked || !box.parentElement.hidden);
    tally();
  });
  field.addEventListener("change", tally);
  tally();
}

// A field of one line would silently drop the line breaks of what is pasted.
function keepLines(event) {
  const input = event.target;
  const text = event.clipboardData.getData("text");
  if (!text.trim().includes("\n")) return;
  event.preventDefault();
  if (input.type === "password") {
    say(input.parentElement.querySelector(".problem"), "A secret of several lines needs drover launch --input-file");
    return;
  }
  const area = document.createElement("textarea");
  for (const { name, value } of input.attributes) area.setAttribute(name, value);
  area.rows = 5;
  area.value = input.value;
  area.setRangeText(text, input.selectionStart, input.selectionEnd, "end");
  input.replaceWith(area);
  area.focus();
}

for (const picker of document.querySelectorAll(".picker")) setUpPicker(picker);
for (const input of document.querySelectorAll(".field > input")) input.addEventListener("paste", keepLines);
document.querySelector('[aria-invalid="true"]')?.focus();
