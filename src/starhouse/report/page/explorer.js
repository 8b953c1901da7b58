// One cluster's four linked diagrams: stars selected in one are highlighted in all, and their ids are listed.
(async () => {
  const figure = document.getElementById("explorer");
  if (!figure) return;
  const clusters = JSON.parse(await decompressText(figure.querySelector("script")));
  const [clusterSelect, plot, selectedIds, status] = ["select", ".plot", "textarea", "output"].map((name) => figure.querySelector(name));
  const [copyButton, saveButton] = figure.querySelectorAll("button");
  const PANELS = [
    { x: "east", y: "north", titles: ["East of centre (°)", "North of centre (°)"], flipsX: true, isSquare: true },
    { x: "pmra_mas_yr", y: "pmdec_mas_yr", titles: ["μα* (mas/yr)", "μδ (mas/yr)"], isSquare: true },
    { x: "parallax_mas", y: "g_mag", titles: ["Parallax (mas)", "G (mag)"], flipsY: true },
    { x: "bp_rp_mag", y: "g_mag", titles: ["BP − RP (mag)", "G (mag)"], flipsY: true },
  ];
  const COLOURS = [[0, "#f5c242"], [0.33, "#e8743b"], [0.67, "#d1407f"], [1, "#5a6fe0"]];
  const getCurrentCluster = () => clusters[clusterSelect.selectedIndex];
  let selected = null; // A Set of row indices into the current cluster's stars.

  // Returns the members' range in column `name`, with a margin that shows the surrounding field.
  function computeRange(stars, name, isFlipped) {
    const values = stars[name].filter((value, row) => value !== null && stars.probability[row] !== null).sort((a, b) => a - b);
    if (!values.length) return undefined;
    const [low, high] = [0.005, 0.995].map((quantile) => values[Math.round(quantile * (values.length - 1))]);
    const margin = (high - low || 1) * (name.includes("_mas") ? 1 : 0.1);
    return isFlipped ? [high + margin, low - margin] : [low - margin, high + margin];
  }

  function drawPlot() {
    const { stars } = getCurrentCluster();
    const { layout, axis } = getTheme();
    const rows = [...stars.designation.keys()];
    const field = rows.filter((row) => stars.probability[row] === null);
    const members = rows.filter((row) => stars.probability[row] !== null);
    const traces = [];
    const axisLayouts = {};
    PANELS.forEach((panel, index) => {
      const suffix = index ? index + 1 : "";
      for (const traceRows of [field, members]) {
        const getColumn = (name) => traceRows.map((row) => stars[name][row]);
        const scale = { color: getColumn("probability"), colorscale: COLOURS, cmin: 0, cmax: 1, size: 5 };
        traces.push({
          type: "scattergl",
          mode: "markers",
          x: getColumn(panel.x),
          y: getColumn(panel.y),
          xaxis: `x${suffix}`,
          yaxis: `y${suffix}`,
          customdata: traceRows,
          text: traceRows.map((row) => `${escapeHtml(stars.designation[row])}<br>${traceRows === field ? "not a member" : `probability ${stars.probability[row]}`}`),
          hoverinfo: "text",
          marker: traceRows === field ? { color: "#9aa3ae", size: 3, opacity: 0.6 } : scale,
          selectedpoints: selected && [...traceRows.keys()].filter((index) => selected.has(traceRows[index])),
          selected: { marker: { size: 9, opacity: 1 } },
          unselected: { marker: { opacity: 0.15 } },
        });
      }
      const [xTitle, yTitle] = panel.titles.map((text) => ({ ...axis, title: { text, standoff: 4 } }));
      axisLayouts[`xaxis${suffix}`] = { ...xTitle, range: computeRange(stars, panel.x, panel.flipsX) };
      axisLayouts[`yaxis${suffix}`] = { ...yTitle, range: computeRange(stars, panel.y, panel.flipsY), scaleanchor: panel.isSquare && `x${suffix}` };
    });
    const columnCount = narrowScreenQuery.matches ? 1 : 2;
    plot.style.height = `${narrowScreenQuery.matches ? 1200 : 760}px`;
    const grid = { rows: PANELS.length / columnCount, columns: columnCount, pattern: "independent", xgap: 0.14, ygap: 0.18 };
    const view = { grid, height: plot.clientHeight, margin: { l: 55, r: 10, t: 30, b: 45 }, showlegend: false, hovermode: "closest" };
    return Plotly.react(plot, traces, { ...layout, ...axisLayouts, ...view, uirevision: clusterSelect.selectedIndex + 1 }, { ...PLOT_CONFIG, displayModeBar: true });
  }

  function selectStars(points) {
    selected = points?.length ? new Set(points.map((point) => point.customdata)) : null;
    selectedIds.value = [...(selected ?? [])].map((row) => getCurrentCluster().stars.designation[row]).join("\n");
    status.value = selected ? `${selected.size} selected` : "";
    copyButton.disabled = !selected;
    const selectedPoints = plot.data?.map((trace) => selected && [...trace.customdata.keys()].filter((index) => selected.has(trace.customdata[index])));
    if (selectedPoints) Plotly.restyle(plot, { selectedpoints: selectedPoints });
  }

  function showCluster() {
    const { stars, n_listed } = getCurrentCluster();
    const isComplete = stars.probability.filter((value) => value !== null).length === n_listed;
    saveButton.disabled = !isComplete;
    figure.querySelector(".partial").hidden = isComplete;
    selectStars();
    return drawPlot();
  }

  function saveMembers() {
    const { stars, cluster_id } = getCurrentCluster();
    const names = Object.keys(stars).filter((name) => !["east", "north"].includes(name));
    const rows = [...stars.designation.keys()].filter((row) => stars.probability[row] !== null);
    const lines = [names, ...rows.map((row) => names.map((name) => stars[name][row] ?? ""))].map((cells) => cells.join(",") + "\n");
    const link = Object.assign(document.createElement("a"), { download: `star_cluster_${cluster_id}_members.csv` });
    link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    link.click();
  }

  for (const cluster of clusters) appendElement(clusterSelect, "option", { textContent: `${cluster.cluster_id}. ${cluster.name}` });
  await plotlyLoaded;
  await showCluster();
  plot.on("plotly_click", (event) => selectStars(event.points));
  plot.on("plotly_selected", (event) => event?.points.length && selectStars(event.points));
  plot.on("plotly_deselect", () => selectStars());
  clusterSelect.addEventListener("change", showCluster);
  saveButton.addEventListener("click", saveMembers);
  copyButton.addEventListener("click", () => (selectedIds.select(), navigator.clipboard?.writeText(selectedIds.value)));
  redrawOnChange(drawPlot);
  figure.classList.add("drawn");
})();
