// Copies the page's libraries, unchanged and with their licences, from node_modules to the folder given.
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

const FILES = {
  "preact.js": "preact/dist/preact.mjs",
  "preact-hooks.js": "preact/hooks/dist/hooks.mjs",
  "htm.js": "htm/dist/htm.mjs",
  "markdown-it.js": "markdown-it/dist/browser/markdown-it.esm.min.mjs",
};
// The last five are bundled in markdown-it's file.
const PACKAGES = ["preact", "htm", "markdown-it", "entities", "linkify-it", "mdurl", "punycode.js", "uc.micro"];

const folder = process.argv[2];
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const [name, source] of Object.entries(FILES)) cpSync(`node_modules/${source}`, `${folder}/${name}`);

const licences = PACKAGES.map((name) => {
  const read = (file) => readFileSync(`node_modules/${name}/${file}`, "utf8");
  const licence = readdirSync(`node_modules/${name}`).find((file) => file.startsWith("LICENSE"));
  return `==== ${name} ${JSON.parse(read("package.json")).version} ====\n\n${read(licence)}`;
});
writeFileSync(`${folder}/LICENSES.txt`, licences.join("\n"));
