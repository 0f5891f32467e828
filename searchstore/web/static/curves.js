// A small line chart of points that the server has computed.

const [LEFT, RIGHT, TOP, BOTTOM] = [22, 232, 8, 86];

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function drawCurve(svg, points) {
  const width = points.at(-1)[0];
  const height = Math.max(3, Math.ceil(Math.max(...points.map(([, value]) => value))));
  const x = (value) => LEFT + ((RIGHT - LEFT) * value) / width;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / height;
  svg.replaceChildren(
    ...[0, 1, height].flatMap((value) => [
      shape("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, value),
    ]),
    ...[1, width / 2, width].map((value) => shape("text", { x: x(value), y: BOTTOM + 14, "text-anchor": "middle" }, value)),
    shape("polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    shape("circle", { cx: x(1), cy: y(1), r: 3 }),
  );
}
