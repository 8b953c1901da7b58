// Shared by all parts of the page: the theme, sortable tables, and the loading of plotly.js.
"use strict";
const darkModeQuery = matchMedia("(prefers-color-scheme: dark)");
const narrowScreenQuery = matchMedia("(max-width: 640px)");

function appendElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// plotly.js and the stars are embedded as base64-encoded gzip, which keeps the page small enough to email.
async function decompressText(element) {
  const bytes = Uint8Array.from(atob(element.textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const plotlyElement = document.getElementById("plotly");
const plotlyLoaded = plotlyElement && decompressText(plotlyElement).then((code) => appendElement(document.head, "script", { textContent: code }));
const PLOT_CONFIG = {
  displaylogo: false,
  responsive: true,
  showSendToCloud: false,
  modeBarButtonsToRemove: ["sendChartToCloud", "sendDataToCloud", "toImage"],
};

// Plotly interprets some HTML tags in any string, so a user's text must be escaped.
function escapeHtml(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function getTheme() {
  const getColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return {
    layout: { paper_bgcolor: getColour("--background"), plot_bgcolor: getColour("--background"), font: { color: getColour("--text"), size: 12 } },
    axis: { gridcolor: getColour("--border"), zeroline: false, linecolor: getColour("--muted") },
  };
}

function redrawOnChange(drawPlot) {
  for (const query of [darkModeQuery, narrowScreenQuery]) query.addEventListener("change", drawPlot);
}

// A numeric cell sorts by its first number, as in "238 ± 3". Empty cells come last in both directions.
function sortTable(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const getText = (row) => row.cells[header.cellIndex].textContent;
  const getNumber = (row) => parseFloat(getText(row).replaceAll(",", "").replaceAll("\u2212", "-"));
  const compare = header.classList.contains("n")
    ? (a, b) => getNumber(a) - getNumber(b)
    : (a, b) => getText(a).localeCompare(getText(b), "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => !getText(a) - !getText(b) || sign * compare(a, b)));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortTable(button.parentNode));
}

// Collapsed <details> elements are opened for printing.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((details) => (details.open = true)));
