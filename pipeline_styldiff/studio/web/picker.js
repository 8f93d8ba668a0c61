const list = element.querySelector(".tiles");
const blank = element.querySelector("template").content.firstElementChild;

function tileFor(key) {
  const known = [...list.children].find((tile) => tile.dataset.key == key);
  if (known) return known;
  const tile = blank.cloneNode(true);
  tile.dataset.key = key;
  tile.onclick = () => {
    props.value = key;
    highlight();
  };
  return tile;
}

function highlight() {
  for (const tile of list.children) tile.setAttribute("aria-pressed", tile.dataset.key == props.value);
}

function show() {
  const tiles = JSON.parse(props.tiles).map(({ key, name, note, picture }) => {
    const tile = tileFor(key);
    tile.title = tile.querySelector(".name").textContent = name;
    tile.querySelector("small").textContent = note ?? "";
    tile.classList.toggle("waiting", !picture); // it keeps its old picture, dimmed, until the new one is there
    if (picture) tile.querySelector(".picture").style.backgroundImage = `url(${picture})`;
    return tile;
  });
  if (tiles.length != list.children.length || tiles.some((tile, i) => tile != list.children[i])) {
    list.replaceChildren(...tiles);
  }
  highlight();
}

watch("value", highlight);
watch("tiles", show);
show();
