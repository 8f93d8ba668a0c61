const [zone, input, picture, chosen, trouble] = [".zone", "input", "img", ".chosen", ".trouble"].map((part) =>
  element.querySelector(part),
);
const several = Array.isArray(props.value);
let latest = 0; // a slow upload must not overtake a later choice

function show() {
  const count = several && props.value.length;
  const name = several ? count && `${count} ${count == 1 ? "file" : "files"}` : props.value.split(/[\\/]/).pop();
  chosen.textContent = `${name ? `${name}. ` : ""}Drop ${several ? "files" : "another"} here, or click.`;
  picture.hidden = !props.picture;
  if (props.picture) picture.src = props.picture;
}

function choose(value) {
  props.value = value;
  trouble.textContent = "";
  show();
  trigger("upload");
}

async function take(files) {
  if (!files.length) return;
  const own = ++latest;
  try {
    const large = files.find((file) => file.size > props.largest * 1e6);
    if (large) throw Error(`${large.name} is larger than ${props.largest} MB. Choose a smaller file.`);
    if (!several && files.length > 1) throw Error("Drop one file here. The next tab paints several.");
    const paths = [];
    for (const file of files) {
      chosen.textContent = `Uploading ${file.name}…`;
      paths.push((await upload(file)).path);
      if (own != latest) return;
    }
    choose(several ? paths : paths[0]);
  } catch (error) {
    show();
    trouble.textContent = error.message;
  }
}

element.querySelector("b").textContent = `${props.title}:`;
input.multiple = several;
input.onchange = () => {
  take([...input.files]);
  input.value = ""; // or the same file could not be chosen again
};
zone.ondrop = (event) => take([...event.dataTransfer.files]);
// Anywhere on the page, the browser would open a dropped file in its place.
for (const kind of ["dragover", "drop"]) window.addEventListener(kind, (event) => event.preventDefault());

for (const example of props.examples) {
  const button = Object.assign(document.createElement("button"), { title: `Example: ${example.key}` });
  button.append(Object.assign(new Image(), { src: example.picture, alt: button.title }));
  button.onclick = () => {
    latest++;
    choose(example.key);
  };
  element.querySelector(".examples").append(button);
}
watch("picture", show);
show();
