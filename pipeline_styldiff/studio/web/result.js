// Only the answer to the page's last wish is ever shown, and the download is that of the picture on the screen.
const [after, before, range, download, note] = [".after", ".before", "input", "a", "p"].map((part) =>
  element.querySelector(part),
);
let wanted = null;
let shown = 0;

function say(state, text, address) {
  element.dataset.state = state;
  note.textContent = text;
  download.setAttribute("aria-disabled", !address);
  if (address) download.href = address;
  else download.removeAttribute("href");
}

document.addEventListener("wish", (event) => {
  wanted = event.detail;
  say("stale", after.hidden ? "Painting…" : "Out of date. Painting…");
});
document.addEventListener("wish-failed", () => {
  if (["stale", "middle", "preview"].includes(element.dataset.state)) {
    say("failed", "Out of date: the studio could not paint this. Check the settings, and that it still runs.");
  }
});

watch("value", async () => {
  const view = JSON.parse(props.value);
  if (view.moment != wanted) return;
  const own = ++shown;
  if (view.after) {
    Object.assign(after, { src: view.after, hidden: false });
    Object.assign(before, { src: view.before, hidden: false });
    await Promise.allSettled([after.decode(), before.decode()]);
  }
  if (view.moment == wanted && own == shown) say(view.state, view.note, view.download);
});

range.oninput = () => (before.style.clipPath = `inset(0 ${100 - range.value}% 0 0)`);
range.oninput();
say("stale", "Painting…");
