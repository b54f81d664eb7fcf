
// Draws each area's folders, from the rows of folder_tree.py. Names only ever become text nodes.

const REST = "Files and smaller folders";
const COLOURS = 8;
const HEADER = 24; // pixels above a tile's subfolders
const MOST_LISTED = 200;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// As number_text in usage_text.py.
function numberText(number, unit) {
  if (unit === "inodes") return number.toLocaleString("en-US");
  let name = "B";
  for (const prefix of "KMGTP") {
    if (number >= 1024) [number, name] = [number / 1024, `${prefix}iB`];
  }
  return `${number.toFixed(name === "B" ? 0 : 1)} ${name}`;
}

function describe(folder) {
  const facts = [`${numberText(folder.bytes, "bytes")} in ${numberText(folder.inodes, "inodes")} inodes`];
  if (folder.changed) facts.push(`last changed on ${folder.changed}`);
  if (folder.owner) facts.push(`owned by ${folder.owner}`);
  return facts.join(", ");
}

function readFolders(json) {
  const folders = [];
  for (const [parent, name, bytes, inodes, owner, changed] of JSON.parse(json)) {
    const folder = { index: folders.length, parent: folders[parent], name, bytes, inodes, owner, changed, children: [] };
    folder.parent?.children.push(folder);
    folders.push(folder);
  }
  return folders;
}

function sum(folders, unit) {
  return folders.reduce((total, folder) => total + folder[unit], 0);
}

// The subfolders, largest first, and then what they don't explain.
function contents(folder, unit) {
  const left = (of) => Math.max(0, folder[of] - sum(folder.children, of));
  const rest = { name: folder.children.length ? REST : "Its contents", bytes: left("bytes"), inodes: left("inodes") };
  const parts = [...folder.children].sort((one, other) => other[unit] - one[unit]);
  return rest[unit] > 0 ? [...parts, rest] : parts;
}

// Fills the box strip by strip along its shorter side. A strip takes parts for as long as that makes them more square.
function layOut(parts, unit, width, height) {
  parts = parts.filter((part) => part[unit] > 0);
  const scale = (width * height) / sum(parts, unit);
  const boxes = [];
  let [x, y, next] = [0, 0, 0];
  while (next < parts.length && width >= 1 && height >= 1) {
    const side = Math.min(width, height);
    const first = next;
    let [area, smallest, largest, best] = [0, Infinity, 0, Infinity];
    for (; next < parts.length; next++) {
      const added = parts[next][unit] * scale;
      [smallest, largest] = [Math.min(smallest, added), Math.max(largest, added)];
      const square = ((area + added) / side) ** 2;
      const ratio = Math.max(square / smallest, largest / square);
      if (ratio > best) break;
      [area, best] = [area + added, ratio];
    }
    const [thickness, isColumn] = [area / side, width >= height];
    let along = 0;
    for (const part of parts.slice(first, next)) {
      const length = (part[unit] * scale) / thickness;
      boxes.push(isColumn ? [part, x, y + along, thickness, length] : [part, x + along, y, length, thickness]);
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return boxes.filter(([, , , across, down]) => across >= 2 && down >= 2);
}

function place(tile, x, y, width, height) {
  Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return tile;
}

class Treemap {
  constructor(data) {
    this.folders = readFolders(data.textContent);
    [this.folder, this.unit] = [this.folders[0], "bytes"];
    this.crumbs = element("nav", "crumbs");
    this.crumbs.setAttribute("aria-label", "Path");
    this.units = ["bytes", "inodes"].map((unit) => {
      const button = element("button", unit, unit === "bytes" ? "Size" : "Inodes");
      button.addEventListener("click", () => {
        this.show(this.folder.index, unit);
        history.replaceState(viewOfAll(), "");
      });
      return button;
    });
    this.map = element("div", "map");
    this.about = element("p", "more about");
    this.about.setAttribute("aria-live", "polite");
    const part = document.getElementById(data.dataset.area).querySelector(".folders");
    this.listing = part.querySelector(".listing");
    part.append(
      element("div", "toolbar", this.crumbs, element("div", "units", ...this.units)),
      element("div", "explorer", this.map, this.listing),
      this.about,
    );
    const leftOut = Number(data.dataset.leftOut);
    if (leftOut) {
      const count = numberText(leftOut, "inodes");
      part.append(element("p", "more", `To keep this page small, ${count} of the smallest folders are not shown by name.`));
    }
    part.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && this.folder.parent) this.go(this.folder.parent);
    });
    this.show(0, "bytes");
    // Asking for the size here would lay out the whole page once for each area.
    new ResizeObserver(([{ contentRect }]) => {
      this.size = contentRect;
      this.draw();
    }).observe(this.map);
  }

  go(folder) {
    this.show(folder.index, this.unit);
    // What had the focus is gone. From here, Tab reaches the new tiles.
    this.crumbs.lastChild.focus({ preventScroll: true });
    history.pushState(viewOfAll(), "");
  }

  opener(folder, className, ...children) {
    const button = element("button", className, ...children);
    button.addEventListener("click", () => this.go(folder));
    return button;
  }

  show(index, unit) {
    [this.folder, this.unit] = [this.folders[index] ?? this.folders[0], unit];
    this.parts = contents(this.folder, unit);
    // By bytes in both views, so that a folder keeps its colour.
    contents(this.folder, "bytes").forEach((part, rank) => (part.colour = `c${rank % COLOURS}`));
    for (const button of this.units) button.setAttribute("aria-pressed", button.className === unit);
    const here = element("b", "", element("bdi", "", this.folder.name));
    here.tabIndex = -1;
    this.crumbs.replaceChildren(here);
    for (let above = this.folder.parent; above; above = above.parent) {
      this.crumbs.prepend(this.opener(above, "", element("bdi", "", above.name)), element("span", "quiet", "/"));
    }
    const notes = [`${describe(this.folder)}.`];
    if (sum(this.folder.children, unit) > this.folder[unit]) notes.push("Its subfolders add up to more than its own total.");
    notes.push(this.folder.children.length ? "Click a folder to look inside." : "No subfolder of it is listed.");
    this.about.textContent = notes.join(" ");
    this.list();
    this.draw();
  }

  list() {
    const table = element("table", "");
    table.createTHead().insertRow().append(...["Folder", "Size", "Inodes"].map((title) => element("th", "", title)));
    const body = table.createTBody();
    const shown = this.parts.filter((part, rank) => rank < MOST_LISTED || !part.children);
    for (const part of shown) {
      const name = element("bdi", "", part.name);
      name.title = part.name;
      const cells = [
        part.children ? this.opener(part, `key ${part.colour}`, name) : element("span", "key rest", name),
        numberText(part.bytes, "bytes"),
        numberText(part.inodes, "inodes"),
      ];
      body.insertRow().append(...cells.map((cell) => element("td", "", cell)));
    }
    this.listing.replaceChildren(table);
    const hidden = this.parts.length - shown.length;
    if (hidden) this.listing.append(element("p", "more", `Smaller folders that are not in this list: ${hidden}.`));
    this.listing.scrollTop = 0;
  }

  draw() {
    if (!this.size) return;
    const tiles = layOut(this.parts, this.unit, this.size.width, this.size.height).map(([part, ...box]) => {
      const tile = part.children ? this.opener(part, `tile ${part.colour}`) : element("div", "tile rest");
      const [, , width, height] = box;
      const hasRoom = part.children?.length && width > 110 && height > 80;
      this.label(tile, part, width, height, hasRoom);
      if (part.children) tile.setAttribute("aria-label", `${part.name}: ${describe(part)}`);
      if (hasRoom) {
        for (const [inner, x, y, ...size] of layOut(contents(part, this.unit), this.unit, width - 8, height - HEADER - 5)) {
          const cell = element("span", inner.children ? "cell" : "cell rest");
          this.label(cell, inner, ...size, false);
          tile.append(place(cell, x + 2.5, y + HEADER, ...size));
        }
      }
      return place(tile, ...box);
    });
    this.map.replaceChildren(...(tiles.length ? tiles : [element("p", "quiet", "This folder takes no space.")]));
  }

  label(tile, part, width, height, isHeader) {
    tile.title = `${part.name}\n${describe(part)}`;
    if (width < 48 || height < 26) return;
    const label = element("span", isHeader ? "label header" : "label", element("bdi", "", part.name));
    if (isHeader || (height > 44 && width > 64)) label.append(element("small", "", numberText(part[this.unit], this.unit)));
    tile.append(label);
  }
}

const treemaps = [...document.querySelectorAll("script[data-area]")].map((data) => new Treemap(data));

// Each entry in the browser's history holds the view of every map, so Back undoes clicks in any of them.
function viewOfAll() {
  return treemaps.map((map) => [map.folder.index, map.unit]);
}

function restoreView() {
  // A new entry, such as one from a link to a section, keeps what is shown.
  if (!history.state) return history.replaceState(viewOfAll(), "");
  history.state.forEach(([index, unit], at) => {
    const map = treemaps[at];
    if (map && (map.folder.index !== index || map.unit !== unit)) map.show(index, unit);
  });
}

addEventListener("popstate", restoreView);
restoreView();
