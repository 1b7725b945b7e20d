const collator = new Intl.Collator("en", { numeric: true });

function compare(a, b, sign) {
  const [x, y] = [a.dataset.value, b.dataset.value];
  if (x === undefined) return sign * collator.compare(a.textContent, b.textContent);
  // Missing numbers go last in either direction.
  if (x === "" || y === "") return (x === "") - (y === "");
  return sign * (x - y);
}

for (const table of document.querySelectorAll("table.models")) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.replaceChildren(...[...rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
  }));

  table.closest("section").querySelector("input").addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of rows) {
      // "significant" must not find "not significant", so a verdict matches from its start.
      row.hidden = ![...row.querySelectorAll("td:not(.n)")].some((cell) => {
        const text = cell.textContent.toLowerCase();
        return cell.querySelector(".verdict") ? text.startsWith(wanted) : text.includes(wanted);
      });
    }
  });
}
