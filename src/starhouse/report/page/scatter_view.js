// An interactive scatter plot of the groups: 3D, or 2D if there are only two features.
(async () => {
  const figure = document.getElementById("cloud");
  if (!figure) return;
  const { axes, columns, groupIndices, groups } = JSON.parse(figure.querySelector("script").textContent);
  const AXIS_LIMIT = 1080;  // Nearly all coordinates are within ±1000.
  const rowsByGroup = groups.map(() => []);
  groupIndices.forEach((group, row) => rowsByGroup[group].push(row));
  const axisNames = ["x", "y", "z"].slice(0, axes.length);

  // Autocomplete is off because the browser would restore the controls after Back, but not the plot.
  const axisSelects = axisNames.map((_, axisIndex) => {
    const label = appendElement(figure.querySelector(".axes"), "label", { textContent: `Axis ${axisIndex + 1}` });
    const select = appendElement(label, "select", { autocomplete: "off" });
    for (const axis of axes) appendElement(select, "option", { textContent: axis.title });
    select.selectedIndex = axisIndex;
    return select;
  });
  const checkboxes = groups.map((group) => {
    const label = appendElement(figure.querySelector(".groups"), "label");
    const checkbox = appendElement(label, "input", { type: "checkbox", checked: true, autocomplete: "off" });
    checkbox.style.accentColor = group.colour;
    label.append(group.name);
    appendElement(label, "small", { textContent: group.size });
    return checkbox;
  });

  const direction = { yaw: -0.9, pitch: 0.35 };
  function getCameraPosition() {
    const distance = narrowScreenQuery.matches ? 3 : 2.5;
    const { yaw, pitch } = direction;
    return { x: distance * Math.cos(yaw) * Math.cos(pitch), y: distance * Math.sin(yaw) * Math.cos(pitch), z: distance * Math.sin(pitch) };
  }

  function rotateCamera(event) {
    const step = { ArrowLeft: [0.1, 0], ArrowRight: [-0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (!step || axisNames.length < 3) return;
    event.preventDefault();
    direction.yaw += step[0];
    direction.pitch = Math.max(-1.5, Math.min(1.5, direction.pitch + step[1]));
    Plotly.relayout(event.currentTarget, { "scene.camera.eye": getCameraPosition() });
  }

  function drawPlot() {
    const { layout, axis } = getTheme();
    const is3d = axisNames.length > 2;
    const traces = groups.map((group, index) => ({
      type: is3d ? "scatter3d" : "scattergl",
      mode: "markers",
      name: group.name,
      visible: checkboxes[index].checked,
      hoverinfo: "name",
      marker: { color: group.colour, opacity: group.opacity, size: Math.max(1.5, Math.min(4, 100 / Math.sqrt(groupIndices.length))) * (is3d ? 1 : 2) },
      ...Object.fromEntries(axisNames.map((name, axisIndex) => [name, rowsByGroup[index].map((row) => columns[axisSelects[axisIndex].selectedIndex][row])])),
    }));
    const axisLayouts = Object.fromEntries(
      axisNames.map((name, axisIndex) => {
        const { title, tickvals, ticktext } = axes[axisSelects[axisIndex].selectedIndex];
        const labels = { title: { text: escapeHtml(title) }, tickvals, ticktext };
        return [`${name}axis`, { ...axis, ...labels, range: [-AXIS_LIMIT, AXIS_LIMIT], showspikes: false, automargin: true }];
      }),
    );
    const view = is3d ? { scene: { ...axisLayouts, aspectmode: "cube", camera: { eye: getCameraPosition() } } } : axisLayouts;
    const margin = { l: 0, r: 0, t: 0, b: 0 };
    return Plotly.react(figure.querySelector(".plot"), traces, { ...layout, ...view, margin, showlegend: false, uirevision: 1 }, PLOT_CONFIG);
  }

  await plotlyLoaded;
  for (const button of figure.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      for (const checkbox of checkboxes) checkbox.checked = button.value === "all";
      drawPlot();
    });
  }
  figure.querySelector(".plot").addEventListener("keydown", rotateCamera);
  figure.addEventListener("input", drawPlot);
  addEventListener("pageshow", drawPlot);
  redrawOnChange(drawPlot);
  await drawPlot();
  figure.classList.add("drawn");
})();
