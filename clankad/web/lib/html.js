// Templates make elements, never markup, so whatever is put into one stays text.
import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
