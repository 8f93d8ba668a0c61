// The value holds the marks, and the photo that they were made on. `masks.py` draws them again.
const [picture, canvas, width, erase] = ["img", "canvas", "[type=range]", "[type=checkbox]"].map((part) =>
  element.querySelector(part),
);
const context = canvas.getContext("2d");
let marks = [];
let photo = null;
let stroke = null;

function draw() {
  Object.assign(canvas, { width: picture.naturalWidth, height: picture.naturalHeight }); // which also clears it
  Object.assign(context, { fillStyle: "#ff3d71", strokeStyle: "#ff3d71", lineCap: "round", lineJoin: "round" });
  for (const mark of stroke ? [...marks, stroke] : marks) {
    context.globalCompositeOperation = mark == "invert" ? "xor" : mark.erases ? "destination-out" : "source-over";
    if (mark.points) {
      context.lineWidth = mark.width * Math.max(canvas.width, canvas.height);
      context.beginPath();
      for (const [x, y] of [mark.points[0], ...mark.points]) context.lineTo(x * canvas.width, y * canvas.height);
      context.stroke();
    } else {
      context.fillRect(0, 0, canvas.width, canvas.height);
    }
  }
}

function keep(next) {
  marks = next;
  stroke = null;
  props.value = { photo, marks };
  draw();
}

function extend(event) {
  const box = canvas.getBoundingClientRect();
  stroke?.points.push([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
  if (stroke) draw();
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  stroke = { width: Number(width.value), erases: erase.checked, points: [] };
  extend(event);
};
canvas.onpointermove = extend;
canvas.onpointerup = canvas.onpointercancel = () => stroke && keep([...marks, stroke]);
for (const button of element.querySelectorAll("button")) {
  button.onclick = () => keep({ undo: marks.slice(0, -1), clear: [] }[button.name] ?? [...marks, button.name]);
}

function show() {
  if (props.photo != photo) marks = [];
  photo = props.photo;
  element.classList.toggle("empty", !props.picture);
  if (props.picture) picture.src = props.picture;
}

picture.onload = draw;
watch(["photo", "picture"], show);
show();
