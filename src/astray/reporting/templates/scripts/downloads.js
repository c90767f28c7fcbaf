// Buttons that copy or download each table and figure.

const NUMBER = /[+-]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?%?/.source;
const PLAIN_NUMBER = new RegExp(`^${NUMBER}$`);
// This is a number with its interval or a remark after it, as in "+0.32 [0.22, 0.39]".
const ESTIMATE = new RegExp(`^${NUMBER} [[(]`);
const CHART_WIDTH = 900;

/**
 * A cell as a spreadsheet may take it, which reads whatever starts with a sign as a formula unless it is a number.
 * Numbers lose their leading plus, an estimate has the Unicode minus, and other such text gets an apostrophe.
 */
function inert(text) {
  if (PLAIN_NUMBER.test(text)) return text.replace(/^\+/, "");
  if (ESTIMATE.test(text)) return text.replace(/^\+/, "").replace(/(?<=^|[ [(])-(?=\d|inf)/g, "\u2212");
  return /^['\s]*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
}

/** A table's cells, and its caveats last. */
function delimited(table, separator) {
  const rows = [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent.replaceAll("\u00a0", " ")));
  if (table.dataset.caveat) rows.push([table.dataset.caveat]);
  const quoted = (text) => (/["\r\n]/.test(text) || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text);
  return rows.map((row) => `${row.map(inert).map(quoted).join(separator)}\r\n`).join("");
}

async function pngOf(address, scale) {
  const image = new Image();
  image.src = address;
  await image.decode();
  const canvas = html("canvas", { width: image.width * scale, height: image.height * scale });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

/** A figure that is made of HTML, as a picture of one width on any screen. */
function pictureOf(figure) {
  const copy = html("div", { class: "sheet", style: `width: ${CHART_WIDTH}px` }, figure.cloneNode(true));
  copy.querySelector(".tools").remove();
  document.body.append(copy);
  const size = { width: CHART_WIDTH, height: copy.offsetHeight };
  const drawing = svg("svg", size, document.querySelector("style").cloneNode(true), svg("foreignObject", size, copy));
  return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(drawing))}`;
}

function download(blob, name) {
  const address = URL.createObjectURL(blob);
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

function tools(name, actions) {
  const status = html("span", { class: "quiet", role: "status" });
  const buttons = Object.entries(actions).map(([label, act]) => {
    const button = html("button", { type: "button", "aria-label": `${label}: ${name}` }, label);
    button.addEventListener("click", async () => {
      try {
        await act();
        status.textContent = label === "Copy" ? "Copied." : "";
      } catch {
        status.textContent = `This browser did not allow that.${label === "Copy" ? " Download it instead." : ""}`;
      }
    });
    return button;
  });
  return html("p", { class: "tools" }, buttons, status);
}

for (const table of document.querySelectorAll("table[data-name]")) {
  const { name } = table.dataset;
  // Without the byte order mark, Excel misreads UTF-8.
  const csv = () => new Blob(["\ufeff", delimited(table, ",")], { type: "text/csv" });
  table.parentElement.after(
    tools(name, {
      Copy: () => navigator.clipboard.writeText(delimited(table, "\t")),
      "Download CSV": () => download(csv(), `${name}.csv`),
    }),
  );
}

for (const figure of document.querySelectorAll("figure[data-name]")) {
  const [{ name }, image] = [figure.dataset, figure.querySelector("img")];
  const png = () => (image ? pngOf(image.src, 1) : pngOf(pictureOf(figure), 2));
  figure.append(
    tools(name, {
      Copy: () => navigator.clipboard.write([new ClipboardItem({ "image/png": png() })]),
      "Download PNG": async () => download(await png(), `${name}.png`),
    }),
  );
}
watchWidths(document);
