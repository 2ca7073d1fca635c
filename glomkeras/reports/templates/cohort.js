"use strict";

const PAGE = 120; // close-ups that are added at a time, as the gallery scrolls
const BIN_UM = 20;
const PLAIN = { color: "#00e035", weight: 2, fillOpacity: 0 };
const CHOSEN = { color: "#e69f00", weight: 4 };
const CLASS_COLOURS = [PLAIN.color, "#ff2020", "#00c8ff", "#ffe600", "#ff60ff", "#2040ff", "#000000"];

const byId = (id) => document.getElementById(id);
const map = L.map("overview", {
  crs: L.CRS.Simple, preferCanvas: true, attributionControl: false,
  minZoom: -12, maxZoom: 3, zoomSnap: 0.25,
});
const layers = L.layerGroup().addTo(map);
const sizes = new Chart("sizes", {
  type: "bar",
  options: {
    animation: false, maintainAspectRatio: false, plugins: { legend: { display: false } },
    scales: {
      x: { title: { display: true, text: "diameter (µm), of those that no edge cuts" } },
      y: { title: { display: true, text: "glomeruli" }, ticks: { precision: 0 } },
    },
  },
});
const slideRows = [...byId("slides").tBodies[0].rows];
slideRows.forEach((row, index) => {
  row.tabIndex = 0;
  row.onclick = () => showSlide(index);
  row.onkeydown = (event) => event.key === "Enter" && showSlide(index);
});

const onMap = ([x, y]) => [-y, x];
const corners = ([left, top, right, bottom]) => [onMap([left, top]), onMap([right, bottom])];
const polygon = (rings, style) => L.polygon(rings.map((ring) => ring.map(onMap)), style);

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function choose(item, among) {
  for (const other of among) other.classList.toggle("chosen", other === item);
}

function showSlide(index) {
  const source = byId(`view-${index}`);
  if (!source) return; // the page is still loading
  const view = JSON.parse(source.textContent);
  choose(slideRows[index], slideRows);
  byId("name").textContent = `${view.summary.image}: ${view.summary.glomeruli} glomeruli`;
  byId("slide").hidden = !view.picture;
  byId("no-view").hidden = Boolean(view.picture);
  if (!view.picture) return;
  const classes = view.classes ?? [];
  const style = (row) => {
    const place = Math.max(classes.findIndex((it) => it.class === row.class), 0);
    return { ...PLAIN, color: CLASS_COLOURS[place % CLASS_COLOURS.length] };
  };
  const glomeruli = view.glomeruli.map((it, i) => ({ ...it, ...view.closeUps[i], style: style(it) }));
  showOverview(view, glomeruli);
  showSizes(glomeruli.filter((it) => !it.cut_by_edge).map((it) => it.diameter_um));
  byId("parts").replaceChildren(
    ...shares(classes, style), ...totals(view.pieces, "piece"), ...totals(view.regions, "region"),
  );
  showGallery(glomeruli.toSorted((a, b) => a.confidence - b.confidence));
}

function showOverview(view, glomeruli) {
  layers.clearLayers();
  map.invalidateSize().fitBounds(corners(view.bounds), { animate: false });
  L.imageOverlay(view.picture, corners(view.bounds), { pane: "tilePane" }).addTo(layers);
  view.regionRings.forEach((rings, i) => {
    const name = element("span", view.regions[i].region);
    polygon(rings, { color: "#0072b2", weight: 2, fill: false }).bindTooltip(name).addTo(layers);
  });
  for (const it of glomeruli) {
    it.outline = polygon(it.rings, it.style).bindTooltip(() => element("span", caption(it)));
    it.outline.on("click", () => find(it)).addTo(layers);
  }
  for (const it of view.pieces.length > 1 ? view.pieces : []) {
    const icon = L.divIcon({ className: "piece", html: element("b", it.piece), iconSize: 22 });
    L.marker(onMap([it.centre_x, it.centre_y]), { icon, interactive: false }).addTo(layers);
  }
}

let found;

// The close-up is sharper than the overview, so it is laid over its place.
function find(glomerulus) {
  found?.outline.setStyle(found.style);
  found = glomerulus;
  const place = L.latLngBounds(corners(glomerulus.bounds));
  glomerulus.overlay ??= L.imageOverlay(glomerulus.picture, place, { pane: "tilePane", zIndex: 2 });
  glomerulus.overlay.addTo(layers);
  glomerulus.outline.setStyle(CHOSEN);
  map.fitBounds(place.pad(1), { animate: false });
  choose(glomerulus.button, byId("gallery").children);
}

function caption(it) {
  const size = it.cut_by_edge ? "cut" : `${it.diameter_um.toFixed(0)} µm`;
  return `#${it.id} · ${it.confidence.toFixed(2)} · ${size}${it.class ? ` · ${it.class}` : ""}`;
}

function showSizes(diameters) {
  const counts = Array(16).fill(0);
  const last = counts.length - 1;
  for (const it of diameters) counts[Math.min(Math.max(Math.floor(it / BIN_UM) - 2, 0), last)]++;
  sizes.data = {
    labels: counts.map((_, i) => `${(i + 2) * BIN_UM}${i < last ? `–${(i + 3) * BIN_UM}` : "+"}`),
    datasets: [{ data: counts, backgroundColor: "#3a9d5d" }],
  };
  sizes.update();
}

function totals(rows, kind) {
  const cells = (it) => [
    it[kind], it.glomeruli, it.tissue_mm2.toFixed(2),
    it.glomeruli_per_mm2?.toFixed(2), it.median_diameter_um?.toFixed(0),
  ];
  return tableOf([kind, "glomeruli", "tissue mm²", "per mm²", "median µm"], rows.map(cells));
}

function shares(classes, style) {
  const cells = (it) => [it.class, it.glomeruli, it.share?.toFixed(3)];
  const tables = tableOf(["class", "glomeruli", "share"], classes.map(cells));
  classes.forEach((it, i) => {
    tables[0].tBodies[0].rows[i].cells[0].style.borderLeft = `8px solid ${style(it).color}`;
  });
  return tables;
}

function tableOf(headings, rows) {
  if (!rows.length) return [];
  const table = element("table");
  table.createTHead().insertRow().append(...headings.map((it) => element("th", it)));
  const body = table.createTBody();
  for (const cells of rows) body.insertRow().append(...cells.map((text) => element("td", text)));
  return [table];
}

function showGallery(waiting) {
  const gallery = byId("gallery");
  const more = () => gallery.append(...waiting.splice(0, PAGE).map(closeUp));
  gallery.replaceChildren();
  more();
  gallery.onscroll = () => {
    if (gallery.scrollTop + 2 * gallery.clientHeight > gallery.scrollHeight) more();
  };
}

function closeUp(glomerulus) {
  const [x, y, right, bottom] = glomerulus.bounds;
  const [width, height] = [right - x, bottom - y];
  const drawn = (tag, attributes) => {
    const node = L.SVG.create(tag);
    for (const pair of Object.entries(attributes)) node.setAttribute(...pair);
    return node;
  };
  const picture = drawn("svg", { viewBox: [x, y, width, height] });
  picture.append(
    drawn("image", { href: glomerulus.picture, x, y, width, height }),
    drawn("path", {
      d: glomerulus.rings.map((ring) => `M${ring}Z`).join(""),
      style: `stroke: ${glomerulus.style.color}`,
    }),
  );
  glomerulus.button = element("button", caption(glomerulus));
  glomerulus.button.prepend(picture);
  glomerulus.button.onclick = () => find(glomerulus);
  return glomerulus.button;
}
